"""The cache of compiled kernels."""

import os
import shutil
import subprocess
import sys

import numpy as np
from traffic import port_scan, write_pcap

from edgeids.jit import cache_directory


def test_a_warm_replay_never_sets_up_the_compiler(edgeids, tmp_path):
    scan = write_pcap(tmp_path / "scan.pcap", port_scan(100))
    done = edgeids("replay", scan, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "numba.core.caching" in done.stderr
    assert "numba.np.linalg" not in done.stderr
    assert "port_scan" in done.stdout


def test_no_kernel_needs_numbas_allocator(compiled):
    """It is set up with the compiler, so a cached kernel that called it could not be loaded."""
    kernels = list(cache_directory().glob("*.nbc"))
    assert len(kernels) >= 12
    assert [path.name for path in kernels if b"NRT_" in path.read_bytes()] == []


def test_damaged_kernels_in_the_cache_are_compiled_again(edgeids, tmp_path):
    copy = shutil.copytree(cache_directory(), tmp_path / "cache" / cache_directory().name)
    (index,), (code, *_) = copy.glob("trees.judge*.nbi"), sorted(copy.glob("clock.stamp*.nbc"))
    index.write_bytes(np.random.default_rng(0).bytes(500))
    code.write_bytes(code.read_bytes()[:100])
    for holed in copy.glob("pcap._index*.nbc"):  # zeros in the machine code, which still unpickles
        content = holed.read_bytes()
        at = content.index(b"\x7fELF") + 64
        holed.write_bytes(content[:at] + bytes(2048) + content[at + 2048 :])
    scan = write_pcap(tmp_path / "scan.pcap", port_scan(100))
    environment = os.environ | {"EDGEIDS_CACHE_DIR": str(copy.parent)}
    assert edgeids("replay", scan, env=environment).stdout == edgeids("replay", scan).stdout != ""
    assert code.stat().st_size > 100 or len(list(copy.glob("clock.stamp*.nbc"))) > 1


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    program = "import numpy; from edgeids.flows.clock import *; c = numpy.zeros(1, CLOCK); "
    program += "move_clock(c, 7); print(c['now'][0] + c['offset'][0])"
    environment = os.environ | {"EDGEIDS_CACHE_DIR": str(tmp_path / "file" / "cache")}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"7\n"
