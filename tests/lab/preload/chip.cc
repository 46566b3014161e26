#include "tests/lab/preload/chip.h"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace ibfab::lab {
namespace {

constexpr uint16_t kClassPortInfo = 0x0001;
constexpr uint16_t kDeviceReset = 0x0012;
constexpr uint16_t kGeneralInfo = 0x0017;
constexpr uint16_t kCrSpaceGmp = 0x0050;
constexpr uint16_t kCrSpaceSmp = 0xff50;
constexpr uint32_t kLockedValue = 0xbad0cafe;
constexpr uint32_t kRevision = 0xa0;
constexpr uint32_t kPageBytes = 4 * kDwordsPerPage;

struct Model {
  uint16_t device_id;
  uint16_t hardware_id;
  std::array<uint32_t, 2> semaphores;
};

constexpr std::array<uint32_t, 2> kOlderSemaphores = {0xf03bc, 0xf03fc};
constexpr Model kModels[] = {
    {0x6732, 0x190, kOlderSemaphores},  // ConnectX and ConnectX-2
    {0x673c, 0x190, kOlderSemaphores}, {0x6746, 0x190, kOlderSemaphores},
    {0xbd36, 0x1b3, kOlderSemaphores},  // InfiniScale IV, also under Voltaire's id
    {0x5a5a, 0x1b3, kOlderSemaphores}, {51000, 0x245, kOlderSemaphores},  // SwitchX
    {4099, 0x1f5, kOlderSemaphores},                                      // ConnectX-3
    {4103, 0x1f7, kOlderSemaphores},   {4113, 0x1ff, {0xe27f8}},          // Connect-IB
    {4115, 0x209, {0xe250c}},                                             // ConnectX-4
    {4117, 0x20b, {0xe250c}},          {4119, 0x20d, {0xe74e0}},          // ConnectX-5
    {4121, 0x20d, {0xe74e0}},          {4123, 0x20f, {0xe74e0}},          // ConnectX-6
    {4125, 0x212, {0xe74e0}},          {4127, 0x216, {0xe74e0}},
    {4129, 0x218, {0xe5660}},   // ConnectX-7
    {4131, 0x21e, {0x57680}},   // ConnectX-8
    {4133, 0x224, {0x57680}},   // ConnectX-9
    {41682, 0x211, {0xe74e0}},  // BlueField
    {41686, 0x214, {0xe74e0}},         {41692, 0x21c, {0xe5660}},
    {52000, 0x247, {0xa24f8}},                                     // Switch-IB
    {53000, 0x24b, {0xa24f8}},         {54000, 0x24d, {0xa68f8}},  // Quantum
    {54002, 0x257, {0xa52f8}},         {54004, 0x25b, {0xa52f8}},
    {54008, 0x278, {0x1550f8}},  // NVLink6 switch
};

bool IsSemaphore(uint16_t hardware_id, uint32_t address) {
  if (address < 0x57680 || address > 0x1550f8) return false;
  return std::any_of(std::begin(kModels), std::end(kModels), [&](const Model& model) {
    return model.hardware_id == hardware_id &&
           (model.semaphores[0] == address || model.semaphores[1] == address);
  });
}

Carrier CarrierOf(const Mad& mad) {
  if (mad.is_smp()) return kCarrierSmp;
  return mad.mad_class() == kIbisVendor ? kCarrierIbis : kCarrierGmp;
}

size_t IndexInPage(uint32_t address) { return address % kPageBytes / 4; }

}  // namespace

uint16_t HardwareIdOf(uint16_t device_id) {
  for (const Model& model : kModels) {
    if (model.device_id == device_id) return model.hardware_id;
  }
  return 0;
}

bool IsForChip(const Mad& mad) {
  if (!mad.is_get_or_set()) return false;
  if (mad.is_smp()) return mad.attribute() >= kCrSpaceSmp && mad.attribute() <= 0xff53;
  return mad.mad_class() == kIbisVendor || mad.mad_class() == kMellanoxVendor;
}

bool Chip::Answer(Mad& mad) {
  if (device_.silent) return false;
  if (!KeyFits(mad)) {
    ++shared_.counters.key_violations;
    return false;
  }
  const Carrier carrier = CarrierOf(mad);
  const bool is_write = mad.method() == kSet;
  uint16_t status = 0;
  if (device_.forced_status != 0) {
    status = device_.forced_status;
  } else if (mad.class_version() != 1) {
    status = 0x0004;
  } else if (device_.hardware_id == 0 || (device_.refused_carriers & carrier) != 0) {
    mad.MakeResponse(kUnsupported);
    return true;
  } else if (mad.attribute() == (mad.is_smp() ? kCrSpaceSmp : kCrSpaceGmp)) {
    status = AccessCrSpace(mad);
    if (is_write && device_.dies_when_written) device_.silent = true;
    if (is_write && device_.loses_write_replies) return false;
  } else if (carrier == kCarrierGmp && mad.attribute() == kGeneralInfo && !is_write) {
    FillGeneralInfo(mad);
  } else if (carrier == kCarrierGmp && mad.attribute() == kDeviceReset) {
    ++shared_.counters.device_resets;
  } else if (!mad.is_smp() && mad.attribute() == kClassPortInfo && !is_write) {
    mad.Set<uint16_t>(32, 0x0101);
  } else {
    status = kUnsupported;
  }
  mad.MakeResponse(status);
  return true;
}

Clock::time_point Chip::Serve(Clock::time_point arrival) {
  const auto service = static_cast<Clock::rep>(shared_.faults.cr_service_us * 1000);
  Clock::rep free = device_.busy_until;
  Clock::rep done = 0;
  do {
    done = std::max(free, arrival.time_since_epoch().count()) + service;
  } while (!device_.busy_until.compare_exchange_weak(free, done));
  return Clock::time_point(Clock::duration(done));
}

bool Chip::KeyFits(const Mad& mad) const {
  if (!mad.is_smp()) return device_.vendor_key == 0 || mad.key() == device_.vendor_key;
  const uint64_t key = device_.m_key != 0 ? device_.m_key : port_.m_key;
  return key == 0 || (mad.key() == key && mad.Get<uint64_t>(kSmpData) == key);
}

uint16_t Chip::AccessCrSpace(Mad& mad) {
  const size_t start = mad.is_smp() ? 72 : 32;
  const size_t end = mad.is_smp() ? 128 : kMadBytes;
  const uint32_t modifier = mad.modifier();
  const uint32_t mode = modifier >> 22 & 3;
  const uint32_t count = modifier >> 16 & 63;
  const bool records = mode == 2;
  const size_t stride = records ? 12 : 4;
  if ((mode != 0 && !records) || count == 0 || start + count * stride > end) return kInvalidField;

  const uint32_t base = (modifier >> 24) << 16 | (modifier & 0xffff);
  const auto address = [&](uint32_t i) {
    return records ? mad.Get<uint32_t>(start + i * stride) : base + 4 * i;
  };
  for (uint32_t i = 0; i < (records ? count : 1); ++i) {
    if (address(i) % 4 != 0) return kInvalidField;
  }
  const bool is_write = mad.method() == kSet;
  const bool locked = device_.locked;
  for (uint32_t i = 0; i < count; ++i) {
    const size_t data = start + i * stride + (records ? 4 : 0);
    if (locked) {
      mad.Set<uint32_t>(data, kLockedValue);
    } else if (!is_write) {
      mad.Set<uint32_t>(data, Read(address(i)));
    } else if (!Write(address(i), mad.Get<uint32_t>(data),
                      records ? mad.Get<uint32_t>(data + 4) : ~0U)) {
      return kInvalidField;
    }
  }
  Counters& counters = shared_.counters;
  if (!locked) (is_write ? counters.cr_dwords_written : counters.cr_dwords_read) += count;
  return 0;
}

// The firmware is version 28.39.1002 on every chip.
void Chip::FillGeneralInfo(Mad& mad) const {
  std::fill(mad.bytes.begin() + 32, mad.bytes.end(), 0);
  mad.Set<uint16_t>(32, kRevision);
  mad.Set<uint16_t>(34, device_.device_id);
  mad.Set<uint32_t>(60, 86400);
  mad.Set<uint32_t>(72, 0x06152024);
  constexpr char kPsid[] = "LAB_0000000001";
  std::memcpy(&mad.bytes[80], kPsid, sizeof(kPsid));
  mad.Set<uint32_t>(100, 28);
  mad.Set<uint32_t>(104, 39);
  mad.Set<uint32_t>(108, 1002);
}

uint32_t Chip::Read(uint32_t address) {
  if (!IsSemaphore(device_.hardware_id, address)) return Peek(address);
  const std::lock_guard lock(shared_.register_writers);
  const uint32_t value = Peek(address);
  RegisterPage* page = FindOrAddPage(address);
  if (value == 0 && page != nullptr) {
    page->values[IndexInPage(address)] = 1;
    ++shared_.counters.semaphores_taken;
  }
  return value;
}

bool Chip::Write(uint32_t address, uint32_t value, uint32_t mask) {
  const std::lock_guard lock(shared_.register_writers);
  RegisterPage* page = FindOrAddPage(address);
  if (page == nullptr) return false;
  std::atomic<uint32_t>& stored = page->values[IndexInPage(address)];
  stored = (stored & ~mask) | (value & mask);
  ++page->writes[IndexInPage(address)];
  return true;
}

uint32_t Chip::Peek(uint32_t address) const {
  if (address == kHardwareIdAddress) return kRevision << 16 | device_.hardware_id;
  const RegisterPage* page = FindPage(address);
  return page == nullptr ? Unwritten(address) : page->values[IndexInPage(address)].load();
}

bool Chip::Poke(uint32_t address, uint32_t value) {
  const std::lock_guard lock(shared_.register_writers);
  RegisterPage* page = FindOrAddPage(address);
  if (page != nullptr) page->values[IndexInPage(address)] = value;
  return page != nullptr;
}

std::map<uint32_t, uint32_t> Chip::Writes() const {
  std::map<uint32_t, uint32_t> writes;
  for (uint32_t index = device_.first_page; index != 0; index = shared_.pages[index].next) {
    const RegisterPage& page = shared_.pages[index];
    for (uint32_t i = 0; i < kDwordsPerPage; ++i) {
      if (page.writes[i] != 0) writes[page.address + 4 * i] = page.writes[i];
    }
  }
  return writes;
}

uint32_t Chip::Unwritten(uint32_t address) const {
  const bool signed_block = address >= kSignatureStart && address < kSignatureEnd;
  return signed_block ? Signature(device_.guid, address) : 0;
}

RegisterPage* Chip::FindPage(uint32_t address) const {
  for (uint32_t index = device_.first_page; index != 0; index = shared_.pages[index].next) {
    if (shared_.pages[index].address == address - address % kPageBytes) {
      return &shared_.pages[index];
    }
  }
  return nullptr;
}

// The caller holds `register_writers`. Readers hold nothing, so a page is filled before it is
// linked.
RegisterPage* Chip::FindOrAddPage(uint32_t address) {
  if (RegisterPage* page = FindPage(address)) return page;
  if (shared_.pages_used + 1 >= kRegisterPages) return nullptr;
  RegisterPage& page = shared_.pages[++shared_.pages_used];
  page.address = address - address % kPageBytes;
  page.next = device_.first_page;
  for (uint32_t i = 0; i < kDwordsPerPage; ++i) {
    page.values[i].store(Unwritten(page.address + 4 * i), std::memory_order_relaxed);
  }
  device_.first_page = shared_.pages_used;
  return &page;
}

}  // namespace ibfab::lab
