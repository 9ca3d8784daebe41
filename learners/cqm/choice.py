"""What `method=cqm` means, which depends on the task's body and its goals."""

from typing import Any

from farreach.core.task import TaskSpec
from farreach.learners.base.agent import Agent
from farreach.learners.base.method import Context, Method
from farreach.learners.cqm.controllers.heading import HeadingCQM
from farreach.learners.cqm.controllers.subgoal import SubgoalCQM
from farreach.learners.cqm.method import CQM, CQMConfig, plans_on_states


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
