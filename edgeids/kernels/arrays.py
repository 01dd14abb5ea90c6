"""The types of what kernels work on.

An array that Python passes to a kernel is declared as `Annotated[Array, dtype]`. A number of
dimensions other than one may follow, and then READ_ONLY if the kernel only reads the array.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

READ_ONLY = "read-only"
Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array, which kernels get by reference
Flags: TypeAlias = Annotated[Array, np.bool_]
Ints: TypeAlias = Annotated[Array, np.int64]
Floats: TypeAlias = Annotated[Array, np.float64]
FloatRows: TypeAlias = Annotated[Array, np.float64, 2, READ_ONLY]
Octets: TypeAlias = Annotated[Array, np.uint8, 1, READ_ONLY]


def record(**fields: Any) -> np.dtype[np.void]:
    """A record type, its fields laid out widest first so that none needs padding."""
    widest_first = sorted(fields.items(), key=lambda field: -np.dtype(field[1]).alignment)
    return np.dtype(widest_first, align=True)


def extended(base: np.dtype[np.void], **fields: Any) -> np.dtype[np.void]:
    """A record type that begins with `base`, so that `overwrite` can copy that part from it."""
    parts = (base, record(**fields))
    return np.dtype([(name, part[name]) for part in parts for name in part.names or ()], align=True)
