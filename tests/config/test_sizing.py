"""Default sizes follow the memory of the box or its cgroup."""

import pytest

from edgeids.config.sizing import available_memory, tables_mb_for

MIB = 1 << 20


@pytest.mark.parametrize(
    ("line", "limits"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 96 * MIB}),
        ("0::/a/b", {"a/b/memory.max": 200 * MIB, "a/b/memory.high": 96 * MIB}),
        ("0::/", {"memory.max": 96 * MIB}),
        ("4:memory:/docker/f00", {"memory/memory.limit_in_bytes": 96 * MIB}),
    ],
)
def test_the_tightest_limit_on_the_way_up_counts(tmp_path, line, limits):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (files | {"proc/self/cgroup": f"7:cpu,cpuacct:/a\n{line}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert available_memory(tmp_path) == 96 * MIB


def test_without_cgroups_all_of_the_box_counts(tmp_path):
    with open("/proc/meminfo") as file:  # noqa: PTH123
        assert available_memory(tmp_path) == int(file.readline().split()[1]) * 1024


def test_tables_shrink_with_the_box_between_two_bounds():
    assert [tables_mb_for(size * MIB) for size in (32, 64, 128, 256, 8192)] == [8, 8, 28, 64, 64]
