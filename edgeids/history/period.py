"""A stretch of time, and the ways in which people name its ends."""

import contextlib
import datetime
import re
from typing import NamedTuple

from edgeids.alerts.reading.records import microseconds
from edgeids.config.values import SECONDS_IN, moment, wrong
from edgeids.units import DAY_SECONDS, HOUR

FOREVER = 2**62
UNITS = SECONDS_IN | dict.fromkeys(("w", "week"), 7 * DAY_SECONDS) | {"month": 30 * DAY_SECONDS}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
SPELLINGS = "a time such as yesterday, monday, 2h, '3 days ago', 14:30 or 2031-03-31 18:00"


class Period(NamedTuple):
    """In microseconds since 1970."""

    since: int = 0
    until: int = FOREVER

    @property
    def hours(self) -> tuple[int, int]:
        """The first and the last that it touches."""
        return self.since // HOUR, (self.until - 1) // HOUR


def read_time(text: str, now: datetime.datetime, *, is_end: bool) -> int:
    """A whole day is included at either end. Without an offset, the time is the box's own."""
    with contextlib.suppress(ValueError, OverflowError):
        return max(0, microseconds(_moment(" ".join(text.lower().split()), now, is_end)))
    raise wrong(text, SPELLINGS)


def _moment(text: str, now: datetime.datetime, is_end: bool) -> datetime.datetime:
    if text == "now":
        return now
    span = re.fullmatch(r"(?:last |-)?(\d+\.?\d*|an?|last) ?([a-z]+?)s?(?: ago)?", text)
    if span and span[2] in UNITS:
        count = float(span[1]) if span[1][0].isdigit() else 1
        return now - datetime.timedelta(seconds=count * UNITS[span[2]])
    days_back = {"today": 0, "yesterday": 1}
    for number, name in enumerate(WEEKDAYS):
        days_back[name] = days_back[name[:3]] = (now.weekday() - number) % 7
    day, _, clock = text.partition(" ")
    if re.match(r"\d\d?:", day):
        day, clock = "today", text
    if day in days_back:
        day = str(now.date() - datetime.timedelta(days_back[day]))
    if clock in ("", "utc") and "t" not in day:  # a date alone; ISO 8601 joins a time on with a T
        clock = f"{'23:59:59.999999' if is_end else '00:00'} {clock}"
    return moment(f"{day} {clock}")
