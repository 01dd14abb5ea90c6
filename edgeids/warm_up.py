"""Running kernels on next to nothing, which compiles them or loads them from the cache."""

import struct
import tempfile
from pathlib import Path

import numpy as np

from edgeids.capture import link_types
from edgeids.capture.batch import FRAME, FrameBatch
from edgeids.capture.blocks import SOURCE, BlockReader
from edgeids.capture.stream import CaptureStream
from edgeids.config import Config
from edgeids.detect.detector import NOTHING, Detector
from edgeids.detect.model import Model, load_model
from edgeids.flows.decode import PACKETS_PER_FRAME, decode_frames, new_decoder
from edgeids.flows.hashing import derive_key
from edgeids.flows.meter import FlowMeter
from edgeids.flows.packet import PACKET
from edgeids.pipeline import Pipeline, flow_rows

_EMPTY_PACKET = bytes([0x45, 0, 0, 20, *bytes(16)])
_SMALL = Config(memory_mb=1)


def one_packet() -> FrameBatch:
    frames = np.zeros(1, FRAME)
    frames["captured"] = frames["length"] = len(_EMPTY_PACKET)
    frames["link_type"] = link_types.RAW
    return FrameBatch(np.array([*_EMPTY_PACKET], np.uint8), frames)


def load_live_kernels(model: Model | None = None) -> None:
    """Run each kernel that live capture needs, so that the first packets do not wait for it."""
    BlockReader(bytearray(64), 64).read(np.zeros(0, SOURCE))
    pipeline = Pipeline(model, _SMALL)
    pipeline.tick(0)
    list(pipeline.run([one_packet()]))


def compile_tracking() -> None:
    """About half of all the compiler's work."""
    list(FlowMeter(_SMALL).finish())


def compile_decoding_and_detection() -> None:
    """Most of the other half."""
    packets = np.zeros(PACKETS_PER_FRAME, PACKET)
    decode_frames(new_decoder(derive_key(0)), *one_packet(), packets, 0)
    Detector(load_model(), _SMALL).score(NOTHING)


def compile_kernels() -> None:
    """Run every kernel once, which fills the cache."""
    load_live_kernels()
    packet = _EMPTY_PACKET
    pcap = struct.pack("<IHH4I4I", 0xA1B2C3D4, 2, 4, 0, 0, 64, 101, 0, 0, 20, 20) + packet
    pcapng = struct.pack("<IIIHHqI", 0x0A0D0D0A, 28, 0x1A2B3C4D, 1, 0, -1, 28)
    pcapng += struct.pack("<IIHHII", 1, 20, 101, 0, 64, 20)
    pcapng += struct.pack("<III20sI", 3, 36, 20, packet, 36)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (("a.pcap", pcap), ("b.pcapng", pcapng)):
            Path(folder, name).write_bytes(content)
        pipeline = Pipeline(config=_SMALL)
        list(pipeline.run(CaptureStream([folder])))
        meter = FlowMeter(_SMALL, rows=True)
        list(flow_rows(meter, CaptureStream([folder]), pipeline.detector))
