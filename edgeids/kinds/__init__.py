"""The kinds of incident. Each has one module here, which declares it as `KIND`."""

import importlib
import pkgutil
import zlib

from edgeids.kinds import phrases
from edgeids.kinds.kind import UNCLASSIFIED, Kind

BENIGN = "benign"

_modules = [
    importlib.import_module(module.name)
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
]
_declared: list[Kind] = [module.KIND for module in _modules if hasattr(module, "KIND")]
KINDS = {kind.name: kind for kind in sorted(_declared, key=lambda kind: kind.signature_id)}


def kind_named(name: str) -> Kind:
    """A user's own kind gets a signature id from its name, so that it is stable too."""
    return KINDS.get(name) or Kind(
        name=name,
        signature_id=9_200_000 + zlib.crc32(name.encode()) % 800_000,
        title=name,
        category=UNCLASSIFIED,
        advice="Compare the traffic with the captures that you labelled with this kind.",
        reason=phrases.like_training,
    )
