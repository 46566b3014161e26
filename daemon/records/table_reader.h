#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "daemon/sa/client.h"

namespace ibfab {

inline constexpr Reason kTablesFull{"tables_full", absl::StatusCode::kResourceExhausted};

// A condition that makes one piece of a table: a field, with a LID or a GID.
struct PieceKey {
  Field field{};
  Lid lid{};
  Gid gid;
};

// A table as one query, or as that query repeated for each pair of keys.
struct TablePlan {
  SaQuery query;
  std::vector<PieceKey> outer;  // Either may be empty.
  std::vector<PieceKey> inner;

  // For all paths: first asks which GIDs this one reaches, and adds them to `outer` as sources.
  // That finds aliases, which no NodeRecord shows, and ports that have only just come.
  std::optional<Gid> survey_from;
};

class TableReader;

// What the readers of one fabric share. It must outlive them.
class TableBudget {
 public:
  static constexpr size_t kDefaultBytes = 512 << 20;

  explicit TableBudget(size_t max_bytes = kDefaultBytes) : max_bytes_(max_bytes) {}

  size_t held_bytes() const { return held_bytes_; }

 private:
  friend class TableReader;

  const size_t max_bytes_;
  size_t held_bytes_ = 0;
  std::list<TableReader*> line_;  // The first has the turn.
};

// Fetches the records of a plan, a little ahead of a consumer that takes them at its own pace.
//
// The SM builds each answer under the lock that its sweeps need. So of all the split tables on a
// fabric, only one piece is asked for at a time, and the lock is free while that piece travels.
// Once consumers have left a budget's worth unread, further tables fail with kTablesFull.
//
// Use on the fabric's loop only. Destroying it cancels.
class TableReader {
 public:
  // `terms` is asked for each query. `on_progress` runs when there are new records or an error,
  // never inside a method, and must not destroy the reader.
  TableReader(Timeline& timeline, SaClient& sa, TableBudget& budget, TablePlan plan,
              std::function<Terms()> terms, absl::AnyInvocable<void()> on_progress);
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;
  ~TableReader();

  // The next record, valid until the next call. Empty if none is waiting.
  Bytes Next();

  // Whether all that will come has been taken. The table is whole if status() is OK.
  bool finished() const { return pieces_.empty() && !more_to_ask(); }
  const absl::Status& status() const { return status_; }

 private:
  size_t piece_count() const;
  bool more_to_ask() const { return status_.ok() && (plan_.survey_from || next_ < piece_count()); }
  void AskIfThereIsRoom();
  void Ask();
  void OnAnswer(absl::StatusOr<SaRecords> answer);
  void AddSources(const SaRecords& paths);
  absl::Status CheckBudget() const;
  void LeaveLine();

  SaClient& sa_;
  TableBudget& budget_;
  TablePlan plan_;
  const bool split_;
  std::function<Terms()> terms_;
  absl::AnyInvocable<void()> on_progress_;

  size_t next_ = 0;  // The piece to ask for.
  bool asking_ = false;
  int quick_tries_ = 0;  // Left for this piece.
  std::optional<std::list<TableReader*>::iterator> place_in_line_;
  Timer turn_;
  Ticket ticket_;

  std::deque<SaRecords> pieces_;
  size_t taken_ = 0;  // Records of the first.
  size_t held_bytes_ = 0;
  absl::Status status_;
};

}  // namespace ibfab
