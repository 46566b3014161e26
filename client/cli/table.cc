#include "client/cli/table.h"

#include <algorithm>
#include <utility>

#include "common/text.h"

namespace ibfab::cli {
namespace {

constexpr size_t kRowsHeldBack = 10'000;
constexpr uint32_t kRunsOn = ~0U;  // As a width.

}  // namespace

Table::Table(Output& out, std::vector<Column> columns)
    : out_(out), columns_(std::move(columns)), widths_(columns_.size()) {
  for (const Column& column : columns_) AddCell(column.heading);
  EndRow();
}

void Table::AddRow(absl::Span<const std::string> cells) {
  for (const std::string& cell : cells) AddCell(cell);
  EndRow();
}

void Table::AddCell(absl::string_view text) {
  const size_t start = text_.size();
  size_t width = text.size();
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) {
    text_.append(text.data(), text.size());
  } else {
    text_ += Printable(text);
    width = std::count_if(text_.begin() + start, text_.end(),
                          [](char c) { return (c & 0xc0) != 0x80; });
  }
  cells_.push_back({static_cast<uint32_t>(text_.size() - start), static_cast<uint32_t>(width)});
}

void Table::EndRow() {
  const size_t first = row_ends_.empty() ? 0 : row_ends_.back();
  const size_t count = cells_.size() - first;
  if (count > 0 && count < columns_.size()) cells_.back().width = kRunsOn;
  for (size_t i = 0; i < count && cells_[first + i].width != kRunsOn; ++i) {
    widths_.at(i) = std::max(widths_.at(i), cells_[first + i].width);
  }
  row_ends_.push_back(cells_.size());
  if (started_ || row_ends_.size() > kRowsHeldBack) Flush();
}

void Table::Flush() {
  if (!started_ && row_ends_.size() <= 1) return;
  started_ = true;
  const char* text = text_.data();
  size_t next = 0;
  for (const size_t end : row_ends_) {
    line_.clear();
    size_t spaces = 0;  // Owed, unless the line ends first.
    for (size_t column = 0; next < end; ++column) {
      const Cell cell = cells_[next++];
      const size_t padding = cell.width == kRunsOn ? 0 : widths_[column] - cell.width;
      const size_t before = columns_[column].align == kRight ? padding : 0;
      spaces += before;
      if (cell.bytes > 0) line_.append(std::exchange(spaces, 0), ' ').append(text, cell.bytes);
      spaces += padding - before + 2;
      text += cell.bytes;
    }
    line_ += '\n';
    out_.Print(line_);
  }
  text_.clear();
  cells_.clear();
  row_ends_.clear();
}

}  // namespace ibfab::cli
