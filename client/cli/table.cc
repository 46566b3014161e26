#include "client/cli/table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

constexpr size_t kRowsHeldBack = 10'000;

// In characters, for valid UTF-8.
size_t Width(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

Table::Table(Output& out, std::vector<Column> columns)
    : out_(out), columns_(std::move(columns)), widths_(columns_.size()) {
  std::vector<std::string>& headings = held_.emplace_back();
  for (const Column& column : columns_) headings.push_back(column.heading);
  Measure(headings);
}

void Table::AddRow(absl::Span<const std::string> cells) {
  Add(std::vector<absl::string_view>(cells.begin(), cells.end()));
}

void Table::Add(absl::Span<const absl::string_view> cells) {
  row_.resize(std::min(cells.size(), columns_.size()));
  for (size_t i = 0; i < row_.size(); ++i) {
    if (std::all_of(cells[i].begin(), cells[i].end(), absl::ascii_isprint)) {
      row_[i].assign(cells[i].data(), cells[i].size());
    } else {
      row_[i] = Printable(cells[i]);
    }
  }
  Measure(row_);
  if (started_) return Print(row_);
  held_.push_back(row_);
  if (held_.size() > kRowsHeldBack) Flush();
}

void Table::Flush() {
  if (held_.size() <= 1) return;
  started_ = true;
  for (const auto& row : std::exchange(held_, {})) Print(row);
}

void Table::Measure(const std::vector<std::string>& row) {
  const bool runs_on = row.size() < columns_.size();
  for (size_t i = 0; i + (runs_on ? 1 : 0) < row.size(); ++i) {
    widths_[i] = std::max(widths_[i], Width(row[i]));
  }
}

void Table::Print(const std::vector<std::string>& row) {
  line_.clear();
  for (size_t i = 0; i < row.size(); ++i) {
    const bool runs_on = i + 1 == row.size() && row.size() < columns_.size();
    const size_t padding = runs_on ? 0 : widths_[i] - Width(row[i]);
    const size_t before = columns_[i].align == kRight ? padding : 0;
    line_.append(before, ' ').append(row[i]).append(padding - before + 2, ' ');
  }
  absl::StripTrailingAsciiWhitespace(&line_);
  line_ += '\n';
  out_.Print(line_);
}

}  // namespace ibfab::cli
