"""Vectors for kernels: WIDTH float32 values that stay in registers.

Numba vectorises long loops well, but ours are a few turns each. LLVM splits these vectors to fit
whatever processor it finds. No index is checked: pad arrays to whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from edgeids.intrinsics import intrinsic

WIDTH = 16
KEY_WIDTH = 24  # three vectors of eight
_WORD, _LONG = ir.IntType(32), ir.IntType(64)
_VECTOR, _KEYS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_LONG, 8)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _operation(signature: Callable[..., Any], build: Callable[..., Any]) -> Any:
    """An intrinsic of one, two or three arguments. Arrays reach `build` as pointers."""

    def generate(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        plain = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(called.args, arguments, strict=True)
        ]
        return build(builder, *plain)

    by_count = (
        lambda _, a: (signature(a), generate),
        lambda _, a, b: (signature(a, b), generate),
        lambda _, a, b, c: (signature(a, b, c), generate),
    )
    return intrinsic(by_count[signature.__code__.co_argcount - 1])


def _address(builder: Any, data: Any, at: Any, kind: Any = _VECTOR) -> Any:
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def _repeat(builder: Any, value: Any, kind: Any = _VECTOR) -> Any:
    first = builder.insert_element(kind(None), value, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, kind.count)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, arguments, fastmath=("nnan", "nsz", "reassoc"))


def _store(builder: Any, data: Any, at: Any, lanes: Any) -> Any:
    builder.store(lanes, _address(builder, data, at), align=4)
    return cgutils.true_bit


def _at_most(builder: Any, lanes: Any, limit: Any) -> Any:
    passing = builder.fcmp_ordered("<=", lanes, _repeat(builder, limit))
    return builder.zext(builder.bitcast(passing, ir.IntType(WIDTH)), _LONG)


def _zero_up_to(builder: Any, lanes: Any, limit: Any) -> Any:
    is_above = builder.fcmp_ordered(">", lanes, _repeat(builder, limit))
    return builder.select(is_above, lanes, _VECTOR(None))


def _sift(builder: Any, best: Any, entrants: Any, count: Any) -> Any:
    """Put `count` entrants among KEY_WIDTH sorted keys; in their place leave those that drop out.

    The keys stay in registers throughout, and there is no branch to mispredict.
    """
    size = _KEYS.count
    places = [_address(builder, best, _LONG(at), _KEYS) for at in range(0, KEY_WIDTH, size)]
    held = [cgutils.alloca_once_value(builder, builder.load(place, align=8)) for place in places]
    moved_up = ir.VectorType(_WORD, size)([*range(size - 1, 2 * size - 1)])

    def pick(order: str, left: Any, right: Any) -> Any:
        return builder.select(builder.icmp_signed(order, left, right), left, right)

    with cgutils.for_range(builder, count) as loop:
        entrant = builder.gep(entrants, [loop.index])
        key = builder.load(entrant)
        new = below = _repeat(builder, key, _KEYS)
        for register in held:
            old = builder.load(register)
            entering = pick(">", builder.shuffle_vector(below, old, moved_up), new)
            builder.store(pick("<", old, entering), register)
            below = old
        builder.store(pick(">", builder.extract_element(below, _WORD(size - 1)), key), entrant)
    for register, place in zip(held, places, strict=True):
        builder.store(builder.load(register), place, 8)
    return cgutils.true_bit


_FLOAT, _INT = types.float32, types.int64
# Arrays are contiguous, and `at` counts elements from their start.
load = _operation(
    lambda array, at: _LANES(array, _INT),
    lambda builder, data, at: builder.load(_address(builder, data, at), align=4),
)
store = _operation(lambda array, at, lanes: types.boolean(array, _INT, _LANES), _store)
repeat = _operation(lambda value: _LANES(_FLOAT), _repeat)
larger = _operation(
    lambda a, b: _LANES(_LANES, _LANES),
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b),
)
zero_up_to = _operation(lambda a, limit: _LANES(_LANES, _FLOAT), _zero_up_to)
roots = _operation(lambda a: _LANES(_LANES), lambda builder, a: _call(builder, "sqrt", _VECTOR, a))
least = _operation(
    lambda a: _FLOAT(_LANES),
    lambda builder, a: _call(builder, "vector.reduce.fmin", _VECTOR.element, a),
)
at_most = _operation(lambda a, limit: _INT(_LANES, _FLOAT), _at_most)  # one bit for each lane
lowest_bit = _operation(lambda bits: _INT(_INT), lambda b, bits: b.cttz(bits, cgutils.false_bit))
sift = _operation(lambda best, entrants, count: types.boolean(best, entrants, _INT), _sift)


def _define(symbol: Any, instruction: str) -> None:
    apply = _operation(
        lambda a, b: _LANES(_LANES, _LANES),
        lambda builder, a, b: getattr(builder, instruction)(a, b),
    )
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


for _symbol, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
):
    _define(_symbol, _instruction)
