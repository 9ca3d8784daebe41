"""Train goal-reaching agents on near goals, and measure how far they reach.

The names in `__all__` are the public Python API, beside those of `farreach.methods` and
`farreach.tasks`, and the Gymnasium environments that `farreach.envs` registers. Every other module
is internal and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from farreach.core.errors import InputError, Interrupted, RunError

if TYPE_CHECKING:
    from farreach.api import collect, evaluate, report, resume, train
    from farreach.core.theory import distribution_distance, path_relaxation, successor_distance
    from farreach.deploy.monitoring.loggers.logger import Logger
    from farreach.reporting.comparing import sweep_frame
    from farreach.rundir.run import Run
    from farreach.trained.exporting import export
    from farreach.trained.loading import TrainedPolicy, load

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "Interrupted",
    "Logger",
    "Run",
    "RunError",
    "TrainedPolicy",
    "collect",
    "distribution_distance",
    "evaluate",
    "export",
    "load",
    "path_relaxation",
    "report",
    "resume",
    "successor_distance",
    "sweep_frame",
    "train",
]

_HOMES = {
    "distribution_distance": "core.theory",
    "path_relaxation": "core.theory",
    "successor_distance": "core.theory",
    "export": "trained.exporting",
    "Logger": "deploy.monitoring.loggers.logger",
    "sweep_frame": "reporting.comparing",
    "Run": "rundir.run",
    "TrainedPolicy": "trained.loading",
    "load": "trained.loading",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `--help` is quick and a worker imports only what its role needs.
    if name not in __all__:
        raise AttributeError(f"module 'farreach' has no attribute {name!r}")
    return getattr(import_module(f"farreach.{_HOMES.get(name, 'api')}"), name)
