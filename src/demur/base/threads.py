"""Rows in blocks that fit the cache, spread over threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from typing import Any, cast

lazy from threadpoolctl import ThreadpoolController

from demur.base.errors import InputError
from demur.base.kernels import Pace

BLOCK_VALUES = 1 << 19
# Under this, starting threads costs more than they save.
FEWEST_BLOCKS_FOR_THREADS = 3


def thread_count() -> int:
    """Return DEMUR_THREADS, or else the number of cores that this process may use."""
    if chosen := os.environ.get("DEMUR_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InputError(f"DEMUR_THREADS must be a whole number above 0, not {chosen!r}.")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def one_thread() -> AbstractContextManager[object]:
    """Keep BLAS and OpenMP to one thread. On small matrices, theirs mostly wait for each other."""
    return cast(AbstractContextManager[object], _thread_pools().limit(limits=1))


@cache
def _thread_pools() -> Any:
    import_module("sklearn.linear_model")  # a controller knows only the pools that are loaded
    return ThreadpoolController()


def map_blocks[Result](work: Callable[[slice], Result], rows: int, width: int = 1) -> list[Result]:
    """Call `work` on each block of rows, and return what it gave, in row order.

    `width` is the cost of a row, in values read.
    """
    step = max(1, BLOCK_VALUES // max(1, width))
    blocks = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
    allowed = thread_count()
    threads = min(allowed, len(blocks)) if len(blocks) >= FEWEST_BLOCKS_FOR_THREADS else 1
    pace = Pace()

    def run(part: int) -> list[Result]:
        first, last = (len(blocks) * edge // threads for edge in (part, part + 1))
        results = []
        for block in blocks[first:last]:
            results.append(work(block))
            pace.advance(1 / len(blocks))
        return results

    if threads == 1:
        return run(0)
    # A pool that outlived the call would be left without its threads by a fork.
    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(run, range(1, threads))
        return [result for part in (run(0), *others) for result in part]
