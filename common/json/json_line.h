#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "common/ids.h"

namespace ibfab {

// Appends one JSON object and a newline to a string, building nothing in between. The destructor
// ends the line.
//
//   JsonLine(&out).Add("lid", 17).Add("guid", guid).AddArray("values", values);
//
// Text passes through Printable(), so any bytes give valid JSON. Keys are trusted: plain ASCII.
// A Guid becomes a "0x" string, as other 64-bit identifiers should (Hex64), because readers that
// hold numbers as doubles would round them.
class JsonLine {
 public:
  struct Hex64 {
    uint64_t value;
  };

  explicit JsonLine(std::string* out) : out_(*out) { out_ += '{'; }
  JsonLine(const JsonLine&) = delete;
  JsonLine& operator=(const JsonLine&) = delete;
  ~JsonLine() { out_ += "}\n"; }

  template <typename T>
  JsonLine& Add(absl::string_view key, const T& value) {
    Key(key);
    Value(value);
    return *this;
  }

  template <typename Range>
  JsonLine& AddArray(absl::string_view key, const Range& values) {
    BeginArray(key);
    for (const auto& value : values) Element(value);
    return EndArray();
  }

  JsonLine& BeginArray(absl::string_view key);
  template <typename T>
  JsonLine& Element(const T& value) {
    Separate();
    Value(value);
    return *this;
  }
  JsonLine& EndArray();

  JsonLine& BeginObject(absl::string_view key);
  JsonLine& BeginObject();  // As an element of an array.
  JsonLine& EndObject();

 private:
  void Separate() {
    if (out_.back() != '{' && out_.back() != '[') out_ += ',';
  }
  void Key(absl::string_view key) {
    Separate();
    out_ += '"';
    out_.append(key.data(), key.size());
    out_.append("\":", 2);
  }

  template <typename T>
    requires(std::integral<T> && !std::same_as<T, bool>)
  void Value(T value) {
    std::array<char, 24> digits;
    out_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  }
  void Value(std::same_as<bool> auto value) { out_ += value ? "true" : "false"; }
  void Value(double value);  // null unless finite.
  void Value(absl::string_view text);
  void Value(Lid lid) { Value(Raw(lid)); }
  void Value(Guid guid) { Value(Hex64{Raw(guid)}); }
  void Value(Hex64 number);
  void Value(const Gid& gid);

  std::string& out_;
};

}  // namespace ibfab
