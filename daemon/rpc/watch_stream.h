#pragma once

#include <cstdint>
#include <optional>

#include "common/watch.h"
#include "daemon/loop/timeline.h"
#include "daemon/rpc/call.h"
#include "ibfab/v1/watch.pb.h"

namespace ibfab::rpc {

// Writes a watch's responses by the rules of watch.proto: it stamps cursors and sends heartbeats.
// Fill call.response() and Write it in one go. Use on the fabric's loop only.
template <typename Call>
class WatchStream {
 public:
  WatchStream(Call call, Timeline& timeline, uint64_t epoch)
      : call_(call), epoch_(epoch), heartbeat_(timeline, [this] { WriteProgress(); }) {
    heartbeat_.After(kWatchHeartbeat);
  }

  // For a watch without history, to call first. Either answer tells the caller that it is served.
  void StartAfresh() {
    call_.request().has_after() ? WriteGap(v1::Gap::REASON_NO_HISTORY) : WriteProgress();
  }

  // Responses carry this place in the stream from now on.
  void SetRevision(uint64_t revision) { revision_ = revision; }

  void Write() {
    if (revision_) {
      call_.response().mutable_cursor()->set_epoch(epoch_);
      call_.response().mutable_cursor()->set_revision(*revision_);
    }
    call_.Write();
    heartbeat_.After(kWatchHeartbeat);
  }

  void WriteSynced(uint64_t revision = 0) {
    revision_ = revision;
    call_.response().mutable_synced();
    Write();
  }

  void WriteGap(v1::Gap::Reason reason) {
    revision_.reset();
    call_.response().mutable_gap()->set_reason(reason);
    Write();
  }

  // Nothing piles up behind a reader that has stopped.
  void WriteProgress() {
    if (!call_.writable()) return heartbeat_.After(kWatchHeartbeat);
    call_.response().mutable_progress();
    Write();
  }

 private:
  Call call_;
  uint64_t epoch_;
  std::optional<uint64_t> revision_;
  Timer heartbeat_;
};

}  // namespace ibfab::rpc
