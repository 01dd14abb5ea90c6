"""Everything that is compiled into one kernel, as text, so that others' edits do not rebuild it."""

import enum
import hashlib
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from edgeids.kernels.decorators import HELPERS, Kernel


def describe(kernel: Kernel) -> str:
    return "\n".join([kernel.signature.symbol, *_function(kernel.function, set())])


def _names(code: CodeType) -> list[str]:
    inner = (_names(value) for value in code.co_consts if isinstance(value, CodeType))
    return sorted({*code.co_names}.union(*inner))


def _function(function: Any, seen: set[Any]) -> Iterator[str]:
    seen.add(function)
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = (HELPERS.get(function), function.__code__, function.__defaults__, cells)
    yield from _value((*parts, function.__kwdefaults__), seen)
    yield from _members(function.__globals__, _names(function.__code__), seen)


def _members(namespace: dict[str, Any], names: list[str], seen: set[Any]) -> Iterator[str]:
    """Code lists globals and attributes together, so each name is tried in each module."""
    for name in filter(namespace.__contains__, names):
        yield name
        value = namespace[name]
        if isinstance(value, ModuleType) and value.__name__.startswith("edgeids"):
            yield from _members(vars(value), [other for other in names if other != name], seen)
        else:
            yield from _value(value, seen)


def _value(value: Any, seen: set[Any]) -> Iterator[str]:
    if isinstance(value, CodeType):
        yield f"{value.co_argcount} {value.co_varnames} {value.co_names} {value.co_code.hex()}"
        yield from _value(value.co_consts, seen)
    elif isinstance(value, tuple | list):
        yield f"{type(value).__name__} {getattr(value, '_fields', len(value))}"
        for item in value:
            yield from _value(item, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype.descr} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, enum.EnumType):
        yield repr(value.__members__)
    elif isinstance(value, FunctionType) and value in HELPERS and value not in seen:
        yield from _function(value, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif hasattr(value, "__qualname__"):
        details = [
            getattr(value, name, "") for name in ("__module__", "_fields", "_field_defaults")
        ]
        yield f"{value.__qualname__} {details}"
    else:
        yield repr(value)
