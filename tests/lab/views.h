#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tests/lab/preload/shared.h"
#include "tests/lab/system.h"

namespace ibfab::lab {

// An adapter in a host, with one port.
struct Adapter {
  std::string name;  // Such as mlx5_0.
  PortId port;
  std::string description;
  bool ethernet = false;
  bool present = true;
  int umad = 0;
};

// What programs find under /sys and /dev: a tree of files for each host that they run on, which
// follows the ports' state. Thread-safe.
class Views {
 public:
  Views(Shared& shared, Path folder) : shared_(shared), folder_(std::move(folder)) {}

  // Makes the view `name` unless it exists, and returns its root.
  Path Add(const std::string& name, std::vector<Adapter> adapters);
  std::vector<Adapter> Adapters(const std::string& view);
  void OnChange(PortId port);

  // Takes an adapter from its host, or gives it back under a new umad number.
  absl::Status SetPresent(const std::string& view, const std::string& adapter, bool present);
  // Says whether its umad node may be opened.
  absl::Status SetAccessible(const std::string& view, const std::string& adapter, bool accessible);

 private:
  Adapter* Find(const std::string& view, const std::string& name);
  void Show(const Path& root, const Adapter& adapter);
  void ShowPort(const Path& folder, const Adapter& adapter);
  void Write(const Path& path, const std::string& value);

  Shared& shared_;
  const Path folder_;
  std::mutex mutex_;
  std::map<std::string, std::vector<Adapter>> views_;
  std::map<std::string, std::string> written_;  // By path.
};

}  // namespace ibfab::lab
