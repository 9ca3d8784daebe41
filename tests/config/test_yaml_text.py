import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farreach.config import yaml_text
from farreach.config.load import load_experiment, parse_overrides
from farreach.core.errors import InputError
from farreach.deploy.jobs.patches import read_patch

SPELLINGS = [
    *("010", "08", "0x1F", "1_000", "+1", "1.10", "1e5", ".5", ".inf", "1:30", "1:30.5"),
    *("2024-01-01", "2024-13-45", "2024-01-01 10:00:00", "no", "Yes", "ON", "off", "="),
]
ALIASES = "".join(f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}], " for n in range(9))
MERGES = "".join(f"&a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}, " for n in range(9))
TOO_MUCH = {
    "lists": ("[" * 2000 + "]" * 2000, "64 levels"),
    "mappings": ("{a: " * 2000 + "}" * 2000, "64 levels"),
    "chain": (f"[&a0 [], {''.join(f'&a{n + 1} [*a{n}], ' for n in range(99))}]", "64 levels"),
    "dots": (f"{{{'a.' * 99}a: 1}}", "64 levels"),
    "aliases": (f"[&a0 [x], {ALIASES}]", "100,000 values"),
    "merges": (f"[&a0 {{x: 1}}, {MERGES}]", "100,000 values"),
    "itself": ("&a [*a]", "100,000 values"),
    "list": (f"[{'1,' * 2**19}]", "100,000 values"),
    "text": (f"[&a {'x' * 2**16}, {'*a,' * 99}]", "1 MiB of text"),
    "key": (f"{{? {'k' * 2000} : 1}}", "1,000 characters"),
}


@pytest.fixture
def from_text(tmp_path):
    def loaded(text):
        (tmp_path / "own.yaml").write_text(text)
        return load_experiment(tmp_path / "own.yaml")

    return loaded


@pytest.mark.parametrize("name", SPELLINGS)
def test_text_is_read_as_typed_and_stored_so(from_text, name):
    experiment = from_text(f"preset: gym\nname: {name}\ntask.domains:\n- name: 1.10\n")
    assert (experiment.config.name, experiment.config.task.domains[0].name) == (name, "1.10")
    assert from_text(experiment.files()["config.yaml"].decode()).config == experiment.config


def test_numbers_and_truths_are_read_as_on_the_command_line(from_text):
    config = from_text("preset: grid\nseed: 010\ntask.bins: [04, 010]\nray.dashboard: no").config
    assert (config.seed, config.task.bins, config.ray.dashboard) == (10, (4, 10), False)


@pytest.mark.parametrize("value", ["1:30", "2024-01-01", "yes"])
def test_what_is_no_number_is_refused_as_one(from_text, value):
    with pytest.raises(InputError, match=f"seed: should be a valid integer.*{value}"):
        from_text(f"preset: grid\nseed: {value}")


def test_keyword_arguments_are_plain_values_that_nobody_guessed(from_text):
    given = "{a: 1.10, b: 010, c: 1:30, d: 2024-01-01, e: 'no', f: false, on: 1_000}"
    experiment = from_text(f"preset: gym\ntask.kwargs: {given}")
    meant = {"a": 1.1, "b": "010", "c": "1:30", "d": "2024-01-01", "e": "no", "f": False}
    sent = pickle.loads(pickle.dumps(experiment.config.task.kwargs))
    assert repr(sent) == repr(meant | {"on": 1000})
    assert type(sent["a"]) is float
    assert from_text(experiment.files()["config.yaml"].decode()).config.task.kwargs == sent


@pytest.mark.parametrize("word", ["task.kwargs.wind=off", "task.reset_options=[{wind: off}]"])
def test_a_word_that_may_be_text_or_a_truth_is_refused_where_no_type_decides(word):
    with pytest.raises(InputError, match=r"wind: off could be text or a truth value"):
        load_experiment("gym", parse_overrides([word]))


def test_a_patch_is_read_as_kubectl_reads_it(tmp_path):
    (patch := tmp_path / "patch.yaml").write_text("all: {spec: {mode: 0400, hostIPC: no}}")
    assert read_patch(patch)["all"]["spec"] == {"mode": 256, "hostIPC": False}


TEXT = st.text() | st.sampled_from(SPELLINGS) | st.text("0189:._-+exo\n\t ")
SCALARS = TEXT | st.integers() | st.floats(allow_nan=False) | st.booleans() | st.none()


@pytest.mark.slow
@given(st.dictionaries(TEXT, SCALARS | st.lists(SCALARS, max_size=3), max_size=4))
def test_whatever_was_stored_reads_back(document):
    assert yaml_text.parse(yaml_text.dump(document).encode(), "config.yaml") == document


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_too_much_yaml_is_refused_with_the_limit(from_text, kind):
    text, limit = TOO_MUCH[kind]
    with pytest.raises(InputError, match=f"own.yaml .* limit of {limit}"):
        from_text(f"preset: gym\ntask.kwargs.x: {text}")
    with pytest.raises(InputError, match=f"task.kwargs.x .* limit of {limit}"):
        parse_overrides([f"task.kwargs.x={text}"])


@pytest.mark.parametrize(
    "overrides", [{"task.kwargs.x": [0] * 100_000}, {f"task.kwargs.{'a.' * 2000}a": 1}]
)
def test_a_config_that_would_not_read_back_is_refused_before_it_is_stored(overrides):
    with pytest.raises(InputError, match=r"The config .* limit"):
        load_experiment("gym", overrides)


def test_aliases_and_merges_of_an_ordinary_size_work(from_text):
    domains = "[&a {name: a, split: train, kwargs: {x: 1}}, {<<: *a, name: b}]"
    found = from_text(f"preset: gym\ntask.domains: {domains}").config.task.domains
    assert [(each.name, each.kwargs) for each in found] == [("a", {"x": 1}), ("b", {"x": 1})]
