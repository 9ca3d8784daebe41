import ctypes.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np
import pytest

from farreach.bench import rendering
from farreach.envs.arm.task import ArmConfig, Reach
from farreach.envs.rendering.layer import Layer, over

SCENE = """
<mujoco><worldbody>
  <camera name="eye" pos="0.2 -1 0.6" xyaxes="1 0.2 0 -0.1 0.5 1" fovy="50"/>
  <geom type="box" size="0.2 0.1 0.15" pos="-0.15 0.1 0" euler="10 20 30" rgba="1 0 0 1"/>
  <geom type="capsule" size="0.07 0.2" pos="0 -0.1 0" euler="0 70 0" rgba="0 1 0 1"/>
  <geom type="cylinder" size="0.1 0.6" pos="0.3 0.1 0.3" rgba="0 0 1 1"/>
  <geom type="sphere" size="0.12" pos="-0.2 0 0.4" rgba="0 0 1 1"/>
</worldbody></mujoco>"""
WHITE = np.full((2, 2, 3), 255, np.uint8)


def posed(xml):
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


def test_pictures_agree_with_mujocos_own_rays():
    model, data = posed(SCENE)
    layer = Layer(model, "eye", range(4), ())
    poses = (np.tile(field, (40, 1, 1)) for field in (data.geom_xpos, data.geom_xmat))
    pictures = layer.draw(*poses, WHITE, 48)
    across = (np.arange(48) - 23.5) / 24 * np.tan(np.radians(25))
    expected, hit = np.full((48, 48), -1), np.zeros(1, np.int32)
    for row, column in np.ndindex(48, 48):
        ray = data.cam_xmat[0].reshape(3, 3) @ (across[column], -across[row], -1)
        if mujoco.mj_ray(model, data, data.cam_xpos[0], ray, None, 1, -1, hit) >= 0:
            expected[row, column] = min(hit[0], 2)
    # The cylinder leaves the frame, so this also shows that no tile spills into the next.
    for picture in pictures:
        drawn = np.where(picture[..., 3] > 100, picture[..., :3].argmax(axis=-1), -1)
        for colour in range(3):
            ours, theirs = drawn == colour, expected == colour
            assert (ours & theirs).sum() / (ours | theirs).sum() > 0.87


def test_a_painted_geom_wears_its_picture_upright():
    model, data = posed(
        '<mujoco><worldbody><camera name="eye" pos="0 -2 0" xyaxes="1 0 0 0 0 1"/>'
        '<geom type="box" size="0.7 0.1 0.7"/></worldbody></mujoco>'
    )
    paint = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (0, 0, 0)]], np.uint8)
    layer = Layer(model, "eye", [0], [0])
    picture = layer.draw(data.geom_xpos[None], data.geom_xmat[None], paint, 16)[0]
    np.testing.assert_array_equal(picture[4::7, 4::7, :3] > 100, paint > 100)


def test_a_partly_covered_pixel_mixes_with_what_is_behind():
    front = np.array([[[(0, 0, 0, 0), (100, 0, 0, 128), (9, 8, 7, 255)]]], np.uint8)
    mixed = over(front, np.full((1, 1, 3, 3), 200, np.uint8))
    np.testing.assert_allclose(mixed[0, 0], [(200, 200, 200), (200, 100, 100), (9, 8, 7)], atol=1)


def test_many_simulations_draw_real_frames_in_turn_from_any_thread_and_after_others_close():
    task = Reach(ArmConfig(), {})
    pairs = task.training_pairs(np.random.default_rng(0), 3)
    alive = [task.simulate(3, domain) for domain in range(6)]
    expected = [simulation.reset(pairs, 0).observation for simulation in alive]
    assert all(((p[..., 0] > 150) & (p[..., 1] < 50)).mean() > 0.05 for p in expected)
    with ThreadPoolExecutor(3) as threads:
        drawn = list(threads.map(lambda each: each.reset(pairs, 0).observation, alive))
        for simulation in alive:
            simulation.close()
        later = threads.submit(lambda: Reach(ArmConfig(), {}).simulate(3).reset(pairs, 0)).result()
    np.testing.assert_array_equal(drawn, expected)
    np.testing.assert_array_equal(later.observation, expected[0])


DRAW = """
import mujoco, numpy, os, psutil
from farreach.envs.arm.task import ArmConfig, Reach
from farreach.envs.rendering import backend
task = Reach(ArmConfig(), {})
view = task.simulate(1).reset(task.training_pairs(numpy.random.default_rng(0), 1), 0)
assert ((view.observation[..., 0] > 150) & (view.observation[..., 1] < 50)).mean() > 0.05
assert os.environ.get("MUJOCO_GL") or "PYOPENGL_PLATFORM" not in os.environ
names = [open(f"/proc/self/task/{t.id}/comm").read() for t in psutil.Process().threads()]
assert not [name for name in names if "llvmpipe" in name], names
print(backend())
"""
NO_LIBRARIES = """
import ctypes, re
load = ctypes.CDLL.__init__
def refuse(self, name, *rest, **named):
    if re.search("EGL|OSMesa|libGL|libOpenGL", str(name)):
        raise OSError(f"{name}: cannot open shared object file")
    load(self, name, *rest, **named)
ctypes.CDLL.__init__ = refuse
import numpy
from farreach import InputError
from farreach.envs.arm.task import ArmConfig, Push
task = Push(ArmConfig(observation="state"), {})
task.simulate(1).reset(task.training_pairs(numpy.random.default_rng(0), 1), 0)
try:
    Push(ArmConfig(), {})
except InputError as error:
    print(error)
"""


def output(script, **variables):
    unset = ("DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM", "CUDA_VISIBLE_DEVICES", "LP_NUM_THREADS")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.skipif(
    not all(map(ctypes.util.find_library, ("EGL", "OSMesa"))),
    reason="apt install libegl1 libgl1 libosmesa6",
)
@pytest.mark.parametrize(
    ("variables", "found"),
    [
        ({"CUDA_VISIBLE_DEVICES": "0"}, "egl"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "osmesa"),  # a worker without a GPU keeps off the others'
        ({"__EGL_VENDOR_LIBRARY_FILENAMES": "/nonexistent"}, "osmesa"),  # EGL without a driver
    ],
)
def test_a_back_end_is_found_without_a_display_and_starts_no_threads(variables, found):
    assert output(DRAW, **variables).startswith(f"{found}: ")


@pytest.mark.slow
@pytest.mark.parametrize("chosen", ["", "osmesa"])
def test_triton_is_loaded_before_mesa_since_the_other_order_crashes(tmp_path, chosen):
    (tmp_path / "triton.py").write_text("import sys; print('OpenGL' in sys.modules)")
    script = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import farreach.envs{DRAW}"
    assert output(script, MUJOCO_GL=chosen).startswith("False")


@pytest.mark.slow
def test_without_any_library_states_work_and_pictures_name_what_to_install():
    assert "apt install libosmesa6" in output(NO_LIBRARIES)


def test_the_benchmark_gives_a_row_for_each_task_and_rate(monkeypatch):
    monkeypatch.setattr(rendering, "SIMULATIONS", 1)
    monkeypatch.setattr(rendering, "REPEATS", 1)
    rows = rendering.measure()
    assert len({(row["name"], row["metric"]) for row in rows}) == 12
    assert all(row["value"] > 0 for row in rows)
