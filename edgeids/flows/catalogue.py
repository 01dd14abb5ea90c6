"""Every feature, declared once: its name, unit and meaning.

A feature whose meaning changes gets a new name, since stored models refer to features by name.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from edgeids.flows.context.tally import (
    HORIZONS,
    Event,
    Gauge,
    LoginEvent,
    NameEvent,
    NetworkEvent,
    Scope,
    word_of,
)
from edgeids.flows.relationships.catalogue import DECLARED


class Feature(NamedTuple):
    name: str
    unit: str
    meaning: str


def _spread(name: str, unit: str, subject: str) -> Iterator[Feature]:
    """`features.py` writes these four as one group, in this order."""
    words = {"mean": "mean", "std": "sample deviation of", "min": "least", "max": "greatest"}
    for suffix, word in words.items():
        yield Feature(f"{name}_{suffix}", unit, f"{word} {subject}")


def _side(side: str, way: str) -> Iterator[Feature]:
    """`features.py` writes both directions through the field names of SIDE_FEATURES."""
    yield Feature(f"{side}packets", "packets", f"packets {way}")
    yield Feature(f"{side}bytes", "bytes", f"payload {way}")
    yield from _spread(f"{side}length", "bytes", f"payload of a packet {way}")
    yield Feature(f"{side}iat_total", "s", f"time from the first packet to the last {way}")
    yield from _spread(f"{side}iat", "s", f"gap between packets {way}")
    yield Feature(f"{side}packets_per_s", "1/s", f"packets a second {way}")
    yield Feature(f"{side}data_packets", "packets", f"packets with payload {way}")
    yield Feature(f"{side}header_bytes", "bytes", f"transport headers {way}")
    yield Feature(f"{side}header_min", "bytes", f"shortest transport header {way}")
    yield Feature(f"{side}initial_window", "bytes", f"TCP window of the first packet {way}")
    for flag in ("psh", "urg", "rst"):
        yield Feature(f"{side}{flag}_flags", "packets", f"packets with {flag.upper()} {way}")
    yield Feature(f"{side}bulk_bytes", "bytes", f"mean payload of a bulk transfer {way}")
    yield Feature(f"{side}bulk_packets", "packets", f"mean packets in a bulk transfer {way}")
    yield Feature(f"{side}bulk_rate", "bytes/s", f"speed of bulk transfers {way}")
    yield Feature(f"{side}subflow_packets", "packets", f"mean packets in a subflow {way}")
    yield Feature(f"{side}subflow_bytes", "bytes", f"mean payload of a subflow {way}")


ROW_FEATURES = (
    *_side("fwd_", "forward"),
    *_side("bwd_", "backward"),
    Feature("duration", "s", "time from the first packet to the last"),
    Feature("packets_per_s", "1/s", "packets a second"),
    Feature("bytes_per_s", "bytes/s", "payload a second"),
    Feature("down_up_ratio", "ratio", "backward packets for each forward one"),
    *_spread("length", "bytes", "payload of a packet"),
    Feature("length_variance", "bytes²", "sample variance of the payload of a packet"),
    *_spread("iat", "s", "gap between packets"),
    *_spread("active", "s", "length of a period with no gap over 5 s"),
    *_spread("idle", "s", "gap of over 5 s"),
    *(
        Feature(f"{flag}_flags", "packets", f"packets with {flag.upper()}")
        for flag in ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")
    ),
)

CONNECTION_FEATURES = (
    Feature("age", "s", "time from the connection's first packet to its latest"),
    Feature("client_packets", "packets", "packets from the client"),
    Feature("server_packets", "packets", "packets from the server"),
    Feature("client_bytes", "bytes", "payload from the client"),
    Feature("server_bytes", "bytes", "payload from the server"),
    Feature("client_packet_size", "bytes", "mean payload of a packet from the client"),
    Feature("dribbles", "packets", "late pieces of a request that has no answer yet"),
    Feature("name_length", "bytes", "length of the DNS name asked for"),
    Feature("is_tcp", "flag", "the flow is TCP"),
    Feature("is_udp", "flag", "the flow is UDP"),
    Feature("is_icmp", "flag", "the flow is ICMP"),
    Feature("is_neighbour_lookup", "flag", "the flow is ARP or neighbour discovery"),
    Feature("is_web", "flag", "the service is a web server"),
    Feature("is_dns", "flag", "the service is DNS"),
    Feature("is_login", "flag", "the service is a remote login, such as SSH, FTP or RDP"),
    Feature(
        "is_guarded", "flag", "the service takes passwords: a login, mail, files or a database"
    ),
    Feature("is_known_port", "flag", "the port is a well-known one, or there is none"),
    Feature("is_answered", "flag", "the server answered and the client went on"),
    Feature("is_refused", "flag", "the server refused"),
    Feature("is_probe", "flag", "the flow is new, failed, and no retry of a recent one"),
    Feature("is_stray", "flag", "the flow is a reply that nobody asked for"),
    Feature("is_one_sided", "flag", "the latest packets are pings, or part of no conversation"),
    Feature("is_stalled", "flag", "the connection is open and the server is kept waiting"),
    Feature("request_size", "bytes", "mean size of the client's latest requests"),
    Feature("answer_size", "bytes", "mean size of the server's latest answers"),
    Feature("answer_wait", "s", "time that the server took over the latest request"),
    Feature("is_syn", "flag", "the client sent a SYN, and no connection came of it"),
    Feature("is_outsider", "flag", "the client is outside the home networks"),
    Feature("is_customer", "flag", "the flow failed, where this client was served before"),
    Feature("is_login_failed", "flag", "a login failed or may have, or worked after failures"),
    Feature("is_router_lookup", "flag", "the flow is a router's ARP or neighbour discovery"),
)


class Reading(NamedTuple):
    """A context feature at each horizon: an event's count, or its ratio to another's."""

    name: str
    meaning: str
    event: IntEnum
    per: IntEnum | None = None
    horizons: tuple[str, ...] = tuple(HORIZONS)


_SHORT, _RECENT, _MEDIUM, _LASTING = ("10s",), ("10s", "5m"), ("5m",), ("5m", "4h")
_ATTEMPTS = Reading("attempts", "flows", Event.ATTEMPTS)
_FAILURES = Reading("failures", "failed flows", Event.FAILURES, None, _RECENT)
_FAILED = Reading("failed_share", "share of flows that failed", Event.FAILURES, Event.ATTEMPTS)
_LAPSED = Reading(
    "lapsed_share", "share of failures that used to work", Event.LAPSED, Event.FAILURES, _MEDIUM
)
_FRESH = Reading(
    "distinct_share", "distinct contacts for each flow", Event.DISTINCT, Event.ATTEMPTS, _LASTING
)
_ONE_SIDED = Reading(
    "one_sided_packets", "pings and unanswered packets", Event.ONE_SIDED_PACKETS, None, _RECENT
)
_ABANDONED = Reading("abandoned", "handshakes left half open", Event.ABANDONED, None, _RECENT)
_REQUESTS = Reading("requests", "requests", Event.REQUESTS, None, _RECENT)
_REPEATS = Reading("repeats", "requests with an answer of one size", Event.REPEATS, None, _RECENT)
_REPEATED = Reading(
    "repeat_share", "share of answers of one size", Event.REPEATS, Event.ANSWERS, _MEDIUM
)
_REJECTED = Reading(
    "rejected_share", "rejected passwords a request", Event.REJECTIONS, Event.REQUESTS, _MEDIUM
)
_REFUSED = Reading(
    "refused", "refused logins, less two for each success,", LoginEvent.REFUSED, None, _LASTING
)

SCOPE_WORDS = {
    Scope.CHANNEL: "from this client to this server and port",
    Scope.PAIR: "from this client to this server",
    Scope.FAN: "from this client to this port anywhere",
    Scope.SERVICE: "to this server and port",
    Scope.SERVER: "to this server by this protocol",
    Scope.DOMAIN: "from this client about this domain",
    Scope.PAYLOADS: "from this client about this domain",
    Scope.LOGINS: "from this client to this server and port",
    Scope.FAN_LOGINS: "from this client to this port anywhere",
    Scope.SERVICE_LOGINS: "to this server and port",
    Scope.NETWORK: "from outside to this /24 or /64 by this protocol, if six of its hosts are hit",
}

READINGS = {
    Scope.CHANNEL: (
        *(_ATTEMPTS, _FAILURES, _ABANDONED, _ONE_SIDED, _REQUESTS, _REPEATS, _REPEATED, _REJECTED),
        Reading(
            "served_share", "share of requests answered", Event.ANSWERS, Event.REQUESTS, _MEDIUM
        ),
        Reading("rejections", "rejected passwords", Event.REJECTIONS),
        Reading("brief_sessions", "finished connections under 10 kB", Event.BRIEF_SESSIONS),
        Reading(
            "brief_share", "share of brief sessions", Event.BRIEF_SESSIONS, Event.ATTEMPTS, _MEDIUM
        ),
    ),
    Scope.PAIR: (
        *(_FAILED._replace(horizons=_LASTING), _FRESH, _ONE_SIDED),
        Reading("ports", "distinct ports", Event.DISTINCT),
        Reading("failed_ports", "distinct ports that failed", Event.DISTINCT_FAILED),
        Reading("failed_known_ports", "well-known ports that failed", Event.DISTINCT_KNOWN_PORT),
    ),
    Scope.FAN: (
        *(_FAILED._replace(horizons=_LASTING), _FRESH, _LAPSED),
        Reading("hosts", "distinct servers", Event.DISTINCT),
        Reading("failed_hosts", "distinct servers that failed", Event.DISTINCT_FAILED),
        Reading("dark_hosts", "failed addresses never seen alive", Event.DISTINCT_DARK),
        Reading("nearby_hosts", "new servers in the /24 of an earlier one", Event.DISTINCT_NEARBY),
        Reading(
            "nearby_share", "share of such servers", Event.DISTINCT_NEARBY, Event.DISTINCT, _LASTING
        ),
    ),
    Scope.SERVICE: (
        *(_ATTEMPTS._replace(horizons=_RECENT), _FAILURES, _FAILED._replace(horizons=_RECENT)),
        *(_LAPSED, _ABANDONED, _ONE_SIDED, _REQUESTS, _REPEATS, _REPEATED),
        Reading("clients", "distinct clients", Event.DISTINCT, None, _RECENT),
        Reading("rejections", "rejected passwords", Event.REJECTIONS, None, _MEDIUM),
        Reading("brief_sessions", "brief sessions", Event.BRIEF_SESSIONS, None, _MEDIUM),
    ),
    Scope.SERVER: (
        *(_ATTEMPTS._replace(horizons=_RECENT), _FAILURES, _ONE_SIDED),
        Reading("one_sided_bytes", "unanswered payload", Event.ONE_SIDED_BYTES, None, _RECENT),
        Reading("sources", "distinct senders", Event.DISTINCT_PAIRS, None, _RECENT),
        Reading(
            "repliers",
            "distinct senders of unasked datagrams",
            Event.DISTINCT_REPLIERS,
            None,
            _RECENT,
        ),
        Reading("strays", "replies that nobody asked for", Event.STRAYS, None, _RECENT),
    ),
    Scope.DOMAIN: (
        Reading("names", "distinct names", NameEvent.NAMES),
        Reading("name_bytes", "total length of distinct names", NameEvent.NAME_BYTES),
        Reading("encoded_names", "distinct names that look encoded", NameEvent.ENCODED_NAMES),
        Reading("unusual_names", "distinct names of an unusual type", NameEvent.UNUSUAL_NAMES),
        Reading("name_length", "mean name length", NameEvent.NAME_BYTES, NameEvent.NAMES, _MEDIUM),
        Reading(
            "encoded_share",
            "share of names that look encoded",
            *(NameEvent.ENCODED_NAMES, NameEvent.NAMES, _MEDIUM),
        ),
    ),
    Scope.PAYLOADS: (
        Reading("names", "distinct encoded names of an unusual type", NameEvent.NAMES),
    ),
    Scope.LOGINS: (
        _REFUSED,
        Reading("unclear", "brief logins with no reply to read", LoginEvent.UNCLEAR, None, _MEDIUM),
    ),
    Scope.FAN_LOGINS: (
        _REFUSED._replace(horizons=_MEDIUM),
        Reading(
            "servers", "servers that only ever refused logins", LoginEvent.FAILING, None, _MEDIUM
        ),
    ),
    Scope.SERVICE_LOGINS: (
        Reading(
            "clients",
            "clients whose logins were only ever refused",
            LoginEvent.FAILING,
            None,
            _LASTING,
        ),
    ),
    Scope.NETWORK: (
        Reading(
            "one_sided_packets", "pings and unanswered packets", NetworkEvent.PACKETS, None, _SHORT
        ),
        Reading("sources", "distinct senders", NetworkEvent.SOURCES, None, _SHORT),
    ),
}

GAUGE_WORDS = {
    Gauge.OPEN: "open connections",
    Gauge.STALLED: "connections that keep the server waiting",
    Gauge.DRIBBLING: "connections that drip a request or refuse to read",
    Gauge.UNSERVED: "waiting connections that have had no answer at all",
}
GAUGED = [(scope, gauge) for scope in (Scope.CHANNEL, Scope.SERVICE) for gauge in Gauge]
GAUGE_FEATURES = tuple(
    Feature(
        f"{scope.name}_{gauge.name}".lower(), "count", f"{GAUGE_WORDS[gauge]} {SCOPE_WORDS[scope]}"
    )
    for scope, gauge in GAUGED
)

# Counts come before ratios, so that a kernel can fill each group in one loop.
_READ = sorted(
    (
        (scope, reading, horizon)
        for scope, readings in READINGS.items()
        for reading in readings
        for horizon in reading.horizons
    ),
    key=lambda entry: entry[1].per is not None,
)
TALLY_FEATURES = tuple(
    Feature(
        f"{scope.name.lower()}_{reading.name}_{horizon}",
        "count" if reading.per is None else "ratio",
        f"{reading.meaning} {SCOPE_WORDS[scope]}, over {horizon}",
    )
    for scope, reading, horizon in _READ
)
COUNT_SOURCES = np.array([word_of(s, h, r.event) for s, r, h in _READ if r.per is None], np.uint16)
RATIO_SOURCES = np.array(
    [(word_of(s, h, r.event), word_of(s, h, r.per)) for s, r, h in _READ if r.per is not None],
    np.uint16,
)
GAUGE_SOURCES = np.array(GAUGED, np.uint8)

CONTEXT_FEATURES = (*GAUGE_FEATURES, *TALLY_FEATURES)
RELATIONSHIP_FEATURES = tuple(Feature(f"peer_{name}", *rest) for name, *rest in DECLARED)
FEATURES = (*ROW_FEATURES, *CONNECTION_FEATURES, *CONTEXT_FEATURES, *RELATIONSHIP_FEATURES)
COLUMNS = {feature.name: column for column, feature in enumerate(FEATURES)}
