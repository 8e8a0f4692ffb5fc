"""Row chunks on a pool of threads, each with one BLAS thread."""

import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits

from lexatom.runtime.limits import format_size, is_capped, is_granted

Result = TypeVar("Result")

# What OpenBLAS maps for each calling thread: in NumPy's and SciPy's wheels, and by default.
_WHEEL_BUFFER, _DEFAULT_BUFFER = 2**25 + 2**20, 2**27 + 2**20
_LARGE_SIDE = 300  # Smaller products may do without a buffer.
_SPARE_FACTOR = 4  # A further thread's buffers may take a quarter of the memory that is left.


def count_threads(n_jobs: int | None) -> int:
    """None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a whole number other than 0, or None, not {n_jobs!r}.")
    n_jobs = n_jobs or _default_jobs.get() or -1
    return min(n_jobs if n_jobs > 0 else max(1, _count_cores() + 1 + n_jobs), reserve_buffers())


@cache
def reserve_buffers() -> int:
    """Under a cap on memory, have OpenBLAS map its buffers now. Return how many threads they serve.

    It maps them on first use and, if that fails, tries again for ever, deaf to Ctrl-C.
    """
    if not is_capped():
        return sys.maxsize
    found = [library for kind in _blas() for library in kind.lib_controllers]
    libraries = [library for library in found if library.internal_api == "openblas"]
    n_bytes = sum(
        _WHEEL_BUFFER if "scipy" in each.prefix else _DEFAULT_BUFFER for each in libraries
    )
    if not is_granted(n_bytes):
        raise MemoryError(
            f"Matrix products need another {format_size(n_bytes)} of memory, which is over the "
            "limit set for this process."
        )
    are_hidden = not all(hasattr(library.dynlib, "blas_memory_alloc") for library in libraries)
    if are_hidden:  # As in NumPy 2.5. A product maps a buffer too, but only for one caller.
        from scipy.linalg.blas import dgemm

        square = np.ones((_LARGE_SIDE, _LARGE_SIDE))
        dgemm(1.0, square @ square, square)
        return 1
    n_threads = 0
    with ExitStack() as buffers:  # A freed buffer stays mapped, for the next caller.
        while n_threads == 0 or (
            n_threads < _count_cores() and is_granted(_SPARE_FACTOR * n_bytes)
        ):
            for library in libraries:
                take = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(
                    ("blas_memory_alloc", library.dynlib)
                )
                buffers.callback(library.dynlib.blas_memory_free, ctypes.c_void_p(take(0)))
            n_threads += 1
    return n_threads


@contextmanager
def default_jobs(n_jobs: int | None) -> Iterator[None]:
    """Make ``n_jobs=None`` mean this number, so that stages and rules need not store one."""
    token = _default_jobs.set(count_threads(n_jobs))
    try:
        yield
    finally:
        _default_jobs.reset(token)


def map_chunks(
    function: Callable[[slice], Result], n_rows: int, chunk_size: int, n_jobs: int | None = None
) -> list[Result]:
    """Call `function` on consecutive slices of ``range(n_rows)``; results come in their order.

    An error or Ctrl-C stops the work after the chunks in hand. Nested calls start no threads.
    """
    chunks = [slice(i, min(i + chunk_size, n_rows)) for i in range(0, n_rows, chunk_size)]
    n_threads = min(count_threads(n_jobs), len(chunks))
    if len(chunks) <= 1 or _job_failed.get() is not None:
        return [function(chunk) for chunk in chunks]
    results: list[Any] = [None] * len(chunks)
    waiting = deque(range(len(chunks)))
    failed = threading.Event()

    def work() -> None:
        token = _job_failed.set(failed)
        try:
            with single_threaded_blas():  # Some libraries keep a limit for each thread.
                for place in _drain(waiting):
                    stop_if_abandoned()
                    results[place] = function(chunks[place])
        except CancelledError:
            pass  # The thread that failed raises the cause.
        except BaseException:
            failed.set()
            raise
        finally:
            _job_failed.reset(token)

    # The pool lasts for one call, so a forked child never inherits dead threads.
    with single_threaded_blas(), ThreadPoolExecutor(n_threads) as pool:
        others = []
        try:
            with suppress(RuntimeError):  # If no more threads may start, those that did suffice.
                for _ in range(n_threads - 1):
                    others.append(pool.submit(work))
            work()
            for other in others:
                other.result()
        finally:
            failed.set()
    return results


def stop_if_abandoned() -> None:
    """Let a long chunk end early, once another has failed or the user has pressed Ctrl-C."""
    failed = _job_failed.get()
    if failed is not None and failed.is_set():
        raise CancelledError


@contextmanager
def on_one_core() -> Iterator[None]:
    """Start no threads, for a caller that has shared out the cores itself."""
    token = _job_failed.set(threading.Event())
    try:
        with single_threaded_blas():
            yield
    finally:
        _job_failed.reset(token)


def _drain(waiting: deque[int]) -> Iterator[int]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Its idle threads spin, and would take cores from ours."""
    shared, per_thread = _blas()
    cap = _blas_cap
    with cap.lock:
        if cap.n_holders == 0:
            cap.original = shared.info()
            _set_limits(shared, 1)
        cap.n_holders += 1
    try:
        with per_thread.limit(limits=1) if len(per_thread) else nullcontext():
            yield
    finally:
        with cap.lock:
            cap.n_holders -= 1
            if cap.n_holders == 0:
                _set_limits(shared, cap.original)


def _set_limits(libraries: ThreadpoolController, limits: Any) -> None:
    """Set limits that outlast this call, and leave any thread free to change them.

    threadpoolctl ignores all threads but the first to set a limit, until that one leaves a `with`.
    """
    libraries.limit(limits=limits)
    with libraries.limit(limits=None):
        pass


def single_threaded_openmp() -> Any:
    """A context for scikit-learn's threaded loops: with GNU OpenMP they hang in a forked child."""
    return threadpool_limits(1, "openmp")


class _BlasCap:
    """A limit that holds for the whole process, so that only its last holder may lift it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.n_holders = 0
        self.original: Any = None


@cache
def _blas() -> tuple[ThreadpoolController, ThreadpoolController]:
    """The libraries with one limit for the process, and those with a limit for each thread."""
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found.

    found = ThreadpoolController().select(user_api="blas")
    paths: dict[bool, list[str]] = {False: [], True: []}
    for library in found.info():
        is_local = library["internal_api"] == "mkl" or library.get("threading_layer") == "openmp"
        paths[is_local].append(library["filepath"])
    return found.select(filepath=paths[False]), found.select(filepath=paths[True])


@cache
def _count_cores() -> int:
    from joblib import cpu_count  # It knows about affinity and container quotas.

    # joblib and Dask set this in their workers, so that nested jobs share the machine.
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(allowed) or 1) if allowed.isdigit() else cpu_count()


_job_failed: ContextVar[threading.Event | None] = ContextVar("job_failed", default=None)
_default_jobs: ContextVar[int | None] = ContextVar("default_jobs", default=None)
_blas_cap = _BlasCap()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_blas_cap, "lock", threading.Lock()))
