#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/options/values.h"

namespace ibfab {

// The long options of a program or a command. Parsing, help, manual pages and shell completion all
// follow from this one description. Targets must outlive it.
class Options {
 public:
  using Setter = std::function<absl::Status(absl::string_view value)>;

  struct Option {
    std::string name;        // Without the dashes.
    std::string value_name;  // Empty for a flag.
    std::string help;
    Setter set;
  };

  void Flag(std::string name, bool* target, std::string help);

  // T is any type that ParseValue() reads. A std::vector makes the option repeatable, and a
  // std::optional shows whether it was given.
  template <typename T>
  void Value(const std::string& name, const std::string& value_name, T* target,
             const std::string& help) {
    Custom(name, value_name, help,
           [target](absl::string_view value) { return ParseValue(value, target); });
  }

  void Custom(std::string name, std::string value_name, std::string help, Setter set);
  void Include(const Options& others);

  // Applies the options and returns the other words. The two may be mixed, and "--" ends the
  // options. Names are never abbreviated, and "-h" means "--help". Not thread-safe.
  absl::StatusOr<std::vector<std::string>> Parse(absl::Span<const std::string> words) const;

  // Like Parse(), but stops at the first word that is not one of these options, and returns the
  // words from there on.
  absl::StatusOr<std::vector<std::string>> ParseLeading(absl::Span<const std::string> words) const;

  const std::vector<Option>& all() const { return options_; }
  std::string Help() const;

 private:
  absl::StatusOr<std::vector<std::string>> Scan(absl::Span<const std::string> words,
                                                bool leading_only) const;

  std::vector<Option> options_;
};

// Terms and their explanations in two columns, wrapped for a terminal.
std::string HelpColumns(absl::Span<const std::pair<std::string, std::string>> rows);

}  // namespace ibfab
