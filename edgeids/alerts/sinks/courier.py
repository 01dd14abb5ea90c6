"""Delivery to one sink, in threads of its own, so that nothing else waits for it."""

import logging
import queue
import re
import threading
import time
from dataclasses import dataclass, field, replace

from edgeids.alerts.sinks.backlog import Backlog
from edgeids.alerts.sinks.schedule import Delivery, Schedule
from edgeids.alerts.sinks.sink import Message, RejectedError, Sink, describe
from edgeids.wording import plural

INBOX = 4096
FIRST_RETRY, LONGEST_RETRY = 0.5, 30.0
STALL_SECONDS = 30.0
DROP_CAUSES = ("overflow", "rejected", "damaged")

log = logging.getLogger(__name__)


@dataclass
class SinkCounts:
    delivered: int = 0
    failures: int = 0
    waiting: int = 0
    dropped: dict[str, int] = field(default_factory=lambda: dict.fromkeys(DROP_CAUSES, 0))
    error: str | None = None  # of the latest attempt
    spool_error: str | None = None
    rejection: str | None = None  # the reason for the latest one


class Courier:
    """One thread stores what `post` is given, and another sends it, so a hung send loses none."""

    def __init__(self, name: str, sink: Sink, schedule: Schedule, rejects: Backlog | None) -> None:
        """What the receiver rejects is put aside in `rejects`, so that the rest can go on."""
        self.name, self.rejects = name, rejects
        self.schedule, self.backlog = schedule, schedule.backlog
        self._not_before = 0.0  # on the monotonic clock, by the receiver's Retry-After
        self._attempt_began: float | None = None
        self._sink = sink
        self._counts = SinkCounts()
        self._inbox: queue.Queue[Message | Backlog | None] = queue.Queue()
        self._heartbeat: Message | None = None
        self._has_work, self._try_now = threading.Event(), threading.Event()
        self._is_last_round = self._is_abandoned = False
        self._storer = threading.Thread(target=self._store, daemon=True)
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self._storer.start()
        self._sender.start()

    def post(self, message: Message) -> None:
        if message.severity is None:  # a heartbeat: never stored, since a late one would mislead
            self._heartbeat = message
            self._has_work.set()
        elif self._inbox.qsize() < INBOX:
            self._inbox.put(message)
        else:
            self._counts.dropped["overflow"] += 1

    def take_over(self, backlog: Backlog) -> None:
        self._inbox.put(backlog)

    def redirect(self, name: str, sink: Sink) -> None:
        """Send what waits, and all that follows, to this sink."""
        self.name, self._sink, self._not_before = name, sink, 0.0
        self._try_now.set()

    def counts(self) -> SinkCounts:
        backlog, dropped = self.backlog, self._counts.dropped.copy()
        dropped["overflow"] += backlog.overflowed
        dropped["damaged"] += backlog.damaged
        began = self._attempt_began
        is_stalled = began is not None and time.monotonic() - began > STALL_SECONDS
        return replace(
            self._counts,
            error="it has stopped taking alerts" if is_stalled else self._counts.error,
            waiting=len(backlog) + self._inbox.qsize(),
            dropped=dropped,
            spool_error=describe(backlog.disk_error) if backlog.disk_error else None,
        )

    def begin_closing(self) -> None:
        self._inbox.put(None)

    def finish_closing(self, deadline: float) -> None:
        """Wait for the last round of sending until `deadline`, on the monotonic clock."""
        self._sender.join(max(0, deadline - time.monotonic()))
        self._is_abandoned = True
        unstored = list(self._inbox.queue)
        lost = self.backlog.in_memory() + sum(isinstance(item, Message) for item in unstored)
        if spooled := len(self.backlog) - self.backlog.in_memory():
            log.warning("sink %s: %s left in its spool", self.name, plural(spooled, "alert"))
        if lost:
            log.error("sink %s: %s dropped undelivered", self.name, plural(lost, "alert"))

    def _store(self) -> None:
        while (item := self._inbox.get()) is not None:
            before, dropped = self.backlog.disk_error, self.backlog.overflowed
            if isinstance(item, Backlog):
                self.backlog.take_over(item)
            else:
                self.backlog.add(item)
            if (error := self.backlog.disk_error) and not before:
                log.error("sink %s: alerts wait in memory: %s", self.name, describe(error))
            if self.backlog.overflowed and not dropped:
                log.error("sink %s: its backlog is full, so alerts are being dropped", self.name)
            self._has_work.set()
        self._is_last_round = True
        self._try_now.set()
        self._has_work.set()

    def _send_all(self) -> None:
        pause, sink = FIRST_RETRY, self._sink
        while not self._is_abandoned:
            self._has_work.clear()
            self._try_now.clear()
            is_last_round = self._is_last_round
            if sink is not self._sink:
                sink.close()
                sink = self._sink
            if (remaining := self._not_before - time.monotonic()) > 0:
                self._heartbeat = None
                self._try_now.wait(0 if is_last_round else remaining)
            elif delivery := self.schedule.due(is_last_round):
                if self._deliver(sink, delivery):
                    pause = FIRST_RETRY
                    continue
                self._heartbeat = None
                self._try_now.wait(0 if is_last_round else pause)
                pause = min(2 * pause, LONGEST_RETRY)
            elif heartbeat := self._heartbeat:
                self._heartbeat = None
                self._attempt(sink, heartbeat)
            elif not is_last_round:
                self._has_work.wait(self.schedule.seconds_until_due())
            if is_last_round:
                break
        sink.close()

    def _deliver(self, sink: Sink, delivery: Delivery) -> bool:
        """False if it should be tried again."""
        counts, error = self._counts, self._attempt(sink, delivery.message)
        if error and not isinstance(error, RejectedError):
            return False
        self.schedule.settle(has_arrived=not error)
        for entry in delivery.entries:
            if error and self.rejects is not None and (message := self.backlog.read(entry)):
                self.rejects.add(message)
            self.backlog.remove(entry)
        if error:
            counts.dropped["rejected"] += len(delivery.entries)
            counts.rejection = describe(error)
        else:
            counts.delivered += len(delivery.entries)
        return True

    def _attempt(self, sink: Sink, message: Message) -> Exception | None:
        counts, self._attempt_began = self._counts, time.monotonic()
        try:
            sink.send(message)
        except Exception as error:  # whatever it is, this thread must go on
            sink.close()
            if _gist(describe(error)) != _gist(counts.error or ""):
                log.warning("sink %s: %s", self.name, describe(error))
            counts.failures, counts.error = counts.failures + 1, describe(error)
            if sink is self._sink:
                self._not_before = time.monotonic() + getattr(error, "retry_after", 0)
            return error
        finally:
            self._attempt_began = None
        if counts.error:
            log.info("sink %s: delivering again", self.name)
        counts.error = None
        return None


def _gist(cause: str) -> str:
    """Without the times and request ids that make each reply of a receiver differ."""
    return re.sub(r"\S*\d\S*", "", cause)
