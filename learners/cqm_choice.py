"""What `method=cqm` means, which depends on the task's body and its goals."""

from typing import Any

from farreach.learners.agent import Agent
from farreach.learners.cqm import CQM, CQMConfig, plans_on_states
from farreach.learners.heading import HeadingCQM
from farreach.learners.method import Context, Method
from farreach.learners.subgoal import SubgoalCQM
from farreach.task import TaskSpec


class ChosenCQM(Method[CQMConfig]):
    """Abstract: calling it builds whichever of three methods suits the task.

    It cannot hold that method as a part, since checkpoints name the method's weights directly.
    """

    Config = CQMConfig

    def __new__(cls, config: CQMConfig, spec: TaskSpec, context: Context) -> Any:
        return _suited(spec)(config, spec, context)

    @classmethod
    def build_policy(cls, config: CQMConfig, spec: TaskSpec) -> Agent:
        return _suited(spec).build_policy(config, spec)


def _suited(spec: TaskSpec) -> type[CQM] | type[HeadingCQM] | type[SubgoalCQM]:
    if spec.legs:
        return HeadingCQM
    return CQM if plans_on_states(spec) else SubgoalCQM
