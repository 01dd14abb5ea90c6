"""Marking the functions that are compiled, and calling the result."""

import ctypes
import functools
import pickle
import struct
from collections.abc import Callable
from typing import Any, TypeVar, cast

from edgeids.kernels import library
from edgeids.kernels.signatures import Signature

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

KERNELS: list["Kernel"] = []
HELPERS: dict[Callable[..., Any], bool] = {}  # and whether each is copied into its callers


class Kernel:
    """Calls the machine code of `function`, which itself never runs."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @functools.cached_property
    def signature(self) -> Signature:
        return Signature(self.function)

    @functools.cached_property
    def _entry(self) -> Callable[..., int | None]:
        return library.entry(self.signature.symbol)

    def __call__(self, *arguments: Any) -> Any:
        signature = self.signature
        results = signature.new_results()
        if failure := self._entry(signature.pack(arguments), results):
            # Numba describes an exception by the address and size of a pickle.
            pickled = ctypes.string_at(*struct.unpack("Pi", ctypes.string_at(failure, 12)))
            kind, details, _ = pickle.loads(pickled)
            raise kind(f"in {signature.name}: {', '.join(map(str, details))}")
        return signature.unpack(results)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Its annotations declare the types that it takes."""
    KERNELS.append(Kernel(function))
    return cast(Function, KERNELS[-1])


def inline(function: Function) -> Function:
    """Let kernels use a small function at no cost."""
    HELPERS[function] = True
    return function


def routine(function: Function) -> Function:
    """Let kernels call a function that is too large to copy into each caller."""
    HELPERS[function] = False
    return function


def intrinsic(declaration: Function) -> Function:
    """Declare an operation that `compiler` writes in LLVM's own instructions."""

    @functools.wraps(declaration)
    def refuse(*arguments: Any) -> None:
        raise TypeError(f"only kernels can call {declaration.__name__}")

    return cast(Function, refuse)


def lasting(state: Class) -> Class:
    """For a named tuple that goes to kernels many times: check and locate its arrays only once.

    A subclass has a `__dict__` in which to keep their addresses. Copies start without it.
    """
    members = {"__module__": state.__module__, "__doc__": state.__doc__}
    return cast(Class, type(state.__name__, (state,), members | {"__getstate__": lambda _: None}))
