"""Times a job as the Rust benchmark does."""

import statistics
import sys
import time

from ..settings import Settings
from .case import Job

FEWEST_SAMPLES, SAMPLE_S, GPU_SAMPLE_S = 3, 0.004, 0.016
# A form that is this many times as slow as another of the same peer gets no more samples.
HOPELESS = 3
IDLE_STEP_S, MOST_IDLE_STEPS = 0.01, 100


def median_us(job: Job, settings: Settings, queued: int, best_us: float) -> float:
    """On a GPU, the results of up to `queued` runs stay alive until a sync, as ours must."""

    def sample(runs: int) -> float:
        start = time.perf_counter()
        if job.sync:
            _results = [job.run() for _ in range(runs)]
            job.sync()
        else:
            for _ in range(runs):
                job.run()
        return time.perf_counter() - start

    most, long_enough = (queued, GPU_SAMPLE_S) if job.sync else (sys.maxsize, SAMPLE_S)
    runs = 1
    # The first sample of a length may pay for new memory.
    while (shorter := min(sample(runs), sample(runs))) < long_enough and runs < most:
        runs = min(most, 2 * runs)
    if shorter / runs * 1e6 > HOPELESS * best_us:
        return shorter / runs * 1e6
    samples = list[float]()
    for _ in range(settings.rounds):
        if len(samples) < FEWEST_SAMPLES or 1e3 * sum(samples) < settings.budget_ms:
            samples.append(sample(runs))
    return statistics.median(samples) / runs * 1e6


def wait_until_idle() -> None:
    """A pool's threads spin for a while after their work, which would slow the next side."""
    for _ in range(MOST_IDLE_STEPS):
        before = time.process_time()
        time.sleep(IDLE_STEP_S)
        if time.process_time() - before < IDLE_STEP_S / 10:
            return
