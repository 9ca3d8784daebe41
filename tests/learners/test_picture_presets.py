import pytest

from farreach.config.load import load_experiment
from farreach.learners.skew_fit.latent_control import Epoch

PUBLISHED_STEPS = {"reach": 35_000, "door": 150_000, "push": 400_000, "pickup": 280_000}


@pytest.mark.parametrize("size", ["", "-paper"])
@pytest.mark.parametrize("task", PUBLISHED_STEPS)
def test_the_baseline_gets_the_same_budget_and_settings(task, size):
    ours = load_experiment(task + size).config
    baseline = load_experiment(task + size, {"method": "skew-fit"}).config
    assert (ours.method, ours.task_name) == ("pa-sf", task)
    assert (ours.budget, ours.agent) == (baseline.budget, baseline.agent)
    assert Epoch.of(ours.budget.updates - 1, ours.agent).until == ours.budget.updates


@pytest.mark.parametrize(("task", "steps"), PUBLISHED_STEPS.items())
def test_paper_presets_take_the_published_steps(task, steps):
    budget = load_experiment(f"{task}-paper").config.budget
    taken = budget.warmup_steps + budget.updates * budget.steps_per_update
    assert taken == pytest.approx(steps, rel=0.01)
