"""What a run's training was, whichever task its weights are evaluated on."""

import logging
from typing import Any

from farreach.config.experiment import Experiment
from farreach.config.stored import Stored
from farreach.core.errors import InputError
from farreach.core.task import Scoring

logger = logging.getLogger(__name__)


def training_facts(stored: Stored, other: Experiment, trust_code: bool) -> dict[str, Any]:
    """Fields of an evaluation on the task of `other`. Refuses one that would mislabel a domain."""
    if result := stored.run.evaluation:
        radius = result["train_radius"]
        trained = [each["name"] for each in result.get("domains", ()) if each["split"] == "train"]
    elif (own := stored.experiment(trust_code=trust_code)).has_environment:
        scoring = own.build_task().scoring
        radius, trained = scoring.train_radius, _training_domains(scoring)
    else:
        radius, trained = None, []
    scoring = other.build_task().scoring
    if trained and set(given := _training_domains(scoring)) != set(trained):
        raise InputError(
            f"The run was trained in {', '.join(trained)}, and with these keys its training "
            f"domains would be {', '.join(given) or 'none'}. Leave task.train_domains as it is, "
            "and add a domain under task.domains with the split `unseen`."
        )
    if radius is not None and scoring.train_radius != radius:
        logger.warning(
            "The run was trained within %g %s, as its result says.", radius, scoring.unit
        )
    return {"train_radius": radius}


def _training_domains(scoring: Scoring) -> list[str]:
    return [label.name for label in scoring.domains if label.split == "train"]
