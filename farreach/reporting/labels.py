"""The names that a user gives to the experiments of a comparison."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from farreach.analysis.results.pooling import Pool
from farreach.core.errors import InputError

_FORMS = "a method, a folder of runs, or KEY=VALUE words"


def parse_labels(words: Iterable[str]) -> dict[str, str]:
    """`WHICH:TEXT` from a command line."""
    labels: dict[str, str] = {}
    for word in words:
        which, colon, text = (part.strip() for part in word.partition(":"))
        if not (which and colon):
            raise InputError(
                f"A label is WHICH:TEXT, as in cqm:Ours, unlike {word!r}. WHICH is {_FORMS}."
            )
        if labels.setdefault(which, text) != text:
            raise InputError(f"{which} has two labels. Remove one.")
    return labels


def labelled(pools: Sequence[Pool], labels: Mapping[str, str]) -> list[Pool]:
    """Those with labels come first, in the labels' order, which also fixes their colours."""
    titles: dict[int, str] = {}
    for which, text in labels.items():
        chosen = [at for at, pool in enumerate(pools) if _matches(pool, str(which))]
        if not chosen or not text.strip():
            known = "; ".join(pool.label for pool in pools)
            fault = (
                "is empty" if chosen else f"fits no experiment. Give {_FORMS}. They are: {known}"
            )
            raise InputError(f"The label of {str(which)!r} {fault}.")
        for at in chosen:
            if titles.setdefault(at, text) != text:
                raise InputError(f"{pools[at].label} is labelled both {titles[at]!r} and {text!r}.")
    lines: dict[tuple[str, str], Pool] = {}
    ordered: list[Pool] = []
    for at in dict.fromkeys([*titles, *range(len(pools))]):
        pool = pools[at]
        if at in titles and (twin := lines.setdefault((pool.task, titles[at]), pool)) is not pool:
            raise InputError(
                f"The label {titles[at]!r} fits both {twin.label} and {pool.label}. "
                "Tell them apart by KEY=VALUE words, or by a run's folder."
            )
        place = sum(other.task == pool.task for other in ordered)
        ordered.append(replace(pool, title=titles.get(at), place=place))
    return ordered


def _matches(pool: Pool, which: str) -> bool:
    folder = Path(which).expanduser().resolve()
    if any(Path(result.name).resolve().is_relative_to(folder) for result in pool.results):
        return True
    conditions = [word.partition("=") for word in which.split()]
    settings = {**pool.settings, "method": pool.method, "task.name": pool.task.rpartition(":")[2]}
    return all(
        _same(settings.get(key), value) if equals else key == pool.method
        for key, equals, value in conditions
    )


def _same(setting: str | None, typed: str) -> bool:
    with suppress(TypeError, ValueError):
        return float(setting) == float(typed)  # type: ignore[arg-type]
    return setting is not None and setting.replace(" ", "") == typed
