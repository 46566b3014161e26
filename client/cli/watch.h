#pragma once

#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/session.h"
#include "client/watch.h"

namespace ibfab::cli {

// Runs a watch on the chosen fabric until --timeout, or for ever. `on_response` takes a const
// Response& and gets everything but heartbeats. The output is flushed after each, and breaks in the
// connection are told on standard error.
template <typename Response, typename Request, typename OnResponse>
absl::Status RunWatch(Session& session, Request& request, OnResponse on_response) {
  request.set_fabric(session.options().fabric);
  const auto tell = [](const absl::Status& status) {
    Warn(status.ok() ? "watching again" : absl::StrCat(status.message(), "; reconnecting"));
  };
  Watch watch(session.client(), request,
              {.until = session.call_options().deadline, .on_connection = tell});
  for (Response response; watch.Read(&response);) {
    if (response.has_progress()) continue;
    on_response(std::as_const(response));
    session.out().Flush();
  }
  return watch.status();
}

}  // namespace ibfab::cli
