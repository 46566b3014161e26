"""Puts the records of saquery and those of `ibfab sa` in one form, so that they can be compared."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, Callable, Union

from tests.e2e.lab import Json, Lab

# For each line of saquery: one of our fields, or a function of our record.
Source = Union[str, Callable[[Json], Any]]
Records = Counter[tuple[Any, ...]]

SELECTORS = ["greater", "less", "exactly", "best"]
LANE_SPEEDS = {1: "2.5 Gbps", 2: "5.0 Gbps", 4: "10.0 Gbps"}
EXTENDED_SPEEDS = {1: "14.0625 Gbps", 2: "25.78125 Gbps", 4: "53.125 Gbps", 8: "106.25 Gbps"}


def fields(text: str) -> dict[str, Source]:
    """ "A=a b" maps saquery's A to our a, and its b to our b."""
    return {word.partition("=")[0]: word.rpartition("=")[2] for word in text.split()}


def packed(**widths: int) -> Source:
    """Our fields side by side, the first in the top bits."""

    def pack(record: Json) -> int:
        value = 0
        for name, bits in widths.items():
            part = record.get(name, 0)
            value = value << bits | (SELECTORS.index(part) if name.endswith("selector") else part)
        return value

    return pack


def either(name: str, words: dict[int, str], none: str = "0") -> Source:
    return lambda r: " or ".join(word for bit, word in words.items() if r[name] & bit) or none


def spelled(name: str) -> Source:
    return lambda r: r[name].title().replace("_", "").replace("Init", "Initialize")


def lanes(name: str) -> Source:
    return lambda r: ["", "VL0", "VL0-1", "VL0-3", "VL0-7", "VL0-14"][r[name]] or "No change"


def element(name: str, index: int) -> Source:
    return lambda r: r[name][index]


WIDTHS = {1: "1X", 2: "4X", 4: "8X", 8: "12X", 16: "2X"}
SELECTED: dict[str, Source] = {
    "mtu": packed(mtu_selector=2, mtu_code=6),
    "rate": packed(rate_selector=2, rate_code=6),
    "pkt_life": packed(lifetime_selector=2, lifetime_code=6),
}

# By saquery's name. "" stands for the numbers on the lines that have no name.
TABLES: dict[str, dict[str, Source]] = {
    "NR": {
        **fields(
            """lid base_version class_version num_ports=port_count sys_guid=system_guid node_guid
            port_guid partition_cap device_id revision port_num=port vendor_id
            NodeDescription=description"""
        ),
        "node_type": lambda r: {"adapter": "Channel Adapter", "switch": "Switch"}[r["type"]],
    },
    "PIR": {
        **fields(
            """EndPortLid=lid PortNum=port Options=options Mkey=m_key GidPrefix=gid_prefix
            Lid=base_lid SMLid=sm_lid CapMask=capability_mask DiagCode=diag_code
            MkeyLeasePeriod=m_key_lease_seconds LocalPort=local_port ProtectBits=m_key_protect_bits
            LMC=lmc NeighborMTU=neighbor_mtu_bytes SMSL=sm_sl InitType=init_type
            VLHighLimit=vl_high_limit VLArbHighCap=vl_arbitration_high_cap
            VLArbLowCap=vl_arbitration_low_cap InitReply=init_type_reply MtuCap=mtu_cap_bytes
            VLStallCount=vl_stall_count HoqLife=head_of_queue_life_code
            PartEnforceInb=enforces_partitions_inbound PartEnforceOutb=enforces_partitions_outbound
            FilterRawInb=filters_raw_inbound FilterRawOutb=filters_raw_outbound
            MkeyViolations=m_key_violations PkeyViolations=pkey_violations
            QkeyViolations=qkey_violations GuidCap=guid_cap ClientReregister=client_reregister
            McastPkeyTrapSuppressionEnabled=multicast_pkey_trap_suppression
            SubnetTimeout=subnet_timeout_code RespTimeVal=response_time_code
            LocalPhysErr=physical_error_threshold OverrunErr=overrun_error_threshold
            MaxCreditHint=max_credit_hint RoundTrip=round_trip_latency
            CapabilityMask2=capability_mask2"""
        ),
        "LinkWidthEnabled": either("link_width_enabled", WIDTHS),
        "LinkWidthSupported": either("link_width_supported", WIDTHS),
        "LinkWidthActive": lambda r: f"{r['lanes']}X",
        "LinkSpeedSupported": either("link_speed_supported", LANE_SPEEDS),
        "LinkSpeedActive": either("link_speed_active", LANE_SPEEDS),
        "LinkSpeedEnabled": either("link_speed_enabled", LANE_SPEEDS),
        "LinkSpeedExtActive": either("link_speed_ext_active", EXTENDED_SPEEDS, "No Extended Speed"),
        "LinkSpeedExtSupported": either("link_speed_ext_supported", EXTENDED_SPEEDS),
        "LinkSpeedExtEnabled": either("link_speed_ext_enabled", EXTENDED_SPEEDS),
        "LinkState": spelled("state"),
        "PhysLinkState": spelled("physical_state"),
        "LinkDownDefState": spelled("link_down_default_state"),
        "VLCap": lanes("vl_cap_code"),
        "OperVLs": lanes("operational_vls_code"),
    },
    "LR": fields("FromLID=from_lid FromPort=from_port ToPort=to_port ToLID=to_lid"),
    "SWIR": {
        **fields(
            """LID=lid LinearFDBCap=linear_cap RandomFDBCap=random_cap
            MulticastFDBCap=multicast_cap LinearFDBTop=linear_top DefaultPort=default_port
            DefaultMulticastPrimaryPort=default_multicast_primary_port
            DefaultMulticastNotPrimaryPort=default_multicast_other_port LIDsPerPort=lids_per_port
            PartitionEnforcementCap=partition_enforcement_cap MulticastFDBTop=multicast_top"""
        ),
        "LifeTimeValue/PortStateChange/OpSL2VL": packed(
            lifetime_code=5, port_state_changed=1, optimized_sl2vl=2
        ),
        "flags": packed(
            can_enforce_inbound=1,
            can_enforce_outbound=1,
            can_filter_raw_inbound=1,
            can_filter_raw_outbound=1,
            enhanced_port0=1,
            reserved=3,
        ),
    },
    "PR": {
        **fields(
            "service_id dgid sgid dlid slid tclass=traffic_class pkey qos_class sl preference"
        ),
        **SELECTED,
        "hop_flow_raw": packed(raw_traffic=1, reserved=3, flow_label=20, hop_limit=8),
        "num_path_revers": packed(reversible=1, numb_path=7),
    },
    "SMIR": {
        **fields("LID=lid GUID=guid SM_Key=sm_key Priority=priority"),
        "SMState": lambda r: ["inactive", "discovering", "standby", "master"].index(r["state"]),
    },
    "SR": {
        **fields(
            """ServiceID=service_id ServiceGID=gid ServiceP_Key=pkey ServiceLease=lease_seconds
            ServiceKey=service_key ServiceName=service_name"""
        ),
        **{
            f"ServiceData{bits}.{i + 1}": element(f"data{bits}", i)
            for bits in (8, 16, 32, 64)
            for i in range(128 // bits)
        },
    },
    "MCMR": {
        **fields(
            """MGID=mgid qkey mlid TClass=traffic_class pkey SL=sl FlowLabel=flow_label
            HopLimit=hop_limit Scope=scope JoinState=join_state ProxyJoin=proxy_join"""
        ),
        **SELECTED,
        "PortGid": lambda r: r.get("port_gid", "::"),
    },
    "IIR": fields(
        """SubscriberGID=subscriber_gid SubscriberEnum=subscriber_enum gid lid_range_begin=first_lid
        lid_range_end=last_lid is_generic=generic subscribe trap_type=type trap_num=trap_number qpn
        resp_time_val=response_time_code node_type=producer"""
    ),
    "GIR": {
        **fields("LID=lid Block=block"),
        **{f"GUID {i}": element("guids", i) for i in range(8)},
    },
    "PKTR": {**fields("LID=lid Port=port Block=block"), "": "pkeys"},
    "SL2VL": {
        **fields("LID=lid InPort=in_port OutPort=out_port"),
        "": lambda r: [*range(16), *r["vls"]],
    },
    "VLAR": {
        **fields("LID=lid Port=port Block=block"),
        "": lambda r: r["vls"][:16] + r["weights"][:16] + r["vls"][16:] + r["weights"][16:],
    },
    "LFTR": {
        **fields("LID=lid Block=block"),
        "": lambda r: [n for pair in enumerate(r["ports"], 64 * r["block"]) for n in pair],
    },
    "MFTR": {
        **fields("LID=lid Position=position Block=block"),
        "": lambda r: [n for p in enumerate(r["port_masks"], 0xC000 + 32 * r["block"]) for n in p],
    },
    "CPI": {
        "Base version": "base_version",
        "Class version": "class_version",
        "Capability mask": "capability_mask",
        "Capability mask 2": "capability_mask2",
        "Response time value": "response_time_code",
        "Redirect GID": "redirect_gid",
        "Redirect TC/SL/FL": packed(
            redirect_traffic_class=8, redirect_sl=4, redirect_flow_label=20
        ),
        "Redirect LID": "redirect_lid",
        "Redirect PKey": "redirect_pkey",
        "Redirect QP": "redirect_qpn",
        "Redirect QKey": "redirect_qkey",
        "Trap GID": "trap_gid",
        "Trap TC/SL/FL": packed(trap_traffic_class=8, trap_sl=4, trap_flow_label=20),
        "Trap LID": "trap_lid",
        "Trap PKey": "trap_pkey",
        "Trap HL/QP": packed(trap_hop_limit=8, trap_qpn=24),
        "Trap QKey": "trap_qkey",
    },
}

# Reserved bytes, and a count that rises between any two queries.
UNCOMPARED = {"reserved", "resv2", "ActCount"}
NUMBER = re.compile(r"\b(?:0x[0-9a-fA-F]+|\d+)\b")


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(value)
    return int(value, 0) if isinstance(value, str) and NUMBER.fullmatch(value) else value


def ours(table: str, records: list[Json]) -> Records:
    """A secret that we leave out is one that saquery shows as 0."""
    sources = TABLES[table].values()
    return Counter(
        tuple(_plain(r.get(s, 0) if isinstance(s, str) else s(r)) for s in sources) for r in records
    )


def theirs(lab: Lab, table: str, *words: object) -> Records:
    """Runs saquery. It is an error if it prints a line that TABLES lacks."""
    records: Records = Counter()
    for text in re.split(r"^\S.*:$", lab.run("saquery", "-K", table, *words).stdout, flags=re.M)[
        1:
    ]:
        record: Json = {}
        for line in text.splitlines():
            if named := re.match(r"\s*(.+?)(?::\.+|\.\.+)(.*)", line):
                record[named[1]] = named[2]
            elif "" in TABLES[table]:
                record.setdefault("", []).extend(int(n, 0) for n in NUMBER.findall(line))
        assert record.keys() - UNCOMPARED == TABLES[table].keys(), record.keys() ^ TABLES[table]
        records[tuple(_plain(record[name]) for name in TABLES[table])] += 1
    return records
