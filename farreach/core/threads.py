"""How many threads the numerical libraries of this process use."""

from collections.abc import Iterator
from contextlib import contextmanager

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
