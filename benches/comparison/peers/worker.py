"""In a peer's process: checks each of its forms against our values, and times those that agree."""

import importlib
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..settings import Settings
from ..workload import Workload
from . import arrays, timing
from .case import Case, Library, Started


def load(module: str) -> Library:
    return cast(Library, importlib.import_module(module))


def start(module: str, settings: Settings) -> Started:
    return load(module).start(settings)


def spellings(case: Case, ours: list[Any]) -> Iterator[tuple[str, Case, list[Any]]]:
    yield "", case, ours
    if case.keeps_order() and (stored := case.workload.in_memory_order()):
        expected = [np.moveaxis(x, 1, -1) for x in ours]
        yield ", channels last", Case(stored, case.settings, case.backward, case.inputs), expected


def fastest(
    module: str, settings: Settings, workload: Workload, backward: bool, dump: Path, queued: int
) -> tuple[float, str] | None:
    """The microseconds and the name of the fastest form."""
    library, times = load(module), list[tuple[float, str]]()
    whole = Case(workload, settings, backward, arrays.inputs(workload))
    for spelling, case, expected in spellings(whole, arrays.read_dump(dump)):
        for name, form in library.forms(case).items():
            try:
                job = library.job(form, case)
                arrays.check(job.read(job.run()), expected, workload.slack())
            except Exception as error:  # Each library has errors of its own.
                reason = str(error).partition("\n")[0]
                where = f"{workload.id}: {module.rpartition('.')[2]}'s {name}{spelling}"
                print(f"{where} is left out: {reason}", file=sys.stderr)
                continue
            best = min(times)[0] if times else math.inf
            times.append((timing.median_us(job, settings, queued, best), name + spelling))
            del job
    timing.wait_until_idle()
    return min(times, default=None)


def whole_job(name: str, settings: Settings, ours: Path, tolerance: float) -> float:
    from . import pytorch_jobs

    return pytorch_jobs.median_us(name, settings, ours, tolerance)
