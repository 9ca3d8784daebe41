"""How many threads the numerical libraries of this process use."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch
from threadpoolctl import threadpool_limits


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """The order of a sum depends on the number of threads, so repeatable runs fix it."""
    before = torch.get_num_threads()
    with threadpool_limits(1, "blas"):  # NumPy's would spin on every core between small products
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


@contextmanager
def this_thread_alone() -> Iterator[None]:
    """Torch shares no work with other threads, each of which may have to wait for a core.

    `torch.set_num_threads` would also reach every thread that first uses torch meanwhile. The
    settings of OpenMP and MKL that it wraps hold for the calling thread alone.
    """
    before, native = torch.get_num_threads(), _native()
    with ExitStack() as undo:
        if before > 1 and (openmp := getattr(native, "omp_set_num_threads", None)):
            openmp(1)
            undo.callback(openmp, before)
            if mkl := getattr(native, "MKL_Set_Num_Threads_Local", None):
                undo.callback(mkl, mkl(1))
        yield


@cache
def _native() -> ctypes.CDLL:
    """Finds the symbols of the libraries that torch itself is linked to."""
    return ctypes.CDLL(torch._C.__file__)
