import numpy as np
import pytest

from farreach.core.errors import InputError
from farreach.envs.maze.text import MAX_SIDE, parse_maze

CLEAN = "#####\n#.>.#\n#.#.#\n#...#\n#####\n"


def test_each_character_is_a_cell():
    assert ["".join(row) for row in parse_maze(CLEAN.encode(), "m")] == CLEAN.split()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", " \t\n"),
        "\n \n" + CLEAN + "\n\n  ",
        CLEAN.rstrip(),
        "\ufeff\r\n" + CLEAN.replace("\n", "  \r\n") + "\r\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_maze(saved):
    assert np.array_equal(parse_maze(saved.encode(), "m"), parse_maze(CLEAN.encode(), "m"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ("#####\n#..#\n#####", "line 2: this row has 4 cells and others have 5"),
        ("####\n#...#\n#####", "line 1: this row has 4"),
        ("\n\n####\n#..#\n\n####", "line 5: this row has 0"),
        ("####\n#.G#\n####", "line 2: 'G' in column 3"),
        ("#####\n#. .#\n#####", "line 2: ' ' in column 3"),
        ("###\n#.#\n###", "at least two floor cells"),
        ("#####\n#...#\n#####\n#..##\n#####", "line 4: the maze is split"),
        ("..#\n##.", "line 2: the maze is split"),
        ("######\n#..>.#\n######", "line 2: the maze is split: the floor in column 5"),
        ("#####\n#.>.#\n#...#\n#####", "line 2: the door in column 3"),
        ("..>", "line 1: the door in column 3"),
        ("." * (MAX_SIDE + 1), "line 1: it is too large"),
        (".\n" * 100_000, f"line {MAX_SIDE + 1}: it is too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_maze_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=rf"mine\.txt.*{message}"):
        parse_maze(text.encode(), "mine.txt")


def test_another_encoding_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="save as UTF-8"):
        parse_maze(CLEAN.encode("utf-16"), "m")
