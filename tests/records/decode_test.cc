#include "daemon/records/decode.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <infiniband/mad.h>

#include <algorithm>
#include <bitset>
#include <random>

#include "absl/strings/str_split.h"
#include "daemon/sa/layouts.h"
#include "ibfab/v1/sa.pb.h"

namespace ibfab {
namespace {

using ::testing::ElementsAre;
using Record = std::vector<uint8_t>;

template <typename Message>
const Component& ComponentOf(const std::string& name) {
  return RecordType::Of(*Message::descriptor())[Message::descriptor()->FindFieldByName(name)];
}

template <typename Message>
Message Decoded(const Record& record, bool with_secrets = true,
                const NodeMap& nodes = NodeMap({})) {
  Message message;
  DecodeRecord(RecordType::Of(*Message::descriptor()), record, nodes, with_secrets, message);
  return message;
}

TEST(SchemaTest, FieldsLieInsideTheirRecordsAndShareNoBit) {
  const google::protobuf::OneofDescriptor& tables =
      *v1::QuerySaRequest::descriptor()->FindOneofByName("table");
  for (int i = 0; i < tables.field_count(); ++i) {
    const RecordType& type = RecordType::Of(*tables.field(i)->message_type());
    std::bitset<200 * 8> used;
    uint64_t mask = 0;
    for (const Component& component : type.components()) {
      SCOPED_TRACE(component.field->full_name());
      const v1::Wire& wire = *component.wire;
      EXPECT_NE(wire.bits() == 0, component.of.empty());
      EXPECT_EQ(mask & component.place.mask, 0U);
      mask |= component.place.mask;
      if (component.selector != nullptr) {
        EXPECT_THAT((&component + 1)->of, ElementsAre(&component));
      }
      for (uint32_t n = 0; n < std::max(wire.count(), 1U) * wire.bits(); ++n) {
        const size_t bit = component.place.offset +
                           n / wire.bits() * std::max(wire.stride(), wire.bits()) + n % wire.bits();
        ASSERT_LT(bit, type.size() * 8);
        ASSERT_FALSE(used[bit]);
        used[bit] = true;
      }
    }
  }
}

template <typename Message>
void ExpectPlaces(std::initializer_list<std::pair<const char*, Field>> places) {
  for (const auto& [name, field] : places) {
    const Field place = ComponentOf<Message>(name).place;
    EXPECT_EQ(std::tuple(place.offset, place.bits, place.mask),
              std::tuple(field.offset, field.bits, field.mask))
        << name;
  }
}

TEST(SchemaTest, AgreesWithTheLayoutsOfTheHotPaths) {
  {
    using namespace node_record;
    const RecordType& type = RecordType::Of(*v1::NodeRecord::descriptor());
    EXPECT_EQ(std::pair(type.attribute(), type.size()), std::pair(kAttribute, kSize));
    ExpectPlaces<v1::NodeRecord>({{"lid", kLid},
                                  {"type", kNodeType},
                                  {"node_guid", kNodeGuid},
                                  {"port_guid", kPortGuid},
                                  {"device_id", kDeviceId},
                                  {"port", kPortNumber},
                                  {"vendor_id", kVendorId},
                                  {"description", kDescription}});
  }
  using namespace path_record;
  const RecordType& type = RecordType::Of(*v1::PathRecord::descriptor());
  EXPECT_EQ(std::pair(type.attribute(), type.size()), std::pair(kAttribute, kSize));
  ExpectPlaces<v1::PathRecord>({{"service_id", kServiceId},
                                {"dgid", kDgid},
                                {"sgid", kSgid},
                                {"dlid", kDlid},
                                {"slid", kSlid},
                                {"raw_traffic", kRawTraffic},
                                {"flow_label", kFlowLabel},
                                {"hop_limit", kHopLimit},
                                {"traffic_class", kTrafficClass},
                                {"reversible", kReversible},
                                {"numb_path", kNumbPath},
                                {"pkey", kPkey},
                                {"qos_class", kQosClass},
                                {"sl", kSl},
                                {"mtu_selector", kMtuSelector},
                                {"mtu_code", kMtu},
                                {"rate_selector", kRateSelector},
                                {"rate_code", kRate},
                                {"lifetime_selector", kLifetimeSelector},
                                {"lifetime_code", kLifetime},
                                {"preference", kPreference}});
}

// libibmad has these fields in the same order, from `first` on. A simulated fabric leaves most of
// them zero, which would hide a wrong offset.
template <typename Message>
void ExpectAsLibibmad(int offset, int first, absl::string_view names) {
  std::mt19937 random(first);
  for (int round = 0; round < 32; ++round) {
    Record record(80);
    std::ranges::generate(record, std::ref(random));
    int theirs = first;
    for (const absl::string_view name : absl::StrSplit(names, ' ')) {
      const auto field = static_cast<MAD_FIELDS>(theirs++);
      if (name == "-") continue;
      const Field place = ComponentOf<Message>(std::string(name)).place;
      ASSERT_EQ(place.Get(record), place.bits == 64 ? mad_get_field64(&record[offset], 0, field)
                                                    : mad_get_field(&record[offset], 0, field))
          << name;
    }
  }
}

TEST(SchemaTest, AgreesWithLibibmad) {
  ExpectAsLibibmad<v1::PortInfoRecord>(
      4, IB_PORT_MKEY_F,
      "m_key gid_prefix base_lid sm_lid capability_mask diag_code m_key_lease_seconds local_port "
      "link_width_enabled link_width_supported link_width_active link_speed_supported state "
      "physical_state link_down_default_state m_key_protect_bits lmc link_speed_active "
      "link_speed_enabled neighbor_mtu_code sm_sl vl_cap_code init_type vl_high_limit "
      "vl_arbitration_high_cap vl_arbitration_low_cap init_type_reply mtu_cap_code vl_stall_count "
      "head_of_queue_life_code operational_vls_code enforces_partitions_inbound "
      "enforces_partitions_outbound filters_raw_inbound filters_raw_outbound m_key_violations "
      "pkey_violations qkey_violations guid_cap client_reregister multicast_pkey_trap_suppression "
      "subnet_timeout_code response_time_code physical_error_threshold overrun_error_threshold "
      "max_credit_hint round_trip_latency");
  ExpectAsLibibmad<v1::PortInfoRecord>(
      4, IB_PORT_CAPMASK2_F,
      "capability_mask2 link_speed_ext_active link_speed_ext_supported link_speed_ext_enabled");
  ExpectAsLibibmad<v1::SwitchInfoRecord>(
      4, IB_SW_LINEAR_FDB_CAP_F,
      "linear_cap random_cap multicast_cap linear_top default_port default_multicast_primary_port "
      "default_multicast_other_port lifetime_code port_state_changed optimized_sl2vl lids_per_port "
      "partition_enforcement_cap can_enforce_inbound can_enforce_outbound can_filter_raw_inbound "
      "can_filter_raw_outbound enhanced_port0 multicast_top");
  ExpectAsLibibmad<v1::ClassPortInfo>(
      0, IB_CPI_BASEVER_F,
      "base_version class_version capability_mask capability_mask2 response_time_code - "
      "redirect_traffic_class redirect_sl redirect_flow_label redirect_lid redirect_pkey "
      "redirect_qpn redirect_qkey - trap_traffic_class trap_sl trap_flow_label trap_lid trap_pkey "
      "trap_hop_limit trap_qpn trap_qkey");
  ExpectAsLibibmad<v1::NodeRecord>(
      0, IB_SA_NR_LID_F,
      "lid base_version class_version type port_count system_guid node_guid port_guid "
      "partition_cap device_id revision port vendor_id");
}

TEST(DecodeTest, KeepsTheCodeOfARateThatItDoesNotKnow) {
  Record record(64);
  record[54] = 0x85;
  record[55] = 0x80 | 40;
  const auto path = Decoded<v1::PathRecord>(record);
  EXPECT_EQ(path.mtu_bytes(), 4096U);
  EXPECT_EQ(path.rate_selector(), v1::SELECTOR_EXACTLY);
  EXPECT_EQ(path.rate_code(), 40U);
  EXPECT_FALSE(path.has_rate_gbps());
  EXPECT_TRUE(path.has_sl());
}

TEST(DecodeTest, KeepsAllBytesOfADescription) {
  Record record(108, 0xff);
  EXPECT_EQ(Decoded<v1::NodeRecord>(record).description(), std::string(64, '\xff'));

  const std::string text("a\x1b\0junk", 7);
  std::fill(std::ranges::copy(text, &record[44]).out, &record.back() + 1, 0);
  const auto node = Decoded<v1::NodeRecord>(record);
  EXPECT_EQ(node.description(), text);
  EXPECT_EQ(node.name(), "a\\x1b");
}

TEST(DecodeTest, NamesANodeByTheMapOrElseByItsOwnRecord) {
  Record record(108);
  node_record::kPortGuid.Set(record, 7);
  record[44] = 'n';
  const auto name_with = [&](const char* name) {
    const NodeMap nodes({{.gid = {0, Guid{7}}, .lid = Lid{1}, .description = "old", .name = name}});
    return Decoded<v1::NodeRecord>(record, true, nodes).name();
  };
  EXPECT_EQ(name_with("old"), "n");
  EXPECT_EQ(name_with("mapped"), "mapped");
}

TEST(DecodeTest, TakesALinksRateFromItsNewestSpeedField) {
  Record record(68);
  record[35] = 2;     // 4x.
  record[39] = 0x40;  // QDR.
  EXPECT_EQ(Decoded<v1::PortInfoRecord>(record).rate_gbps(), 40);
  record[66] = 0x80;
  EXPECT_EQ(Decoded<v1::PortInfoRecord>(record).speed(), "NDR");
  EXPECT_EQ(Decoded<v1::PortInfoRecord>(record).rate_gbps(), 400);
  record[60] = 0x20;
  record[35] = 16;  // 2x.
  EXPECT_EQ(Decoded<v1::PortInfoRecord>(record).speed(), "XDR");
  EXPECT_EQ(Decoded<v1::PortInfoRecord>(record).rate_gbps(), 400);
}

TEST(DecodeTest, NamesCapabilities) {
  Record record = {1, 2, 0x26, 0x02, 0x80, 0, 0, 0x50};
  record.resize(72);
  const auto info = Decoded<v1::ClassPortInfo>(record);
  EXPECT_THAT(info.capabilities(),
              ElementsAre("notices", "multicast", "multipath", "capability_match"));
  EXPECT_THAT(info.capabilities2(), ElementsAre("qos", "bit26"));
  EXPECT_NEAR(info.response_time_seconds(), 0.268, 0.001);
}

TEST(DecodeTest, ReadsAPartitionBlockInEitherByteOrder) {
  for (const int byte : {2, 3}) {
    Record record(72);
    record[byte] = 3;
    EXPECT_EQ(Decoded<v1::PkeyTableRecord>(record).block(), 3U);
  }
}

TEST(DecodeTest, LeavesOutSecretsAndWhatFollowsFromThem) {
  const Record record(176, 0x11);
  const NodeMap nodes({{.gid = {0, Guid{0x1111111111111111}}, .lid = Lid{1}, .name = "member"}});
  EXPECT_EQ(Decoded<v1::McMemberRecord>(record, true, nodes).name(), "member");

  const auto member = Decoded<v1::McMemberRecord>(record, false, nodes);
  EXPECT_FALSE(member.has_port_gid() || member.has_name() || member.has_join_state() ||
               member.has_proxy_join());
  EXPECT_FALSE(Decoded<v1::PortInfoRecord>(record, false).has_m_key());
  EXPECT_FALSE(Decoded<v1::SmInfoRecord>(record, false).has_sm_key());
  EXPECT_FALSE(Decoded<v1::ServiceRecord>(record, false).has_service_key());
  EXPECT_FALSE(Decoded<v1::InformInfoRecord>(record, false).has_qpn());
}

TEST(SchemaTest, BlanksKeysEvenInAShortRecord) {
  EXPECT_EQ(WithoutKeys(0x31, std::string(40, 'x')), std::string(32, 'x') + std::string(8, '\0'));
  EXPECT_EQ(WithoutKeys(0x38, std::string(52, 'x')), std::string(52, 'x'));
}

}  // namespace
}  // namespace ibfab
