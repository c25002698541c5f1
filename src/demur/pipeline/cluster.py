"""Where the work on each source runs: in this process, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from importlib import import_module
from typing import Any

from demur.base.errors import InputError
from demur.io.frames import Frame
from demur.io.paths import DASK
from demur.io.source import Source
from demur.pipeline.passes import Receipt, Tick

# Called as work(source, *shared, *own, tick). It returns some result, and a receipt.
Work = Callable[..., tuple[Any, Receipt]]

# A cluster that only this machine can reach, with no dashboard.
LOCAL: dict[str, Any] = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "threads_per_worker": 1,
}


class Runner:
    def each(
        self,
        work: Work,
        sources: Sequence[Source],
        shared: tuple[Any, ...],
        own: Sequence[tuple[Any, ...]],
        tick: Tick,
    ) -> Iterator[tuple[Any, Receipt]]:
        """Yield what the work gives for each source, in order."""
        for source, arguments in zip(sources, own, strict=True):
            yield work(copy(source), *shared, *arguments, tick)  # a copy, so that no rows pile up


class ClusterRunner(Runner):
    """A task a source. Dask runs a lost worker's tasks again, and each is safe to repeat."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def each(
        self,
        work: Work,
        sources: Sequence[Source],
        shared: tuple[Any, ...],
        own: Sequence[tuple[Any, ...]],
        tick: Tick,
    ) -> Iterator[tuple[Any, Receipt]]:
        from dask import delayed

        once = [delayed(value, traverse=False) for value in shared]
        tasks = [
            delayed(_on_worker)(
                work, *_apart(source), *once, *(delayed(v, traverse=False) for v in arguments)
            )
            for source, arguments in zip(sources, own, strict=True)
        ]
        futures = self._client.compute(tasks)[::-1]
        try:
            while futures:
                result, receipt = futures.pop().result()
                tick(receipt.rows, 1)
                yield result, receipt
        finally:
            self._client.cancel(futures)


def _apart(source: Source) -> tuple[Source, Any]:
    """Take a Dask partition out of its source, so that Dask sees that the task depends on it."""
    if not isinstance(source, Frame):
        return source, None
    bare = copy(source)
    bare.frame = None
    return bare, source.frame


def _on_worker(work: Work, source: Source, frame: Any, *arguments: Any) -> tuple[Any, Receipt]:
    source = copy(source)
    if isinstance(source, Frame):
        source.frame = frame
    return work(source, *arguments)


@contextmanager
def runner_for(cluster: Any, first: Source) -> Iterator[Runner]:
    """`cluster` is None, a scheduler's address, "local", or a Dask client."""
    if cluster is None and isinstance(first, Frame) and first.is_partition:
        with suppress(ImportError, ValueError):  # a Dask frame runs where Dask would run it
            cluster = import_module("distributed").get_client()
    if not isinstance(cluster, str):
        yield Runner() if cluster is None else ClusterRunner(cluster)
        return
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise InputError(f"--cluster needs {DASK}.") from None
    try:
        client = distributed.Client(
            set_as_default=False, **(LOCAL if cluster == "local" else {"address": cluster})
        )
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {cluster}: {error}.") from None
    with client:
        yield ClusterRunner(client)
