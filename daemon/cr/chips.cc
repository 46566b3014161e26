#include "daemon/cr/chips.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/text.h"

namespace ibfab {
namespace {

struct Model {
  uint16_t id;
  absl::string_view name;  // Chips that share an id have a slash between their names.
  std::array<uint32_t, 3> semaphores;
};

constexpr uint32_t kFlashSemaphore = 0xf03fc;
constexpr uint32_t kToolsSemaphore = 0xf03bc;

// The others are those of the command interface. Where mstflint's releases differ on a chip's
// address, both are listed.
constexpr auto kModels = std::to_array<Model>({
    {0x1f5, "ConnectX-3", {kFlashSemaphore, kToolsSemaphore}},
    {0x1f7, "ConnectX-3 Pro", {kFlashSemaphore, kToolsSemaphore}},
    {0x1ff, "Connect-IB", {0xe27f8, kFlashSemaphore, kToolsSemaphore}},
    {0x209, "ConnectX-4", {0xe250c}},
    {0x20b, "ConnectX-4 Lx", {0xe250c}},
    {0x20d, "ConnectX-5", {0xe74e0}},
    {0x20f, "ConnectX-6", {0xe74e0}},
    {0x212, "ConnectX-6 Dx", {0xe74e0}},
    {0x216, "ConnectX-6 Lx", {0xe74e0}},
    {0x218, "ConnectX-7", {0xe5660}},
    {0x21e, "ConnectX-8", {0x57680}},
    {0x224, "ConnectX-9/BlueField-4", {0x57680, 0xe5660}},
    {0x211, "BlueField", {0xe74e0}},
    {0x214, "BlueField-2", {0xe74e0}},
    {0x21c, "BlueField-3", {0xe5660}},
    {0x247, "Switch-IB", {0xa24f8}},
    {0x24b, "Switch-IB 2", {0xa24f8}},
    {0x24d, "Quantum", {0xa68f8}},
    {0x257, "Quantum-2", {0xa52f8}},
    {0x25b, "Quantum-3", {0xa52f8, 0x1550f8}},
    {0x278, "NVLink6 switch", {0x1550f8}},
});
constexpr uint16_t kFirstSwitchId = 0x247;

const Model* Find(HardwareId id) {
  const auto* model = std::ranges::find(kModels, static_cast<uint16_t>(id), &Model::id);
  return model == kModels.end() ? nullptr : model;
}

bool Lists(const Model& model, uint32_t address) {
  return address != 0 && std::ranges::count(model.semaphores, address) > 0;
}

std::string Simplified(absl::string_view name) {
  std::string simple = absl::AsciiStrToLower(name);
  std::erase_if(simple, [](char c) { return !absl::ascii_isalnum(c); });
  return simple;
}

}  // namespace

absl::string_view Chip::name() const {
  const Model* model = Find(id);
  return model == nullptr ? "" : model->name;
}

bool Chip::is_adapter() const {
  const Model* model = Find(id);
  return model != nullptr && model->id < kFirstSwitchId;
}

bool Chip::HasSemaphoreAt(uint32_t address) const {
  const Model* model = Find(id);
  return model == nullptr ? MayBeSemaphore(address) : Lists(*model, address);
}

bool MayBeSemaphore(uint32_t address) {
  // Sorted, as a large read asks this of millions of addresses.
  static constexpr auto kAll = [] {
    std::array<uint32_t, kModels.size() * 3> all{};
    auto* next = all.begin();
    for (const Model& model : kModels) next = std::ranges::copy(model.semaphores, next).out;
    std::ranges::sort(all);
    return all;
  }();
  return address != 0 && std::ranges::binary_search(kAll, address);
}

std::string ToString(HardwareId id) {
  const Model* model = Find(id);
  return absl::StrCat(model == nullptr ? "unknown chip" : model->name, " (0x",
                      absl::Hex(static_cast<uint16_t>(id)), ")");
}

absl::StatusOr<HardwareId> ParseHardwareId(absl::string_view text) {
  if (const std::optional<uint64_t> number = ParseNumber(text); number && *number <= 0xffff) {
    return HardwareId(*number);
  }
  const std::string wanted = Simplified(text);
  for (const Model& model : kModels) {
    if (Simplified(model.name) == wanted) return HardwareId{model.id};
    for (absl::string_view name : absl::StrSplit(model.name, '/')) {
      if (Simplified(name) == wanted) return HardwareId{model.id};
    }
  }
  return absl::InvalidArgumentError(absl::StrCat(
      Quoted(text),
      " is neither a chip's name, such as Quantum-2, nor a hardware id, such as 0x257"));
}

}  // namespace ibfab
