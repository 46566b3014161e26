#include "common/options/options.h"

#include <getopt.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/text.h"

namespace ibfab {

void Options::Flag(std::string name, bool* target, std::string help) {
  Custom(std::move(name), "", std::move(help), [target](absl::string_view) {
    *target = true;
    return absl::OkStatus();
  });
}

void Options::Custom(std::string name, std::string value_name, std::string help, Setter set) {
  options_.push_back({std::move(name), std::move(value_name), std::move(help), std::move(set)});
}

void Options::Include(const Options& others) {
  options_.insert(options_.end(), others.options_.begin(), others.options_.end());
}

absl::StatusOr<std::vector<std::string>> Options::Parse(absl::Span<const std::string> words) const {
  return Scan(words, /*leading_only=*/false);
}

absl::StatusOr<std::vector<std::string>> Options::ParseLeading(
    absl::Span<const std::string> words) const {
  return Scan(words, /*leading_only=*/true);
}

absl::StatusOr<std::vector<std::string>> Options::Scan(absl::Span<const std::string> words,
                                                       bool leading_only) const {
  constexpr int kOtherWord = 1;
  constexpr int kFirstOption = 256;
  std::vector<option> table;
  table.reserve(options_.size() + 1);
  for (const Option& each : options_) {
    table.push_back({each.name.c_str(), each.value_name.empty() ? no_argument : required_argument,
                     nullptr, kFirstOption + static_cast<int>(table.size())});
  }
  table.push_back({});
  std::vector<const char*> argv = {""};
  for (const std::string& word : words) argv.push_back(word == "-h" ? "--help" : word.c_str());

  std::vector<std::string> others;
  optind = 0;
  while (true) {
    const int at = std::max(optind, 1);
    // "-" keeps the words in order, so nothing is written through the cast.
    const int code = getopt_long(static_cast<int>(argv.size()), const_cast<char**>(argv.data()),
                                 "-:", table.data(), nullptr);
    if (code == -1) {
      others.insert(others.end(), words.begin() + (leading_only ? at : optind) - 1, words.end());
      return others;
    }
    const absl::string_view given = argv[at];
    const absl::string_view name = given.substr(0, given.find('='));
    const int index = (code >= kFirstOption ? code : optopt) - kFirstOption;
    const bool known = code != kOtherWord && index >= 0 && name == "--" + options_[index].name;
    if (!known && leading_only) return std::vector(words.begin() + at - 1, words.end());
    if (code == kOtherWord) {
      others.emplace_back(given);
    } else if (!known) {
      return absl::InvalidArgumentError(absl::StrCat("unknown option ", Quoted(name)));
    } else if (code < kFirstOption) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, code == ':' ? " needs a value" : " takes no value"));
    } else if (const auto set = options_[index].set(absl::NullSafeStringView(optarg)); !set.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(name, ": ", set.message()));
    }
  }
}

std::string Options::Help() const {
  std::vector<std::pair<std::string, std::string>> rows;
  rows.reserve(options_.size());
  for (const Option& each : options_) {
    rows.emplace_back(
        absl::StrCat("--", each.name, each.value_name.empty() ? "" : " ", each.value_name),
        each.help);
  }
  return HelpColumns(rows);
}

std::string HelpColumns(absl::Span<const std::pair<std::string, std::string>> rows) {
  constexpr size_t kWidth = 80;
  constexpr size_t kWidestTerm = 24;
  size_t widest = 0;
  for (const auto& [term, text] : rows) {
    if (term.size() <= kWidestTerm) widest = std::max(widest, term.size());
  }
  const size_t indent = widest + 3;
  std::string out;
  for (const auto& [term, text] : rows) {
    std::string line = "  " + term;
    bool full = term.size() > widest;
    for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
      if (full || line.size() + 1 + word.size() > kWidth) {
        absl::StrAppend(&out, std::exchange(line, ""), "\n");
        full = false;
      }
      line.resize(std::max(line.size(), indent), ' ');
      absl::StrAppend(&line, " ", word);
    }
    absl::StrAppend(&out, line, "\n");
  }
  return out;
}

}  // namespace ibfab
