"""The instructions behind `edgeids.kernels.lanes`."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from edgeids.kernels import lanes
from edgeids.kernels.compiler.lowering import (
    LANES,
    LONG,
    VECTOR,
    WORD,
    address,
    implements,
    repeated,
)
from edgeids.kernels.lanes import KEY_WIDTH, WIDTH

_KEYS, _DOUBLES = ir.VectorType(LONG, 8), ir.VectorType(ir.DoubleType(), WIDTH)


def _call(builder: Any, name: str, result: Any, values: Any) -> Any:
    shape = ir.FunctionType(result, [VECTOR])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, [values], fastmath=("nnan", "nsz", "reassoc"))


def _define(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda context: lambda a, b: LANES if a == b == LANES else None)
    lower_builtin(symbol, LANES, LANES)(lambda _, b, __, both: getattr(b, instruction)(*both))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
implements(lanes.load)(lambda b, data, at: b.load(address(b, data, at, VECTOR), align=4))
implements(lanes.store)(lambda b, data, at, new: b.store(new, address(b, data, at, VECTOR), 4))
implements(lanes.repeat)(lambda b, value: repeated(b, value, VECTOR))
implements(lanes.larger)(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
implements(lanes.roots)(lambda b, values: _call(b, "sqrt", VECTOR, values))
implements(lanes.least)(lambda b, values: _call(b, "vector.reduce.fmin", VECTOR.element, values))
implements(lanes.lowest_bit)(lambda b, bits: b.cttz(bits, cgutils.false_bit))


@implements(lanes.store_doubles)
def _store_doubles(builder: Any, data: Any, at: Any, values: Any) -> None:
    builder.store(builder.fpext(values, _DOUBLES), address(builder, data, at, _DOUBLES), 8)


@implements(lanes.pick)
def _pick(builder: Any, data: Any, places: Any, at: Any) -> Any:
    picked = VECTOR(None)
    for lane in range(WIDTH):
        place = builder.load(builder.gep(places, [builder.add(at, LONG(lane))]))
        value = builder.load(builder.gep(data, [place]))
        picked = builder.insert_element(picked, value, WORD(lane))
    return picked


@implements(lanes.at_most)
def _at_most(builder: Any, values: Any, limit: Any) -> Any:
    passing = builder.fcmp_ordered("<=", values, repeated(builder, limit, VECTOR))
    return builder.zext(builder.bitcast(passing, ir.IntType(WIDTH)), LONG)


@implements(lanes.zero_up_to)
def _zero_up_to(builder: Any, values: Any, limit: Any) -> Any:
    is_above = builder.fcmp_ordered(">", values, repeated(builder, limit, VECTOR))
    return builder.select(is_above, values, VECTOR(None))


@implements(lanes.sift)
def _sift(builder: Any, best: Any, entrants: Any, count: Any) -> None:
    """The keys stay in registers throughout, and there is no branch to mispredict."""
    size = _KEYS.count
    places = [address(builder, best, LONG(at), _KEYS) for at in range(0, KEY_WIDTH, size)]
    held = [cgutils.alloca_once_value(builder, builder.load(place, align=8)) for place in places]
    moved_up = ir.VectorType(WORD, size)([*range(size - 1, 2 * size - 1)])

    def pick(order: str, left: Any, right: Any) -> Any:
        return builder.select(builder.icmp_signed(order, left, right), left, right)

    with cgutils.for_range(builder, count) as loop:
        entrant = builder.gep(entrants, [loop.index])
        key = builder.load(entrant)
        new = below = repeated(builder, key, _KEYS)
        for register in held:
            old = builder.load(register)
            entering = pick(">", builder.shuffle_vector(below, old, moved_up), new)
            builder.store(pick("<", old, entering), register)
            below = old
        builder.store(pick(">", builder.extract_element(below, WORD(size - 1)), key), entrant)
    for register, place in zip(held, places, strict=True):
        builder.store(builder.load(register), place, 8)
