#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/time/time.h"

struct gzFile_s;

namespace ibfab {

// The fields are those of SearchAuditRequest. An empty one passes everything.
struct AuditFilter {
  void AddDevice(absl::string_view lid_guid_or_name);

  std::string fabric;
  absl::Time since = absl::InfinitePast();
  std::optional<uint32_t> uid;
  std::string event;
  absl::flat_hash_set<std::string> devices;  // Through AddDevice.
  std::optional<uint32_t> address;
  std::string request;
  std::string text;
};

// A record as it is stored, and in words. All of it is safe to print.
struct FoundRecord {
  std::string json;
  std::string time;
  std::string who;
  std::string event;
  std::string device;
  std::string summary;
};

// Reads an audit log and its rotated copies beside it, plain or in gzip, oldest first. Records of
// unknown versions and events are found like any other. It waits for the disk.
class AuditSearch {
 public:
  struct Page {
    std::vector<FoundRecord> records;
    uint32_t damaged_lines = 0;
    std::vector<std::string> problems;
    bool last = false;
  };

  AuditSearch(const std::string& path, AuditFilter filter);

  // What the next few hundred kilobytes hold.
  Page Next();

 private:
  struct File {
    std::string path;
    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream;
  };

  void Consider(absl::string_view line, Page& page) const;

  AuditFilter filter_;
  std::vector<File> files_;  // Newest first, and all open, so that a rotation loses none.
  std::vector<std::string> problems_;
  std::string unfinished_line_;
};

}  // namespace ibfab
