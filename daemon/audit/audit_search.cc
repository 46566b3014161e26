#include "daemon/audit/audit_search.h"

#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/text.h"

namespace ibfab {
namespace {

using Json = nlohmann::json;

constexpr size_t kPageBytes = 256 << 10;
constexpr size_t kLongestLine = 1 << 20;

// Every accessor takes a field that is missing, or of another type, as empty.

std::optional<uint64_t> Number(const Json& object, const char* key) {
  const auto field = object.find(key);
  if (field == object.end() || !field->is_number_unsigned()) return std::nullopt;
  return field->get<uint64_t>();
}

std::string TextOf(const Json& value) {
  if (value.is_string()) return Printable(value.get_ref<const std::string&>());
  return value.is_number_unsigned() ? absl::StrCat(value.get<uint64_t>()) : "";
}

std::string Text(const Json& object, const char* key) {
  const auto field = object.find(key);
  return field == object.end() ? "" : TextOf(*field);
}

const Json& List(const Json& object, const char* key) {
  static const Json* const empty = new Json(Json::array());
  const auto field = object.find(key);
  return field != object.end() && field->is_array() ? *field : *empty;
}

std::string Joined(const Json& list) {
  return absl::StrJoin(list, ", ",
                       [](std::string* out, const Json& item) { *out += TextOf(item); });
}

std::string Hex(uint64_t number) { return absl::StrCat("0x", absl::Hex(number)); }

// The same for every way to write a LID, a GUID or a name.
std::string DeviceKey(absl::string_view text) {
  for (const absl::string_view prefix : {"lid:", "guid:", "name:"}) {
    if (absl::StartsWithIgnoreCase(text, prefix)) text.remove_prefix(prefix.size());
  }
  const std::optional<uint64_t> number = ParseNumber(text);
  return number ? absl::StrCat(*number) : absl::AsciiStrToLower(text);
}

bool NamesDevice(const Json& record, const absl::flat_hash_set<std::string>& devices) {
  const auto wanted = [&](const std::string& text) {
    const std::string key = DeviceKey(text);
    return devices.contains(key) || devices.contains(key.substr(0, key.find(' ')));
  };
  const auto keys = {"lid", "port_guid", "node_guid", "name", "target"};
  const Json& targets = List(record, "targets");
  return std::ranges::any_of(keys, [&](const char* key) { return wanted(Text(record, key)); }) ||
         std::any_of(targets.begin(), targets.end(),
                     [&](const Json& t) { return wanted(TextOf(t)); });
}

bool Covers(const Json& record, uint32_t address) {
  const Json& blocks = List(record, "blocks");
  return std::any_of(blocks.begin(), blocks.end(), [address](const Json& block) {
    const std::optional<uint64_t> first = Number(block, "address");
    return first && *first <= address && (address - *first) / 4 < Number(block, "count");
  });
}

bool Passes(const Json& record, const AuditFilter& filter) {
  const auto is = [&](const char* key, const std::string& wanted) {
    return wanted.empty() || Text(record, key) == wanted;
  };
  absl::Time time;
  if (absl::ParseTime(absl::RFC3339_full, Text(record, "time"), &time, nullptr) &&
      time < filter.since) {
    return false;
  }
  return is("fabric", filter.fabric) && is("request", filter.request) &&
         (is("event", filter.event) || is("action", filter.event)) &&
         (!filter.uid || Number(record, "uid") == filter.uid ||
          Number(record, "login_uid") == filter.uid) &&
         (filter.devices.empty() || NamesDevice(record, filter.devices)) &&
         (!filter.address || Covers(record, *filter.address));
}

std::string Who(const Json& record) {
  const std::optional<uint64_t> uid = Number(record, "uid");
  if (!uid) return Joined(List(record, "identities"));
  const uint64_t login = Number(record, "login_uid").value_or(*uid);
  return login == *uid ? absl::StrCat("uid ", *uid) : absl::StrCat("uid ", login, " as ", *uid);
}

std::string Device(const Json& record) {
  const std::string lid = Text(record, "lid");
  const std::string name = Text(record, "name");
  if (lid.empty()) return Text(record, "target") + Joined(List(record, "targets"));
  return name.empty() ? "LID " + lid : absl::StrCat(name, " (LID ", lid, ")");
}

std::string Summary(const Json& record) {
  constexpr size_t kListed = 4;
  std::vector<std::string> parts = {Text(record, "action"), Text(record, "outcome")};
  const Json& blocks = List(record, "blocks");
  for (size_t i = 0; i < std::min(blocks.size(), kListed); ++i) {
    std::string& part = parts.emplace_back(Hex(Number(blocks[i], "address").value_or(0)));
    const Json& values = List(blocks[i], "values");
    for (size_t j = 0; j < std::min(values.size(), kListed); ++j) {
      absl::StrAppend(&part, j == 0 ? "=" : ",", Hex(ParseNumber(TextOf(values[j])).value_or(0)));
    }
    if (values.size() > kListed) part += ",...";
  }
  if (blocks.size() > kListed) parts.emplace_back("...");
  for (const char* key : {"mask", "method", "attribute"}) {
    if (const auto number = Number(record, key))
      parts.push_back(absl::StrCat(key, " ", Hex(*number)));
  }
  if (const auto count = Number(record, "records"))
    parts.push_back(absl::StrCat(*count, " records"));
  if (const std::string reason = Text(record, "reason"); !reason.empty())
    parts.push_back(Quoted(reason));
  if (const std::string error = Text(record, "error"); !error.empty())
    parts.push_back("(" + error + ")");
  std::erase(parts, "");
  return absl::StrJoin(parts, " ");
}

std::string Problem(const std::string& path, absl::string_view why) {
  return Printable(absl::StrCat(path, ": ", why));
}

}  // namespace

void AuditFilter::AddDevice(absl::string_view lid_guid_or_name) {
  devices.insert(DeviceKey(lid_guid_or_name));
}

AuditSearch::AuditSearch(const std::string& path, AuditFilter filter) : filter_(std::move(filter)) {
  absl::AsciiStrToLower(&filter_.text);
  const std::filesystem::path log(path);
  std::vector<std::tuple<bool, absl::Time, std::string>> found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(log.parent_path(), error), end;
       !error && entry != end; entry.increment(error)) {
    const std::filesystem::path& file = entry->path();
    struct stat info {};
    if (absl::StartsWith(file.filename().native(), log.filename().native()) &&
        stat(file.c_str(), &info) == 0 && S_ISREG(info.st_mode)) {
      found.emplace_back(file.filename() == log.filename(), absl::TimeFromTimespec(info.st_mtim),
                         file);
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    problems_.push_back(Problem(log.parent_path(), error.message()));
  }
  std::ranges::sort(found, std::greater());
  for (const auto& [is_current, changed, file] : found) {
    if (!is_current && changed < filter_.since) continue;
    if (gzFile stream = gzopen(file.c_str(), "re")) {
      files_.push_back({file, {stream, gzclose}});
    } else {
      problems_.push_back(Problem(file, std::generic_category().message(errno)));
    }
  }
}

AuditSearch::Page AuditSearch::Next() {
  Page page{.problems = std::exchange(problems_, {})};
  if (!files_.empty()) {
    const File& file = files_.back();
    std::string text(kPageBytes, '\0');
    const int count = gzread(file.stream.get(), text.data(), text.size());
    text.resize(std::max(count, 0));
    text.insert(0, unfinished_line_);
    const bool ended = count < static_cast<int>(kPageBytes);
    std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
    unfinished_line_ = ended ? "" : std::string(lines.back().substr(0, kLongestLine));
    if (!ended) lines.pop_back();
    for (const absl::string_view line : lines) Consider(absl::StripAsciiWhitespace(line), page);
    if (ended) {
      int code = Z_OK;
      const char* why = gzerror(file.stream.get(), &code);
      if (code != Z_OK) page.problems.push_back(Printable(why));
      files_.pop_back();
    }
  }
  page.last = files_.empty();
  return page;
}

void AuditSearch::Consider(absl::string_view line, Page& page) const {
  if (line.empty()) return;
  const Json record = Json::parse(line.begin(), line.end(), nullptr, /*allow_exceptions=*/false);
  if (!Number(record, "v") || Printable(line) != line) {
    ++page.damaged_lines;
  } else if (Passes(record, filter_) &&
             absl::StrContains(absl::AsciiStrToLower(line), filter_.text)) {
    page.records.push_back({.json = std::string(line),
                            .time = Text(record, "time"),
                            .who = Who(record),
                            .event = Text(record, "event"),
                            .device = Device(record),
                            .summary = Summary(record)});
  }
}

}  // namespace ibfab
