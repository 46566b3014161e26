#pragma once

#include <string>

namespace ibfab {

// Sends spdlog's lines, and those of gRPC and Protobuf, to standard error: with a priority for the
// journal, and otherwise with the time. A message stays one line of harmless text. Past 200 lines
// in ten seconds the rest are only counted, unless they are critical.
void StartLogging();

// "debug", "info", "warning" or "error".
void SetLogLevel(const std::string& level);

}  // namespace ibfab
