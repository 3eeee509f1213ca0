"""The terms that every side is timed on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    threads: int
    rounds: int
    budget_ms: int
    torch_device: str

    def environment(self) -> dict[str, str]:
        """Sizes the thread pools of rayon, OpenMP and XLA."""
        names = ["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "PJRT_NPROC"]
        return dict.fromkeys(names, str(self.threads))
