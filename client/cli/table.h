#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "client/cli/output.h"

namespace ibfab::cli {

// Prints aligned columns for people. Cells pass through Printable(). Without rows it prints
// nothing.
//
// It holds back the first rows to measure them, and then prints rows as they come, widening a
// column if it must. A row with fewer cells than there are columns lets its last cell run on, which
// suits an error message.
class Table {
 public:
  enum Align { kLeft, kRight };
  struct Column {
    std::string heading;
    Align align = kLeft;
  };

  Table(Output& out, std::vector<Column> columns);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() { Flush(); }

  // Each cell is anything that absl::StrCat() takes.
  template <typename... Cells>
  void Row(const Cells&... cells) {
    Add({absl::AlphaNum(cells).Piece()...});
  }
  void AddRow(absl::Span<const std::string> cells);

  // Prints the rows that are held back, and holds back no more.
  void Flush();

 private:
  void Add(absl::Span<const absl::string_view> cells);
  void Measure(const std::vector<std::string>& row);
  void Print(const std::vector<std::string>& row);

  Output& out_;
  std::vector<Column> columns_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> held_;
  bool started_ = false;
  std::vector<std::string> row_;
  std::string line_;
};

}  // namespace ibfab::cli
