"""What it takes to call the compiled kernels: one array type, and threads over rows."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numba import njit
from threadpoolctl import ThreadpoolController

from mlhl._compiled import compiled
from mlhl.errors import InputError
from mlhl.typing import Array

#: Kernels release the GIL and run on plain threads: unlike numba's own pool, that survives a fork.
kernel = compiled(nogil=True, error_model="numpy")
#: A function that only kernels call. It compiles faster without the wrappers for Python and C.
subroutine = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)

_FEWEST_ROWS, _MOST_ROWS = 64, 2048
_thread_pools = cache(ThreadpoolController)


def frozen(array: Any, dtype: Any = np.int32) -> Array:
    """Return a contiguous read-only view of ``array``.

    numba compiles a kernel anew for each mix of writable and read-only arguments, and arrays from
    shared memory are read-only. So every input is passed that way.
    """
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def count_threads(n_jobs: int | None) -> int:
    """Return how many threads to use.

    None is as many as BLAS may use, so that ``OMP_NUM_THREADS``, threadpoolctl, joblib and Ray
    limit these threads as they limit scikit-learn's own neighbour search.
    """
    if n_jobs is None:
        pools = _thread_pools().select(user_api="blas").info()
        return int(min((pool["num_threads"] for pool in pools), default=1))
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
    return int(effective_n_jobs(n_jobs))


def map_spans[T](function: Callable[[slice], T], n_rows: int, n_jobs: int | None) -> list[T]:
    """Call ``function`` on consecutive slices of ``range(n_rows)``, on ``n_jobs`` threads."""
    threads = count_threads(n_jobs)
    size = min(max(-(-n_rows // threads), _FEWEST_ROWS), _MOST_ROWS)
    spans = [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
    if threads == 1 or len(spans) == 1:
        return [function(span) for span in spans]
    with _thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, spans))
