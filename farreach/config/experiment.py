"""A validated config with its input files: all that a worker on another machine needs."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from farreach.actors.contract import require_kept
from farreach.config import yaml_text
from farreach.config.choices import MethodChoice, TaskChoice
from farreach.config.dataset import Dataset
from farreach.config.inputs import with_classes
from farreach.config.keys import declared
from farreach.config.schema import Config
from farreach.core.errors import InputError
from farreach.core.interface.reading import Interface
from farreach.core.redis_url import without_passwords
from farreach.core.task import Task

if TYPE_CHECKING:
    from farreach.learners.base.agent import Agent
    from farreach.learners.base.method import Method, TaskFacts

FORMAT = 2


@dataclass(frozen=True, repr=False)  # no repr, since `replay.redis_url` may hold a password
class Experiment:
    config: Config
    inputs: Mapping[str, bytes]  # by their path relative to `config.yaml`
    dataset: Dataset | None = None
    given: frozenset[str] = frozenset()  # the method's keys that any layer sets
    typed: frozenset[str] = frozenset()  # the dotted keys that the user sets, and no preset
    facts: "TaskFacts | None" = None  # once it is `settled`
    interface: Interface | None = None  # of its run, if that has begun or is planned
    fails: bool | None = None  # as its run was trained: a data set, and not the task, may have said

    @property
    def method(self) -> "type[Method[Any]]":
        return self.choice.load()

    @property
    def agent(self) -> Any:
        """The method's keys, to build it with: one that names a user's class has its file."""
        return with_classes(self.config.agent, self.inputs)

    @cached_property
    def choice(self) -> MethodChoice:
        return MethodChoice.stored(self.config.method, self.inputs)

    @cached_property
    def task_choice(self) -> TaskChoice:
        return TaskChoice.stored(self.config.task_name, self.inputs)

    def __getstate__(self) -> dict[str, Any]:
        """The choices come first, since a user's files must run before `config` can exist."""
        return {"choice": self.choice, "task_choice": self.task_choice} | vars(self)

    @property
    def heading(self) -> dict[str, Any]:
        """What a result says that it is of."""
        config = self.config
        method = {"method": config.method, "controller": self.controller}
        return {"task": config.task_name, **method, "seed": config.seed}

    @property
    def controller(self) -> str | None:
        """How `cqm` acts, if the method is or holds one."""
        name = getattr(self.config.agent, "controller", "auto")
        return name if isinstance(name, str) and name != "auto" else None

    def settled(self, facts: "TaskFacts") -> "Experiment":
        """With the method's keys as this task makes them. Refuses a key that would do nothing."""
        method, agent = self.method, self.config.agent
        derived = {
            key: value
            for key, value in method.derived_keys(agent, facts).items()
            if key not in self.given or getattr(agent, key) == "auto"
        }
        known = {key: value for key, value in derived.items() if value is not None}
        idle = method.idle_keys(replace(agent, **known), facts)
        usual = {field.name: field.default for field in fields(agent) if field.name in idle}
        for key in sorted(usual):
            self._refuse_typed(f"agent.{key}", usual[key], idle[key])
        if not self.choice.source and not method.has_gait(replace(agent, **known)):
            for key, field in declared(type(self.config.task), "task."):
                if "for_gait" in field.metadata:
                    self._refuse_typed(
                        key, field.default, "only a gait reads it, and this has none"
                    )
        if unknown := derived.keys() - known.keys() - idle.keys():
            raise InputError(
                f"This task does not tell what agent.{min(unknown)} should be. Set it."
            )
        config = replace(self.config, agent=replace(agent, **known | usual))
        given = self.given | derived.keys()
        trained = replace(self, interface=facts.spec.interface, fails=facts.spec.fails)
        return replace(trained, config=config, given=given, facts=facts)

    def _refuse_typed(self, key: str, usual: Any, reason: str) -> None:
        if key in self.typed and attrgetter(key)(self.config) != usual:
            raise InputError(
                f"{key} would have no effect on {self.choice.short_name}: {reason}. "
                "Leave it out, or set it under `by_method` for the methods that use it."
            )

    @property
    def has_environment(self) -> bool:
        return self.config.task_name != "dataset"

    @property
    def offline(self) -> bool:
        """A data set is all its data, so it has no actors."""
        return self.dataset is not None and not self.dataset.online

    def build_task(self) -> Task:
        kind = self.task_choice.load()
        known = [self.interface] if getattr(kind, "measured", False) else []
        with self.task_choice.blamed():
            task: Task = kind(self.config.task, self.inputs, *known)
        if self.dataset:  # nobody knows how near its goals were
            task.scoring = replace(task.scoring, train_radius=None)  # type: ignore[misc]
        return task

    def build_policy(self, task: Task) -> "Agent":
        """One that takes its run's weights, and acts in this task."""
        fails = task.spec.fails if self.fails is None else self.fails
        return self.method.build_policy(self.agent, replace(task.spec, fails=fails))

    def checked_task(self) -> Task:
        """For the first use of a task, which may be a user's that has never been tried."""
        task = self.build_task()
        if self.task_choice.source:
            with self.task_choice.blamed():
                require_kept(task)
        return task

    def document(self) -> dict[str, Any]:
        """Every key with its value, nested, and no secret."""
        keys = asdict(self.config)
        task = {"name": keys.pop("task_name"), **keys.pop("task")}
        task |= self.dataset.document() if self.dataset else {}
        agent = keys.pop("agent")
        keys["replay"]["redis_url"] = without_passwords(self.config.replay.redis_url)
        return {"format": FORMAT, **keys, "task": task, "agent": agent}

    def files(self) -> dict[str, bytes]:
        """The inputs and `config.yaml`. Written to a folder, they are valid input to `train`."""
        return {**self.inputs, "config.yaml": yaml_text.dump(self.document()).encode()}
