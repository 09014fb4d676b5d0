import subprocess
import sys

from pgchat.files.writing import staged

WRITER = """
import pathlib, sys
from pgchat.files.writing import staged
with staged(pathlib.Path(sys.argv[1])) as path:
    path.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def write(path):
    with staged(path) as file:
        file.write_text("whole")


def test_the_next_write_clears_a_killed_process_s_scratch_folder_but_not_a_live_one_s(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write(tmp_path / "out")
        assert [path.read_text() for path in tmp_path.glob(".*.saving/*/out")] == ["half"]
        writer.kill()
    write(tmp_path / "other")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other", "out"]


def test_only_scratch_folders_are_cleared(tmp_path):
    for name in (".notes.saving", ".out.a1b2c3d4.saving"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").touch()
    (tmp_path / ".about-to-be-locked.a1b2c3d4.saving").mkdir()
    write(tmp_path / "out")
    kept = {path.name for path in tmp_path.iterdir()}
    assert kept == {".notes.saving", ".about-to-be-locked.a1b2c3d4.saving", "out"}
