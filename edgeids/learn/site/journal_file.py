"""The journal as a file: its entries in use, and what it takes to go on writing in it."""

from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from edgeids.detect.archive import read_archive, write_archive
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
        notes, places = self.notes, self.places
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
    if (fields.get("format"), fields.get("version")) != (FORMAT, VERSION):
        raise InputError(f"{path}: is not a journal of this version of edgeids")
    try:
        header = msgspec.convert(fields, _Header)
        contacts, cells = arrays.pop("contacts"), arrays.pop("cells")
        if (contacts.dtype, cells.dtype) != (ENTRY, CELL):
            raise ValueError("its entries are of another shape")
        if not np.isin(cells["users"], range(USERS + 1)).all():
            raise ValueError("a cell has an impossible number of users")
        stored = dict(zip(header.names, arrays.pop("values").T, strict=True))
        values = np.empty((len(cells), len(KEPT)), np.float32)
        for column, name in enumerate(KEPT):
            values[:, column] = stored.get(name, np.nan)
    except (KeyError, ValueError, TypeError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: is damaged ({error})") from error
    notes = Notes(header.observed, header.flows, header.features, contacts, cells, values)
    return Snapshot(notes, HashKey(*header.key), header.incidents, arrays)


def read_notes(path: Path) -> Notes:
    return read_snapshot(path).notes
