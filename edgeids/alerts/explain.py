"""An incident in a sentence that an operator can check against a packet capture."""

import string
from collections.abc import Callable

from edgeids.alerts.wording import duration, listing, plural, size
from edgeids.capture.batch import SECOND
from edgeids.detect.distinct import LIMIT
from edgeids.detect.incident import LISTED
from edgeids.detect.report import Report
from edgeids.flows.addresses import address_text, protocol_name
from edgeids.flows.catalogue import COLUMNS
from edgeids.flows.packet import ICMP, ICMPV6, NEIGHBOUR_LOOKUP, SCTP, TCP, UDP
from edgeids.kernels import Record

MANY_SOURCES = 4
_NAME_BYTES = frozenset((string.ascii_letters + string.digits + "-_").encode())


def host(endpoint: Record) -> str:
    return address_text(int(endpoint["high"]), int(endpoint["low"]))


def service(flow: Record) -> str:
    protocol = int(flow["protocol"])
    if protocol in (TCP, UDP, SCTP):
        return f"{protocol_name(protocol)} port {flow['server']['port']}"
    if protocol == NEIGHBOUR_LOOKUP:
        return "neighbour discovery" if ":" in host(flow["server"]) else "ARP"
    return "ICMP" if protocol in (ICMP, ICMPV6) else f"IP protocol {protocol}"


def source_role(report: Report) -> str:
    """Whether the sender's address is that of the attacker."""
    incident = report.incident
    if report.kind.name != "flood" or incident["sources"] < MANY_SOURCES:
        return "attacker"
    return "reflector" if 2 * incident["strays"] > incident["flows"] else "possibly_spoofed"


def domain_of(flow: Record) -> str:
    """Bytes that no host name has become "?", since a stranger chose them."""
    labels, wire = [], flow["domain"].tobytes().rstrip(b"\0")
    while wire:
        label, wire = wire[1 : 1 + wire[0]], wire[1 + wire[0] :]
        labels.append("".join(chr(byte) if byte in _NAME_BYTES else "?" for byte in label))
    return ".".join(labels).lower()


def _seconds(incident: Record) -> float:
    return max(0, int(incident["last"] - incident["first"])) / SECOND


def _took(incident: Record) -> str:
    return f"in {duration(_seconds(incident))}"


def _rate(incident: Record, count: int) -> str:
    rate = count / _seconds(incident) if _seconds(incident) >= 1 else 0
    return f" ({rate:,.0f} a second)" if rate >= 2 else ""


def _host_count(count: int, noun: str) -> str:
    if count <= LIMIT:
        return plural(count, noun)
    return f"about {plural(round(count, 2 - len(str(count))), noun)}"


def _victims(incident: Record) -> str:
    others = int(incident["targets"]) - 1
    first = host(incident["example"]["server"])
    return f"{first} and {_host_count(others, 'other host')}" if others > 0 else first


def _victim_service(incident: Record) -> str:
    where = service(incident["example"]) if incident["ports"] == 1 else None
    return f"{_victims(incident)} ({where or plural(incident['ports'], 'port')})"


def _senders(incident: Record) -> str:
    return f"{_host_count(int(incident['sources']), 'address')} " if incident["sources"] > 1 else ""


def _open_ports(incident: Record) -> str:
    total = int(incident["open_ports"])
    ports = sorted(incident["listed_ports"][: min(total, LISTED)].tolist())
    return f"{listing(ports, total)} answered" if total else "none was seen to accept"


def _port_scan(incident: Record) -> str:
    is_of_ports = 2 * incident["real_ports"] > incident["ports"]
    what = (incident["real_ports"], "port") if is_of_ports else (incident["ports"], "IP protocol")
    tried = f"tried {plural(*what)} on {_victims(incident)} {_took(incident)}"
    return f"{_senders(incident)}{tried}; {_open_ports(incident)}"


def _host_sweep(incident: Record) -> str:
    total = int(incident["live_targets"])
    live = [address_text(*pair) for pair in incident["listed_targets"][: min(total, 3)].tolist()]
    others = int(incident["ports"]) - 1
    how = service(incident["example"]) + (f" and {plural(others, 'other port')}" if others else "")
    tried = f"tried {_host_count(int(incident['targets']), 'address')} by {how} {_took(incident)}"
    return f"{_senders(incident)}{tried}; {listing(live, total) or 'none'} answered"


def _probing_digest(incident: Record) -> str:
    return (
        f"{_host_count(int(incident['sources']), 'more scanner')} sent "
        f"{plural(incident['packets'], 'packet')} to {plural(incident['ports'], 'port')} on "
        f"{_victims(incident)} {_took(incident)}; {_open_ports(incident)}"
    )


def _flood(incident: Record) -> str:
    flows, packets = int(incident["flows"]), int(incident["packets"])
    protocol = protocol_name(int(incident["example"]["protocol"]))
    if 2 * incident["strays"] > flows:
        effect = "they are replies to requests that it was not seen to send"
    elif incident["abandoned"]:
        effect = f"it accepted {plural(incident['abandoned'], 'connection')}, left half open"
    elif incident["refused"] > incident["answered"]:
        effect = "it is refusing them"
    elif incident["replies"]:
        effect = f"it sent {plural(incident['replies'], 'packet')} back"
    else:
        effect = "it was not seen to answer"
    carrying = f" with {size(incident['bytes'])}" if incident["bytes"] else ""
    return (
        f"{_senders(incident)}sent {plural(packets, f'{protocol} packet')}{carrying} to "
        f"{_victim_service(incident)} {_took(incident)}{_rate(incident, packets)}; {effect}"
    )


def _brute_force(incident: Record) -> str:
    made = f"made {plural(incident['flows'], 'connection')} to {_victim_service(incident)}"
    if incident["rejections"]:
        effect = f"the server rejected {plural(incident['rejections'], 'login')}"
    else:
        each = size(incident["bytes"] / incident["flows"])
        effect = f"they sent {each} each, about what logging in takes"
    return f"{_senders(incident)}{made} {_took(incident)}; {effect}; check its log for a success"


def _accepted(incident: Record) -> str:
    missed = int(incident["flows"] - incident["answered"])
    return f"{plural(missed, 'connection')} failed" if missed else "it accepted every connection"


def _http_flood(incident: Record) -> str:
    """Requests inside TLS cannot be counted."""
    count, noun = int(incident["requests"]), "request"
    if 2 * count < incident["answered"]:
        count, noun = int(incident["packets"]), "packet"
    return (
        f"{_senders(incident)}sent {plural(count, noun)} over "
        f"{plural(incident['flows'], 'connection')} to {_victim_service(incident)} "
        f"{_took(incident)}{_rate(incident, count)}; {_accepted(incident)}"
    )


def _slow_http(incident: Record) -> str:
    return (
        f"{_senders(incident)}opened {plural(incident['flows'], 'connection')} to "
        f"{_victim_service(incident)} {_took(incident)} and kept it waiting on them; "
        f"{_accepted(incident)}"
    )


def _dns_tunnel(incident: Record) -> str:
    domain = domain_of(incident["example"])
    length = plural(incident["values"][COLUMNS["domain_name_length_5m"]], "character")
    answered = "the queries were answered" if incident["answered"] else "no answer was seen"
    return (
        f"{_senders(incident)}sent {plural(incident['packets'], 'DNS packet')} "
        f"({size(incident['bytes'])}) to {_victims(incident)} {_took(incident)}, asking for "
        f"ever-new names of about {length}{f' under {domain}' if domain else ''}; {answered}"
    )


def _other(incident: Record) -> str:
    return (
        f"{_senders(incident)}made {plural(incident['flows'], 'flow')} to "
        f"{_victim_service(incident)} {_took(incident)} like those that the model was trained on; "
        f"{incident['answered']:,} answered"
    )


_REASONS: dict[str, Callable[[Record], str]] = {
    "port_scan": _port_scan,
    "host_sweep": _host_sweep,
    "flood": _flood,
    "brute_force": _brute_force,
    "http_flood": _http_flood,
    "slow_http": _slow_http,
    "dns_tunnel": _dns_tunnel,
}


def reason(report: Report) -> str:
    if report.incident["is_digest"] and report.kind.is_probing:
        return _probing_digest(report.incident)
    return _REASONS.get(report.kind.name, _other)(report.incident)
