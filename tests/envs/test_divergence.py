import mujoco
import pytest
from mujoco.batch import Batch, SimulationError

from farreach.envs.divergence import GuardedBatch, diverged
from tests.outside_envs import falling_boxes


def test_an_error_in_one_simulation_marks_it_alone_until_its_reset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file
    model = mujoco.MjModel.from_xml_string(
        '<mujoco><option integrator="implicit"/><size memory="88K"/><worldbody>'
        f'<geom type="plane" size="2 2 1"/>{falling_boxes(12)}</worldbody></mujoco>'
    )
    with pytest.raises(SimulationError):
        Batch(model, 1, nthread=1).step(nstep=100)
    batch = GuardedBatch(model, 2, nthread=1)
    batch.bind("qpos")[1, 2::7] = 9  # these boxes are still falling, and need no contacts
    batch.step(nstep=100)
    assert diverged(batch).tolist() == [True, False]
    batch.reset()
    assert not diverged(batch).any()
