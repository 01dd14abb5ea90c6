"""Times are whole microseconds, unless a name says that they are seconds."""

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
HOUR_SECONDS, DAY_SECONDS = HOUR // SECOND, DAY // SECOND

MEGABYTE = 1_000_000
