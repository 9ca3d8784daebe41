import pytest
import torch

from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.deploy.training.plan import make_plan
from farreach.learners.base.optimiser import Optimiser

ROWS, TURNS, UPDATES = 16, 3, 4


def batch(request, size):
    """Each row's number is in its observation."""
    seen = torch.randn(request.size, size)
    seen[:, 0] = torch.arange(request.size)
    known = {"action": torch.rand(request.size, 8 if size > 2 else 2)}
    known |= {"terminated": torch.zeros(request.size, dtype=torch.bool)}
    known |= {"future_steps": torch.ones(request.size), "observation": seen}
    return {
        field: known.get(field, torch.randn(request.size, 2 if "achieved" in field else size))
        for field in request.fields
    }


@pytest.mark.parametrize("preset", ["ant", "point-maze"])
def test_the_controller_steps_on_fresh_rows_in_each_turn_and_ends_with_the_distance(preset):
    torch.manual_seed(0)
    keys = {"agent.controller_turns": TURNS, "agent.batch_size": ROWS, "budget.updates": UPDATES}
    recipe = make_plan(load_experiment(preset, keys)).recipe
    method, (size,), seen = recipe.specimen(), recipe.spec.observation_shape, []
    trainer, phase = method.controller_trainer, method.phase(1)
    turn = trainer.update

    def watched(batches, learn_distance):
        seen.append(batches["steps"]["observation"][:, 0].int().tolist())
        return turn(batches, learn_distance)

    trainer.update = watched
    (own,) = (each for each in trainer.modules() if isinstance(each, Optimiser))
    for _ in range(UPDATES):
        assert own._current_rate() > 1e-4
        seen.clear()
        losses = phase.update({name: batch(each, size) for name, each in phase.requests.items()})
        assert [len(rows) for rows in seen] == [ROWS] * TURNS
        assert sorted(row for rows in seen for row in rows) == list(range(ROWS * TURNS))
        assert "spread" in losses
    assert (method.optimiser.steps[0], own.steps[0]) == (UPDATES, TURNS * UPDATES)
    assert own._current_rate() == pytest.approx(0, abs=1e-9)


def test_more_rows_in_an_update_than_the_largest_batch_are_refused():
    with pytest.raises(InputError, match=r"controller_turns times agent\.batch_size .* 65,536"):
        load_experiment("ant", {"agent.controller_turns": 64, "agent.batch_size": 2048})
