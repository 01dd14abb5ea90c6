"""The processors that kernels are built for, and which build this one runs."""

import importlib
import os
from typing import NamedTuple

from edgeids.errors import KernelError

# What x86-64-v3 adds, by NumPy's names. Its older releases know only the first three.
_VECTOR_FEATURES = ("AVX2", "FMA3", "F16C", "BMI", "BMI2", "LZCNT", "MOVBE")


class Target(NamedTuple):
    machine: str
    cpu: str  # by LLVM's name
    checks_bounds: bool = False


TARGETS = {
    "x86_64": Target("x86_64", "x86-64"),
    "x86_64-avx2": Target("x86_64", "x86-64-v3"),
    "x86_64-checked": Target("x86_64", "x86-64", checks_bounds=True),
    "aarch64": Target("aarch64", "generic"),
    "aarch64-checked": Target("aarch64", "generic", checks_bounds=True),
}


def shipped(machine: str) -> list[str]:
    """What a wheel for this machine holds."""
    if machine not in TARGETS:
        raise KernelError(f"edgeids needs x86_64 or aarch64, not {machine}")
    return [name for name in (machine, f"{machine}-avx2") if name in TARGETS]


def chosen_target() -> str:
    """The fastest that runs here, unless EDGEIDS_KERNELS asks for `plain` or `checked`."""
    system = os.uname()
    if system.sysname != "Linux" or system.machine not in TARGETS:
        raise KernelError("edgeids needs Linux on x86-64 or aarch64")
    features = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    has_vectors = all(features.get(name, True) for name in _VECTOR_FEATURES)
    suffixes = {"": "-avx2" if has_vectors else "", "plain": "", "checked": "-checked"}
    if (wanted := os.environ.get("EDGEIDS_KERNELS", "")) not in suffixes:
        raise KernelError(f"EDGEIDS_KERNELS may be plain or checked, not {wanted!r}")
    return system.machine + suffixes[wanted]
