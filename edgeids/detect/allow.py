"""Allow rules: traffic that the operator expects, and that no detector may report."""

import itertools
from collections.abc import Sequence

import numpy as np

from edgeids.capture.batch import SECOND
from edgeids.config import AllowRule, parse_network
from edgeids.detect.kinds import ANOMALY
from edgeids.detect.networks import PREFIX, contains, pack_networks
from edgeids.flows.services import has_ports
from edgeids.jit import Array, Record, inline, record

ANY = -1
NO_RULE = -1
FOREVER = 1 << 62

# One row for each combination of a rule's values.
RULE = record(
    number="i8",  # of the rule in the settings
    source=PREFIX,
    destination=PREFIX,
    mac="i8",
    first_port="i8",
    last_port="i8",
    kind="i8",
    expires="i8",
    hits="i8",
)


def _prefixes(networks: Sequence[str] | None) -> Array:
    return pack_networks([*map(parse_network, networks)]) if networks else np.zeros(1, PREFIX)


def pack_rules(rules: Sequence[AllowRule], kinds: Sequence[str]) -> Array:
    packed = np.zeros(sum(rule.combinations for rule in rules), RULE)
    rows = iter(packed)
    for number, rule in enumerate(rules):
        for source, destination, mac, ports, kind in itertools.product(
            _prefixes(rule.source),
            _prefixes(rule.destination),
            [int(mac.replace(":", ""), 16) for mac in rule.mac or ()] or [ANY],
            rule.port or [(ANY, ANY)],
            [*map(kinds.index, rule.kind or ())] or [ANY],
        ):
            row = next(rows)
            row["number"], row["source"], row["destination"] = number, source, destination
            row["mac"], row["kind"], (row["first_port"], row["last_port"]) = mac, kind, ports
            row["expires"] = int(rule.expires.timestamp() * SECOND) if rule.expires else FOREVER
    return packed


def hits_by_rule(packed: Array) -> list[int]:
    return np.bincount(packed["number"], packed["hits"]).astype(np.int64).tolist()


@inline
def _covers_port(rule: Record, flow: Record) -> bool:
    in_range = rule.first_port <= flow.server.port <= rule.last_port
    return rule.first_port == ANY or (in_range and has_ports(flow.protocol))


@inline
def _covers_hosts(rule: Record, flow: Record) -> bool:
    return (
        rule.mac in (ANY, flow.client.mac)
        and contains(rule.source, flow.client)
        and contains(rule.destination, flow.server)
        and flow.time + flow.clock_offset < rule.expires
    )


@inline
def allowing_rule(rules: Array, flow: Record, kind: int) -> int:
    """The first row that hides this flow as this kind, or NO_RULE."""
    for number in range(len(rules)):
        rule = rules[number]
        if rule.kind in (ANY, kind) and _covers_port(rule, flow) and _covers_hosts(rule, flow):
            return number
    return NO_RULE


@inline
def comes_with_allowed_attack(rules: Array, flow: Record, is_activity: bool) -> bool:
    """Whoever may attack may also call on the target, and be busier than the baseline.

    Activity is counted by host, so it shows on an attack's side flows too, such as ARP.
    """
    for rule in rules:
        if rule.kind not in (ANY, ANOMALY) and _covers_hosts(rule, flow):
            has_destination = rule.destination.high_mask != 0
            if _covers_port(rule, flow):
                if is_activity or has_destination or rule.first_port != ANY:
                    return True
            elif is_activity and has_destination:
                return True
    return False
