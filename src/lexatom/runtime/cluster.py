"""A Dask cluster that the user runs. This needs the ``dask`` extra."""

import operator
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

from lexatom import __version__
from lexatom.runtime.installation import require_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

_TIMEOUT_SECONDS = 10
_TASKS_PER_THREAD = 3  # One running, and others on their way in and out.


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Yield a client of the scheduler, once it has a worker and all run this lexatom."""
    require_extra("dask", "--scheduler")
    from distributed import Client

    with Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
        # A lambda travels by value, so a worker without lexatom can answer too.
        found = client.run(lambda: find_spec("lexatom") and import_module("lexatom").__version__)
        if others := [worker for worker, version in found.items() if version != __version__]:
            raise ValueError(f"Install lexatom {__version__} on the worker {others[0]}.")
        yield client


def map_on_cluster(
    function: Callable[[Item], Result], items: Iterable[Item], address: str
) -> Iterator[Result]:
    """Like `map`, on the workers, with only a few items under way for each of their threads."""
    with connect(address) as client:
        n_ahead = _TASKS_PER_THREAD * sum(client.nthreads().values())
        # As a task, not scattered data, the function is sent once and outlives any worker.
        shared = _submit(client, lambda: function)
        pending: deque[Any] = deque()
        for item in items:
            pending.append(_submit(client, operator.call, shared, item))
            if len(pending) > n_ahead:
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())


def _submit(client: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, pure=False)


def _result(future: Any) -> Any:
    try:
        return future.result()
    except FileNotFoundError as error:
        raise ValueError(
            f"A worker cannot find {error.filename}. All must see the data at this same path."
        ) from error
