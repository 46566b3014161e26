#pragma once

#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/options/values.h"

namespace ibfab {

struct Config;

// One setting: where its value goes, and how it may be given.
struct Key {
  using Setter = std::function<absl::Status(absl::string_view value)>;

  // Also an option of ibfabd, which overrides the file. Without `value_name` it means "true".
  Key& Flag(std::string option, std::string value_name = "");
  // Takes an array too: the setter runs for each element.
  Key& List();
  // A relative path in the file starts at the file's folder. The setter gets an absolute one.
  Key& Path();
  // A reload does not apply it, and says so.
  Key& NeedsRestart();

  std::string name;  // "section.key".
  std::string help;
  Setter set;
  std::string flag = {};
  std::string flag_value_name = {};
  bool is_list = false;
  bool is_path = false;
  bool needs_restart = false;
};

class Keys {
 public:
  // T is any type that ParseValue() reads.
  template <typename T>
  Key& Add(const std::string& name, T* target, const std::string& help) {
    return Custom(name, help,
                  [target](absl::string_view value) { return ParseValue(value, target); });
  }

  template <std::integral T>
  Key& Add(const std::string& name, T* target, uint64_t min, uint64_t max,
           const std::string& help) {
    return Custom(name, help, [=](absl::string_view value) {
      return Store(ParseInRange(value, min, max), target);
    });
  }

  // The key names a file, which `read` (path to StatusOr<T>) reads at the start and at each reload.
  template <typename T, typename Read>
  Key& File(const std::string& name, T* target, Read read, const std::string& help) {
    return Custom(name, help,
                  [=](absl::string_view path) { return Store(read(std::string(path)), target); })
        .Path();
  }

  Key& Custom(std::string name, std::string help, Key::Setter set);

  const Key* Find(absl::string_view name) const;
  const std::deque<Key>& all() const { return keys_; }

 private:
  std::deque<Key> keys_;
};

// Every key, writing into `config`.
Keys KeysOf(Config& config);

// Checks what no single key can.
absl::Status Validate(const Config& config);

}  // namespace ibfab
