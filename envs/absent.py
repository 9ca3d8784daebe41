"""The task of a run that has a data set and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass

from farreach.core.errors import InputError


@dataclass(frozen=True)
class AbsentConfig:
    """No keys but those that every task has."""


class Absent:
    """Cannot be built, so whatever needs an environment ends with this one message."""

    Config = AbsentConfig

    def __init__(self, config: AbsentConfig, inputs: Mapping[str, bytes]) -> None:
        raise InputError(
            "The task `dataset` has no environment to run episodes in. It only trains on "
            "task.dataset=FILE. For success figures, give that file to another task."
        )
