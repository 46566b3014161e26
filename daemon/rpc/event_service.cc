#include "daemon/rpc/event_service.h"

#include <google/protobuf/util/time_util.h>

#include "absl/strings/str_cat.h"
#include "daemon/events/event_filter.h"
#include "daemon/events/monitor.h"
#include "daemon/fabric/fabric.h"
#include "daemon/rpc/convert.h"
#include "daemon/rpc/watch_stream.h"
#include "ibfab/v1/events.pb.h"

namespace ibfab::rpc {
namespace {

using google::protobuf::util::TimeUtil;
using Events = google::protobuf::RepeatedPtrField<v1::Event>;

constexpr int kEventsPerResponse = 256;

// A snapshot pins a copy of the directory, so a reader may not sit on one.
constexpr Duration kSnapshotPatience = 30s;

constexpr Reason kFellBehind{"fell_behind", absl::StatusCode::kDataLoss};

static_assert(static_cast<int>(EventType::kTrap) == v1::EventType_MAX);
static_assert(static_cast<int>(EventSource::kLocal) == v1::Event::Source_MAX);

google::protobuf::Timestamp TimestampOf(WallTime time) {
  return TimeUtil::NanosecondsToTimestamp(time.time_since_epoch() / 1ns);
}

void Describe(const Port& port, v1::EventPort& out) {
  ToProto(port.gid, *out.mutable_gid());
  out.set_node_guid(Raw(port.node_guid));
  out.set_lid(Raw(port.lid));
  out.set_number(port.number);
  out.set_node_type(ToProto(port.type));
  out.set_name(port.name);
}

void Describe(const Event& event, v1::Event& out) {
  out.set_revision(event.revision);
  *out.mutable_time() = TimestampOf(event.time);
  out.set_type(static_cast<v1::EventType>(event.type));
  out.set_source(static_cast<v1::Event::Source>(event.source));
  if (event.port) Describe(*event.port, *out.mutable_port());
  const bool link = event.type == EventType::kLinkUp || event.type == EventType::kLinkDown;
  if (event.other) Describe(*event.other, link ? *out.mutable_peer() : *out.mutable_previous());
  if (event.group) ToProto(*event.group, *out.mutable_group());
  out.set_flaps(event.flaps);
  out.set_trap(event.trap);
  if (!event.detail.empty()) out.set_detail(event.detail);
}

absl::Status ReadFilter(const v1::EventFilter& wanted, EventFilter& filter) {
  for (const int type : wanted.types()) {
    if (type == v1::EVENT_TYPE_UNSPECIFIED || !v1::EventType_IsValid(type)) {
      return absl::InvalidArgumentError(absl::StrCat("there is no event type ", type));
    }
    filter.Add(static_cast<EventType>(type));
  }
  for (const v1::Target& text : wanted.targets()) {
    const absl::StatusOr<Target> target = FromProto(text);
    if (!target.ok()) return target.status();
    if (absl::Status added = filter.Add(*target); !added.ok()) return added;
  }
  return absl::OkStatus();
}

// Fills one response with the events that pass, and moves `place` towards `end` past all that it
// looked at. `event_at` gives the event at a place.
void Fill(const auto& event_at, const EventFilter& filter, uint64_t& place, uint64_t end,
          Events& out) {
  for (; place < end && out.size() < kEventsPerResponse; ++place) {
    const Event& event = event_at(place);
    if (filter.Passes(event)) Describe(event, *out.Add());
  }
}

class WatchJob : public Job {
 public:
  using Call = rpc::Call<v1::WatchEventsRequest, v1::WatchEventsResponse>;

  WatchJob(Call call, Fabric& fabric)
      : call_(call),
        monitor_(fabric.events()),
        log_(monitor_.log()),
        stream_(call, fabric.timeline(), log_.epoch()),
        revision_(log_.last()),
        snapshot_timer_(fabric.timeline(), [this] { Restart(v1::Gap::REASON_FELL_BEHIND); }) {
    if (absl::Status read = ReadFilter(call.request().filter(), filter_); !read.ok()) {
      call.Finish(read);
      return;
    }
    appended_ = log_.appended.Connect([this] { Pump(); });
    became_ready_ = monitor_.became_ready.Connect([this] { Pump(); });
    if (call.request().has_after()) {
      Resume(call.request().after());
    } else if (!monitor_.ready()) {
      stream_.WriteProgress();
    }
    Pump();
  }

  void OnWritable() override { Pump(); }

 private:
  void Resume(const v1::Cursor& after) {
    if (after.epoch() != log_.epoch()) return Restart(v1::Gap::REASON_OTHER_EPOCH);
    if (!log_.Continues(after.revision())) return Restart(v1::Gap::REASON_FELL_BEHIND);
    revision_ = after.revision();
    synced_ = true;
    stream_.SetRevision(revision_);
    stream_.WriteProgress();
  }

  void Restart(v1::Gap::Reason reason) {
    revision_ = log_.last();
    synced_ = false;
    snapshot_ = nullptr;
    stream_.WriteGap(reason);
  }

  void Pump() {
    while (monitor_.ready() && call_.writable()) {
      if (!synced_) {
        WriteSnapshotPart();
      } else if (!log_.Continues(revision_)) {
        Restart(v1::Gap::REASON_FELL_BEHIND);
      } else if (revision_ < log_.last()) {
        WriteEvents();
      } else {
        return;
      }
    }
  }

  void WriteSnapshotPart() {
    if (snapshot_ == nullptr && !call_.request().skip_snapshot()) {
      snapshot_ = monitor_.Snapshot();
      snapshot_place_ = 0;
      revision_ = log_.last();
    }
    if (snapshot_ == nullptr || snapshot_place_ == snapshot_->size()) {
      snapshot_ = nullptr;
      snapshot_timer_.Cancel();
      synced_ = true;
      return stream_.WriteSynced(revision_);
    }
    snapshot_timer_.After(kSnapshotPatience);
    Events& out = *call_.response().mutable_snapshot()->mutable_events();
    Fill([this](uint64_t index) { return (*snapshot_)[index]; }, filter_, snapshot_place_,
         snapshot_->size(), out);
    if (!out.empty()) stream_.Write();
  }

  void WriteEvents() {
    // Reaching into the response for each event that is filtered out would grow its arena.
    while (revision_ < log_.last() && !filter_.Passes(log_.After(revision_))) ++revision_;
    const bool any = revision_ < log_.last();
    if (any) {
      Fill(std::bind_front(&EventLog::After, &log_), filter_, revision_, log_.last(),
           *call_.response().mutable_events()->mutable_events());
    }
    stream_.SetRevision(revision_);
    if (any) stream_.Write();
  }

  Call call_;
  EventMonitor& monitor_;
  EventLog& log_;
  EventFilter filter_;
  WatchStream<Call> stream_;
  uint64_t revision_;  // The reader has, or is being given, everything up to this.
  bool synced_ = false;
  std::shared_ptr<const EventSnapshot> snapshot_;
  uint64_t snapshot_place_ = 0;
  Timer snapshot_timer_;
  Connection appended_;
  Connection became_ready_;
};

class ListJob : public Job {
 public:
  using Call = rpc::Call<v1::ListEventsRequest, v1::ListEventsResponse>;

  ListJob(Call call, Fabric& fabric) : call_(call), log_(fabric.events().log()), end_(log_.last()) {
    const v1::ListEventsRequest& request = call.request();
    absl::Status read = ReadFilter(request.filter(), filter_);
    if (request.since().seconds() < 0 || request.since().nanos() < 0) {
      read = absl::InvalidArgumentError("since must not be negative");
    }
    if (!read.ok()) {
      call.Finish(read);
      return;
    }
    constexpr std::chrono::seconds kForever = std::chrono::years(100);
    const Duration since = request.has_since() && request.since().seconds() < kForever.count()
                               ? TimeUtil::DurationToNanoseconds(request.since()) * 1ns
                               : kForever;
    revision_ = log_.Rewind(since);
    if (const std::optional<WallTime> start = log_.StartWithin(since)) {
      *call.response().mutable_history_starts() = TimestampOf(*start);
    }
    Pump();
  }

  void OnWritable() override { Pump(); }

 private:
  void Pump() {
    while (call_.writable()) {
      if (!log_.Continues(revision_)) {
        return call_.Finish(Fail(kFellBehind, "newer events have displaced the rest; read faster"));
      }
      Fill(std::bind_front(&EventLog::After, &log_), filter_, revision_, end_,
           *call_.response().mutable_events());
      call_.Write();
      if (revision_ == end_) return call_.Finish();
    }
  }

  Call call_;
  EventLog& log_;
  EventFilter filter_;
  uint64_t revision_ = 0;
  const uint64_t end_;
};

}  // namespace

void AddEventService(Router& router) {
  router.AddLoopJob<WatchJob>();
  router.AddLoopJob<ListJob>();
}

}  // namespace ibfab::rpc
