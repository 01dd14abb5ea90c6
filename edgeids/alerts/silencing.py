"""The narrowest allow rule for an incident, and what else that rule would have hidden."""

import json
from typing import NamedTuple

from edgeids.alerts.records import Alert
from edgeids.alerts.wording import plural
from edgeids.errors import InputError

WHOLLY, PERHAPS_PARTLY = "hidden", "perhaps in part"


class Silencer(NamedTuple):
    """An allow rule. Its fields are keys of `[[allow]]`, and one that is empty matches anything."""

    kind: str
    source: tuple[str, ...]
    destination: tuple[str, ...]
    port: tuple[int, ...]

    @classmethod
    def of(cls, alert: Alert) -> "Silencer":
        rule = cls._covering(alert)
        if not rule.source and (alert.context.digest or not rule.destination):
            raise InputError(
                f"incident {alert.context.incident_id} gathers "
                f"{plural(alert.context.sources, 'sender')}, so no narrow rule hides it; set "
                f'{alert.kind} = "low" under [sensitivity], or raise the sink\'s min_severity'
            )
        return rule

    @classmethod
    def _covering(cls, alert: Alert) -> "Silencer":
        source, destination, port = alert.extent
        named = alert.context.hosts if len(alert.context.hosts) == alert.context.sources else []
        return cls(
            alert.kind,
            (source,) if source else tuple(named),
            (destination,) if destination else (),
            () if port is None else (port,),
        )

    def toml(self) -> str:
        lines = ["[[allow]]", f"kind = {json.dumps(self.kind)}"]
        for key, values in zip(self._fields[1:], self[1:], strict=True):
            if values:
                lines.append(f"{key} = {json.dumps(values[0] if len(values) == 1 else values)}")
        return "\n".join(lines)

    def effect_on(self, alert: Alert) -> str | None:
        """An alert names one of its several hosts or ports, so for those the effect is in doubt."""
        other, context = self._covering(alert), alert.context
        if other.kind != self.kind or (self.port and not other.port and context.ports <= 1):
            return None
        pairs: list[tuple[set[object], set[object]]] = [
            ({*ours}, {*theirs}) for ours, theirs in zip(self[1:], other[1:], strict=True) if ours
        ]
        if any(theirs and ours.isdisjoint(theirs) for ours, theirs in pairs):
            return None
        is_whole = all(theirs and theirs <= ours for ours, theirs in pairs)
        return WHOLLY if is_whole else PERHAPS_PARTLY
