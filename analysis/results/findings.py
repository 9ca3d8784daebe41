"""A study's measures as means over seeds, beside the paper's values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from farreach.analysis.figures.canvas import look
from farreach.analysis.figures.plots import Series, mean_series
from farreach.analysis.results.seeds import SeedMean
from farreach.analysis.results.tables import Record, Table

Measures = Mapping[tuple[str, float | None], float | None]
"""Values by metric and place, such as `("success", 50)` or `("eta", None)`."""

NOT_RUN = "not run"


@dataclass(frozen=True)
class Finding(SeedMean):
    reference: float | None


@dataclass(frozen=True)
class Findings:
    """Each mapping is by variant, in the study's order, and then by seed."""

    measures: Mapping[str, Mapping[int, Measures]]
    evaluations: Mapping[str, Mapping[int, Record]]
    paper: Mapping[str, Measures]
    looks: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The variants with a result."""
        return [name for name, seeds in self.measures.items() if seeds]

    @property
    def example(self) -> Record:
        """One evaluation, for what all share."""
        return next(iter(self.evaluations[self.names[0]].values()))

    def keys(self, name: str) -> list[tuple[str, float | None]]:
        found = [*self.measures[name].values(), self.paper[name]]
        return list(dict.fromkeys(key for measures in found for key in measures))

    def places(self, metric: str) -> list[float]:
        keys = {key for name in self.measures for key in self.keys(name)}
        return sorted(at for other, at in keys if other == metric and at is not None)

    def get(self, name: str, metric: str, at: float | None = None) -> Finding:
        """Over the seeds that were measured there: runs may be evaluated at different updates."""
        key = metric, at
        values = {seed: found[key] for seed, found in self.measures[name].items() if key in found}
        return Finding(metric, values, self.paper[name].get(key))

    def series(self, name: str, metric: str, places: Sequence[float | None] = (None,)) -> Series:
        """A variant has the same colour and marker in every figure."""
        found = [self.get(name, metric, at) for at in places]
        style = look(list(self.measures).index(name)) | dict(self.looks.get(name, {}))
        return mean_series(name, style, found)

    def table(
        self,
        columns: Mapping[str, tuple[str, float | None]],
        names: Sequence[str] | None = None,
        digits: int = 2,
    ) -> Table:
        """`columns` gives each heading's metric and place. The paper's row lies under ours."""
        rows = []
        for name in self.measures if names is None else names:
            found = [self.get(name, *key) for key in columns.values()]
            ours = [one.text(digits) for one in found]
            rows.append([name, "ours", *(ours if self.measures[name] else [NOT_RUN] * len(ours))])
            paper = [
                "" if one.reference is None else f"{one.reference:.{digits}f}" for one in found
            ]
            if any(paper):
                rows.append(["", "paper", *paper])
        if all(source == "ours" for _, source, *_ in rows):
            return Table(["Variant", *columns], [[name, *cells] for name, _, *cells in rows])
        return Table(["Variant", "Source", *columns], rows, names=2)
