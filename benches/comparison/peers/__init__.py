"""The libraries that we are compared with.

Each runs in a process of its own, which lasts for the whole run. So it imports once, starts with
the environment's settings for malloc and threads, and shares no heap or thread pool with another.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ..settings import Settings
from ..workload import Json, Workload
from . import worker

TITLES = {"torch": "PyTorch", "xla": "XLA", "onnx": "ONNX Runtime"}
MODULES = {"torch": "pytorch", "xla": "xla", "onnx": "onnx_runtime"}


class Peer:
    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings = name, settings
        self.module = f"{__name__}.{MODULES[name]}"
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.started = self.process.submit(worker.start, self.module, settings)

    def version(self) -> str:
        return f"{TITLES[self.name]} {self.started.result().version}"

    def card_mib(self) -> int:
        return self.started.result().card_mib

    def measure(self, workload: Workload, row: Json, dumps: Path) -> Json:
        """The row's fields for this peer: its fastest form's time and name."""
        backward = row["pass"] != "forward"
        best = None
        if row["ours_us"] and (not backward or self.name == "torch"):
            dump = dumps / ("backward" if backward else "forward")
            task = (self.module, self.settings, workload, backward, dump, row["queued"])
            best = self.process.submit(worker.fastest, *task).result()
        us, form = best or (None, None)
        return {f"{self.name}_us": us, f"{self.name}_form": form}

    def measure_job(self, row: Json, ours: Path) -> float:
        """The microseconds of a whole job, which PyTorch alone has."""
        task = (row["id"], self.settings, ours, row["tolerance"])
        return self.process.submit(worker.whole_job, *task).result()
