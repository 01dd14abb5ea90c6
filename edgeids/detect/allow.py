"""Allow rules: traffic that the operator expects, and that no detector may report."""

from collections.abc import Sequence

import numpy as np

from edgeids.capture.batch import SECOND
from edgeids.config import AllowRule, parse_network
from edgeids.detect.networks import PREFIX, contains, pack_networks
from edgeids.flows.services import has_ports
from edgeids.jit import Array, Record, inline, record

ANY = -1
NO_RULE = -1
FOREVER = 1 << 62

RULE = record(
    source=PREFIX, destination=PREFIX, mac="i8", port="i8", kind="i8", expires="i8", hits="i8"
)


def pack_rules(rules: Sequence[AllowRule], kinds: Sequence[str]) -> Array:
    packed = np.zeros(len(rules), RULE)
    for row, rule in zip(packed, rules, strict=True):
        for field, text in (("source", rule.source), ("destination", rule.destination)):
            if text:
                row[field] = pack_networks([parse_network(text)])[0]
        row["mac"] = int(rule.mac.replace(":", "").replace("-", ""), 16) if rule.mac else ANY
        row["port"] = ANY if rule.port is None else rule.port
        row["kind"] = kinds.index(rule.kind) if rule.kind else ANY
        row["expires"] = int(rule.expires.timestamp() * SECOND) if rule.expires else FOREVER
    return packed


@inline
def allowing_rule(rules: Array, flow: Record, kind: int) -> int:
    """The first rule that hides this flow as this kind, or NO_RULE."""
    for number in range(len(rules)):
        rule = rules[number]
        if (
            rule.kind in (ANY, kind)
            and rule.mac in (ANY, flow.client.mac)
            and (rule.port == ANY or (rule.port == flow.server.port and has_ports(flow.protocol)))
            and contains(rule.source, flow.client)
            and contains(rule.destination, flow.server)
            and flow.time + flow.clock_offset < rule.expires
        ):
            return number
    return NO_RULE
