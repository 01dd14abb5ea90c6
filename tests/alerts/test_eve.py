"""Events against Suricata's schema, and Community IDs against the published vectors."""

import ipaddress
import json
import struct

import pytest
from tiny_model import TINY, alerts, model_of
from traffic import SMALL, batch, connection, ip, port_scan, spaced, tcp, udp

from edgeids.alerts.community_id import community_id
from edgeids.alerts.eve import Origin
from edgeids.alerts.terminal import alert_text
from edgeids.config import Config
from edgeids.detect.detector import Detector
from edgeids.export.flow_rows import eve_lines
from edgeids.flows.meter import FlowMeter
from edgeids.kinds import KINDS
from edgeids.pipeline import flow_rows, replay

SIX = {"src": "fd00::1", "dst": "fd00::2"}
ARP_REQUEST = bytes.fromhex("ffffffffffff 02000a000001 0806 0001080006040001 02000a000001 0a000001")
QUERY = struct.pack(">6H", 1, 0, 1, 0, 0, 0) + b"\4abcd\4\x1b[2J\3org\0\0\x10\0\1"
PROBES = {
    "tcp": lambda at: tcp("S", dport=at),
    "vlans": lambda at: bytes(12) + b"\x88\xa8\0\5\x81\0\0\6" + udp(dport=at)[12:],
    "dns": lambda at: udp(QUERY, sport=9000 + at, dport=53),
    "icmp": lambda at: ip(1, b"\x08" + bytes(7), dst=f"10.0.0.{at + 1}"),
    "icmpv6": lambda at: ip(58, b"\x80" + bytes(7), "fd00::1", f"fd00::1:{at}"),
    "other protocols": lambda at: ip(140 + at, b"", **SIX),
    "arp": lambda at: ARP_REQUEST + bytes([0, 0, 0, 0, 0, 0, 10, 0, 0, at + 1]),
}
EAGER = Config(memory_mb=8, sensitivity=dict.fromkeys(KINDS, "high"))


def probes(name):
    return spaced([PROBES[name](at) for at in range(1, 9)])


def flow_events(capture, detector=None):
    rows = flow_rows(FlowMeter(SMALL, rows=True), [batch(capture)], detector)
    return [json.loads(line) for part in rows for line in eve_lines(part, Origin(["a.pcap"]))]


def every_alert(kind):
    model = model_of(**{kind: ("fwd_packets", 0)})
    by_probe = {name: alerts(probes(name), model, EAGER) for name in PROBES}
    assert all(by_probe.values())
    return [event for events in by_probe.values() for event in events]


@pytest.mark.parametrize("kind", [*sorted(set(KINDS) - {"anomaly"}), "my_own"])
def test_alerts_of_every_kind_on_every_protocol_fit_the_schema(validate_eve, kind):
    for event in every_alert(kind):
        validate_eve(json.loads(json.dumps(event, allow_nan=False)))
        assert event["alert"]["metadata"]["kind"] == [kind]
        assert 0 <= event["flow_id"] < 2**51
        assert event["alert"]["context"]["reason"].isprintable()
        assert event["dest_ip"] in alert_text(event)


def test_alerts_on_real_attacks_fit_the_schema(validate_eve, manifest):
    paths = [row["path"] for row in manifest if row["tier"] == "core"][::3]
    events = [event for path in paths for event in replay(path)]
    assert len(events) > 10
    for event in events:
        validate_eve(json.loads(json.dumps(event, allow_nan=False)))


def test_flows_fit_the_schema(validate_eve):
    capture = [packet for name in PROBES for packet in probes(name)[:1]]
    capture += spaced(connection()) + [(time, udp(dport=7)) for time in range(1, 400, 50)]
    events = flow_events(capture) + flow_events(capture, Detector(TINY))
    assert {event["flow"]["reason"] for event in events} == {"timeout", "forced", "shutdown"}
    for event in events:
        validate_eve(event)


def test_flow_event():
    (event,) = flow_events(spaced(connection()))
    assert event["flow"] | {"reason": ""} == {
        **{"pkts_toserver": 5, "pkts_toclient": 4, "bytes_toserver": 500, "bytes_toclient": 1160},
        **{"start": "2023-11-14T22:13:20.000000+0000", "end": "2023-11-14T22:13:20.800000+0000"},
        **{"age": 0, "state": "closed", "reason": ""},
    }


def test_alert_names_a_flow_that_the_flow_log_has():
    capture = [(time, frame[:12] + b"\x81\0\0\7" + frame[12:]) for time, frame in port_scan(9)]
    alert = alerts(capture)[0]
    (flow,) = [event for event in flow_events(capture) if event["flow_id"] == alert["flow_id"]]
    for field in ("src_ip", "src_port", "dest_ip", "dest_port", "proto", "community_id"):
        assert alert[field] == flow[field]
    assert (alert["vlan"], alert["pcap_filename"]) == ([7], "test.pcap")
    assert alert["ether"] == {"src_mac": "02:00:0a:00:00:01", "dest_mac": "02:00:0a:00:00:02"}


def test_mac_address_of_a_router_is_left_out():
    routed = [(time, frame[:22] + b"\x35" + frame[23:]) for time, frame in port_scan(9)]
    assert "ether" not in alerts(routed)[0]


def test_signature_ids_are_stable():
    ids = {name: KINDS[name].signature_id for name in ("port_scan", "flood", "anomaly")}
    assert ids == {"port_scan": 9_100_001, "flood": 9_100_003, "anomaly": 9_100_008}
    assert len({kind.signature_id for kind in KINDS.values()}) == len(KINDS)


def test_community_id_vectors_directly_and_from_packets(corpus):
    vectors = json.loads((corpus / "specs" / "community-id-vectors.json").read_text("utf-8"))
    assert vectors
    for vector in vectors:
        protocol, hosts = vector["proto"], (vector["saddr"], vector["daddr"])
        ports = vector.get("sport") or 0, vector.get("dport") or 0
        packed = [ipaddress.ip_address(host).packed for host in hosts]
        assert community_id(protocol, *packed, *ports) == vector["communityid"]
        header = bytes(ports) if protocol in (1, 58) else struct.pack(">HH", *ports)
        (event,) = flow_events([(0, ip(protocol, header.ljust(20, b"\0"), *hosts))])
        assert event["community_id"] == vector["communityid"]
