"""Makes an episode's seed decide its draws, even those that bypass the environment's generator."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.random import bit_generator
from numpy.random.mtrand import get_bit_generator, set_bit_generator


class Chance:
    """One environment's share of NumPy's and Python's global generators."""

    def __init__(self) -> None:
        self._numpy, self._python = np.random.MT19937(0), 0

    def begin(self, seed: int) -> None:
        set_bit_generator(self._numpy)
        np.random.seed(seed)  # noqa: NPY002
        self._python = seed << 32
        self.resume()

    def resume(self) -> None:
        set_bit_generator(self._numpy)
        self._python += 1
        random.seed(self._python)


@contextmanager
def borrowed_generators() -> Iterator[None]:
    """Within it a `Chance` may be used. A generator made with no seed, as that of a new
    `action_space` is, then takes its entropy from Python's."""
    numpy, python = get_bit_generator(), random.getstate()
    entropy = vars(bit_generator)["randbits"]
    vars(bit_generator)["randbits"] = random.getrandbits
    try:
        yield
    finally:
        vars(bit_generator)["randbits"] = entropy
        set_bit_generator(numpy)
        random.setstate(python)
