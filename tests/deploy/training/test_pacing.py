import time
from contextlib import closing
from dataclasses import replace

import pytest

import farreach
from farreach.bench.actors import demand
from farreach.bench.child import Child
from farreach.config.load import load_experiment
from farreach.config.schema import Config, Replay
from farreach.core import machine
from farreach.core.errors import InputError
from farreach.deploy.training.pacing.actor_count import IDLE_SECONDS, ActorCount
from farreach.deploy.training.pacing.bottleneck import bottleneck
from farreach.deploy.training.pacing.pace import Reading
from farreach.replay.limiter import RateLimiter
from farreach.rundir.run import Run
from tests.tiny import MAZE, words

CONFIG = Config("", None, None)
# The learners could use 1,000 steps a second, of which an actor that mostly sleeps gives 200.
SLOW = Reading(200, 0.02, 0.0, 100, {"limiter": 0.8, "replay": 0.0, "evaluation": 0.0}, 5, 0.05)


def reading(waits=None, **changes):
    return replace(SLOW, waits=SLOW.waits | (waits or {}), **changes)


def auto(count=1, most=16, cores=2):
    return ActorCount(RateLimiter(10, 5000, 10_000, 50), count, most, cores, learner_cores=1)


@pytest.mark.parametrize(
    ("seen", "steps", "machine", "count", "limit"),
    [
        (SLOW, 6000, {}, 6, None),
        (SLOW, 6000, {"most": 4}, 4, "max"),
        (reading(actor_cores=1.0), 6000, {}, 2, "cores"),
        (reading(actor_cores=1.0), 6000, {"cores": None}, 6, None),
        (reading(storing=0.7), 6000, {}, 1, "storing"),
        (SLOW, 104_000, {}, 1, "soon"),
        (reading(learner_rate=0), 200, {}, 4, "soon"),  # the warm-up
        (reading(learner_rate=0, actor_rate=8000), 200, {}, 1, "soon"),
        (reading(actor_rate=0), 0, {}, 1, None),
        (reading({"limiter": 0.0}), 6000, {}, 1, None),
    ],
)
def test_actors_are_added_as_far_as_they_help(seen, steps, machine, count, limit):
    policy = auto(**machine)
    assert (policy.decide(seen, steps, start_seconds=3, now=1), policy.limit) == (count, limit)


def test_idle_actors_go_after_a_while_and_enough_stay_for_the_busiest_phase():
    policy, counts = auto(count=12), []
    for second in range(3 * int(IDLE_SECONDS)):
        phase = reading({"limiter": 0.0}, learner_rate=100 if second % 10 < 2 else 20)
        counts.append(policy.decide(phase, 6000, start_seconds=3, now=second))
    assert set(counts[: int(IDLE_SECONDS)]) == {12}
    assert set(counts[int(IDLE_SECONDS) + 1 :]) == {6}


@pytest.mark.parametrize(
    ("seen", "limit", "role", "key"),
    [
        (SLOW, "fixed", "actors", "actors.count"),
        (SLOW, "max", "actors", "actors.max"),
        (SLOW, "cores", "actors", "ray.address"),
        (SLOW, None, "actors", ""),
        (reading({"limiter": 0.1}), "max", "learners", "learners.device"),
        (reading({"limiter": 0.2, "replay": 0.5}), None, "replay", "replay.shards"),
        (reading(storing=0.7), "storing", "replay", "replay.shards"),
        (reading(driver_cores=0.9), "fixed", "driver", "actors.simulations"),
        (reading({"evaluation": 0.9}), None, "evaluator", "evaluation.interim_episodes"),
    ],
)
def test_the_bottleneck_is_named_with_a_key_that_its_advice_explains(seen, limit, role, key):
    found = bottleneck(seen, CONFIG, limit, gpu=False)
    assert (found.role, found.key) == (role, key)
    assert key in found.advice


def test_actors_that_wait_for_a_log_in_redis_call_for_more_servers():
    config = replace(CONFIG, replay=Replay(redis_url="redis://db"))
    assert bottleneck(reading(storing=0.7), config, None, gpu=False).key == "replay.redis_url"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"actors.count": "many"}, "actors.count: should be a whole number or 'auto', not 'many'"),
        ({"actors.count": 0}, "actors.count is auto, or from 1 to 4,096"),
        ({"actors.count": 9, "actors.max": 8}, "from 1 to actors.max=8, and not 9"),
        ({"learners.gpus": 0.5, "learners.count": 2}, "need a GPU each"),
    ],
)
def test_counts_that_cannot_be_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load_experiment("point-maze", keys)


def test_an_unset_count_is_auto():
    assert load_experiment("point-maze", {"actors.count": None}).config.actors.count == "auto"


@pytest.mark.long
def test_a_run_behind_a_slow_simulator_gains_actors_and_keeps_its_ratio(tmp_path):
    keys = MAZE | {"runtime": "ray", "actors.max": 2, "replay.shards": 1, "actors.simulations": 1}
    keys |= {"budget.updates": 100_000, "budget.steps_per_update": 2, "budget.warmup_steps": 20}
    keys |= {"evaluation.interim": 1999, "learners.block": 50}
    keys |= {"learners.cpus": max(1, machine.usable_cpus() - 1)}  # so that it starts with one actor
    arguments = ["point-maze", *demand.settings(0.05), *words(keys)]
    with closing(Child(arguments, tmp_path)) as child:

        def said(words):
            return any(words in line for line in child.lines)

        def logged_losses():
            return any("losses" in record for record in Run(tmp_path).metrics)

        verdict = "Bound by the actors, with 2 actors. Raise actors.max."
        while not (
            said(verdict)
            and said("of actor-1.0 is")
            and said("Success at update")
            and logged_losses()
        ):
            assert child.running(), "\n".join(child.lines)
            time.sleep(0.1)
        child.process.terminate()
        child.wait()
    records = Run(tmp_path).metrics
    assert [record["count"] for record in records if record["kind"] == "actors"] == [2]
    due = [
        20 + 2 * record["updates"] - record["env_steps"] for record in records if "losses" in record
    ]
    assert due
    assert all(abs(steps) <= 2 * 100 + 3 * 10 for steps in due)  # two blocks, and the slack
    assert "What bound the speed" in farreach.report(tmp_path).read_text()
