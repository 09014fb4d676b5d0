import os

import pytest

from pgchat.evaluation.meteor import meteor_score


@pytest.fixture
def jar(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "meteor.jar").touch()
    return tmp_path / "meteor.jar"


def install_java(folder, script):
    (folder / "java").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "java").chmod(0o755)


def test_the_jar_gets_cleaned_text_and_equally_many_references(tmp_path, jar):
    record = 'shift 3; { cat "$1" "$2"; shift 2; echo "$@"; } > "$0.input"'
    install_java(tmp_path, f"{record}; echo 'Final score:  0.25'")
    assert meteor_score(["It's\nred!", "B"], [["C"], ["D", "E"]], jar) == 0.25
    seen = (tmp_path / "java.input").read_text().splitlines()
    assert seen == ["it 's red !", "b", "c", "c", "d", "e", "-r 2 -l en -norm"]


def test_a_failure_gives_javas_reason(tmp_path, jar):
    install_java(tmp_path, "echo 'corrupt jarfile' >&2; exit 1")
    with pytest.raises(ValueError, match="corrupt jarfile"):
        meteor_score(["a"], [["a"]], jar)


def test_a_missing_jar_or_java_is_named(tmp_path, jar, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="no METEOR jar"):
        meteor_score(["a"], [["a"]], tmp_path / "other.jar")
    with pytest.raises(FileNotFoundError, match="needs Java"):
        meteor_score(["a"], [["a"]], jar)
