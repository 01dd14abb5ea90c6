"""Machine operations that Numba does not offer. They can be called only from kernels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Any = _intrinsic
_WORD = ir.IntType(32)
_WORDS = ir.VectorType(_WORD, 8)


def _mix(_: Any, left: Any, right: Any) -> Any:
    """The two halves of a 128-bit product, XORed: the mixing step of every hash here."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, narrow = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        high = builder.trunc(builder.lshr(product, wide(64)), narrow)
        return builder.xor(high, builder.trunc(product, narrow))

    return types.int64(types.int64, types.int64), generate


def _eight_words(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.load(builder.bitcast(data, _WORDS.as_pointer()), align=4)


def _first_equal(builder: Any, words: Any, value: Any) -> Any:
    wanted = builder.insert_element(_WORDS(None), value, _WORD(0))
    equal = builder.icmp_signed("==", words, builder.shuffle_vector(wanted, wanted, _WORDS(None)))
    first = builder.cttz(builder.bitcast(equal, ir.IntType(8)), cgutils.false_bit)
    return builder.zext(first, ir.IntType(64))


def _position(_: Any, words: Any, value: Any) -> Any:
    """Which of eight 32-bit integers equals `value`; 8 if none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = _eight_words(context, builder, signature, arguments)
        return _first_equal(builder, stored, builder.trunc(arguments[1], _WORD))

    return types.int64(words, types.int64), generate


def _lowest_position(_: Any, words: Any) -> Any:
    """Which of eight 32-bit integers is the first of the lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = _eight_words(context, builder, signature, arguments)
        shape, name = ir.FunctionType(_WORD, [_WORDS]), "llvm.vector.reduce.smin.v8i32"
        lowest = cgutils.get_or_insert_function(builder.module, shape, name)
        return _first_equal(builder, stored, builder.call(lowest, [stored]))

    return types.int64(words), generate


def _clear(_: Any, target: Any) -> Any:
    """Set every field of a record to zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cgutils.memset(builder, arguments[0], ir.IntType(64)(target.size), 0)

    return types.void(target), generate


def _prefetch(_: Any, target: Any) -> Any:
    """Start loading a record into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _WORD, _WORD, _WORD])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        start = builder.bitcast(arguments[0], cgutils.voidptr_t)
        for offset in range(0, target.size, 64):
            line = builder.gep(start, [_WORD(offset)])
            builder.call(hint, [line, _WORD(0), _WORD(3), _WORD(1)])

    return types.void(target), generate


def _word_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _WORD.as_pointer())


def _load_acquire(_: Any, data: Any, at: Any) -> Any:
    """The aligned 32-bit word at byte `at`. What its writer wrote before it is visible after."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = builder.load_atomic(_word_at(context, builder, signature, arguments), "acquire", 4)
        return builder.zext(word, ir.IntType(64))

    return types.int64(data, types.int64), generate


def _store_release(_: Any, data: Any, at: Any, value: Any) -> Any:
    """Write the aligned 32-bit word at byte `at`, once all earlier reads and writes are done."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = builder.trunc(arguments[2], _WORD)
        builder.store_atomic(word, _word_at(context, builder, signature, arguments), "release", 4)

    return types.void(data, types.int64, types.int64), generate


mix = intrinsic(_mix)
position = intrinsic(_position)
lowest_position = intrinsic(_lowest_position)
clear = intrinsic(_clear)
prefetch = intrinsic(_prefetch)
load_acquire = intrinsic(_load_acquire)
store_release = intrinsic(_store_release)
