import pytest

from farreach.analysis.results.numbers import surviving
from farreach.analysis.results.pooling import Result, pools


def result(seed, score=0.0, settings=()):
    keys = {"method": "cqm", "task.name": "point-maze", "budget.updates": "10", **dict(settings)}
    return Result(f"run-{seed}", seed, keys, {"score": score})


def score(evaluation):
    return evaluation["score"]


def test_seeds_pool_into_a_mean_with_an_interval():
    (pool,) = pools([result(0, 0.2), result(1, 0.4), result(2, 0.9)])
    mean, interval = pool.estimate(score)
    assert (pool.label, mean, interval) == ("cqm", pytest.approx(0.5), pytest.approx([0.2, 0.9]))


def test_a_repeated_seed_counts_once_and_an_undefined_figure_not_at_all():
    (pool,) = pools([result(0, 1.0), result(0, 1.0), result(1, 0.0), result(2, None)])
    assert pool.estimate(score)[0] == 0.5
    assert pools([result(0, 1.0), result(0, 0.0)])[0].estimate(score) == (0.5, None)


def test_labels_name_the_keys_that_differ_but_not_another_methods_own():
    found = pools(
        [
            result(0, settings={"agent.rate": "1"}),
            result(0, settings={"agent.rate": "2"}),
            result(0, settings={"method": "sac", "agent.tau": "4"}),
        ]
    )
    assert [pool.label for pool in found] == ["1. cqm, agent.rate=1", "2. cqm, agent.rate=2", "sac"]


def test_a_shared_key_is_named_across_methods_and_a_missing_one_is_a_difference():
    found = pools([result(0), result(0, settings={"method": "sac", "budget.updates": "20"})])
    assert [pool.label for pool in found] == [
        "1. cqm, budget.updates=10",
        "2. sac, budget.updates=20",
    ]
    found = pools([result(0), result(1, settings={"agent.new": "1"})])
    assert [pool.label for pool in found] == ["1. cqm, agent.new=(absent)", "2. cqm, agent.new=1"]
    found = pools([result(0, settings={"method": name, "agent.rate": name}) for name in "ab"])
    assert [pool.differences for pool in found] == [{"agent.rate": "a"}, {"agent.rate": "b"}]


def test_a_users_method_goes_by_its_class_and_its_file_tells_only_its_own_versions_apart():
    def labels(*files):
        own = [{"method": f"inputs/{name}:Mine", f"inputs/{name}": text} for name, text in files]
        return [pool.label for pool in pools([result(0, settings=each) for each in [{}, *own]])]

    assert labels(("a.py", "x")) == ["cqm", "Mine"]
    assert labels(("a.py", "x"), ("b.py", "y")) == ["cqm", "inputs/a.py:Mine", "inputs/b.py:Mine"]
    assert labels(("a.py", "x"), ("a.py", "y"))[::2] == ["cqm", "3. Mine, inputs/a.py=y"]


def test_a_crowded_label_leads_with_what_tells_it_from_its_own_method():
    other = {"method": "sac", "a": "1", "b": "1", "c": "1", "budget.updates": "20"}
    found = pools([result(0, settings={"z": z}) for z in "12"] + [result(0, settings=other)])
    assert found[1].label == "2. cqm, z=2, budget.updates=10, and 3 more"


def test_curves_leave_out_the_updates_that_a_restart_undid():
    updates = [50, 100, 150, 100, 150, 200]
    records = [{"kind": "train", "updates": at, "order": i} for i, at in enumerate(updates)]
    assert [record["order"] for record in surviving(records, "train")] == [0, 3, 4, 5]
