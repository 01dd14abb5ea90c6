"""The journal as a file: its entries in use, and what it takes to go on writing in it."""

from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from edgeids.detect.archive import check_version, read_archive, reporting_damage, write_archive
from edgeids.detect.journal import CELL, ENTRY, USERS, Journal
from edgeids.detect.space import KEPT
from edgeids.errors import InputError
from edgeids.flows.hashing import HashKey
from edgeids.jit import Array

FORMAT, VERSION = "edgeids-journal", 1
_Word = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class Notes(NamedTuple):
    """A copy of the entries in use."""

    observed: float
    flows: int
    features: tuple[str, ...]
    contacts: Array
    cells: Array
    values: Array  # of the cells, in the columns of KEPT; NaN where an older version had none


class _Header(msgspec.Struct):
    format: str
    version: int
    key: tuple[_Word, _Word, _Word]
    observed: Annotated[float, msgspec.Meta(ge=0, le=2e9)]
    flows: _Word
    names: tuple[str, ...]
    features: tuple[str, ...]
    incidents: dict[str, _Word]


class Snapshot(NamedTuple):
    """A copy of a whole journal, which another thread can take its time to write."""

    notes: Notes
    key: HashKey
    incidents: dict[str, int]
    places: dict[str, Array]  # the directories, and which of their slots the entries are in

    def save(self, path: Path) -> None:
        notes = self.notes
        about = (self.key, notes.observed, notes.flows, KEPT, notes.features, self.incidents)
        arrays = {"contacts": notes.contacts, "cells": notes.cells, "values": notes.values}
        header = msgspec.structs.asdict(_Header(FORMAT, VERSION, *about))
        write_archive(path, header, arrays | self.places)

    def copy_into(self, journal: Journal) -> Journal:
        """Raises KeyError or ValueError, with the journal untouched, unless this fits into it."""
        notes, places = self.notes, self.places
        for name, own in places_in(journal).items():
            if (places[name].dtype, places[name].shape) != (own.dtype, own.shape):
                raise ValueError("its tables are of another size")
        in_use = places["contact_slots"].sum(), places["cell_slots"].sum()
        if in_use != (len(notes.contacts), len(notes.cells)):
            raise ValueError("its entries do not match their slots")
        journal.contacts[places["contact_slots"]] = notes.contacts
        journal.cells[places["cell_slots"]] = notes.cells
        journal.values[places["cell_slots"]] = notes.values
        journal.contact_directory[:] = places["contact_directory"]
        journal.cell_directory[:] = places["cell_directory"]
        journal.clock[["observed", "flows"]] = notes.observed, notes.flows
        return journal._replace(key=self.key)


def places_in(journal: Journal) -> dict[str, Array]:
    return {
        "contact_slots": journal.contacts["flows"] > 0,
        "cell_slots": journal.cells["flows"] > 0,
        "contact_directory": journal.contact_directory.copy(),
        "cell_directory": journal.cell_directory.copy(),
    }


def read_snapshot(path: Path) -> Snapshot:
    fields, arrays = read_archive(path, "journal")
    if fields.get("format") != FORMAT:
        raise InputError(f"{path}: is not an edgeids journal")
    check_version(path, fields, VERSION)
    with reporting_damage(path):
        header = msgspec.convert(fields, _Header)
        contacts, cells, stored = (arrays.pop(name) for name in ("contacts", "cells", "values"))
        if (contacts.dtype, contacts.ndim, cells.dtype, cells.ndim) != (ENTRY, 1, CELL, 1):
            raise ValueError("its entries are of another shape")
        if not np.isin(cells["users"], range(USERS + 1)).all():
            raise ValueError("a cell has an impossible number of users")
        if stored.dtype != np.float32 or stored.shape != (len(cells), len(header.names)):
            raise ValueError("its values do not match its cells")
    columns = dict(zip(header.names, stored.T, strict=True))
    values = np.empty((len(cells), len(KEPT)), np.float32)
    for at, name in enumerate(KEPT):
        values[:, at] = columns.get(name, np.nan)
    notes = Notes(header.observed, header.flows, header.features, contacts, cells, values)
    return Snapshot(notes, HashKey(*header.key), header.incidents, arrays)
