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
    (AddCell(absl::AlphaNum(cells).Piece()), ...);
    EndRow();
  }
  void AddRow(absl::Span<const std::string> cells);

  // Prints the rows that are held back, and holds back no more.
  void Flush();

 private:
  struct Cell {
    uint32_t bytes;
    uint32_t width;  // In characters.
  };

  void AddCell(absl::string_view text);
  void EndRow();

  Output& out_;
  std::vector<Column> columns_;
  std::vector<uint32_t> widths_;
  bool started_ = false;

  // The rows that have not been printed.
  std::string text_;
  std::vector<Cell> cells_;
  std::vector<size_t> row_ends_;
  std::string line_;
};

}  // namespace ibfab::cli
