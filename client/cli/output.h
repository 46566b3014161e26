#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "common/json/json_line.h"

namespace ibfab::cli {

// Buffered standard output. If it cannot be written the program ends: quietly for a closed pipe,
// and otherwise with a message and status 1.
class Output {
 public:
  explicit Output(int fd) : fd_(fd) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() { Flush(); }

  // Verbatim: pass text from devices and users through Printable() first.
  void Print(absl::string_view text);
  // Starts a line, which ends when the result is destroyed.
  JsonLine Json();
  void Flush();

 private:
  void FlushIfFull();

  int fd_;
  std::string buffer_;
};

// Writes "ibfab: MESSAGE" to standard error, safely for a terminal.
void Warn(absl::string_view message);

}  // namespace ibfab::cli
