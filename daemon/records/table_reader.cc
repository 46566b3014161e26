#include "daemon/records/table_reader.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "daemon/rmpp/packet.h"
#include "daemon/sa/layouts.h"

namespace ibfab {
namespace {

constexpr size_t kReadAheadBytes = 256 << 10;

// A lost segment stalls a transfer for two seconds. A small piece is likely to arrive whole if it
// is simply asked for again; a large one would lose another segment.
constexpr size_t kSmallPieceBytes = 24 << 10;
constexpr int kQuickTries = 8;

void Narrow(SaQuery& query, const PieceKey& key) {
  if (key.field.bits == 16) return query.Where(key.field, Raw(key.lid));
  query.Where(key.field, key.gid);
}

}  // namespace

TableReader::TableReader(Timeline& timeline, SaClient& sa, TableBudget& budget, TablePlan plan,
                         std::function<Terms()> terms, absl::AnyInvocable<void()> on_progress)
    : sa_(sa),
      budget_(budget),
      plan_(std::move(plan)),
      split_(plan_.survey_from || piece_count() > 1),
      terms_(std::move(terms)),
      on_progress_(std::move(on_progress)),
      turn_(timeline, [this] { Ask(); }) {
  AskIfThereIsRoom();
}

TableReader::~TableReader() {
  LeaveLine();
  budget_.held_bytes_ -= held_bytes_;
}

Bytes TableReader::Next() {
  if (!pieces_.empty() && taken_ == pieces_.front().size()) {
    held_bytes_ -= pieces_.front().data.size();
    budget_.held_bytes_ -= pieces_.front().data.size();
    pieces_.pop_front();
    taken_ = 0;
    AskIfThereIsRoom();
  }
  return pieces_.empty() ? Bytes() : pieces_.front()[taken_++];
}

size_t TableReader::piece_count() const {
  return std::max<size_t>(plan_.outer.size(), 1) * std::max<size_t>(plan_.inner.size(), 1);
}

void TableReader::AskIfThereIsRoom() {
  if (asking_ || !more_to_ask() || (held_bytes_ >= kReadAheadBytes && pieces_.size() > 1)) return;
  asking_ = true;
  if (split_) place_in_line_ = budget_.line_.insert(budget_.line_.end(), this);
  if (!split_ || budget_.line_.size() == 1) turn_.Soon();
}

void TableReader::LeaveLine() {
  if (!place_in_line_) return;
  const bool had_turn = *place_in_line_ == budget_.line_.begin();
  budget_.line_.erase(*std::exchange(place_in_line_, std::nullopt));
  if (had_turn && !budget_.line_.empty()) budget_.line_.front()->turn_.Soon();
}

absl::Status TableReader::CheckBudget() const {
  if (budget_.held_bytes_ < budget_.max_bytes_) return absl::OkStatus();
  return Fail(kTablesFull, absl::StrCat("callers have left ", budget_.held_bytes_ >> 20,
                                        " MiB of SA tables unread; try again later"));
}

void TableReader::Ask() {
  SaQuery query = plan_.query;
  if (plan_.survey_from) {
    query.mask = 0;
    query.record.clear();
    query.Where(path_record::kSgid, *plan_.survey_from);
    query.Where(path_record::kNumbPath, 1);
  } else {
    const size_t width = std::max<size_t>(plan_.inner.size(), 1);
    if (!plan_.outer.empty()) Narrow(query, plan_.outer[next_ / width]);
    if (!plan_.inner.empty()) Narrow(query, plan_.inner[next_ % width]);
  }
  query.stop_on_loss = quick_tries_ > 0;
  // A change must not be made, and then reported as refused.
  const bool changes = query.method == Method::kSet || query.method == Method::kDelete;
  if (absl::Status room = CheckBudget(); !room.ok()) return OnAnswer(std::move(room));
  ticket_ = sa_.Send(std::move(query), terms_(), [this, changes](absl::StatusOr<SaRecords> answer) {
    if (absl::Status room = CheckBudget(); answer.ok() && !changes && !room.ok()) answer = room;
    OnAnswer(std::move(answer));
  });
}

void TableReader::OnAnswer(absl::StatusOr<SaRecords> answer) {
  LeaveLine();
  asking_ = false;
  if (answer.ok()) {
    quick_tries_ = answer->data.size() <= kSmallPieceBytes ? kQuickTries : 0;
    if (plan_.survey_from) {
      AddSources(*answer);
    } else {
      ++next_;
      if (!answer->empty()) {
        held_bytes_ += answer->data.size();
        budget_.held_bytes_ += answer->data.size();
        pieces_.push_back(*std::move(answer));
      }
    }
  } else if (quick_tries_ > 0 && !Is(answer.status(), kTablesFull)) {
    // Only a broken transfer is worth another quick try. The patient one has the last word.
    quick_tries_ = Is(answer.status(), rmpp::kTransferFailed) ? quick_tries_ - 1 : 0;
  } else {
    status_ = answer.status();
  }
  AskIfThereIsRoom();
  on_progress_();
}

void TableReader::AddSources(const SaRecords& paths) {
  plan_.survey_from.reset();
  absl::flat_hash_set<Guid> known;
  for (const PieceKey& key : plan_.outer) known.insert(key.gid.guid);
  for (size_t i = 0; i < paths.size(); ++i) {
    const Gid gid = GetGid(path_record::kDgid, paths[i]);
    if (known.insert(gid.guid).second) {
      plan_.outer.push_back({.field = path_record::kSgid, .gid = gid});
    }
  }
  // Without a source the query would be the very one that splitting avoids.
  if (plan_.outer.empty()) next_ = piece_count();
}

}  // namespace ibfab
