"""Page faults can decide a comparison either way, so they are kept out of it and timed apart."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# With these, glibc keeps one heap and hands none of it back, and PyTorch asks for huge pages as
# we do. They are read when a process starts.
NO_PAGE_FAULTS = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(16 << 30),
    "THP_MEM_ALLOC_ENABLE": "1",
}
PR_SET_THP_DISABLE = 41


def has_huge_pages() -> bool:
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    return setting.exists() and "[never]" not in setting.read_text()


@contextmanager
def huge_pages(enabled: bool) -> Iterator[None]:
    """Whether the processes that are started meanwhile can get huge pages."""

    def disable(value: bool) -> None:
        arguments = map(ctypes.c_ulong, (value, 0, 0, 0))
        if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_THP_DISABLE, *arguments):
            raise OSError(ctypes.get_errno(), "cannot turn huge pages on or off")

    disable(not enabled)
    try:
        yield
    finally:
        disable(False)
