"""What a peer's module is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ..settings import Settings
from ..workload import Workload

# One way to write an op: a function of the inputs, in the peer's own tensors.
Form = Callable[..., Any]


@dataclass(frozen=True)
class Case:
    workload: Workload
    settings: Settings
    backward: bool
    inputs: list[Any]
    """NumPy arrays, with their axes in memory order."""

    def keeps_order(self) -> bool:
        """Whether a result may keep a permuted input's order in memory, as ours do on a GPU."""
        return self.workload.permuted and self.settings.torch_device == "cuda"


class Job(NamedTuple):
    run: Callable[[], Any]
    read: Callable[[Any], list[Any]]
    """Turns what `run` returns into NumPy arrays: the output, and then any gradients."""
    sync: Callable[[], None] | None = None
    """Waits for a GPU."""


class Started(NamedTuple):
    version: str
    card_mib: int = 0
    """A GPU's free memory."""


class Library(Protocol):
    def start(self, settings: Settings) -> Started: ...

    def forms(self, case: Case) -> dict[str, Form]: ...

    def job(self, form: Form, case: Case) -> Job: ...
