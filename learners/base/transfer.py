"""Finds the parts of a method that another run's weights fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from torch import nn

from farreach.core.task import Array
from farreach.learners.base.optimiser import Optimiser

_LAYERED = (nn.Sequential, nn.ModuleList, nn.ParameterList)
_MOMENTS = ("mean", "square", "steps")


@dataclass
class Transfer:
    """A part is named by its path in the method, as in a checkpoint."""

    tensors: dict[str, Array] = field(default_factory=dict)
    taken: list[str] = field(default_factory=list)
    unfit: dict[str, str] = field(default_factory=dict)  # with the reason
    unused: list[str] = field(default_factory=list)  # which the other run alone has

    @property
    def record(self) -> dict[str, object]:
        return {"taken": self.taken, "unfit": self.unfit, "unused": self.unused}

    def __str__(self) -> str:
        lines = [f"Taken from init_from: {', '.join(self.taken)}."]
        lines += [f"Not taken, and so new: {part} ({why})." for part, why in self.unfit.items()]
        unused = [f"Left out, as this run has no such part: {', '.join(self.unused)}."]
        return "\n".join(lines + (unused if self.unused else []))


def without_optimisers(tensors: Mapping[str, Array]) -> dict[str, Array]:
    """Their moments and their place in the schedule belong to the run that made them."""
    owners = {name.rpartition(".")[0] for name in tensors}
    optimisers = {at for at in owners if all(f"{at}.{own}" in tensors for own in _MOMENTS)}
    return {name: at for name, at in tensors.items() if name.rpartition(".")[0] not in optimisers}


def transfer(method: nn.Module, source: Mapping[str, Array]) -> Transfer:
    """A network is taken whole or not at all, since its layers mean nothing apart."""
    source, found = without_optimisers(source), Transfer()
    modules = dict(method.named_modules(remove_duplicate=False))
    shapes = {
        name: tuple(values.shape)
        for name, values in method.state_dict().items()
        if not isinstance(modules[name.rpartition(".")[0]], Optimiser)
    }

    def visit(part: str) -> None:
        own, theirs = _within(part, shapes), _within(part, source)
        why = _misfit(own, theirs, shapes, source)
        divisible = theirs and part in modules and _divisible(modules[part])
        if part in ("", "policy") or (why and divisible):
            inner = dict.fromkeys(_children(part, own))
            found.unused += sorted(set(_children(part, theirs)) - inner.keys())
            for child in inner:
                visit(child)
        elif why:
            found.unfit[part] = why
        else:
            found.taken.append(part)
            found.tensors |= {name: source[name] for name in own}

    visit("")
    return found


def _within(part: str, names: Mapping[str, object]) -> list[str]:
    return [name for name in names if not part or f"{name}.".startswith(f"{part}.")]


def _children(part: str, names: list[str]) -> Iterator[str]:
    depth = len(part.split(".")) + 1 if part else 1
    return (".".join(name.split(".")[:depth]) for name in names)


def _divisible(module: nn.Module) -> bool:
    children = list(module.children())
    layered = isinstance(module, _LAYERED) or any(isinstance(c, nn.ParameterList) for c in children)
    return bool(children) and not layered


def _misfit(
    own: list[str],
    theirs: list[str],
    shapes: Mapping[str, tuple[int, ...]],
    source: Mapping[str, Array],
) -> str | None:
    if not theirs:
        return "that run has no such part"
    for name in own:
        if name in source and source[name].shape != shapes[name]:
            return f"{name} has shape {source[name].shape} there and {shapes[name]} here"
    return None if set(own) == set(theirs) else "its layers differ"
