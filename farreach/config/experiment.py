"""A validated config with its input files: all that a worker on another machine needs."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from farreach.config import yaml_text
from farreach.config.dataset import Dataset
from farreach.config.method_choice import MethodChoice
from farreach.config.schema import Config
from farreach.core.redis_url import without_password
from farreach.core.task import Task
from farreach.registry import TASKS

if TYPE_CHECKING:
    from farreach.learners.base.method import Method

FORMAT = 1


@dataclass(frozen=True, repr=False)  # no repr, since `replay.redis_url` may hold a password
class Experiment:
    config: Config
    inputs: Mapping[str, bytes]  # by their path relative to `config.yaml`
    dataset: Dataset | None = None

    @property
    def method(self) -> "type[Method[Any]]":
        return self.choice.load()

    @cached_property
    def choice(self) -> MethodChoice:
        return MethodChoice.stored(self.config.method, self.inputs)

    def __getstate__(self) -> dict[str, Any]:
        """The choice comes first, since a user's file must run before `config.agent` can exist."""
        return {"choice": self.choice} | vars(self)

    @property
    def heading(self) -> dict[str, Any]:
        """What a result says that it is of."""
        config = self.config
        return {"task": config.task_name, "method": config.method, "seed": config.seed}

    @property
    def has_environment(self) -> bool:
        return self.config.task_name != "dataset"

    def build_task(self) -> Task:
        task: Task = TASKS[self.config.task_name].load()(self.config.task, self.inputs)
        if self.dataset:  # nobody knows how near its goals were
            task.scoring = replace(task.scoring, train_radius=None)  # type: ignore[misc]
        return task

    def document(self) -> dict[str, Any]:
        """Every key with its value, nested, and no secret."""
        keys = asdict(self.config)
        task = {"name": keys.pop("task_name"), **keys.pop("task")}
        task |= self.dataset.document() if self.dataset else {}
        agent = keys.pop("agent")
        if self.config.replay.redis_url:
            keys["replay"]["redis_url"] = without_password(self.config.replay.redis_url)
        return {"format": FORMAT, **keys, "task": task, "agent": agent}

    def files(self) -> dict[str, bytes]:
        """The inputs and `config.yaml`. Written to a folder, they are valid input to `train`."""
        return {**self.inputs, "config.yaml": yaml_text.dump(self.document()).encode()}
