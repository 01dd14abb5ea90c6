"""Machine operations that Numba does not offer. They can be called only from kernels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Any = _intrinsic


def _mix(_: Any, left: Any, right: Any) -> Any:
    """The two halves of a 128-bit product, XORed: the mixing step of every hash here."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, narrow = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        high = builder.trunc(builder.lshr(product, wide(64)), narrow)
        return builder.xor(high, builder.trunc(product, narrow))

    return types.int64(types.int64, types.int64), generate


def _clear(_: Any, target: Any) -> Any:
    """Set every field of a record to zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cgutils.memset(builder, arguments[0], ir.IntType(64)(target.size), 0)

    return types.void(target), generate


def _prefetch(_: Any, target: Any) -> Any:
    """Start loading a record into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        start = builder.bitcast(arguments[0], cgutils.voidptr_t)
        for offset in range(0, target.size, 64):
            line = builder.gep(start, [word(offset)])
            builder.call(hint, [line, word(0), word(3), word(1)])

    return types.void(target), generate


mix = intrinsic(_mix)
clear = intrinsic(_clear)
prefetch = intrinsic(_prefetch)
