"""A run in Weights & Biases, under the run's own id."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from farreach.config.keys import nest
from farreach.deploy.monitoring.loggers.logger import LoggedRun, Logger, Outcome, Point, by_distance

logger = logging.getLogger(__name__)


class WandbLogger(Logger):
    """W&B's own step may never go back, and updates do after a crash. So it is a point's index."""

    def __init__(self, run: LoggedRun) -> None:
        super().__init__(run)
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self._wandb = wandb
        # Its console, code and machine would be those of the process that relays.
        settings = wandb.Settings(
            console="off",
            disable_git=True,
            save_code=False,
            x_disable_machine_info=True,
            x_disable_stats=True,
        )
        self._record = wandb.init(
            id=run.id,
            resume="allow",
            name=run.name,
            project=run.project or os.environ.get("WANDB_PROJECT") or "farreach",
            group=run.group,
            dir=os.environ.get("WANDB_DIR") or run.path,
            settings=settings,
        )
        self._record.config.update(nest(run.config), allow_val_change=True)
        self._record.define_metric("*", step_metric="updates")
        self.held = self._record.step
        offline = self._record.offline
        logger.info("W&B: %s", self._record.settings.sync_dir if offline else self._record.url)

    def log(self, point: Point) -> None:
        at = {"updates": point.updates, "seconds": point.record["seconds"]}
        self._record.log(point.scalars | at, step=point.index, commit=True)

    def finish(self, evaluation: Mapping[str, Any], report: Path | None) -> None:
        """In the summary, since a step would take the place of a later point."""
        head, rows = by_distance(evaluation)
        summary = self._record.summary
        if rows:
            summary["success_by_distance"] = self._wandb.Table(columns=head, data=rows)
        if report:
            summary["report"] = self._wandb.Html(str(report), inject=False)

    def close(self, outcome: Outcome) -> None:
        self._record.finish(exit_code=int(outcome != "finished"))
