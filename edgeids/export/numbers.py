"""Rows of numbers as text. Python would take most of the time of `edgeids flows` over this."""

from typing import Annotated

import numpy as np

from edgeids.kernels import Array, FloatRows, Ints, inline, kernel

_POWERS = np.array([float(10**power) for power in range(23)])  # all that a float holds exactly
_MOST_PLACES = len(_POWERS) - 1
_MOST_DIGITS, _MOST_ZEROS = 16, 4  # in all, and after the point; beyond either comes an exponent
_WIDEST = 32  # characters of one cell


@inline
def _length(whole: int) -> int:
    length = 1
    while whole >= _POWERS[length]:
        length += 1
    return length


@inline
def _put(text: Array, at: int, character: int) -> int:
    text[at] = character
    return at + 1


@inline
def _put_decimal(text: Array, at: int, whole: int, places: int) -> int:
    """Write `whole` with a point before its last `places` digits."""
    end = at + max(_length(whole), places + 1) + (places > 0)
    point, rest = end - places - 1 if places else -1, np.uint64(whole)
    for place in range(end - 1, at - 1, -1):
        if place == point:
            _put(text, place, ord("."))
        else:
            _put(text, place, ord("0") + np.uint8(rest % np.uint64(10)))  # type: ignore[arg-type]
            rest //= np.uint64(10)
    return end


@inline
def _rounded(value: float, digits: int) -> tuple[int, int]:
    """A whole number, and the power of ten to divide it by. Digits before the point are kept."""
    places = 0
    while value >= _POWERS[_MOST_DIGITS] and places > -308:
        value, places = value / 10, places - 1
    if places or value == int(value):
        return int(value), places
    places = max(0, digits - _length(int(value)))
    while places < _MOST_PLACES and value * _POWERS[places] < _POWERS[digits - 1]:
        places += 1
    whole = int(np.rint(value * _POWERS[places]))
    while places and whole % 10 == 0:
        whole, places = whole // 10, places - 1
    return whole, places


@inline
def _put_number(text: Array, at: int, value: float, digits: int) -> int:
    whole, places = _rounded(abs(value), digits)
    if value < 0 and whole:
        at = _put(text, at, ord("-"))
    length = _length(whole)
    if 0 <= places <= length + _MOST_ZEROS:
        return _put_decimal(text, at, whole, places)
    at = _put(text, _put_decimal(text, at, whole, length - 1), ord("e"))
    at = _put(text, at, ord("-")) if places > 0 else at
    return _put_decimal(text, at, abs(length - 1 - places), 0)


@kernel
def _put_rows(values: FloatRows, digits: Ints, text: Annotated[Array, np.uint8]) -> int:
    at = 0
    for row in values:
        for column in range(len(row)):
            if row[column] == 0:
                at = _put(text, at, ord("0"))
            elif np.isfinite(row[column]):
                at = _put_number(text, at, row[column], digits[column])
            at = _put(text, at, ord(",") if column < len(row) - 1 else ord("\n"))
    return at


def number_cells(values: Array, digits: Array) -> list[str]:
    """Each row with commas between, to the significant `digits` of each column, at most 15.

    A value that is not finite leaves its cell empty.
    """
    text = np.empty(values.size * _WIDEST, np.uint8)
    length = _put_rows(np.ascontiguousarray(values), digits, text)
    return str(text[:length].data, "ascii").split("\n")[:-1]
