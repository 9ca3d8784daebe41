import pytest

from farreach.config import inputs
from farreach.config.load import load_experiment, parse_overrides
from farreach.core.errors import InputError
from farreach.deploy.training.plan import make_plan
from farreach.learners.sac.hindsight import SACConfig
from farreach.registry import PRESETS

MAZE = "#####\n#...#\n#####\n"


def load(*words, source="point-maze"):
    return load_experiment(source, parse_overrides(words))


@pytest.fixture
def from_text(tmp_path):
    def loaded(text, *words):
        (tmp_path / "own.yaml").write_bytes(text.encode())
        return load(*words, source=tmp_path / "own.yaml")

    return loaded


NEED_INPUT = {"dataset", "ogbench", "gym", "gym-objects", "gym-pictures", "scene"}
NEED_INPUT |= {"scene-legs", "gym-legs"}


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - NEED_INPUT))
def test_a_presets_full_config_is_valid_input_and_means_the_same(preset, from_text):
    experiment = load(source=preset)
    assert from_text(experiment.files()["config.yaml"].decode()).config == experiment.config
    assert make_plan(experiment).shard_bytes > 0


def test_exponents_are_numbers_in_files_and_on_the_command_line(from_text):
    text = "preset: point-maze\nagent: {learning_rate: 3e-4}\nbudget.updates: 1e6\n"
    for experiment in (from_text(text), load("agent.learning_rate=3e-4", "budget.updates=1e6")):
        config = experiment.config
        assert (config.agent.learning_rate, config.budget.updates) == (0.0003, 1_000_000)


@pytest.mark.parametrize("name", ["1e5", "007", "no", "a: b # c", "é<b>"])
def test_a_name_stays_as_it_was_typed(name, from_text):
    experiment = load(f"name={name}")
    assert from_text(experiment.files()["config.yaml"].decode()).config.name == name


def test_a_file_from_windows_gives_the_clean_result(from_text):
    clean = "preset: point-maze\nseed: 3\nactors:\n  count: 2\nreplay:\n"
    assert from_text("\ufeff" + clean.replace("\n", " \r\n")).config == from_text(clean).config


def test_later_layers_win_and_by_method_holds_for_its_method_alone(from_text):
    text = "preset: point-maze\nseed: 1\nby_method: {sac: {seed: 2}}\n"
    seeds = [
        from_text(text, *words).config.seed
        for words in ([], ["method=sac"], ["method=sac", "seed=3"])
    ]
    assert seeds == [1, 2, 3]


def test_a_files_inputs_are_beside_it_and_an_overrides_in_the_working_directory(
    tmp_path, from_text, monkeypatch
):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    (tmp_path / "m.txt").write_text(MAZE)
    (tmp_path / "here/m.txt").write_text(MAZE + "\n")
    text = "preset: point-maze\ntask: {maze: m.txt}\n"
    assert from_text(text).inputs == {"inputs/m.txt": MAZE.encode()}
    assert from_text(text, "task.maze=m.txt").inputs == {"inputs/m.txt": MAZE.encode() + b"\n"}


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("budget.update=5", r"'budget.update'.*nearest known one is 'budget.updates'"),
        ("shards=5", r"nearest known one is 'replay.shards'"),
        ("task.mase=rooms", r"nearest known one is 'task.maze'"),
        ("method=cqn", r"nearest known one is 'cqm'"),
        ("method=mine:Mine", r"named as FILE.py:CLASS"),
        ("preset=grid", r"preset is no override"),
        ("seed", r"Expected KEY=VALUE"),
        ("seed=-1", r"seed: should be greater than or equal to 0"),
        ("seed=1.5", r"seed: should be a valid integer"),
        ("budget.steps_per_update=nan", r"budget.steps_per_update: should be a finite number"),
        ("runtime=local", r"runtime: should be 'ray' or 'inline'"),
        ("budget=5", r"budget is a section"),
        ("task.maze=room", r"No such file.*built-in ones are .*rooms"),
        ("replay.capacity=100", r"replay.capacity=100 is too small.*Raise it to \d+"),
        ("learners.count=7", r"cannot be cut into 7 equal parts"),
        ("method=pa-sf", r"(?i)picture"),
    ],
)
def test_a_bad_override_is_refused_by_name(word, message):
    with pytest.raises(InputError, match=message):
        make_plan(load(word))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold keys and values"),
        ("seed: 1\n", "has no task.name"),
        ("preset: point-maze\nseed: 1\nseed: 2\n", "line 3.*seed is given twice"),
        (
            "preset: point-maze\nactors.count: 1\nactors: {count: 2}\n",
            "actors.count is given twice",
        ),
        ("preset: point-maze\nactors:\n\tcount: 2\n", "line 3"),
        ("preset: point-maze\nseed: true\n", "seed: should be a number"),
        ("preset: point-maze\nformat: 3\n", "Upgrade farreach"),
        ("preset: point-maze\nseed: !!python/object/apply:os.getpid []\n", "not valid YAML"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(from_text, text, message):
    with pytest.raises(InputError, match=message):
        from_text(text)


def test_an_input_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(inputs.MAX_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 32 MiB"):
        load(f"task.maze={tmp_path / 'huge.txt'}")


@pytest.mark.parametrize(
    "url", ["redis://me:hunter2@db:1/0", "rediss://db/0?password=hunter2&ssl_ca_certs=/a.pem"]
)
def test_a_redis_password_is_not_in_the_config_copy(url):
    experiment = load(f"replay.redis_url={url}")
    assert experiment.config.replay.redis_url == url
    assert b"db" in experiment.files()["config.yaml"]
    assert b"hunter2" not in experiment.files()["config.yaml"]
    assert "hunter2" not in repr(experiment)


@pytest.mark.parametrize(
    "url", ["redis://:hunter2/x@db", "redis://:12#hunter2@db", "hunter2@db:1", "redis://hunter2@db"]
)
def test_a_malformed_redis_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="must look like") as refusal:
        load(f"replay.redis_url={url}")
    assert "hunter2" not in str(refusal.value)


def test_a_url_without_its_key_is_not_quoted():
    with pytest.raises(InputError, match="but got a URL"):
        load("rediss://:hunter2@db/0?ssl_ca_certs=/a.pem")


def test_a_list_without_its_brackets_is_told_how_to_be_written():
    with pytest.raises(InputError, match=r"task.bins: should be a list in brackets.*'4,8'"):
        load("task.bins=4,8", source="grid")


def test_a_key_of_a_lists_items_names_the_list():
    with pytest.raises(InputError, match=r"item of the list task\.domains"):
        load("task.domains.name=x", source="reach")


def test_a_presets_agent_keys_follow_it_only_to_methods_with_the_same_keys():
    assert load("method=skew-fit", source="reach").config.agent == load(source="reach").config.agent
    assert load("method=sac", source="reach").config.agent == SACConfig()
