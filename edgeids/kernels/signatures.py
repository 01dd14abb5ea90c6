"""A kernel's annotations, read as the layout of a call.

Arguments reach machine code as one row of 64-bit words: a number is a word, an array its address
and then its shape, and a named tuple its fields in turn. Results come back the same way.
"""

import ctypes
import functools
import struct
import zlib
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeAlias, cast, get_args, get_origin, get_type_hints

import numpy as np

from edgeids.kernels.arrays import READ_ONLY

_FORMATS = {int: "q", float: "d", bool: "?7x"}
_CONTIGUOUS, _ALIGNED, _WRITABLE = 0x1, 0x100, 0x400  # NumPy's flags
# In NumPy's C interface, the address of an array's data comes first after Python's own header.
# Reading it there takes a tenth of the time of `array.ctypes.data`.
_DATA_AT, _pointer_at = object.__basicsize__, ctypes.c_void_p.from_address
_fields_of = functools.cache(lambda dtype: str(dtype.descr))


class NumberType:
    def __init__(self, kind: type) -> None:
        self.kind, self.layout = kind, _FORMATS[kind]
        self.pack = struct.Struct(self.layout).pack


class ArrayType:
    def __init__(self, name: str, dtype: Any, ndim: int = 1, access: str = "writable") -> None:
        self.dtype, self.ndim, self.is_read_only = np.dtype(dtype), ndim, access == READ_ONLY
        self.layout = f"{_fields_of(self.dtype)} {ndim} {access}"
        self._name, self._access, self._words = name, access, struct.Struct(f"P{ndim}q").pack
        self._flags = _CONTIGUOUS | _ALIGNED | (0 if self.is_read_only else _WRITABLE)

    def pack(self, array: Any) -> bytes:
        if isinstance(array, np.ndarray) and array.flags.num & self._flags == self._flags:
            dtype, shape = array.dtype, array.shape
            if len(shape) == self.ndim and (dtype is self.dtype or dtype == self.dtype):
                return self._words(_pointer_at(id(array) + _DATA_AT).value or 0, *shape)
        raise TypeError(
            f"{self._name} must be a {self._access}, contiguous and aligned "
            f"{self.ndim}-dimensional array of {self.dtype}"
        )


class TupleType:
    def __init__(self, kind: type) -> None:
        self.kind, self._is_lasting = kind, "__dict__" in dir(kind)
        hints = get_type_hints(kind, include_extras=True)
        self.fields = _declared(kind.__name__, hints)
        self.layout: str = f"{[*hints]}{[field.layout for field in self.fields]}"

    def pack(self, value: Any) -> bytes:
        if type(value) is not self.kind:
            raise TypeError(f"expected {self.kind.__name__}, not {type(value).__name__}")
        if not self._is_lasting:
            return _pack(self.fields, cast(Any, value))
        if not (words := value.__dict__.get("words")):
            words = value.__dict__["words"] = _pack(self.fields, cast(Any, value))
        return words


Declared: TypeAlias = NumberType | ArrayType | TupleType
_tuple_type = functools.cache(TupleType)


def _declared(owner: str, annotations: dict[str, Any]) -> list[Declared]:
    types: list[Declared] = []
    for name, annotation in annotations.items():
        if get_origin(annotation) is Annotated:
            types.append(ArrayType(f"{owner}'s {name}", *annotation.__metadata__))
        elif hasattr(annotation, "_fields"):
            types.append(_tuple_type(annotation))
        elif annotation in _FORMATS:
            types.append(NumberType(annotation))
        else:
            choices = "int, float, bool, Annotated[Array, dtype] or a named tuple of those"
            raise TypeError(f"{owner}'s {name} must be declared as {choices}")
    return types


def _pack(types: list[Declared], values: Iterable[Any]) -> bytes:
    return b"".join([kind.pack(value) for kind, value in zip(types, values, strict=True)])


class Signature:
    """`symbol` holds a hash of every layout, so code that was built for others is never found."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__name__}"
        annotations = dict(function.__annotations__)
        returned = annotations.pop("return")
        self.parameters = _declared(self.name, annotations)
        self.results = [*map(NumberType, get_args(returned) or filter(None, [returned]))]
        layouts = [[kind.layout for kind in kinds] for kinds in (self.parameters, self.results)]
        self.symbol = f"{self.name}.{zlib.crc32(repr(layouts).encode()):08x}"
        self.new_results = ctypes.c_int64 * len(self.results)
        self._results = struct.Struct("".join(layouts[1]))

    def pack(self, arguments: Iterable[Any]) -> bytes:
        return _pack(self.parameters, arguments)

    def unpack(self, results: Any) -> Any:
        values = self._results.unpack(results)
        return values if len(values) > 1 else values[0] if values else None
