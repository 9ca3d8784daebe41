"""What a page is made of, and the page as self-contained HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined

from farreach.analysis.results.tables import Table


@dataclass(frozen=True)
class Panel:
    image: str  # a `data:` address
    description: str  # for those who cannot see it
    label: str = ""  # shown under it


@dataclass(frozen=True)
class Section:
    """A numbered figure, or a numbered table."""

    title: str
    caption: str
    panels: Sequence[Panel] = ()
    size: Literal["large", "medium", "small", "pixels", "strips"] = "medium"
    table: Table | None = None


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    chapters: Mapping[str, Sequence[Section]]  # by heading; an empty one is left out
    figures: Mapping[str, str] = field(default_factory=dict)  # the headline, by label
    notices: Sequence[str] = ()
    listings: Mapping[str, str] = field(default_factory=dict)  # verbatim text, by heading

    def html(self) -> str:
        environment = Environment(
            loader=PackageLoader("farreach.analysis.pages"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return environment.get_template("page.html").render(page=self)
