"""MkDocs hooks, by which the site reads pages that are written for GitHub.

Pages link to examples and results outside docs/, so the site takes those along. Formulas become
MathML, which a browser draws with no script.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parent
LINK = re.compile(r"(?<=\]\()\.\./[^)#]+")
FORMULA = re.compile(r"^```math\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def _outside(page: File, markdown: str) -> Iterator[tuple[str, Path]]:
    for link in LINK.findall(markdown):
        target = ((DOCS / page.src_uri).parent / link).resolve()
        if target.is_file() and not target.is_relative_to(DOCS):
            yield link, target


def _address(source: Path) -> str:
    """As text, which a browser shows where it would download a .py or a .yaml."""
    return f"source/{source.relative_to(DOCS.parent).as_posix()}.txt"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = files.documentation_pages()
    for source in {source for page in pages for _, source in _outside(page, page.content_string)}:
        files.append(
            File.generated(
                config,
                _address(source),
                abs_src_path=str(source),
                inclusion=InclusionLevel.INCLUDED,
            )
        )
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    up = "../" * page.file.src_uri.count("/")
    moved = {link: up + _address(source) for link, source in _outside(page.file, markdown)}
    markdown = LINK.sub(lambda link: moved.get(link[0], link[0]), markdown)
    return FORMULA.sub(
        lambda found: f'<div class="formula">{convert(found[1], display="block")}</div>', markdown
    )
