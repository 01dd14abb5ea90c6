"""The kind of alert that each class of a table raises."""

import re
from collections.abc import Sequence

from edgeids.detect.kinds import BENIGN
from edgeids.detect.model import KIND_NAME, MAX_KINDS
from edgeids.errors import InputError
from edgeids.learn.tables.classes import class_key
from edgeids.learn.tables.dialects import Dialect

# The published data sets' classes that the engine has its own wording and grouping for.
_KNOWN = {
    "port_scan": r".*portscan|portsweep|nmap",
    "host_sweep": r"ipsweep",
    "brute_force": r".*(patator|bruteforce)|bruteforceweb|guesspasswd",
    "slow_http": r".*(slowloris|slowhttptest)",
    "http_flood": r".*(hulk|goldeneye|loichttp|hoic)|webddos",
    "flood": r"ddos|.*loicudp|neptune|smurf",
}
_RESERVED = (BENIGN, "anomaly")  # an anomaly is raised only against a site's baseline


def _kind(name: str, number: int, dialect: Dialect) -> str:
    for kind, pattern in _KNOWN.items():
        if re.fullmatch(pattern, class_key(name)):
            return kind
    if dialect.name == "cicddos2019":
        return "flood"  # its classes are named after the protocol that was abused
    words = "_".join(re.findall(r"[a-z0-9]+", name.lower()))[:56]
    is_usable = KIND_NAME.fullmatch(words) and words not in _RESERVED
    return words if is_usable else f"class_{words or number}"


def kinds_of_classes(classes: Sequence[str], dialect: Dialect) -> tuple[str, ...]:
    """The first class is benign."""
    if len(classes) > MAX_KINDS:
        raise InputError(f"a model holds {MAX_KINDS} classes, not {len(classes)}; merge some")
    return (BENIGN, *(_kind(name, at, dialect) for at, name in enumerate(classes[1:], 1)))
