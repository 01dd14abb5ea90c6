"""The daemon's evidence: a buffer and a folder, as the settings ask."""

from collections.abc import Sequence
from pathlib import Path

from edgeids.alerts.eve import Event
from edgeids.alerts.evidence.buffer import PacketBuffer
from edgeids.alerts.evidence.folder import EvidenceFolder
from edgeids.capture.batch import FrameBatch
from edgeids.config import Config


class Evidence:
    def __init__(self, config: Config, state_directory: Path) -> None:
        settings = config.evidence
        self._folder = EvidenceFolder(settings.folder_in(state_directory), settings.max_mb)
        self._buffer = PacketBuffer(config)

    def attach(self, events: Sequence[Event], batch: FrameBatch | None) -> None:
        for event, pcap in zip(events, self._buffer.review(events, batch), strict=True):
            self._folder.attach(event, pcap)
