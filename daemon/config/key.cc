#include "daemon/config/key.h"

namespace ibfab {

Key& Key::Flag(std::string option, std::string value_name) {
  flag = std::move(option);
  flag_value_name = std::move(value_name);
  return *this;
}

Key& Key::List() {
  is_list = true;
  return *this;
}

Key& Key::Path() {
  is_path = true;
  return *this;
}

Key& Key::NeedsRestart() {
  needs_restart = true;
  return *this;
}

Key& Keys::Custom(std::string name, std::string help, Key::Setter set) {
  return keys_.emplace_back(Key{std::move(name), std::move(help), std::move(set)});
}

const Key* Keys::Find(absl::string_view name) const {
  for (const Key& key : keys_) {
    if (key.name == name) return &key;
  }
  return nullptr;
}

}  // namespace ibfab
