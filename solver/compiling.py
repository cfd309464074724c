"""How kernels are compiled: once per machine, and safely when workers start together."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from platformdirs import user_cache_path
from threadpoolctl import threadpool_limits

# numba notices edits only to a kernel's own file, so the folder is named after all of them.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CACHE = Path(numba.config.CACHE_DIR or user_cache_path("karstwave") / "kernels")
_CACHE /= hashlib.sha256(_SOURCES).hexdigest()[:16]

_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined: Callable[..., Any] = numba.njit(forceinline=True, **_INNER)
subroutine: Callable[..., Any] = numba.njit(**_INNER)

_ONE_AT_A_TIME = threading.RLock()
_compiling_s = {time.process_time: 0.0, time.perf_counter: 0.0}  # by clock


@contextmanager
def _own_cache() -> Iterator[None]:
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        yield
    finally:
        numba.config.CACHE_DIR = theirs


def kernel(parallel: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function that Python calls, always with the same argument types."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        with _own_cache():
            options = {"cache": True, "nogil": True, "error_model": "numpy", "parallel": parallel}
            compiled = numba.njit(**options)(function)

        @wraps(function)
        def call(*arguments: Any) -> Any:
            if not compiled.overloads:
                starts = {clock: clock() for clock in _compiling_s}
                with FileLock(_CACHE / f"{function.__name__}.lock"):
                    compiled.compile(tuple(map(numba.typeof, arguments)))
                for clock, start in starts.items():
                    _compiling_s[clock] += clock() - start
            return compiled(*arguments)

        return call

    return decorate


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Run parallel kernels on `count` threads, and keep BLAS's own threads out of their way."""
    theirs = numba.get_num_threads()
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    # Without OpenMP, numba aborts the process if two threads call parallel kernels at once.
    turn = _ONE_AT_A_TIME if numba.threading_layer() == "workqueue" else nullcontext()
    try:
        with turn, threadpool_limits(1, user_api="blas"):
            yield
    finally:
        numba.set_num_threads(theirs)


def cpu_seconds() -> float:
    """This process's CPU time, less what went into compiling and loading kernels."""
    return time.process_time() - _compiling_s[time.process_time]


def wall_seconds() -> float:
    """The same, for elapsed time."""
    return time.perf_counter() - _compiling_s[time.perf_counter]
