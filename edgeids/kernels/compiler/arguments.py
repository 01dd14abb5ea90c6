"""A kernel's arguments as Numba values, read from the words that `signatures` has packed.

Numba would copy every field of a named tuple into each call, which for the flow tracker is
hundreds of words. Here a named tuple is a pointer to its words, and a field is read where used.
"""

import itertools
from typing import Any

import numba
from numba import types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, register_model

from edgeids.kernels.compiler.lowering import LONG, address
from edgeids.kernels.signatures import ArrayType, Declared, NumberType

_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}


class _Packed(types.Type):  # type: ignore[misc]
    """A named tuple. Kernels can read its fields by name, and cannot make or unpack one."""

    def __init__(self, kind: Any, fields: list[Any]) -> None:
        super().__init__(f"{kind.__module__}.{kind.__name__}")
        self.fields = dict(zip(kind._fields, fields, strict=True))
        self.starts = dict(zip(kind._fields, _starts(fields), strict=False))


register_model(_Packed)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, LONG.as_pointer())
)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Packed

    def generic_resolve(self, packed: _Packed, name: str) -> Any:
        return packed.fields.get(name)


@lower_getattr_generic(_Packed)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, packed: _Packed, words: Any, name: str) -> Any:
    return _read(context, builder, packed.fields[name], words, packed.starts[name])


def numba_type(declared: Declared) -> Any:
    if isinstance(declared, NumberType):
        return _NUMBERS[declared.kind]
    if isinstance(declared, ArrayType):
        element = numba.from_dtype(declared.dtype)
        return types.Array(element, declared.ndim, "C", readonly=declared.is_read_only)
    return _Packed(declared.kind, [*map(numba_type, declared.fields)])


def _word_count(kind: Any) -> int:
    if isinstance(kind, _Packed):
        return sum(map(_word_count, kind.fields.values()))
    return 1 + kind.ndim if isinstance(kind, types.Array) else 1


def _starts(kinds: Any) -> list[int]:
    return [*itertools.accumulate(map(_word_count, kinds), initial=0)]


def _load(builder: Any, words: Any, at: int, kind: Any) -> Any:
    value = builder.load(address(builder, words, LONG(at), kind))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # no kernel writes them
    return value


def _read(context: Any, builder: Any, kind: Any, words: Any, at: int) -> Any:
    if isinstance(kind, _Packed):
        return builder.gep(words, [LONG(at)])
    if not isinstance(kind, types.Array):
        stored = _load(builder, words, at, context.get_data_type(kind))
        return context.data_model_manager[kind].from_data(builder, stored)
    array = context.make_array(kind)(context, builder)
    data = _load(builder, words, at, array.data.type)
    shape = [_load(builder, words, at + 1 + axis, LONG) for axis in range(kind.ndim)]
    size = LONG(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [*itertools.accumulate(shape[:0:-1], builder.mul, initial=size)][::-1]
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


def read_arguments(context: Any, builder: Any, kinds: Any, words: Any) -> list[Any]:
    places = zip(kinds, _starts(kinds), strict=False)
    return [_read(context, builder, kind, words, at) for kind, at in places]
