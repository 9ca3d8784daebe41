"""Finds the controller that `agent.controller` names. Each file in `controllers/` is one."""

import pkgutil
from functools import cache

from farreach.core.errors import InputError
from farreach.core.task import TaskSpec
from farreach.learners.cqm import controllers
from farreach.learners.cqm.controller import Controller


@cache
def known() -> dict[str, type[Controller]]:
    """By name, in the order in which `auto` tries them."""
    names = [module.name for module in pkgutil.iter_modules(controllers.__path__)]
    found = {
        name: pkgutil.resolve_name(f"{controllers.__name__}.{name}:CONTROLLER") for name in names
    }
    return dict(sorted(found.items(), key=lambda item: -item[1].priority))


def choose(name: str, spec: TaskSpec, by_contact: bool = False, offline: bool = False) -> str:
    """The name itself, or the one that `auto` stands for. Refuses one that cannot act here."""
    if name != "auto" and name not in known():
        raise InputError(f"agent.controller is one of auto, {', '.join(known())}, not {name!r}.")
    suited = [each for each, controller in known().items() if not controller.objection(spec)]
    if not suited:
        raise InputError(
            "cqm needs states, or goals that are coordinates. For pictures, use pa-cqm, pa-sf or "
            "skew-fit; for a Gymnasium environment, the preset gym-pictures."
        )
    if name != "auto" and name not in suited:
        raise InputError(
            f"agent.controller={name} needs {known()[name].objection(spec)}. "
            f"This task suits {' and '.join(suited)}."
        )
    if name != "auto":
        return name
    suited = [each for each in suited if offline or not known()[each].on_data]
    if fitting := [each for each in suited if known()[each].by_contact == by_contact]:
        return fitting[0]
    raise InputError(
        "Random actions seldom move this task's achieved goal, as with an object. cqm moves "
        "objects only from states, with continuous actions. Use method=sac, or set "
        f"agent.controller={suited[0]} if the goal is a place of the body itself."
    )
