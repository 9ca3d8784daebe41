import json
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("supervisor")]


@pytest.fixture(scope="module")
def outcomes():
    printed = subprocess.check_output([sys.executable, "-m", "tests.deploy.trouble"], text=True)
    return json.loads(printed.splitlines()[-1])


def test_a_worker_that_keeps_crashing_fails_the_run_with_its_own_traceback(outcomes):
    assert outcomes["loop"]["error"].startswith("actor-0 failed 2 times in a row")
    assert "in fail\n" in outcomes["loop"]["error"]
    assert "KeyError: 'its own key'" in outcomes["loop"]["error"]


def test_losing_a_node_is_no_crash(outcomes):
    assert "error" not in outcomes["nodes"]
    assert outcomes["nodes"]["causes"][0].startswith("its process died")


@pytest.mark.parametrize(
    ("trouble", "cause"), [("hang", "a call took over 2 s"), ("freeze", "it was silent for 3 s")]
)
def test_a_stuck_worker_is_replaced_and_gives_up_the_only_cpu(outcomes, trouble, cause):
    assert outcomes[trouble] == {"causes": [cause], "names": ["actor-0.1"]}


def test_asking_for_more_than_any_node_has_is_an_error_that_names_it(outcomes):
    assert "it needs 3 CPUs, and the largest node has 1" in outcomes["large"]["error"]


def test_an_added_actor_may_wait_for_room_and_finishes_its_work_before_it_goes(outcomes):
    assert outcomes["resize"] == {"kept": 2, "answers": ["done"], "incarnations": [0, 1]}
