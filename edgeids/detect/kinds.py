"""The kinds of incident, and what makes two flows part of the same one."""

import zlib
from typing import NamedTuple

BENIGN = "benign"
MINUTE = 60

# What a flow can have in common with an incident.
SAME_CLIENT, SAME_SERVER, SAME_PORT, SAME_PROTOCOL, SAME_DOMAIN, ONE_SIDED = 1, 2, 4, 8, 16, 32
SAME_SERVICE = SAME_PROTOCOL | SAME_PORT
SAME_CHANNEL = SAME_CLIENT | SAME_SERVER | SAME_PORT
BY_SOURCE, BY_VICTIM = range(2)


class Kind(NamedTuple):
    name: str
    signature_id: int
    title: str
    category: str  # one of Suricata's classifications, which SIEM rules match on
    keyed: int = BY_SOURCE
    shares: int = SAME_CHANNEL  # what makes a flow that no tree flagged part of the attack
    quiet_seconds: int = 30 * MINUTE  # the least silence that closes an incident
    splits: int = 0  # a flow that differs in this is another incident
    is_probing: bool = False
    packets_a_verdict: int = 100  # one long flow is as much evidence as several short ones


_SCAN = "Detection of a Network Scan"
_DOS = "Detection of a Denial of Service Attack"
_LOGIN = "Attempted User Privilege Gain"
_COVERT = "Malware Command and Control Activity Detected"
_OTHER = "Potentially Bad Traffic"
_PAIR, _FAN = SAME_CLIENT | SAME_SERVER, SAME_CLIENT | SAME_PORT
_UNASKED, _AT_SERVICE = SAME_SERVER | ONE_SIDED, (BY_VICTIM, SAME_CHANNEL)

KINDS = {
    kind.name: kind
    for kind in (
        Kind("port_scan", 9_100_001, "Port scan", _SCAN, shares=_PAIR, is_probing=True),
        Kind("host_sweep", 9_100_002, "Host sweep", _SCAN, shares=_FAN, is_probing=True),
        Kind("flood", 9_100_003, "Flood", _DOS, BY_VICTIM, _UNASKED, 2 * MINUTE, SAME_PROTOCOL),
        Kind("brute_force", 9_100_004, "Password guessing", _LOGIN, splits=SAME_SERVICE),
        Kind("http_flood", 9_100_005, "HTTP flood", _DOS, *_AT_SERVICE, 2 * MINUTE, SAME_PORT),
        Kind("slow_http", 9_100_006, "Slow HTTP attack", _DOS, *_AT_SERVICE, 5 * MINUTE, SAME_PORT),
        Kind(
            "dns_tunnel", 9_100_007, "DNS tunnel", _COVERT, splits=SAME_DOMAIN, packets_a_verdict=6
        ),
        Kind("anomaly", 9_100_008, "Unusual behaviour", _OTHER, quiet_seconds=240 * MINUTE),
    )
}
ANOMALY = 1 + list(KINDS).index("anomaly")  # its number among a detector's kinds


def kind_named(name: str) -> Kind:
    """A user's own kind gets a signature id from its name, so that it is stable too."""
    return KINDS.get(name) or Kind(
        name, 9_200_000 + zlib.crc32(name.encode()) % 800_000, name, _OTHER
    )
