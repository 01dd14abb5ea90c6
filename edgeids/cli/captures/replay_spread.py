"""Replaying files separately on several cores or on a Dask cluster, with a serial run's output."""

import contextlib
import os
import warnings
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from edgeids.alerts.eve import Event
from edgeids.capture.files import CaptureFile
from edgeids.capture.stream import CaptureStream
from edgeids.cli.captures.reading import Reading
from edgeids.cli.captures.replay_findings import Findings
from edgeids.cli.captures.replay_job import Job, Totals
from edgeids.errors import InputError

if TYPE_CHECKING:
    from edgeids.history.batch import Batch

WORTH_SPREADING_BYTES = 400_000_000  # below this, starting the workers takes most of the gain
CONNECT_SECONDS = 10


class Transcript(NamedTuple):
    alerts: list[tuple[Event, bytes]]
    errors: list[InputError]
    warnings: list[str]
    totals: Totals
    history: list["Batch"]


def replay_separately(
    job: Job, reading: Reading, findings: Findings, jobs: int | None, scheduler: str | None
) -> None:
    # Only this process can read a pipe.
    sizes = {name: Path(name).stat().st_size for name in reading.names if _is_file(name)}
    is_small = jobs is None and sum(sizes.values()) < WORTH_SPREADING_BYTES
    if not scheduler and (is_small or jobs == 1 or len(sizes) < 2):
        sizes = {}
    files = [name for name in reading.names if name in sizes]
    with contextlib.closing(_transcripts(job, files, jobs, scheduler)) as transcripts:
        for name in reading.names:
            if name not in sizes:
                findings.replay([name], reading.batches(name))
                continue
            transcript = next(transcripts)
            for event, pcap in transcript.alerts:
                findings.publish(event, pcap)
            for error in transcript.errors:
                reading.fail(error)
            for warning in transcript.warnings:
                reading.warn(warning)
            for batch in transcript.history:
                findings.keep(batch)
            findings.add(transcript.totals)
            reading.advance(sizes[name])


def _is_file(name: str) -> bool:
    with contextlib.suppress(OSError):
        return CaptureFile(name).rereadable and Path(name).resolve().is_file()
    return False


def _transcribe(job: Job, name: str, path: str) -> Transcript:
    """A worker has a working folder of its own, so it opens `path` and calls it `name`."""
    alerts: list[tuple[Event, bytes]] = []
    errors: list[InputError] = []
    warned: list[str] = []
    stream = CaptureStream(
        [path],
        on_error=lambda error: errors.append(InputError(str(error).replace(path, name, 1))),
        on_warning=lambda text: warned.append(text.replace(path, name, 1)),
    )
    history: list[Batch] = []
    keep = history.append if job.for_report else None
    totals = job.run([name], stream, lambda *alert: alerts.append(alert), keep)
    return Transcript(alerts, errors, warned, totals, history)


def _transcripts(
    job: Job, names: Sequence[str], jobs: int | None, scheduler: str | None
) -> Generator[Transcript, None, None]:
    import joblib

    calls = (joblib.delayed(_transcribe)(job, name, os.path.realpath(name)) for name in names)
    with contextlib.ExitStack() as stack:
        # As after `| head`, which is no fault.
        warnings.filterwarnings("ignore", ".*(tasks? .*(cancelled|not used))", module="joblib")
        workers = -1 if scheduler else min(jobs or joblib.cpu_count(), len(names))
        if scheduler:
            stack.enter_context(_connect(scheduler))
            stack.enter_context(joblib.parallel_config("dask"))
        # Mapped arrays are read-only, and kernels refuse those where they may write.
        parallel = joblib.Parallel(workers, return_as="generator", max_nbytes=None, batch_size=1)
        try:
            yield from parallel(calls)
        except Exception as error:
            advice = "each needs this version of edgeids" if scheduler else "try fewer --jobs"
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise InputError(f"the workers failed ({cause}); {advice}") from error


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise InputError("--dask needs Dask: in the clone, run pip install '.[dask]'") from error
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
