import pytest

from farreach.analysis.figures.scaling_plot import plot_scaling
from farreach.bench.scaling import Study, bottleneck, measure
from tests.tiny import MAZE


@pytest.mark.parametrize(
    ("limiter", "replay", "expected"),
    [(0.6, 0.2, "actors"), (0.1, 0.4, "replay"), (0.05, 0.05, "learners")],
)
def test_the_bottleneck_is_whoever_the_learners_wait_for(limiter, replay, expected):
    waits = {"learner_waits_for_limiter": [limiter], "learner_waits_for_replay": [replay]}
    assert bottleneck(waits) == expected


@pytest.mark.slow
def test_each_count_gets_its_figures_for_collection_and_training_apart(tmp_path, no_report):
    settings = MAZE | {"actors.count": 2, "budget.updates": 100}
    study = Study("point-maze", settings, ["collection", "training"], ["actors"], 1, 0.5, target=0)
    rows = measure(study, tmp_path)
    figures = {(row["name"], row["at"], row["metric"]): row["value"] for row in rows}
    for mode in ("collection/actors", "training/actors"):
        one, two = (figures[mode, count, "steps_per_second"] for count in (1, 2))
        assert figures[mode, 2, "efficiency"] == pytest.approx(two / one / 2, rel=1e-4)
    assert ("collection/actors", 1, "updates_per_second") not in figures
    assert figures["training/actors", 2, "seconds_to_target"] > 0
    assert not list(tmp_path.rglob("*.npz"))  # no point leaves its log behind
    plot_scaling(rows, "a test", tmp_path / "scaling.png")
    assert (tmp_path / "scaling.png").read_bytes().startswith(b"\x89PNG")
