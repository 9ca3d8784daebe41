import os
import subprocess
import sys

from farreach.core.scratch import scratch_folder

HOLDER = """
import sys
from farreach.core.scratch import scratch_folder
with scratch_folder(sys.argv[1]) as folder:
    (folder / "token").touch()
    print(folder, flush=True)
    sys.stdin.read()
"""


def test_a_folder_is_cleared_once_its_process_is_dead_and_not_before(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], **pipes) as holder:
        held = tmp_path / holder.stdout.readline().strip()
        with scratch_folder(str(tmp_path)) as own, scratch_folder(str(tmp_path)) as second:
            assert set(tmp_path.iterdir()) == {held, own, second}
        holder.kill()
    assert list(tmp_path.iterdir()) == [held]
    with scratch_folder(str(tmp_path)) as own:
        assert list(tmp_path.iterdir()) == [own]
    assert not list(tmp_path.iterdir())


def test_other_users_folders_links_and_other_names_are_left_alone(tmp_path, monkeypatch):
    (work := tmp_path / "farreach-work").mkdir()
    (work / "notes").touch()
    (tmp_path / "farreach-scratch-link").symlink_to(work)
    with scratch_folder(str(tmp_path)):
        assert (tmp_path / "farreach-scratch-link/notes").exists()
    (theirs := tmp_path / "farreach-scratch-theirs").mkdir()
    monkeypatch.setattr(os, "geteuid", lambda: theirs.stat().st_uid + 1)
    with scratch_folder(str(tmp_path)):
        assert theirs.exists()
