"""Builds and runs the Rust benchmark."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from .pages import NO_PAGE_FAULTS
from .settings import Settings
from .workload import Json, Workload

# Each is also the feature that compiles it in.
GPUS = ["wgpu", "cuda"]


def build(device: str) -> str:
    """Returns the benchmark's path."""
    features = ["--features", device] if device in GPUS else []
    command = ["cargo", "bench", "--no-run", "--bench", "ops", "--message-format=json", *features]
    lines = subprocess.check_output(command, cwd=Path(__file__).parent, text=True).splitlines()
    return str(next(path for line in lines if (path := json.loads(line).get("executable"))))


@dataclass(frozen=True)
class Benchmark:
    binary: str
    device: str
    settings: Settings
    queued_mib: int
    stock: bool

    def workloads(self, options: Json) -> list[Workload]:
        """The workloads that these options of the benchmark choose."""
        return [Workload(**fields) for fields in self._call(options, "write-workloads", os.environ)]

    def run(self, workload: Workload, dump: Path | None) -> list[Json]:
        """A row for each pass. Our results go into the folder `dump`."""
        return self._rows(workload, {"dump": dump, "no-stock": not self.stock}, os.environ)

    def run_jobs(self, wanted: str | None, dump: Path) -> list[Json]:
        """A row for each whole job whose id contains `wanted`."""
        options = {"jobs": True, "filter": wanted, "dump": dump}
        return self._call(self._common() | options, "json", os.environ)

    def run_fresh(self, workload: Workload) -> list[Json]:
        """As in a user's process, whose allocator has its default settings."""
        defaults = {name: value for name, value in os.environ.items() if name not in NO_PAGE_FAULTS}
        return self._rows(workload, {"no-stock": True}, defaults)

    def _rows(self, workload: Workload, options: Json, env: Mapping[str, str]) -> list[Json]:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "workloads.json")
            source.write_text(json.dumps([asdict(workload)]))
            return self._call(self._common() | {"workloads": source} | options, "json", env)

    def _common(self) -> Json:
        return {
            "device": self.device,
            "rounds": self.settings.rounds,
            "budget-ms": self.settings.budget_ms,
            "queued-mib": self.queued_mib,
        }

    def _call(self, options: Json, output: str, env: Mapping[str, str]) -> list[Json]:
        """Returns what the benchmark writes to the file that its option `output` names."""
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "result.json")
            flags = [
                f"--{name}" if value is True else f"--{name}={value}"
                for name, value in (options | {output: result}).items()
                if value is not None and value is not False
            ]
            done = subprocess.run([self.binary, *flags], env=env, stdout=subprocess.DEVNULL)
            if done.returncode:
                sys.exit(f"the Rust benchmark failed with status {done.returncode}")
            return list(json.loads(result.read_text()))
