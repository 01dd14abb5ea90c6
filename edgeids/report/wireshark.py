"""A Wireshark display filter for an incident."""

import math

from edgeids.alerts.records import Alert

NEIGHBOUR_SOLICITATION = 135
PORT_FIELDS = {"TCP": "tcp.port", "UDP": "udp.port", "SCTP": "sctp.port"}


def display_filter(alert: Alert) -> str:
    source, destination, port = alert.parties
    context = alert.context
    # A sweep of the local network is partly address lookups, whatever its example flow is.
    has_lookups = alert.proto == "ARP" or alert.icmp_type == NEIGHBOUR_SOLICITATION
    has_lookups |= destination is None and context.ports > 1
    terms = [_host(address, has_lookups) for address in (source, destination) if address]
    if port is not None and alert.proto in PORT_FIELDS:
        terms.append(f"{PORT_FIELDS[alert.proto]} == {port}")
    terms.append(f"frame.time_epoch >= {math.floor(context.first_seen.timestamp())}")
    terms.append(f"frame.time_epoch < {math.floor(context.last_seen.timestamp()) + 1}")
    return " && ".join(terms)


def _host(address: str, has_lookups: bool) -> str:
    if ":" in address:
        fields = ["ipv6.addr", "icmpv6.nd.ns.target_address"]
    else:
        fields = ["ip.addr", "arp.src.proto_ipv4", "arp.dst.proto_ipv4"]
    tests = [f"{field} == {address}" for field in fields]
    return f"({' || '.join(tests)})" if has_lookups else tests[0]
