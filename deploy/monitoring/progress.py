"""Shows a run's progress on stderr: a live view on a terminal, and plain lines in a log."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from farreach.analysis.results.summary import summary
from farreach.deploy.monitoring.status import Status

LINE_SECONDS = 10.0
WINDOW_SECONDS = 20.0  # that rates are measured over

logger = logging.getLogger("farreach")


def _verdict(status: Status) -> str:
    if (bottleneck := status.bottleneck) is None:
        return ""
    count = status.workers["actor"]
    actors = f", with {count:,} actor{'s' * (count != 1)}" if count else ""
    cause = bottleneck.role if bottleneck.role == "replay" else f"the {bottleneck.role}"
    return f"Bound by {cause}{actors}. {bottleneck.advice}"


class _Progress:
    def __init__(self) -> None:
        self.status: Status | None = None
        self._history: deque[tuple[float, int, int]] = deque()
        self._logged: object = None
        self._verdict = ""

    def watch(self, status: Status) -> None:
        self.status = status

    def line(self, status: Status) -> str:
        if not status.tally.seconds:
            return "Starting workers"
        if status.updates >= status.budget:
            return "Writing the report" if status.finished else "Evaluating the final weights"
        now = (status.tally.seconds, status.updates, status.tally.env_steps)
        self._history.append(now)
        while len(self._history) > 2 and now[0] - self._history[1][0] > WINDOW_SECONDS:
            self._history.popleft()
        seconds, updates, steps = (a - b for a, b in zip(now, self._history[0], strict=True))
        text = f"{status.updates:,}/{status.budget:,} updates, {now[2]:,} steps"
        if seconds <= 0 or updates <= 0:
            return text
        left = timedelta(seconds=round((status.budget - status.updates) * seconds / updates))
        rates = f"{updates / seconds:.0f} updates/s, {steps / seconds:,.0f} steps/s"
        return f"{text}, {rates}, {left} left"

    def panel(self) -> RenderableType:
        if (status := self.status) is None:
            return Text("")
        parts: list[RenderableType] = [
            ProgressBar(status.budget, status.updates, width=60),
            Text(""),
            Text(self.line(status)),
        ]
        parts += [Text(verdict)] if (verdict := _verdict(status)) else []
        return Group(*parts, *([summary(status.evaluation)] if status.evaluation else []))

    def log(self) -> None:
        if (status := self.status) is None:
            return
        logger.info("%s", self.line(status))
        if (verdict := _verdict(status)) and verdict != self._verdict:
            self._verdict = verdict
            logger.info("%s", verdict)
        if (evaluation := status.evaluation) and evaluation is not self._logged:
            self._logged = evaluation
            bins = [
                f"{each['split']} {each['low']:g}-{each['high']:g}: {each['success']:.2f}"
                for each in evaluation["bins"]
                if each["success"] is not None
            ]
            logger.info("Success at update %d: %s", evaluation["updates"], ", ".join(bins))


class _Handler(logging.Handler):
    """Prints through the console, so that lines land above the live view."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        if not console.is_terminal:
            self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(Text(self.format(record)), soft_wrap=True)


@contextmanager
def live_log(verbose: bool = False) -> Iterator[Console]:
    console = Console(stderr=True)
    handler = _Handler(console)
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    # Some environments' packages give the root logger a handler, which would repeat each line.
    before, logger.propagate = logger.propagate, False
    try:
        yield console
    finally:
        logger.propagate = before
        logger.removeHandler(handler)


@contextmanager
def live_view(verbose: bool = False) -> Iterator[Callable[[Status], None]]:
    progress, done = _Progress(), threading.Event()

    def log_lines() -> None:
        while not done.wait(LINE_SECONDS):
            progress.log()

    with live_log(verbose) as console, ExitStack() as stack:
        if console.is_terminal:
            view = Live(
                console=console, get_renderable=progress.panel, refresh_per_second=1, transient=True
            )
            stack.enter_context(view)
        else:
            threading.Thread(target=log_lines, name="progress", daemon=True).start()
            stack.callback(done.set)
        yield progress.watch
