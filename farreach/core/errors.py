"""The errors that users see. The command line prints their message and no traceback."""


class InputError(ValueError):
    """The input is wrong, and no worker was started. Exit status 2."""


class RunError(RuntimeError):
    """A run or a job failed. Exit status 1."""


class NoCapacity(RunError):
    """The cluster found no place for a worker in time."""


class Interrupted(RunError):
    """A signal stopped the run, after it had saved a checkpoint."""
