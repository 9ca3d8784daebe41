import io
import shutil
import zipfile

import mujoco
import numpy as np
import pytest
from PIL import Image

from farreach.actors.soundness import require_sound
from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.envs.scene import archive
from tests.outside_envs import falling_boxes

SCENE = """<mujoco>
  <compiler meshdir="../meshes" texturedir="textures"/>
  <option gravity="0 0 0"/>
  <include file="parts/assets.xml"/>
  <asset>
    <texture name="flag" type="2d" file="flag.png"/>
    <material name="flag" texture="flag"/>
    <material name="lime" rgba="0 1 0 1"/>
  </asset>
  <worldbody>
    <camera name="top" pos="0 0 1.5"/>
    <geom name="floor" type="plane" size="0 0 1" pos="0 0 -0.3"/>
    <geom name="sign" type="box" size=".1 .1 .01" pos="-.4 .4 0" material="flag"/>
    <geom name="egg" type="ellipsoid" size=".12 .05 .05" pos=".4 .4 0" material="lime"/>
    <geom name="post" type="cylinder" size=".08 .1" pos=".4 -.4 0"/>
    <include file="parts/slider.xml"/>
    <!--world-->
  </worldbody>
  <actuator>
    <position name="x" joint="x" kp="400" dampratio="1" ctrlrange="-.5 .5"/>
    <position name="y" joint="y" kp="400" dampratio="1" ctrlrange="-.5 .5"/>
  </actuator>
  <keyframe><key name="aside" qpos="-.2 .1"/></keyframe>
</mujoco>"""
ASSETS = '<mujoco><asset><mesh name="wedge" file="wedge.obj"/></asset></mujoco>'
SLIDER = """<mujoco><body name="slider">
  <joint name="x" type="slide" axis="1 0 0" range="-.5 .5"/>
  <joint name="y" type="slide" axis="0 1 0" range="-.5 .5"/>
  <geom name="wedge" type="mesh" mesh="wedge" rgba="1 0 0 1"/><site name="tip" pos="0 0 .1"/>
</body></mujoco>"""
WEDGE = "v -.1 -.1 0\nv .1 -.1 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n"
KEYS = {"goal_site": "tip", "table": ["floor"], "objects": ["post"]}


@pytest.fixture
def folder(tmp_path):
    files = {"robot/scene.xml": SCENE, "robot/parts/slider.xml": SLIDER, "meshes/wedge.obj": WEDGE}
    for name, text in (files | {"robot/parts/assets.xml": ASSETS}).items():
        (tmp_path / "own" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "own" / name).write_text(text)
    (tmp_path / "own/robot/textures").mkdir()
    flag = np.array([[(0, 0, 255), (255, 255, 0)]] * 2, np.uint8).repeat(8, 0).repeat(8, 1)
    Image.fromarray(flag).save(tmp_path / "own/robot/textures/flag.png")
    return tmp_path / "own"


def experiment(folder, edit=("", ""), **keys):
    (folder / "robot/scene.xml").write_text(SCENE.replace(*edit))
    return load_experiment(
        "scene", {"task": {"mjcf": str(folder / "robot/scene.xml")} | KEYS | keys}
    )


def started(task, count=4, domain=0):
    pairs, simulation = (
        task.training_pairs(np.random.default_rng(0), count),
        task.simulate(count, domain),
    )
    return pairs, simulation, simulation.reset(pairs, 0)


def test_includes_meshes_and_textures_travel_with_the_config(folder, tmp_path):
    original = experiment(folder)
    seen = started(original.build_task())[2].observation
    shutil.rmtree(folder)
    for name, content in original.files().items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    copy = load_experiment(tmp_path / "config.yaml")
    assert copy.inputs == original.inputs
    assert np.array_equal(started(copy.build_task())[2].observation, seen)


def test_the_archive_changes_with_a_mesh_and_not_with_its_place(folder, tmp_path):
    packed = archive.pack(folder / "robot/scene.xml")
    assert archive.pack(shutil.copytree(folder, tmp_path / "moved") / "robot/scene.xml") == packed
    (folder / "meshes/wedge.obj").write_text(WEDGE.replace(".1", ".2"))
    assert archive.pack(folder / "robot/scene.xml") != packed


def test_each_kind_of_geom_is_drawn_where_rays_find_it_in_its_own_colours(folder):
    task = experiment(folder, arm=False, picture_size=96).build_task()
    picture = started(task, 1)[2].observation[0].astype(int)
    model = mujoco.MjModel.from_xml_path(str(folder / "robot/scene.xml"))
    data, hit, struck = mujoco.MjData(model), np.zeros(1, np.int32), np.zeros((96, 96), int)
    mujoco.mj_forward(model, data)
    slopes = np.tan(np.radians(22.5)) * np.linspace(-95, 95, 96) / 96
    for row, column in np.ndindex(96, 96):
        ray = np.array([slopes[column], -slopes[row], -1])
        mujoco.mj_ray(model, data, data.cam_xpos[0], ray, None, 1, -1, hit)
        struck[row, column] = hit[0]
    red, green, blue = picture.transpose(2, 0, 1)
    left, right = blue > red + green + 50, (np.minimum(red, green) > 130) & (blue < 60)
    masks = {"wedge": red > green + blue + 30, "egg": green > red + blue + 20, "sign": left | right}
    for name, mask in masks.items():
        true = struck == model.geom(name).id
        mask = mask & (struck != model.geom("post").id)
        assert (mask & true).sum() / (mask | true).sum() > 0.75, name
    sign = struck == model.geom("sign").id
    assert np.nonzero(left & sign)[1].max() < np.nonzero(right & sign)[1].min()


def test_a_fine_mesh_is_thinned_and_keeps_its_outline(folder):
    def ball(kind):
        asset = '<asset><mesh name="ball" builtin="sphere" params="4" scale=".2 .2 .2"/>'
        edited = SCENE.replace("<asset>", asset).replace(
            "<!--world-->", f'<geom {kind} pos="-.3 -.3 0" rgba="1 0 1 1"/>'
        )
        task = experiment(folder, (SCENE, edited)).build_task()
        red, green, blue = started(task, 1)[2].observation[0].astype(int).transpose(2, 0, 1)
        return np.minimum(red, blue) > green + 60

    mesh, sphere = ball('type="mesh" mesh="ball"'), ball('size=".2"')
    assert sphere.sum() > 100
    assert (mesh & sphere).sum() / (mesh | sphere).sum() > 0.8


def test_domains_repaint_the_named_geoms_and_leave_the_rest_and_the_physics(folder):
    task = experiment(folder, arm=False).build_task()
    (_, first, _), (_, second, _) = started(task, domain=0), started(task, domain=1)
    one, other = first.step(np.full((4, 2), 0.1)), second.step(np.full((4, 2), 0.1))
    assert np.array_equal(one.state, other.state)
    same = (one.observation == other.observation).all(axis=(0, 3))
    assert same[24, 24]
    assert same[8, 39]
    assert not same[39, 39]
    assert not same[24, 4]


def test_a_moving_table_moves(folder):
    table = {"pattern": "stripes", "colours": ["black", "white"], "moving": True}
    own = {"domains": [{"name": "belt", "table": table}], "train_domains": ["belt"]}
    _, simulation, start = started(experiment(folder, **own).build_task())
    assert (simulation.step(np.zeros((4, 2))).observation != start.observation).mean() > 0.02


def test_a_placed_camera_sees_what_the_same_one_in_the_scene_does(folder):
    own, placed = (
        started(experiment(folder, **keys).build_task())[2].observation
        for keys in ({"camera": "top"}, {"camera_position": [0, 0, 1.5]})
    )
    assert np.array_equal(own, placed)


@pytest.mark.parametrize("observation", ["pixels", "state"])
def test_arriving_looks_like_the_goal_and_nothing_survives_a_reset(folder, observation):
    ranges = [{"joint": "x", "low": -0.3, "high": 0.1}, {"joint": "y", "low": -0.2, "high": 0.2}]
    keys = {"goals": ranges, "action_repeat": 400, "arm": False}
    task = experiment(folder, observation=observation, **keys).build_task()
    pairs, simulation, start = started(task)
    assert start.observation.shape[1:] == task.spec.observation_shape
    assert start.error == pytest.approx(pairs.distance)
    end = simulation.step(pairs.goal / 0.5)
    assert end.error.max() < 1e-3
    assert np.abs(end.achieved.astype(float) - simulation.desired()).mean() < 0.01
    assert np.array_equal(simulation.reset(pairs, 0).observation, start.observation)


def test_relative_servos_hold_still_on_zero_and_add_actions_up(folder):
    keys = {"relative_servos": True, "action_scale": 0.1, "action_repeat": 400}
    task = experiment(folder, observation="state", keyframe="aside", **keys).build_task()
    simulation = task.simulate(1)
    simulation.reset(task.evaluation_pairs(np.random.default_rng(0), 1, 0.05, 1), 0)
    for push, x in ((0, -0.2), (1, -0.15), (1, -0.1)):
        view = simulation.step(np.array([[push, 0.0]]))
        assert view.state[0] == pytest.approx([x, 0.1, 0.1], abs=1e-3)


def test_pairs_keep_to_their_ranges_apart_and_out_of_obstacles(folder):
    starts = [{"joint": "x", "low": -0.3, "high": -0.1}]
    task = experiment(folder, observation="state", starts=starts, arm=False).build_task()
    pairs = task.training_pairs(np.random.default_rng(0), 300)
    assert (np.abs(pairs.start[:, 0] + 0.2) <= 0.1).all()
    assert not pairs.start[:, 1].any()
    assert np.ptp(pairs.start[:, 0]) > 0.15
    assert np.ptp(pairs.goal, axis=0).min() > 0.9
    assert pairs.distance.min() > 0.05
    assert np.linalg.norm(pairs.goal - (0.4, -0.4), axis=1).min() > 0.1  # the post


def test_diverged_physics_is_flagged(folder, monkeypatch):
    monkeypatch.chdir(folder)  # MuJoCo logs its warning to a file
    simulation = started(experiment(folder, observation="state").build_task(), 2)[1]
    assert simulation.step(np.array([[np.nan, 0], [0, 0]])).unstable.tolist() == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("memory", ["30K", "45K", "60K"])
def test_a_full_arena_is_unstable_and_is_refused_before_training(folder, monkeypatch, memory):
    def crowded(memory):
        boxes = falling_boxes(12, floor=-0.3)
        scene = f'{boxes}</worldbody><size memory="{memory}"/><option gravity="0 0 -9"/><worldbody>'
        chosen = experiment(folder, ("<!--world-->", scene), observation="state")
        return chosen.build_task()

    monkeypatch.chdir(folder)  # MuJoCo logs its warning to a file
    require_sound(crowded("1M"), "unseen", aligned=False)
    with pytest.raises(InputError, match=r"8 of 8 episodes.*<size memory"):
        require_sound(crowded(memory), "unseen", aligned=False)


def test_a_scene_saved_on_windows_is_the_same_task(folder):
    clean = started(experiment(folder).build_task())[2].observation
    (folder / "robot/parts/slider.xml").write_text(SLIDER.replace('"wedge" t', '"é" t'), "cp1252")
    saved = experiment(folder, (SCENE, "\ufeff" + SCENE.replace("\n", "  \r\n")))
    assert np.array_equal(started(saved.build_task())[2].observation, clean)


@pytest.mark.parametrize("name", ["scene.XML", "scene.mjcf"])
def test_the_scenes_suffix_makes_no_difference(folder, name):
    (folder / "robot/scene.xml").rename(folder / "robot" / name)
    with archive.unpacked(archive.pack(folder / "robot" / name)[1]) as scene:
        assert scene.compile().nmesh == 1


def test_a_mesh_whose_path_the_scene_strips_travels_too(folder):
    (folder / "robot/scene.xml").write_text(SCENE.replace("meshdir", 'strippath="true" meshdir'))
    (folder / "robot/parts/assets.xml").write_text(ASSETS.replace('file="', 'file="old/place/'))
    with archive.unpacked(archive.pack(folder / "robot/scene.xml")[1]) as scene:
        assert scene.compile().nmesh == 1


def test_a_zipped_folder_is_refused(folder):
    zipped = shutil.make_archive(str(folder / "mine"), "zip", folder, "robot")
    with pytest.raises(InputError, match="'robot' is not a MuJoCo XML file"):
        experiment(folder, mjcf=zipped).build_task()


def world(text):
    return "<!--world-->", text


HILL = '<hfield name="h" nrow="2" ncol="2" size="1 1 .1 .1"/></asset><worldbody><geom name="hill" type="hfield" hfield="h" pos="0 0 -2"/>'  # noqa: E501
ROPE = '<flexcomp name="rope" rigid="true" dim="1" count="3 1 1"/>'
X = {"joint": "x", "low": 0, "high": 0.1}


@pytest.mark.parametrize(
    ("edit", "keys", "message"),
    [
        (None, {"mjcf": None}, "Set task.mjcf"),
        (None, {"mjcf": "nowhere.xml"}, "cannot read .*nowhere.xml"),
        (("flag.png", "lost.png"), {}, "MuJoCo cannot load.*lost.png"),
        (None, {"mjcf": "."}, "Is a directory"),
        (("parts/slider", "parts/lost"), {}, "lost.xml"),
        (("</mujoco>", ""), {}, "MuJoCo cannot load"),
        (('type="box"', 'type="cube"'), {}, "MuJoCo cannot load.*cube"),
        (("<actuator>", '<actuator><motor name="m" joint="x"/>'), {}, "'m' has no ctrlrange"),
        ((SCENE[SCENE.index("<actuator>") : SCENE.index("<keyframe>")], ""), {}, "no actuator"),
        (None, {"goal_site": None}, "set task.goal_site or task.goal_body"),
        (None, {"goal_site": "top"}, "task.goal_site: the scene has no site 'top'. It has 'tip'"),
        (None, {"goal_site": None, "goal_body": "world"}, "Hardly any goal"),
        (None, {"keyframe": "home"}, "no keyframe 'home'. It has 'aside'"),
        (None, {"goals": [X | {"joint": "z"}]}, "task.goals: the scene has no joint 'z'"),
        (None, {"starts": [X | {"high": 30}]}, "goes only from -0.5 to 0.5"),
        (None, {"starts": [X | {"low": 0.2}]}, "low above its high"),
        (None, {"starts": [X | {"low": [0, 0, 0]}]}, "takes one number"),
        (None, {"starts": [X, X]}, "given twice"),
        (None, {"table": ["flor"]}, "task.table: the scene has no geom 'flor'. It has 'floor'"),
        (('name="post"', 'name="post" group="3"'), {}, "geom 'post' .* is not drawn"),
        (None, {"camera": "side"}, "no camera 'side'. It has 'top'"),
        (('<camera name="top" pos="0 0 1.5"/>', ""), {}, "Place one with task.camera_position"),
        (('name="top"', 'name="top" projection="fisheye"'), {}, "'top' is a fisheye"),
        (world(ROPE), {}, "flex 'rope' cannot be"),
        (("</asset>\n  <worldbody>", HILL), {}, "geom 'hill' is a height field"),
        (
            world('<geom size=".02" pos=".3 0 .02"/>'),
            {"goals": [X | {"low": 0.29, "high": 0.31}]},
            "overlap in nearly all",
        ),
    ],
)
def test_a_bad_scene_or_name_is_refused_with_its_cause(folder, edit, keys, message):
    with pytest.raises(InputError, match=message):
        experiment(folder, edit or ("", ""), **keys).build_task()


def test_an_absolute_path_is_refused_since_workers_would_lack_it(folder):
    with pytest.raises(InputError, match=r"wedge\.obj.*relative to the scene"):
        experiment(folder, ("../meshes", str(folder / "meshes"))).build_task()


def test_a_scene_over_the_limit_is_refused_packed_or_not(folder, monkeypatch):
    content = archive.pack(folder / "robot/scene.xml")[1]
    size = sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(content)).infolist())
    monkeypatch.setattr(archive, "MAX_BYTES", size - 1)
    with pytest.raises(InputError, match="over the limit"):
        archive.pack(folder / "robot/scene.xml")
    with pytest.raises(InputError, match="over the limit"), archive.unpacked(content):
        pass
