"""Every import and module name that the user docs of pgchat 0.1.0 showed."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

DOCUMENTED = [
    ("pgchat", "load_pipeline"),
    ("pgchat", "cluster_beam_search"),
    ("pgchat", "GroundedChatPipeline"),
    ("pgchat", "PGChatConfig"),
    ("pgchat", "PGChatModel"),
    ("pgchat", "PGChatProcessor"),
    ("pgchat", "PGChatTokenizer"),
    ("pgchat.retrieval.documents", "read_document"),
    ("pgchat.evaluation.scoring", "score_replies"),
    ("pgchat.evaluation.table", "render_table"),
]


@pytest.mark.parametrize(("module", "name"), DOCUMENTED)
def test_a_documented_name_imports(module, name):
    assert callable(getattr(import_module(module), name))


def test_the_metric_path_names_a_file():
    from pgchat.evaluation import METRIC_PATH

    assert Path(METRIC_PATH).is_file()


def test_the_command_runs_as_a_module(tmp_path):
    command = [sys.executable, "-m", "pgchat.cli", "generate", "--help"]
    assert "--out" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
