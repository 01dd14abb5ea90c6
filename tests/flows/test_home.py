"""Working out the home networks from the traffic."""

import ipaddress

import pytest
from tiny_model import alerts, contexts
from traffic import SMALL, batch, connection, host, merged, port_scan, sent_by, spaced, tcp

from edgeids.config import Config
from edgeids.decode.addresses import address_text
from edgeids.flows.meter import FlowMeter
from edgeids.scenarios.packets import arp_frame

ROUTER = "02:00:00:00:00:fe"
PC4, PC6, FAR4, FAR6 = "198.51.100.7", "2001:db8:1:2::7", "203.0.113.9", "2001:db8:99::9"


def direction(capture, config=SMALL):
    (closed,) = contexts(alerts(capture, config=config), "close")
    return closed["direction"]


def routed(capture, far, near=None):
    capture = sent_by(ROUTER, far, capture, 11)
    return sent_by(ROUTER, near, capture, 1) if near else capture


def visit(src, dst):
    return spaced(connection(src=src, dst=dst, sport=5555))


@pytest.mark.parametrize(("src", "dst"), [(PC4, "198.51.100.8"), (PC6, "2001:db8:1:2::8")])
def test_neighbours_with_public_addresses_are_inside(src, dst):
    assert direction(port_scan(20, src=src, dst=dst)) == "internal"


@pytest.mark.parametrize(("near", "far"), [(PC4, FAR4), (PC6, FAR6)])
@pytest.mark.parametrize("beyond_a_router", [False, True])
def test_the_nearer_end_of_a_conversation_is_inside(near, far, beyond_a_router):
    for scanner, target, expected in ((near, far, "outbound"), (far, near, "inbound")):
        capture = merged(visit(near, far), port_scan(20, 9, src=scanner, dst=target))
        assert direction(routed(capture, far, near if beyond_a_router else None)) == expected


def test_whoever_asks_by_arp_is_inside():
    scan = routed(port_scan(20, 9, open_ports=(), src=PC4, dst=FAR4), FAR4)
    assert (
        direction(scan),
        direction([(0, arp_frame(host(PC4), host("198.51.100.1"))), *scan]),
    ) == ("external", "outbound")


def test_a_forged_hop_limit_brings_nobody_inside():
    capture = merged(visit(FAR4, "10.0.0.2"), port_scan(20, 9, src=FAR4))
    capture = sent_by(ROUTER, "10.0.0.2", sent_by(ROUTER, FAR4, capture), 2)
    assert direction(capture) == "inbound"


def test_home_networks_in_the_settings_are_the_whole_list():
    capture = port_scan(20, src=PC4, dst="198.51.100.8")
    assert direction(capture, Config(memory_mb=8, home_networks=("10.0.0.0/8",))) == "external"


def test_listed_networks_hold_what_ipaddress_says():
    listed = (
        "8.0.0.0/7",
        "10.1.0.0/16",
        "10.0.0.0/9",
        "10.200.0.7",
        "192.0.0.0/3",
        "2001:db8::/33",
    )
    networks = [*map(ipaddress.ip_network, listed)]
    hosts = [each[end] + step for each in networks for end, step in ((0, -1), (0, 0), (-1, 0))]
    hosts += [each[-1] + 1 for each in networks]
    capture = spaced([tcp("S", src=str(each), dst=str(each)) for each in hosts])
    meter = FlowMeter(Config(memory_mb=8, home_networks=listed))
    found = {
        address_text(client["high"], client["low"]): client["inside"]
        for seen in meter.run([batch(capture)])
        for client in seen.flows["client"]
    }
    assert found == {str(each): any(each in network for network in networks) for each in hosts}
