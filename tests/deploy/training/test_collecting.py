from collections import Counter

import pytest

import farreach
from farreach.replay.log.records import Entry, decode
from tests.tiny import REACH


@pytest.fixture
def collected(tmp_path, monkeypatch, no_report):
    """Trains without evaluating, and gives the log's entries with the domains of each."""
    monkeypatch.setattr("farreach.trained.evaluator.Evaluator.evaluate", lambda *_: {"episodes": 0})

    def train(settings):
        farreach.train("reach", REACH | {"replay.capacity": 9000} | settings, out=tmp_path)
        paths = sorted((tmp_path / "log").glob("*.npz"))
        return [tuple(decode(path.read_bytes(), Entry.named(path.stem)).domains) for path in paths]

    return train


@pytest.mark.slow
def test_the_warm_up_is_aligned_and_then_fifteen_percent_of_steps(collected):
    settings = {"budget.updates": 4, "budget.steps_per_update": 1000, "budget.warmup_steps": 300}
    rollouts = collected(settings)
    assert [sorted(domains) for domains in rollouts[:2]] == [[0, 1, 2]] * 2
    sizes = [len(domains) for domains in rollouts[2:]]
    assert 3 * sizes.count(3) / sum(sizes) == 0.15
    plain = Counter(domains for domains in rollouts if len(domains) == 1)
    assert sorted(plain.values()) == [11, 11, 12]


@pytest.mark.slow
def test_a_warm_up_too_short_for_every_domain_is_made_up_for(collected):
    settings = {"method": "skew-fit", "agent.aligned_batch_size": 32}
    settings |= {"budget.updates": 2, "budget.warmup_steps": 1}
    assert sorted(collected(settings)) == [(0,), (1,), (2,)]
