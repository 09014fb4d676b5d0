import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from accelerate.state import AcceleratorState
from toys import copy_task, write_jsonl

from pgchat import load_pipeline
from pgchat.cli.main import main

# Tensors this small gain nothing from a second thread, and on a busy machine it slows them down.
torch.set_num_threads(1)

TINY_RECIPE = """
model: {embedding_size: 16, hidden_size: 24, attention_size: 24}
training: {batch_size: 32, learning_rate: 0.02, epochs: 10, decay_fraction: 0.3, eval_steps: 100}
generation: {num_beams: 6, num_clusters: 2, min_new_tokens: 1, max_new_tokens: 12}
"""


@pytest.fixture(autouse=True)
def fresh_accelerator():
    """Accelerate's state is global, and an earlier test or a session's fixture may have trained."""
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture(scope="session", autouse=True)
def own_vector_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGCHAT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def reference_data():
    """Finds a folder of other tools' output, which is not in the repository, or skips the test."""
    root = Path(os.environ.get("PGCHAT_REFERENCE_DATA", Path(__file__).parents[2] / "shared" / "data"))

    def folder(name):
        if not (root / name).is_dir():
            pytest.skip(f"there is no {root / name}; PGCHAT_REFERENCE_DATA names its parent folder")
        return root / name

    return folder


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """A folder with recipe.yaml and the copy task prepared in data/. Each xdist worker makes its own."""
    folder = tmp_path_factory.mktemp("workspace")
    (folder / "recipe.yaml").write_text(TINY_RECIPE)
    samples = write_jsonl(folder / "samples.jsonl", copy_task(0, 600))
    assert main(["prepare", "files", str(samples), "--out", str(folder / "data"), "--num-proc", "1"]) == 0
    return folder


@pytest.fixture(scope="session")
def train_command(workspace):
    def command(out, *flags):
        paths = ["--recipe", workspace / "recipe.yaml", "--data", workspace / "data", "--out", out]
        return ["train", *map(str, [*paths, *flags])]

    return command


@pytest.fixture(scope="session")
def tiny_checkpoint(workspace, train_command):
    assert main(train_command(workspace / "model")) == 0
    return workspace / "model"


@pytest.fixture(scope="session")
def tiny_chat(tiny_checkpoint):
    return load_pipeline(tiny_checkpoint, device="cpu")


@pytest.fixture
def on_two_processes():
    """Runs `accelerate launch` with two real CPU processes on the loopback address."""

    def launch(*arguments):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        options = f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}"
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        settings = {"GLOO_SOCKET_IFNAME": loopback, "ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1"}
        done = subprocess.run(
            [Path(sys.executable).with_name("accelerate"), "launch", *options.split(), *map(str, arguments)],
            env=os.environ | settings,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return launch
