"""A Wireshark display filter for an incident: its scope, from its first packet to its last."""

import math
from collections.abc import Iterator, Sequence

from edgeids.alerts.reading.records import Alert, Scope
from edgeids.kinds import kind_named

_WITHOUT_PORTS = {"icmp": "icmp || icmpv6", "arp": "arp || icmpv6.nd.ns.target_address"}
_WITH_PORTS = ("tcp", "udp", "sctp")


def display_filter(alert: Alert) -> str:
    context, scope = alert.context, alert.context.scope
    has_lookups = "arp" in scope.protocol
    terms = [_any_of([*_hosts(hosts, has_lookups)]) for hosts in (scope.source, scope.destination)]
    services = [_service(name, scope) for name in scope.protocol]
    if alert.kind == "flood" and "udp" in scope.protocol:  # only one fragment shows the ports
        services.append("(ip.proto == 17 && (ip.flags.mf == 1 || ip.frag_offset > 0))")
    terms.append(_any_of(services))
    if kind_named(alert.kind).rules:  # an impostor's packets carry the addresses of others
        terms = [_among("eth.src", scope.mac) if scope.mac else "", _any_of(services)]
    terms.append(f"frame.time_epoch >= {math.floor(context.first_seen.timestamp())}")
    terms.append(f"frame.time_epoch < {math.floor(context.last_seen.timestamp()) + 1}")
    return " && ".join(filter(None, terms))


def _any_of(tests: Sequence[str]) -> str:
    text = " || ".join(tests)
    return f"({text})" if "||" in text else text


def _among(field: str, values: Sequence[str]) -> str:
    if len(values) == 1 and ".." not in values[0]:
        return f"{field} == {values[0]}"
    return f"{field} in {{{', '.join(values)}}}"


def _hosts(networks: Sequence[str], has_lookups: bool) -> Iterator[str]:
    for is_ipv6, field, lookups in (
        (False, "ip.addr", ["arp.src.proto_ipv4", "arp.dst.proto_ipv4"]),
        (True, "ipv6.addr", ["icmpv6.nd.ns.target_address"]),
    ):
        if values := [network for network in networks if (":" in network) == is_ipv6]:
            yield from (_among(name, values) for name in [field, *lookups * has_lookups])


def _service(protocol: str, scope: Scope) -> str:
    if protocol in _WITH_PORTS and scope.port:
        return _among(f"{protocol}.port", [ports.replace("-", "..") for ports in scope.port])
    if protocol.isdecimal():
        return f"ip.proto == {protocol} || ipv6.nxt == {protocol}"
    return _WITHOUT_PORTS.get(protocol, protocol)
