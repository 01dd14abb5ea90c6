"""Capture containers: formats, compression, damage, and several files as one stream."""

import bz2
import errno
import gzip
import itertools
import lzma
import os
import random
import struct
import subprocess
import tracemalloc

import pytest
from traffic import START, microseconds, pcap, spaced, udp, write_pcap

from edgeids.capture.batch import NO_TIME
from edgeids.capture.files import CaptureFile
from edgeids.capture.stream import CaptureStream
from edgeids.capture.window import MAX_RECORD
from edgeids.capture.zstandard import zstd
from edgeids.errors import InputError

pytestmark = pytest.mark.parsing

CAPTURE = spaced([udp(bytes([size]) * size) for size in range(7)], gap=0.250001)
EXPECTED = [(microseconds(time), frame, len(frame), 1) for time, frame in CAPTURE]
FRAME = udp(b"abc")
COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstd.compress,
}


def frames_of(batches):
    """Each frame's time, bytes, length on the wire and link type."""
    return [
        (time, data[offset : offset + captured].tobytes(), length, link_type)
        for data, frames in batches
        for time, offset, captured, length, link_type in frames[
            ["time", "offset", "captured", "length", "link_type"]
        ].tolist()
    ]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "capture").write_bytes(content)
        file = CaptureFile(tmp_path / "capture", **options)
        return frames_of(file), file.warning

    return read


def padded(body):
    return body + bytes(-len(body) % 4)


def block(kind, body, order="<"):
    size = struct.pack(order + "I", len(padded(body)) + 12)
    return struct.pack(order + "I", kind) + size + padded(body) + size


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link_type=1, snap_length=0, options=(), order="<"):
    body = struct.pack(order + "HHI", link_type, 0, snap_length)
    for code, value in options:
        body += struct.pack(order + "HH", code, len(value)) + padded(value)
    return block(1, body, order)


def packet(ticks, frame=FRAME, number=0, order="<"):
    header = struct.pack(order + "5I", number, *divmod(ticks, 1 << 32), len(frame), len(frame))
    return block(6, header + frame, order)


def pcapng(capture, order="<"):
    packets = [packet(microseconds(time), frame, order=order) for time, frame in capture]
    return b"".join([section(order), interface(order=order), *packets])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("magic", "ticks", "extra"),
    [(0xA1B2C3D4, 1, 0), (0xA1B23C4D, 1000, 0), (0xA1B2CD34, 1, 8)],
    ids=["micro", "nano", "modified"],
)
def test_pcap_variants(read, order, magic, ticks, extra):
    content = struct.pack(order + "IHH4I", magic, 2, 4, 0, 0, 65535, 1)
    for time, frame, length, _ in EXPECTED:
        content += struct.pack(order + "4I", time // 10**6, time % 10**6 * ticks, length, length)
        content += bytes(extra) + frame
    assert read(content) == (EXPECTED, None)


def test_snap_length_keeps_the_length_on_the_wire(read):
    ((_, kept, length, _),), _ = read(pcap([(0, FRAME)], snap_length=20))
    assert (kept, length) == (FRAME[:20], len(FRAME))


def test_checksum_bits_are_not_part_of_the_link_type(read):
    assert read(pcap(CAPTURE, link_type=0x24000001)) == (EXPECTED, None)


@pytest.mark.parametrize("order", "<>")
def test_pcapng(read, order):
    assert read(pcapng(CAPTURE, order)) == (EXPECTED, None)


@pytest.mark.parametrize(
    ("resolution", "rate"), [(3, 10**3), (6, 10**6), (9, 10**9), (0x80 | 20, 2**20)]
)
def test_pcapng_timestamp_resolutions(read, resolution, rate):
    options = [(2, b"eth0x"), (9, bytes([resolution]))]
    frames, _ = read(section() + interface(options=options) + packet(START * rate + rate // 4))
    assert frames[0][0] == microseconds(0.25)


def test_pcapng_time_offset(read):
    frames, _ = read(section() + interface(options=[(14, struct.pack("<q", START))]) + packet(5))
    assert frames[0][0] == microseconds(0) + 5


def test_pcapng_sections_have_their_own_interfaces_and_byte_order(read):
    content = section() + interface(1) + packet(1) + interface(101) + packet(2, number=1)
    content += section(">") + interface(113, order=">") + packet(3, order=">")
    frames, warning = read(content)
    assert ([(f[0], f[3]) for f in frames], warning) == ([(1, 1), (2, 101), (3, 113)], None)


def test_pcapng_simple_and_obsolete_packet_blocks(read):
    simple = block(3, struct.pack("<I", len(FRAME)) + FRAME[:30])
    obsolete = block(2, struct.pack("<HH4I", 0, 9, 0, 7, 30, len(FRAME)) + FRAME[:30])
    frames, _ = read(section() + interface(snap_length=30) + simple + obsolete)
    assert frames == [(time, FRAME[:30], len(FRAME), 1) for time in (NO_TIME, 7)]


def test_pcapng_skips_unknown_blocks_of_any_size(read):
    content = pcapng(CAPTURE[:1]) + block(0xBAD, bytes(5 * MAX_RECORD)) + block(4, b"x") + packet(9)
    frames, warning = read(content)
    assert (len(frames), warning) == (2, None)


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
@pytest.mark.parametrize("container", [pcap, pcapng])
def test_compression_is_found_by_content_and_may_have_several_members(read, container, compress):
    content = container(CAPTURE)
    assert read(compress(content)) == (EXPECTED, None)
    assert read(compress(content[:99]) + compress(content[99:])) == (EXPECTED, None)


@pytest.mark.parametrize("container", [pcap, pcapng])
@pytest.mark.parametrize("batch_frames", [1, 7, 4096])
def test_packets_of_every_size_survive_the_sliding_buffer(read, container, batch_frames):
    generator = random.Random(1)
    sizes = [generator.choice([0, 1, 60, 1514, 65535, 262144]) for _ in range(120)]
    capture = spaced([generator.randbytes(size) for size in [*sizes, MAX_RECORD - 32, 60]])
    frames, warning = read(container(capture), batch_frames=batch_frames)
    assert warning is None
    assert [frame[1] for frame in frames] == [frame for _, frame in capture]


@pytest.mark.parametrize("container", [pcap, pcapng])
def test_a_cut_at_any_byte_gives_the_packets_before_it(read, container):
    content = container(CAPTURE)
    ends = [len(container(CAPTURE[:count])) for count in range(1, len(CAPTURE) + 1)]
    for cut in range(ends[0], len(content)):
        frames, warning = read(content[:cut])
        assert frames == EXPECTED[: sum(end <= cut for end in ends)]
        assert warning is None if cut in ends else "is cut off" in warning


@pytest.mark.parametrize("packer", ["gzip", "xz", "zstd"])  # bzip2 has blocks of 900 kB
def test_a_cut_compressed_file_gives_what_can_be_unpacked(read, packer):
    generator = random.Random(2)
    capture = spaced([udp(generator.randbytes(1000)) for _ in range(1000)])
    content = COMPRESSORS[packer](pcap(capture))
    frames, warning = read(content[: len(content) // 2])
    assert "is cut off" in warning
    assert 350 < len(frames) <= 500  # zstd can unpack only whole blocks of 128 kB
    assert [frame[1] for frame in frames] == [frame for _, frame in capture[: len(frames)]]


@pytest.mark.parametrize(
    "content",
    [
        pcap(CAPTURE) + struct.pack("<4I", 0, 0, 2**32 - 1, 60) + bytes(60),
        pcapng(CAPTURE) + struct.pack("<3I", 6, 0, 0),
        pcapng(CAPTURE) + packet(1, number=1),
        pcapng(CAPTURE) + block(6, struct.pack("<5I", 0, 0, 0, 5000, 5000)),
        pcapng(CAPTURE) + interface(options=[(9, b"\x7f")]),
        gzip.compress(pcap(CAPTURE))[:-8] + bytes(8),
    ],
    ids=["huge packet", "empty block", "no such interface", "overrun", "clock", "checksum"],
)
def test_damage_keeps_the_packets_before_it(read, content):
    frames, warning = read(content)
    assert frames == EXPECTED
    assert "is damaged" in warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (gzip.compress(b""), "is empty"),
        (b"ab", "is not a pcap or pcapng capture"),
        (gzip.compress(b"some text\n"), "is not a pcap or pcapng capture"),
        (pcap([])[:10], "is cut off"),
        (pcap(CAPTURE, link_type=189), "link type 189 is not supported"),
        (section() + interface(189) + packet(1), "link type 189 is not supported"),
        (section() + interface() * 4097, "has more than 4,096 interfaces"),
    ],
    ids=range(8),
)
def test_unusable_file_is_named_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=f"capture: {cause}"):
        read(content)


def test_one_supported_interface_makes_a_file_usable(read):
    content = section() + interface(189) + interface(1) + packet(1) + packet(2, number=1)
    assert len(read(content, batch_frames=1)[0]) == 2


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = tmp_path / "large.pcap.gz"
    packets = gzip.compress(pcap([(0, udp(bytes(1400)))] * 1000)[24:])
    path.write_bytes(gzip.compress(pcap([])) + packets * 100)
    next(iter(CaptureFile(path)))  # loads the kernel
    tracemalloc.start()
    count = sum(len(batch.frames) for batch in CaptureFile(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 100_000
    assert peak < 6_000_000


def test_folder_is_read_in_time_order_without_hidden_files(tmp_path):
    (tmp_path / "old").mkdir()
    write_pcap(tmp_path / "ring10", CAPTURE[4:])
    (tmp_path / "ring9").write_bytes(gzip.compress(pcapng(CAPTURE[2:4])))
    write_pcap(tmp_path / "old" / "ring8", CAPTURE[:2])
    write_pcap(tmp_path / "just-opened", [])
    (tmp_path / ".DS_Store").write_text("no capture")
    warnings = []
    stream = CaptureStream([tmp_path], on_warning=warnings.append)
    assert (frames_of(stream), warnings) == (EXPECTED, [])
    sources = [stream.names[batch.frames["source"][0]] for batch in stream]
    assert sources == [str(tmp_path / name) for name in ("old/ring8", "ring9", "ring10")]


@pytest.mark.parametrize(
    ("first", "second", "hints"),
    [((0, 60), (30, 90), 1), ((0, 0.5), (0.1, 0.6), 1), ((0, 60), (59.9, 90), 0)],
    ids=["overlap", "short files", "rotated slightly out of order"],
)
def test_overlap_gets_a_hint_and_loses_nothing(tmp_path, first, second, hints):
    for name, times in (("a", first), ("b", second)):
        write_pcap(tmp_path / name, [(time, FRAME) for time in times])
    warnings = []
    assert len(frames_of(CaptureStream([tmp_path], on_warning=warnings.append))) == 4
    assert ["--separately" in warning for warning in warnings] == [True] * hints


@pytest.mark.parametrize("batch_frames", [1, 7, 4096])
def test_overlapping_files_are_merged_as_mergecap_does(need, tmp_path, batch_frames):
    need("mergecap")
    generator, paths = random.Random(3), []
    for tap in range(4):
        gaps = [generator.choice([0.001, 0.3, 40]) * (1 + generator.random()) for _ in range(300)]
        times = itertools.accumulate(gaps, initial=tap * 1500.5)
        capture = [(time, udp(generator.randbytes(generator.randrange(90)))) for time in times]
        paths.append(write_pcap(tmp_path / f"tap{tap}", capture))
    subprocess.run(["mergecap", "-F", "pcap", "-w", tmp_path / "all", *paths], check=True)
    ours = CaptureStream(paths[::-1], batch_frames=batch_frames)
    assert frames_of(ours) == frames_of(CaptureStream([tmp_path / "all"]))


@pytest.mark.parametrize("batch_frames", [1, 2, 3, 4096])
@pytest.mark.parametrize("stray", [-1e6, 1e6])
def test_a_stray_date_does_not_mix_up_rotated_files(tmp_path, stray, batch_frames):
    capture = [(time, udp(bytes([n]))) for n, time in enumerate([0, 1, stray, 3, 4, 5, 6])]
    write_pcap(tmp_path / "a", capture[:5])
    write_pcap(tmp_path / "b", capture[5:])
    frames = frames_of(CaptureStream([tmp_path], batch_frames=batch_frames))
    assert [frame[1] for frame in frames] == [frame for _, frame in capture]


def test_more_overlapping_files_than_are_opened_at_once_lose_nothing(tmp_path):
    for number in range(40):
        write_pcap(tmp_path / f"{number}", [(0, FRAME), (10, FRAME), (99, FRAME)])
    assert len(frames_of(CaptureStream([tmp_path]))) == 120


def test_a_folder_that_cannot_be_read_is_not_passed_over(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):  # root may read any folder
        if path.endswith("closed"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path)

    (tmp_path / "closed").mkdir()
    write_pcap(tmp_path / "a", CAPTURE)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="closed"):
        patch.setattr(os, "scandir", scandir)
        frames_of(CaptureStream([tmp_path]))
