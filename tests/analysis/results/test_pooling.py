from dataclasses import replace

import numpy as np

from farreach.analysis.measures.horizon import success_by_distance
from farreach.analysis.results.findings import Findings
from farreach.analysis.results.numbers import summary_rows, surviving
from farreach.analysis.results.pooling import Failure, Result, pools, pools_by_task


def result(seed, score=0.0, settings=()):
    keys = {"method": "cqm", "task.name": "point-maze", "budget.updates": "10", **dict(settings)}
    return Result(f"run-{seed}", seed, keys, {"score": score})


def score(evaluation):
    return evaluation["score"]


def test_seeds_pool_into_a_mean_with_an_interval_that_a_measure_can_take():
    (pool,) = pools([result(0, 0.7), result(1, 0.8), result(2, 0.9)])
    assert pool.mean("error", score).text() == "0.80 [0.55, 1.05]"
    assert pool.mean("unseen_success", score).text() == "0.80 [0.55, 1.00]"
    assert pools([result(0, 0.1), result(1, 0.3)])[0].mean("error", score).interval[0] == 0


def test_a_repeated_seed_counts_once():
    (pool,) = pools([result(0, 1.0), result(0, 1.0), result(1, 0.0)])
    assert pool.mean("success", score).value == 0.5
    assert pools([result(0, 1.0), result(0, 0.0)])[0].mean("success", score).text() == "0.50"


def test_a_seed_whose_measure_is_undefined_does_not_drop_out_of_the_mean():
    scores = {0: 0.1, 1: 0.2, 2: None}
    (pool,) = pools([result(*each) for each in scores.items()])
    study = Findings({"a": {s: {("ler", None): at} for s, at in scores.items()}}, {}, {"a": {}})
    for mean in (pool.mean("ler", score), study.get("a", "ler")):
        assert (mean.value, mean.interval, mean.text()) == (None, None, "n/a for 1 of 3 seeds")


def test_a_stored_seed_with_no_success_counts_in_etas_mean_and_a_lost_one_is_told():
    def stored(seed, successes, eta):
        bins = success_by_distance("train", [0, 4, 8], np.array([4, 8]), np.array([successes]))
        return replace(result(seed), evaluation={"bins": bins, "eta": eta, "reach": None})

    results = [stored(0, [True, True], 1.0), stored(1, [False, False], None)]
    lost = Failure("run-2", "failed", 2, results[0].settings)
    (eta,) = (row for row in summary_rows(pools_by_task(results, [lost])) if row["metric"] == "eta")
    assert (eta["value"], eta["seeds"], eta["seeds_without_result"]) == (0.5, 2, 1)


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
