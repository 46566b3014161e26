// ResolvePathMatrix and WarmPathCache. A call stays on its gRPC thread until its first miss.

#include <deque>

#include "absl/strings/str_cat.h"
#include "daemon/fabric/fabric.h"
#include "daemon/rpc/convert.h"
#include "daemon/rpc/expand.h"
#include "daemon/rpc/path_convert.h"
#include "daemon/rpc/path_rows.h"
#include "daemon/rpc/path_service.h"

namespace ibfab::rpc {
namespace {

// Rows are looked up in pieces of about this many pairs, and this many pieces at once, so that the
// SA has the next table to work on while one is sent.
constexpr size_t kPiecePairs = 4096;
constexpr size_t kPiecesAhead = 6;

// A matrix from its targets to its last row. It goes with its call from thread to thread.
class Matrix {
 public:
  Matrix(UntypedCall call, const v1::PathMatrix& matrix, const v1::LookupOptions& options,
         PathResolver& resolver)
      : call_(call), matrix_(matrix), options_(options), resolver_(resolver) {}
  virtual ~Matrix() = default;

  // On the gRPC thread, at first and when the call is writable. False if it needs the loop.
  bool RunFromCache() {
    if (!expanded_) {
      view_ = resolver_.view();
      if (!Expand(view_.steady || options_.no_wait(),
                  view_.nodes ? absl::OkStatus() : NodesPending())) {
        return true;
      }
      if (!expanded_) return false;
    }
    while (call_.writable() && next_source_ < sources_.size()) {
      if (!NextPiece().batch.complete()) return false;
      WritePiece();
    }
    return true;
  }

  void StartOnLoop() {
    if (expanded_) {
      Fetch(pieces_.front());
      return RunOnLoop();
    }
    steady_ = resolver_.WhenSteady(TermsOf(call_, began_), [this](const absl::Status& no_nodes) {
      view_ = resolver_.view();
      if (Expand(/*for_good=*/true, no_nodes)) RunOnLoop();
    });
  }

  void RunOnLoop() {
    while (expanded_) {
      while (pieces_.size() < kPiecesAhead && next_source_ < sources_.size()) Fetch(NextPiece());
      if (pieces_.empty() || !pieces_.front().ready || !call_.writable()) return;
      WritePiece();
    }
  }

  void StopOnLoop() {
    steady_.reset();
    pieces_.clear();
  }

 protected:
  virtual void OnPorts(PathEnds& sources, PathEnds& destinations) = 0;
  // `batch` has whole rows of `width` pairs. It must write at least once.
  virtual void OnRows(const PathBatch& batch, size_t first_source, size_t width) = 0;

 private:
  struct Piece {
    size_t first_source;
    PathBatch batch;
    bool ready = false;
    Connection lookup;
  };

  static absl::Status AddAll(const google::protobuf::RepeatedPtrField<v1::Target>& targets,
                             const google::protobuf::RepeatedField<uint64_t>& guids,
                             PathEnds& ends) {
    const int count = targets.size() + guids.size();
    ends.ends.reserve(std::min<size_t>(count, kMaxExpandedTargets));
    size_t breadth = 0;
    v1::Target by_guid;
    for (int i = 0; i < count; ++i) {
      if (i >= targets.size()) by_guid.set_guid(guids[i - targets.size()]);
      absl::Status added = ends.Add(i < targets.size() ? targets[i] : by_guid, breadth);
      if (!added.ok()) return added;
      if (ends.ends.size() <= kMaxExpandedTargets) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("each side of a matrix may have at most ", kMaxExpandedTargets, " ports"));
    }
    return absl::OkStatus();
  }

  // Unless `for_good`, it only checks the request. False if that has ended the call.
  bool Expand(bool for_good, const absl::Status& no_nodes) {
    PathEnds sources(view_, no_nodes, options_.describe());
    PathEnds destinations(view_, no_nodes, options_.describe());
    const absl::StatusOr<PathQuery> query = FromProto(matrix_.query());
    absl::Status status = query.status();
    status.Update(AddAll(matrix_.sources(), matrix_.source_guids(), sources));
    status.Update(matrix_.destinations().empty() && matrix_.destination_guids().empty()
                      ? AddAll(matrix_.sources(), matrix_.source_guids(), destinations)
                      : AddAll(matrix_.destinations(), matrix_.destination_guids(), destinations));
    if (destinations.ends.empty()) status.Update(absl::InvalidArgumentError("no target is named"));
    if (!status.ok()) call_.Finish(status);
    if (!status.ok() || !for_good) return status.ok();

    if (sources.ends.empty()) sources.AddLocalPort();
    OnPorts(sources, destinations);
    query_ = *query;
    sources_ = std::move(sources.ends);
    destinations_ = std::move(destinations.ends);
    const size_t pairs = sources_.size() * destinations_.size();
    const size_t at_once =
        std::min(pairs, kPiecesAhead * std::max(kPiecePairs, destinations_.size()));
    call_.Hold((sources_.size() + destinations_.size()) * sizeof(PathEnd) +
               at_once * sizeof(PathBatch::Item));
    return expanded_ = true;
  }

  Piece& NextPiece() {
    const size_t rows =
        std::clamp<size_t>(kPiecePairs / destinations_.size(), 1, sources_.size() - next_source_);
    // A long call must not serve what has expired since it began.
    PathBatch batch = NewBatch(view_, query_, options_, began_);
    const PathBatch latest = view_.NewBatch(query_, std::chrono::steady_clock::now());
    batch.not_before = std::max(batch.not_before, latest.not_before);
    batch.no_path_not_before = std::max(batch.no_path_not_before, latest.no_path_not_before);

    batch.items.reserve(rows * destinations_.size());
    for (size_t row = next_source_; row < next_source_ + rows; ++row) {
      for (const PathEnd& destination : destinations_) batch.Add(sources_[row], destination);
    }
    resolver_.Read(batch);
    return pieces_.emplace_back(
        Piece{std::exchange(next_source_, next_source_ + rows), std::move(batch)});
  }

  void Fetch(Piece& piece) {
    if (options_.no_wait()) resolver_.CompleteWithoutWaiting(piece.batch, call_.client());
    piece.ready = piece.batch.complete();
    if (piece.ready) return;
    const Instant since = piece.first_source == 0 ? began_ : std::chrono::steady_clock::now();
    piece.lookup = resolver_.Complete(piece.batch, TermsOf(call_, since), [this, &piece] {
      piece.ready = true;
      RunOnLoop();
    });
  }

  void WritePiece() {
    OnRows(pieces_.front().batch, pieces_.front().first_source, destinations_.size());
    pieces_.pop_front();
    if (pieces_.empty() && next_source_ == sources_.size()) call_.Finish();
  }

  UntypedCall call_;
  const v1::PathMatrix& matrix_;
  const v1::LookupOptions& options_;
  PathResolver& resolver_;
  const Instant began_ = std::chrono::steady_clock::now();
  PathResolver::View view_;
  bool expanded_ = false;
  PathQuery query_;
  std::vector<PathEnd> sources_;
  std::vector<PathEnd> destinations_;
  size_t next_source_ = 0;
  std::deque<Piece> pieces_;
  Connection steady_;
};

class ResolvedMatrix : public Matrix {
 public:
  using Call = rpc::Call<v1::ResolvePathMatrixRequest, v1::ResolvePathMatrixResponse>;
  ResolvedMatrix(Call call, PathResolver& resolver)
      : Matrix(call, call.request().matrix(), call.request().options(), resolver), call_(call) {}

 private:
  static void Fill(PathEnds& ends, v1::PortList& list) {
    list.mutable_gid_prefixes()->Reserve(ends.ends.size());
    list.mutable_gid_guids()->Reserve(ends.ends.size());
    for (const PathEnd& end : ends.ends) {
      list.add_gid_prefixes(end.endpoint.gid.prefix);
      list.add_gid_guids(Raw(end.endpoint.gid.guid));
    }
    for (const v1::PortLabel& label : ends.labels) *list.add_labels() = label;
  }

  void OnPorts(PathEnds& sources, PathEnds& destinations) override {
    Fill(sources, *call_.response().mutable_sources());
    Fill(destinations, *call_.response().mutable_destinations());
  }

  void OnRows(const PathBatch& batch, size_t first_source, size_t width) override {
    size_t paths = 0;
    const auto next_part = [&] {
      const auto& rows = call_.response().rows();
      paths += rows.empty() ? 0 : rows.rbegin()->dlids_size();
      if (paths >= kPiecePairs) {
        call_.Write();
        paths = 0;
      }
      return call_.response().add_rows();
    };
    for (size_t row = 0; row * width < batch.items.size(); ++row) {
      EncodeRow(batch, std::span(batch.items).subspan(row * width, width), first_source + row,
                next_part);
    }
    call_.Write();
  }

  Call call_;
};

class WarmedMatrix : public Matrix {
 public:
  using Call = rpc::Call<v1::WarmPathCacheRequest, v1::WarmPathCacheResponse>;
  WarmedMatrix(Call call, PathResolver& resolver)
      : Matrix(call, call.request().matrix(), v1::LookupOptions::default_instance(), resolver),
        call_(call) {}

 private:
  void OnPorts(PathEnds& sources, PathEnds& destinations) override {
    totals_.set_pairs(sources.ends.size() * destinations.ends.size());
  }

  void OnRows(const PathBatch& batch, size_t /*first_source*/, size_t /*width*/) override {
    for (const PathBatch::Item& item : batch.items) {
      if (item.count > 0) {
        totals_.set_resolved(totals_.resolved() + 1);
        continue;
      }
      if (totals_.failed() == 0) ibfab::ToProto(item.error, *totals_.mutable_first_error());
      totals_.set_failed(totals_.failed() + 1);
    }
    call_.response() = totals_;
    call_.Write();
  }

  Call call_;
  v1::WarmPathCacheResponse totals_;
};

class LoopJob : public Job {
 public:
  explicit LoopJob(Matrix& matrix) : matrix_(matrix) { matrix.StartOnLoop(); }
  ~LoopJob() override { matrix_.StopOnLoop(); }
  void OnWritable() override { matrix_.RunOnLoop(); }

 private:
  Matrix& matrix_;
};

template <typename M>
class MatrixJob : public Job {
 public:
  using Call = typename M::Call;

  explicit MatrixJob(Call call) : call_(call), fabric_(call.FindFabric(call.request().fabric())) {
    if (fabric_ == nullptr) return;
    matrix_.emplace(call, fabric_->paths());
    Run();
  }

  void OnWritable() override { Run(); }

 private:
  void Run() {
    if (matrix_->RunFromCache()) return;
    call_.MoveToLoop(*fabric_, [&matrix = *matrix_] { return std::make_unique<LoopJob>(matrix); });
  }

  Call call_;
  Fabric* fabric_;
  std::optional<M> matrix_;
};

}  // namespace

void AddPathMatrixRpcs(Router& router) {
  router.AddJob<MatrixJob<ResolvedMatrix>>();
  router.AddJob<MatrixJob<WarmedMatrix>>();
}

}  // namespace ibfab::rpc
