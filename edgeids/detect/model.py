"""A model: trees, a reference set, and the file that holds them."""

import hashlib
import re
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from edgeids.detect.archive import read_archive, write_archive
from edgeids.detect.kinds import BENIGN
from edgeids.detect.reference import Reference
from edgeids.detect.trees import Tree
from edgeids.errors import InputError
from edgeids.flows.catalogue import COLUMNS

FORMAT, VERSION = "edgeids-model", 1
ENGINE_DIALECT = "edgeids"
MAX_KINDS = 64
KIND_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")


@dataclass(frozen=True)
class Model:
    kinds: tuple[str, ...]  # what the trees' verdicts mean; the first is benign
    trees: tuple[Tree, ...]
    reference: Reference
    dialect: str = ENGINE_DIALECT  # whose definitions the features follow
    training: dict[str, Any] = field(default_factory=dict)  # what it was fitted on

    @property
    def features(self) -> tuple[str, ...]:
        used = [name for tree in self.trees for name in tree.features]
        return tuple(dict.fromkeys([*used, *self.reference.features]))

    @property
    def identity(self) -> str:
        """A short digest of everything that affects a score."""
        digest = hashlib.sha256(repr((self.kinds, self.reference.neighbours)).encode())
        for tree in self.trees:
            digest.update(repr(tree.features).encode() + tree.nodes.tobytes())
        digest.update(repr(self.reference.features).encode() + self.reference.values.tobytes())
        return digest.hexdigest()[:12]

    def check(self) -> None:
        """Raise ValueError unless the kernels can use this."""
        if self.kinds[:1] != (BENIGN,) or not len(set(self.kinds)) == len(self.kinds) <= MAX_KINDS:
            raise ValueError(f"its kinds must be benign and at most {MAX_KINDS - 1} others")
        if not all(map(KIND_NAME.fullmatch, self.kinds)):
            raise ValueError("a kind's name is not lower-case letters, digits and underscores")
        for tree in self.trees:
            tree.check(len(self.kinds))
        self.reference.check()

    def save(self, path: str | Path) -> None:
        self.check()
        trees = [_TreeHeader(tree.features, tree.scores, tree.scaling) for tree in self.trees]
        reference = _ReferenceHeader(self.reference.features, self.reference.neighbours)
        header = _Header(FORMAT, VERSION, self.dialect, self.kinds, trees, reference, self.training)
        arrays = {f"tree{number}": tree.nodes for number, tree in enumerate(self.trees)}
        write_archive(
            path, msgspec.to_builtins(header), arrays | {"reference": self.reference.values}
        )


class _TreeHeader(msgspec.Struct):
    features: tuple[str, ...]
    scores: tuple[float, ...]
    scaling: str


class _ReferenceHeader(msgspec.Struct):
    features: tuple[str, ...]
    neighbours: int


class _Header(msgspec.Struct):
    format: str
    version: int
    dialect: str
    kinds: tuple[str, ...]
    trees: list[_TreeHeader]
    reference: _ReferenceHeader
    training: dict[str, Any]


def shipped_model_path() -> Path:
    return Path(str(resources.files("edgeids.models") / "default.npz"))


def read_model(path: str | Path) -> Model:
    """Any sound model, whether or not the engine can produce its features."""
    fields, arrays = read_archive(path, "model")
    if fields.get("format") != FORMAT:
        raise InputError(f"{path}: is not an edgeids model")
    if fields.get("version") != VERSION:
        version = ascii(fields.get("version"))[:20]
        raise InputError(f"{path}: has format version {version}; upgrade edgeids to read it")
    try:
        header = msgspec.convert(fields, _Header)
        trees = tuple(
            Tree(tree.features, tree.scores, tree.scaling, arrays[f"tree{number}"])
            for number, tree in enumerate(header.trees)
        )
        about = header.reference
        reference = Reference(about.features, arrays["reference"], about.neighbours)
        model = Model(header.kinds, trees, reference, header.dialect, header.training)
        model.check()
    except KeyError as error:
        raise InputError(f"{path}: is damaged (array {error} is missing)") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: is damaged ({error})") from error
    return model


def load_model(path: str | Path | None = None) -> Model:
    """A model that can score packets: the shipped one, unless a file is named."""
    path = shipped_model_path() if path is None else path
    model = read_model(path)
    if unknown := [name for name in model.features if name not in COLUMNS]:
        raise InputError(f"{path}: needs features that edgeids does not measure: {unknown}")
    return model
