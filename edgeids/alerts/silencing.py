"""The narrowest allow rule for an incident, and what else that rule would have hidden."""

import ipaddress
import json
from collections.abc import Sequence
from typing import NamedTuple

from edgeids.alerts.records import Alert, Scope
from edgeids.alerts.wording import plural
from edgeids.config.values import port_range
from edgeids.errors import InputError
from edgeids.flows.addresses import pack_address

WHOLLY, PERHAPS_PARTLY = "hidden", "perhaps in part"
Span = tuple[int, int]  # the first and the last, of addresses or of ports


class Silencer(NamedTuple):
    """An allow rule. A part of its scope that is empty matches anything."""

    kind: str
    scope: Scope

    @classmethod
    def of(cls, alert: Alert) -> "Silencer":
        context, loose = alert.context, loose_keys(alert)
        if "source" in loose and (context.digest or "destination" in loose):
            raise InputError(
                f"incident {context.incident_id} gathers "
                f"{plural(context.sources, 'sender')}, so no narrow rule hides it; set "
                f'{alert.kind} = "low" under [sensitivity], or raise the sink\'s min_severity'
            )
        return cls(alert.kind, context.scope)

    def toml(self) -> str:
        scope, lines = self.scope, ["[[allow]]", f"kind = {json.dumps(self.kind)}"]
        ports = [int(text) if text.isdigit() else text for text in scope.port]
        keys = {"source": scope.source, "destination": scope.destination, "port": ports}
        for key, values in keys.items():
            if values:
                lines.append(f"{key} = {json.dumps(values[0] if len(values) == 1 else values)}")
        return "\n".join(lines)

    def effect_on(self, alert: Alert) -> str | None:
        """A scope can be wider than its incident, so short of covering it nothing is certain."""
        theirs = alert.context.scope
        has_no_port = not theirs.port and alert.context.ports <= 1
        if alert.kind != self.kind or (self.scope.port and has_no_port):
            return None
        pairs = [pair for pair in zip(_spans(self.scope), _spans(theirs), strict=True) if pair[0]]
        if any(inner and not _overlaps(outer, inner) for outer, inner in pairs):
            return None
        is_whole = all(inner and _covers(outer, inner) for outer, inner in pairs)
        return WHOLLY if is_whole else PERHAPS_PARTLY


def loose_keys(alert: Alert) -> dict[str, int]:
    """Where the scope does not name each one, how many the incident had."""
    context, scope = alert.context, alert.context.scope
    counts = {"source": context.sources, "destination": context.targets, "port": context.ports}
    return {key: count for key, count in counts.items() if len(getattr(scope, key)) < count}


def _spans(scope: Scope) -> tuple[Sequence[Span], ...]:
    sources, destinations = ([*map(_addresses, each)] for each in (scope.source, scope.destination))
    return sources, destinations, [*map(port_range, scope.port)]


def _addresses(text: str) -> Span:
    network = ipaddress.ip_network(text)
    first = int.from_bytes(pack_address(network.network_address))
    return first, first + network.num_addresses - 1


def _overlaps(ours: Sequence[Span], theirs: Sequence[Span]) -> bool:
    return any(first <= end and start <= last for first, last in ours for start, end in theirs)


def _covers(ours: Sequence[Span], theirs: Sequence[Span]) -> bool:
    return all(any(first <= start <= end <= last for first, last in ours) for start, end in theirs)
