#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "tests/lab/preload/inbox.h"
#include "tests/lab/preload/packet.h"

// The memory that all processes of one lab share. It is a sparse file that starts as zeros, and
// no constructor runs on it.

namespace ibfab::lab {

// The environment of a process in the lab.
inline constexpr char kFolderVariable[] = "IBFAB_LAB";
inline constexpr char kViewVariable[] = "IBFAB_LAB_VIEW";  // The root of its /sys and /dev.
inline constexpr char kIsSmVariable[] = "IBFAB_LAB_IS_SM";

inline constexpr size_t kMaxFabrics = 4;
inline constexpr size_t kMaxPorts = 1 << 16;
inline constexpr size_t kMaxOpenFiles = 256;
inline constexpr size_t kAgentsPerFile = 32;
inline constexpr size_t kPkeysPerPort = 64;
inline constexpr size_t kRegisterPages = 1 << 17;
inline constexpr uint32_t kDwordsPerPage = 256;

// The agent number in the lab's own question to the SA, whether it answers yet.
inline constexpr uint32_t kProbeAgent = 0xffff;

enum PortState : uint8_t { kDown = 1, kInit = 2, kArmed = 3, kPortActive = 4 };

// A port that has a LID: an adapter's, or port 0 of a switch.
struct Port {
  uint32_t fabric;
  uint32_t device;  // Indexes Shared::devices.
  uint64_t guid;
  std::atomic<uint64_t> subnet_prefix;
  std::atomic<uint64_t> m_key;
  std::atomic<uint32_t> island;    // Equal for ports that cables connect.
  std::atomic<uint32_t> removals;  // How often its device has been taken from the host.
  std::atomic<uint32_t> capabilities;
  std::atomic<uint16_t> lid;
  std::atomic<uint16_t> sm_lid;
  std::atomic<uint8_t> sm_sl;
  std::atomic<uint8_t> lmc;
  std::atomic<uint8_t> m_key_protection;
  std::atomic<uint8_t> state;
  std::array<std::atomic<uint16_t>, kPkeysPerPort> pkeys;
};

enum Carrier : uint8_t { kCarrierIbis = 1, kCarrierGmp = 2, kCarrierSmp = 4 };

// A node's chip.
struct Device {
  uint64_t guid;
  uint16_t device_id;
  std::atomic<uint16_t> hardware_id;  // 0: it has no CR-space.
  std::atomic<uint16_t> forced_status;
  std::atomic<uint8_t> refused_carriers;
  std::atomic<bool> silent;
  std::atomic<bool> locked;
  std::atomic<bool> dies_when_written;
  std::atomic<bool> loses_write_replies;
  std::atomic<uint64_t> vendor_key;
  std::atomic<uint64_t> m_key;  // Guards CR-space alone. 0: the port's M_Key does.
  std::atomic<Clock::rep> busy_until;
  std::atomic<uint32_t> first_page;  // Indexes Shared::pages; 0 ends the list.
};

struct RegisterPage {
  uint32_t next;
  uint32_t address;
  std::array<std::atomic<uint32_t>, kDwordsPerPage> values;
  std::array<std::atomic<uint32_t>, kDwordsPerPage> writes;
};

// An agent and the unsolicited MADs that it takes.
struct Claim {
  uint8_t mad_class;
  uint8_t class_version;
  uint32_t oui;
  std::array<uint64_t, 2> methods;
};

// An open umad or issm file.
struct OpenFile {
  RobustMutex alive;  // Held by the thread that serves the file.
  std::atomic<bool> is_issm;
  std::array<std::atomic<uint16_t>, kAgentsPerFile> agents;  // Their numbers; 0 if unused.
  std::array<Claim, kAgentsPerFile> claims;
  Inbox inbox;
};

struct SharedFabric {
  Inbox simulator;  // What ibsim is to answer.
  std::atomic<uint32_t> probe_answers;
  std::array<std::atomic<PortId>, 1 << 16> port_of_lid;
};

// Shares are in percent.
struct Faults {
  std::atomic<double> loss;
  std::atomic<double> repeat;
  std::atomic<double> reorder;
  std::atomic<double> delay_ms;
  std::atomic<double> sa_delay_ms;
  std::atomic<double> sa_loss;
  std::atomic<double> sa_busy;
  std::atomic<double> table_refusal;
  std::atomic<double> report_loss;
  std::atomic<double> cr_round_trip_us;
  std::atomic<double> cr_service_us;
  std::atomic<uint64_t> seed;
};

using Counter = std::atomic<uint64_t>;

struct Counters {
  std::array<std::array<Counter, 256>, 32> sa_requests;  // By method and attribute.
  std::array<Counter, 512> reports;                      // By trap number.
  std::array<Counter, 512> last_report_unix_ns;
  Counter report_responses;
  Counter sa_backlogged;
  Counter smps;
  Counter cr_reads;
  Counter cr_writes;
  Counter cr_dwords_read;
  Counter cr_dwords_written;
  Counter general_info;
  Counter semaphores_taken;
  Counter device_resets;
  Counter key_violations;
  Counter rmpp_segments;
  Counter rmpp_acks;
  Counter rmpp_stops;
  Counter rmpp_aborts;
  Counter timeouts;
  Counter unmatched_replies;
  Counter refused_sends;
  Counter overruns;
  Counter lost;
  Counter repeated;
  Counter reordered;
};

struct Shared {
  // Creates the file in the lab's folder, or maps the one that is there. Null, with errno, if not.
  static Shared* Create(const std::string& folder);
  static Shared* Attach(const std::string& folder);

  // Takes a free entry of `files` for as long as the calling thread lives. -1 if there is none.
  int OpenSlot(PortId port, bool is_issm);
  void CloseSlot(int slot);
  // Frees the entries of dead processes. Hold `registry`.
  void ReapSlots();

  // Gives agent `id` of a file its number. 0 if another agent has one of the methods.
  uint16_t AddAgent(int slot, size_t id, const Claim& claim);

  // The port that a packet from `source` to `lid` reaches, or kNoPort.
  PortId Reach(PortId source, uint16_t lid) const;
  // Puts a packet in the inbox of the agent on `port` that it is for. False if there is none.
  bool Deliver(PortId port, Packet packet);

  Faults faults;
  alignas(64) Counters counters;
  alignas(64) RobustMutex registry;
  uint32_t next_slot;
  uint16_t last_agent;
  std::array<std::atomic<PortId>, kMaxOpenFiles> port_of_slot;
  std::array<std::atomic<uint16_t>, 1 << 16> slot_of_agent;
  std::array<OpenFile, kMaxOpenFiles> files;
  std::array<SharedFabric, kMaxFabrics> fabrics;
  std::array<Port, kMaxPorts> ports;
  std::array<Device, kMaxPorts> devices;
  RobustMutex register_writers;
  uint32_t pages_used;
  std::array<RegisterPage, kRegisterPages> pages;
};

}  // namespace ibfab::lab
