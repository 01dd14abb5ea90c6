"""The features that each kind's tree may choose from.

Trees take shortcuts, so no candidate is a fingerprint of a tool or a lab: no TCP window, header
length, flag count or timing within a flow. A built-in kind is further kept to the tallies of the
hosts that it concerns, which stops a tree from learning what else a training capture held.
"""

from typing import NamedTuple

from edgeids.flows.catalogue import COLUMNS, CONNECTION_FEATURES, CONTEXT_FEATURES, FEATURES


class Candidate(NamedTuple):
    """A feature, and whether its high (1) or low (-1) values speak for an attack."""

    feature: str
    sign: int


GENERAL = tuple(feature.name for feature in (*CONNECTION_FEATURES, *CONTEXT_FEATURES))
_MAY_FALL = ("is_", "client_packet_size", "fan_lapsed", "service_lapsed", "channel_served")

_PREFIXES = {
    "port_scan": ("pair_ports", "pair_failed", "client_packet_size", "is_tcp", "is_probe"),
    "host_sweep": (
        *(
            "fan_dark",
            "fan_nearby_share_4h",
            "fan_nearby_hosts_4h",
            "fan_failed_share_4h",
            "fan_lapsed",
            "client_packet_size",
        ),
        *(
            "is_probe",
            "is_icmp",
            "is_neighbour_lookup",
            "is_web",
            "is_dns",
            "is_guarded",
            "is_known_port",
        ),
    ),
    "flood": (
        *("server_one_sided_packets_10s", "server_one_sided_bytes_10s", "server_sources_10s"),
        *("server_strays_10s", "server_repliers_10s", "server_failures_10s", "service_lapsed"),
        *("service_failures_10s", "service_one_sided_packets_10s", "service_abandoned"),
        *("client_packet_size", "is_one_sided", "is_refused", "is_stray"),
        *("is_tcp", "is_udp", "is_icmp", "is_dns"),
    ),
    "brute_force": (
        *("channel_brief", "channel_reject", "client_bytes", "is_login", "is_web", "is_tcp"),
    ),
    "http_flood": (
        *("channel_requests", "channel_repeats_10s", "channel_repeat_share"),
        *("channel_attempts_10s", "service_repeats_10s", "is_web"),
    ),
    "slow_http": (
        *("channel_unserved", "channel_dribbling", "channel_served", "service_dribbling"),
        *("is_stalled", "is_web"),
    ),
    "dns_tunnel": ("domain_",),
}


def candidates(kind: str) -> list[Candidate]:
    """More of a count is never more innocent, and for a built-in kind that goes for shares too."""
    names = [name for name in GENERAL if name.startswith(_PREFIXES.get(kind, ""))]
    if kind in _PREFIXES:
        falling = [name for name in names if name.startswith(_MAY_FALL)]
    else:
        falling = [name for name in names if FEATURES[COLUMNS[name]].unit != "count"]
    return [Candidate(name, 1) for name in names] + [Candidate(name, -1) for name in falling]
