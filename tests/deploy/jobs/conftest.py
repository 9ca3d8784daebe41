import json

import pytest

from tests.command_line import command

MAZE = "#######\r\n#.....#\r\n#.###.#\r\n#.....#\r\n#######\r\n"


@pytest.fixture(scope="session")
def farreach():
    """Runs the command line in this process, and gives its stdout, or on failure its stderr."""

    def run(*words, status=0):
        code, out, run.stderr = command(*words)
        assert code == status, run.stderr
        return run.stderr if status else out

    return run


@pytest.fixture(scope="session")
def dry_run(farreach):
    """The RayJobs and ConfigMaps of a submission."""

    def run(*words):
        flags = ["--kubernetes", "--image=farreach:test", "--dry-run", "--json"]
        return json.loads(farreach("submit", *words, *flags))

    return run


@pytest.fixture
def maze(tmp_path):
    path = tmp_path / "home" / "my $(maze) é.txt"
    path.parent.mkdir()
    path.write_bytes(MAZE.encode())
    return path
