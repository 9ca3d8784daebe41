"""Does what a page tells its reader to do, at a small budget."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.command_line import command
from tests.tiny import words

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?:Save it as `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# Of the reader's own shell and machine. A test brings its own environment, and any cluster.
SETTING_UP = (". .venv/bin/activate", "export ", "ray start ", "farreach doctor")


def in_this_process(*arguments):
    status, _, errors = command(*arguments)
    assert status == 0, errors


def follow(page, small, farreach=in_this_process):
    """In the working directory. `small(arguments)` gives the keys that shrink a command.

    A block after "Save it as `NAME`:" becomes that file. Gives the variables of the Python blocks.
    """
    variables = {}
    for name, language, text in BLOCK.findall((ROOT / page).read_text("utf-8")):
        if name:
            Path(name).write_text(text, "utf-8")
        elif language == "python":
            exec(compile(text, page, "exec"), variables)
        elif language == "sh":
            for line in text.replace("\\\n", " ").replace("$PWD", str(Path.cwd())).splitlines():
                if not line.startswith(SETTING_UP):
                    _run(shlex.split(line, comments=True), small, farreach)
    return variables


def _run(line, small, farreach):
    program, *arguments = line
    if program == "make":  # it would install, or run these tests
        subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
        return
    assert program == "farreach", f"no test runs {line}"
    keys = small(arguments)
    farreach(*[word for word in arguments if word.partition("=")[0] not in keys], *words(keys))
