"""When a site that keeps learning gets its next baseline, and what that may learn from."""

from edgeids.config.settings import BaselineSettings
from edgeids.detect.baseline import Baseline


def is_settled(baseline: Baseline | None, settings: BaselineSettings) -> bool:
    return baseline is not None and baseline.facts.observed_seconds >= settings.settle_after


def next_fit(baseline: Baseline | None, settings: BaselineSettings) -> float:
    """In seconds of observed traffic."""
    fitted = baseline.facts.observed_seconds if baseline else 0.0
    due = fitted + settings.first_after
    return min(due, settings.settle_after) if baseline and fitted < settings.settle_after else due


def quarantine(baseline: Baseline | None, settings: BaselineSettings) -> float:
    """Seconds of the latest traffic to leave out: a slow beacon takes hours to be recognised."""
    if baseline is None or not is_settled(baseline, settings):
        return 0.0
    return min(settings.first_after, baseline.facts.observed_seconds)
