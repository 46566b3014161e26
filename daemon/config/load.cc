#include "daemon/config/load.h"

#include <toml++/toml.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/options/addresses.h"
#include "common/text.h"
#include "daemon/config/key.h"

namespace ibfab {
namespace {

namespace fs = std::filesystem;

// systemd's folder if it names one, else the system's for root, else the user's. Empty if unknown.
std::string DefaultFolder(const char* systemd_variable, const char* system_folder,
                          const char* xdg_variable, const char* under_home) {
  if (const std::string list = Environment(systemd_variable); !list.empty()) {
    return list.substr(0, list.find(':'));
  }
  if (geteuid() == 0) return system_folder;
  if (const std::string xdg = Environment(xdg_variable); !xdg.empty()) return xdg + "/ibfab";
  const std::string home = Environment("HOME");
  return home.empty() ? "" : absl::StrCat(home, "/", under_home, "/ibfab");
}

std::string DefaultSocket() {
  const std::string list = Environment("RUNTIME_DIRECTORY");
  if (list.empty()) return UserSocket().value_or(kSystemSocket);
  return absl::StrCat(list.substr(0, list.find(':')), "/", kSocketName);
}

// Empty only if there is certainly no such file: one that cannot be read must not be passed over.
std::string DefaultFile() {
  const std::string folder =
      DefaultFolder("CONFIGURATION_DIRECTORY", "/etc/ibfab", "XDG_CONFIG_HOME", ".config");
  const std::string file = folder + "/ibfabd.toml";
  const bool absent = folder.empty() || (access(file.c_str(), F_OK) != 0 && errno == ENOENT);
  return absent ? "" : file;
}

absl::Status Set(const Key& key, const std::string& value, const fs::path& folder, Config& config) {
  if (key.needs_restart) config.fixed_at_start[key.name] += value + "\n";
  if (!key.is_path) return key.set(value);
  if (value.empty()) return absl::InvalidArgumentError("the path is empty");
  std::error_code no_working_directory;
  return key.set(fs::absolute(folder / value, no_working_directory).string());
}

// A value, or each element of an array, as a person would write it in an option.
absl::StatusOr<std::vector<std::string>> TextsOf(const toml::node& node, bool is_list) {
  std::vector<const toml::node*> elements = {&node};
  if (is_list && node.is_array()) {
    elements.clear();
    for (const toml::node& element : *node.as_array()) elements.push_back(&element);
  }
  std::vector<std::string> texts;
  for (const toml::node* element : elements) {
    if (const auto* text = element->as_string()) {
      texts.push_back(text->get());
    } else if (const auto* integer = element->as_integer()) {
      texts.push_back(absl::StrCat(integer->get()));
    } else if (const auto* real = element->as_floating_point()) {
      texts.push_back(absl::StrCat(real->get()));
    } else if (const auto* truth = element->as_boolean()) {
      texts.emplace_back(truth->get() ? "true" : "false");
    } else {
      return absl::InvalidArgumentError(is_list ? "expected a list of values"
                                                : "expected one value");
    }
  }
  return texts;
}

// Applies one parsed file to a Config.
class FileReader {
 public:
  FileReader(const Keys& keys, const ConfigSources& sources, Config& config)
      : keys_(keys), sources_(sources), config_(config) {}

  absl::Status Read() {
    const auto text = ReadTextFile(config_.file);
    if (!text.ok()) return text.status();
    try {
      return ReadTable(toml::parse(*text), "");
    } catch (const toml::parse_error& error) {
      return At(error.source(), Printable(std::string(error.description())));
    }
  }

 private:
  absl::Status At(const toml::source_region& source, absl::string_view message) const {
    return absl::InvalidArgumentError(
        absl::StrCat(Printable(config_.file), ":", source.begin.line, ": ", message));
  }

  absl::Status ReadTable(const toml::table& table, const std::string& section) {
    for (const auto& [word, node] : table) {
      const std::string last(word.str());
      const std::string name = section + last;
      const Key* key = keys_.Find(name);
      absl::Status status;
      if (key != nullptr) {
        status = ReadValue(*key, node);
      } else if (section == "fabrics.") {
        status = ReadFabric(last, node);
      } else if (node.is_table() && IsSection(name + ".")) {
        if (status = ReadTable(*node.as_table(), name + "."); !status.ok()) return status;
      } else {
        return At(word.source(), absl::StrCat(node.is_table() ? "unknown section " : "unknown key ",
                                              Quoted(name), Hint(last)));
      }
      if (!status.ok()) {
        return At(word.source(), absl::StrCat(Printable(name), ": ", status.message()));
      }
    }
    return absl::OkStatus();
  }

  bool IsSection(const std::string& prefix) const {
    return prefix == "fabrics." || absl::c_any_of(keys_.all(), [&](const Key& key) {
             return absl::StartsWith(key.name, prefix);
           });
  }

  // For a key that is under the wrong heading, or spelled like an option.
  std::string Hint(std::string word) const {
    absl::AsciiStrToLower(&word);
    absl::c_replace(word, '-', '_');
    for (const Key& key : keys_.all()) {
      if (key.name == word) return absl::StrCat("; ", word, " belongs above the first section");
      if (absl::EndsWith(key.name, "." + word)) return absl::StrCat("; is it ", key.name, "?");
    }
    return "";
  }

  absl::Status ReadValue(const Key& key, const toml::node& node) {
    if (sources_.overrides.contains(key.name)) return absl::OkStatus();
    const auto texts = TextsOf(node, key.is_list);
    if (!texts.ok()) return texts.status();
    for (const std::string& text : *texts) {
      absl::Status status = Set(key, text, fs::path(config_.file).parent_path(), config_);
      if (!status.ok()) return status;
    }
    return absl::OkStatus();
  }

  absl::Status ReadFabric(const std::string& name, const toml::node& node) {
    const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
    if (name.empty() || name.size() > 64 || !absl::c_all_of(name, is_plain)) {
      return absl::InvalidArgumentError("a fabric's name has 1 to 64 letters, digits, - and _");
    }
    const auto ports = TextsOf(node, /*is_list=*/true);
    if (!ports.ok() || ports->empty()) {
      return absl::InvalidArgumentError(R"(expected a list of ports, such as ["mlx5_0:1"])");
    }
    for (const std::string& port : *ports) {
      if (absl::Status status = ClaimPort(port); !status.ok()) return status;
      absl::StrAppend(&config_.fixed_at_start["fabrics"], name, "=", port, "\n");
    }
    config_.fabrics.push_back({name, *ports});
    return absl::OkStatus();
  }

  absl::Status ClaimPort(const std::string& port) {
    const size_t colon = port.find(':');
    const std::string device = port.substr(0, colon);
    const bool whole = colon == std::string::npos;
    if (device.empty() || (!whole && !ParseInRange(port.substr(colon + 1), 0, 254).ok())) {
      return absl::InvalidArgumentError(
          absl::StrCat(Quoted(port), " is not a port (mlx5_0:1) or a device (mlx5_0)"));
    }
    for (const std::string& other : claimed_ports_) {
      if (other == port || other == device || (whole && absl::StartsWith(other, device + ":"))) {
        return absl::InvalidArgumentError(absl::StrCat(Quoted(port), " is listed twice"));
      }
    }
    claimed_ports_.insert(port);
    return absl::OkStatus();
  }

  const Keys& keys_;
  const ConfigSources& sources_;
  Config& config_;
  std::set<std::string> claimed_ports_;
};

}  // namespace

void ConfigSources::AddOptions(Options& options) {
  options.Value("config", "FILE", &file, "The configuration file, which options override");
  Config unused;
  const Keys keys = KeysOf(unused);
  for (const Key& key : keys.all()) {
    if (key.flag.empty()) continue;
    const bool takes_value = !key.flag_value_name.empty();
    options.Custom(key.flag, key.flag_value_name, key.help,
                   [this, name = key.name, takes_value](absl::string_view value) {
                     overrides[name] = takes_value ? std::string(value) : "true";
                     return absl::OkStatus();
                   });
  }
}

absl::StatusOr<Config> LoadConfig(const ConfigSources& sources) {
  Config config;
  config.file = sources.file.empty() ? DefaultFile() : sources.file;
  config.server.socket = DefaultSocket();
  config.state_dir =
      DefaultFolder("STATE_DIRECTORY", "/var/lib/ibfab", "XDG_STATE_HOME", ".local/state");

  const Keys keys = KeysOf(config);
  if (!config.file.empty()) {
    if (auto status = FileReader(keys, sources, config).Read(); !status.ok()) return status;
  }
  for (const auto& [name, value] : sources.overrides) {
    const Key& key = *keys.Find(name);
    if (const absl::Status status = Set(key, value, "", config); !status.ok()) {
      return absl::InvalidArgumentError(absl::StrCat("--", key.flag, ": ", status.message()));
    }
  }
  if (config.state_dir.empty()) {
    return absl::InvalidArgumentError("HOME is not set, so --state-dir is needed");
  }
  if (const absl::Status status = Validate(config); !status.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(Printable(config.file), config.file.empty() ? "" : ": ", status.message()));
  }
  return config;
}

std::set<std::string> KeysAwaitingRestart(const Config& at_start, const Config& reloaded) {
  std::map<std::string, std::string> differing;
  absl::c_set_symmetric_difference(at_start.fixed_at_start, reloaded.fixed_at_start,
                                   std::inserter(differing, differing.end()));
  std::set<std::string> keys;
  for (const auto& [key, value] : differing) keys.insert(key);
  return keys;
}

}  // namespace ibfab
