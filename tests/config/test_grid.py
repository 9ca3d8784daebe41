import pytest

from farreach.config.grid import expand
from farreach.core.errors import InputError


def test_every_combination_appears_once_with_the_fixed_keys():
    points = expand(["seed=0,1", "budget.updates=9", "actors.count=2, 4"])
    assert [point.label for point in points] == [
        "seed-0-count-2",
        "seed-0-count-4",
        "seed-1-count-2",
        "seed-1-count-4",
    ]
    assert points[1].overrides == {"seed": "0", "budget.updates": "9", "actors.count": "4"}
    assert points[1].varied == {"seed": "0", "actors.count": "4"}


def test_no_words_make_one_point():
    (point,) = expand([])
    assert (point.overrides, point.label) == ({}, "")


def test_a_comma_in_a_list_or_a_url_belongs_to_the_value():
    url = "redis://:pass,word@host"
    points = expand(["hidden=[8,8],[16,16]", f"replay.redis_url={url}"])
    assert [point.overrides["hidden"] for point in points] == [[8, 8], [16, 16]]
    assert {point.overrides["replay.redis_url"] for point in points} == {url}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["seed=1,"], "empty or repeated"),
        (["seed=1,1"], "empty or repeated"),
        (["seed"], "KEY=VALUE"),
        ([f"key{index}=0,1" for index in range(60)], "limit is 1000"),
    ],
)
def test_a_mistaken_grid_is_refused(words, message):
    with pytest.raises(InputError, match=message):
        expand(words)
