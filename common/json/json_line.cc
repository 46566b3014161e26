#include "common/json/json_line.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace ibfab {

JsonLine& JsonLine::BeginArray(absl::string_view key) {
  Key(key);
  out_ += '[';
  return *this;
}

JsonLine& JsonLine::EndArray() {
  out_ += ']';
  return *this;
}

JsonLine& JsonLine::BeginObject(absl::string_view key) {
  Key(key);
  out_ += '{';
  return *this;
}

JsonLine& JsonLine::BeginObject() {
  Separate();
  out_ += '{';
  return *this;
}

JsonLine& JsonLine::EndObject() {
  out_ += '}';
  return *this;
}

void JsonLine::Value(double value) {
  if (!std::isfinite(value)) {
    out_ += "null";
    return;
  }
  std::array<char, 32> digits;
  out_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

void JsonLine::Value(absl::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  out_ += '"';
  if (std::all_of(text.begin(), text.end(), is_plain)) {
    out_.append(text.data(), text.size());
  } else {
    for (const char c : Printable(text)) {
      if (c == '"' || c == '\\') out_ += '\\';
      out_ += c;
    }
  }
  out_ += '"';
}

void JsonLine::Value(Hex64 number) {
  absl::StrAppend(&out_, "\"0x", absl::Hex(number.value, absl::kZeroPad16), "\"");
}

void JsonLine::Value(const Gid& gid) { absl::StrAppend(&out_, "\"", ToString(gid), "\""); }

}  // namespace ibfab
