"""Training under kills, signals and a full disk."""

import multiprocessing
import os
import random
import shutil
import signal
import sys
import threading
from multiprocessing import popen_spawn_posix
from pathlib import Path

import pytest
import safetensors.torch
import torch
from forking import before_call, kill, linux_only, run_forked
from torch.utils.tensorboard import SummaryWriter
from toys import file_size_limit

from pgchat import load_pipeline
from pgchat.cli.main import main
from pgchat.data_scripts.preparation.prepared import PreparedData
from pgchat.training import loop

pytestmark = linux_only

FLAGS = ["--max-steps", 8, "--eval-steps", 3]


def outcome(run):
    tensors = safetensors.torch.load_file(run / "state.safetensors")
    names = sorted(path.name for path in run.iterdir())
    return names, safetensors.torch.save(tensors), (run / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def unbroken(train_command, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    assert run_forked(train_command(run, *FLAGS)) == 0
    return run


@pytest.mark.parametrize("processes", [1, 2])
def test_kills_at_any_moment_end_in_the_unbroken_run_s_weights(train_command, unbroken, tmp_path, processes):
    if processes > 1:
        unbroken = tmp_path / "unbroken"
        assert run_forked(train_command(unbroken, *FLAGS), processes) == 0
    run, rng = tmp_path / "run", random.Random(processes)
    command, renaming = train_command(run, *FLAGS, "--resume"), (Path, "replace")
    moments = [
        (1, renaming),  # before there is a state
        (rng.randint(4, 8), renaming),  # among the files of the first best model
        (rng.randint(4, 6), (loop, "update")),
        (2, (loop, "save_state")),  # between a better model and the state that knows of it
    ]
    for number, target in moments:
        killed = run_forked(command, processes, lambda n=number, t=target: before_call(n, kill, t))
        assert killed == -signal.SIGKILL
        if (run / "model.safetensors").exists():
            load_pipeline(run)
    assert run_forked(command, processes) == 0
    assert outcome(run) == outcome(unbroken)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_group_saves_first(train_command, unbroken, tmp_path, number):
    def prepare():
        before_call(2, lambda: os.killpg(0, number), (loop, "update"))

    assert run_forked(train_command(tmp_path, *FLAGS, "--loader-workers", 1), prepare=prepare) == 130
    assert loop.read_progress(tmp_path).step == 2
    assert main(train_command(tmp_path, *FLAGS, "--resume")) == 0
    assert outcome(tmp_path) == outcome(unbroken)


def test_a_signal_to_one_process_of_two_stops_both_at_the_same_step(train_command, tmp_path):
    def prepare():
        before_call(2, lambda: os.kill(os.getpid(), signal.SIGTERM), (loop, "update"))

    assert run_forked(train_command(tmp_path, *FLAGS), 2, prepare, prepared_rank=1) == 130
    assert loop.read_progress(tmp_path).step == 2


@pytest.mark.parametrize("saver", ["save_best", "save_state"])
def test_a_full_disk_leaves_the_last_good_checkpoint(
    train_command, unbroken, tmp_path, monkeypatch, capsys, saver
):
    run, save = shutil.copytree(unbroken, tmp_path / "run"), getattr(loop, saver)

    def on_a_full_disk(*arguments):
        with file_size_limit(30_000):
            save(*arguments)

    monkeypatch.setattr(loop, saver, on_a_full_disk)
    assert main(train_command(run, *FLAGS, "--max-steps", 12, "--resume")) == 1
    assert f"cannot write {run}" in capsys.readouterr().err.splitlines()[-1]
    assert outcome(run) == outcome(unbroken)


@pytest.mark.parametrize("stopped", [False, True])
def test_weights_that_turn_nan_replace_nothing(
    train_command, unbroken, tmp_path, monkeypatch, capsys, stopped
):
    run, update = shutil.copytree(unbroken, tmp_path / "run"), loop.update

    def spoiling(accelerator, model, *rest):
        loss = update(accelerator, model, *rest)
        model.generator.weight.data.fill_(torch.nan)
        if stopped:
            os.kill(os.getpid(), signal.SIGTERM)
        return loss

    monkeypatch.setattr(loop, "update", spoiling)
    assert main(train_command(run, *FLAGS, "--max-steps", 12, "--eval-steps", 3, "--resume")) == 1
    assert "diverged" in capsys.readouterr().err
    assert outcome(run) == outcome(unbroken)


def test_no_run_resumes_onto_other_data_or_another_first_model(
    train_command, workspace, unbroken, tiny_checkpoint, tmp_path, capsys
):
    first, data = (
        shutil.copytree(unbroken, tmp_path / "a"),
        shutil.copytree(workspace / "data", tmp_path / "b"),
    )
    command = train_command(
        tmp_path / "run", "--max-steps", 1, "--init-from", first, "--data", data, "--resume"
    )
    assert main(command) == 0
    shutil.copy(tiny_checkpoint / "model.safetensors", first)
    assert main(command) == 1 and "different --init-from" in capsys.readouterr().err
    shutil.copy(next(data.glob("data/validation*")), next(data.glob("data/train*")))
    assert main(command) == 1 and "different --data" in capsys.readouterr().err


def test_resuming_overwrites_no_folder_that_is_not_a_run(train_command, unbroken, tmp_path, capsys):
    model = shutil.copytree(unbroken, tmp_path / "model")
    os.truncate(model / "state.safetensors", 99)
    assert main(train_command(model, *FLAGS, "--resume")) == 1 and "damaged" in capsys.readouterr().err
    (model / "state.safetensors").unlink()
    assert main(train_command(model, *FLAGS, "--resume")) == 1 and "already exists" in capsys.readouterr().err


def test_sigterm_while_a_spawned_worker_starts_saves_first(train_command, tmp_path):
    def prepare():
        multiprocessing.set_start_method("spawn", force=True)
        launch = popen_spawn_posix.util.spawnv_passfds

        def launch_and_signal(path, arguments, descriptors):
            pid = launch(path, arguments, descriptors)
            if "--multiprocessing-fork" in arguments:
                os.killpg(0, signal.SIGTERM)
            return pid

        popen_spawn_posix.util.spawnv_passfds = launch_and_signal

    assert run_forked(train_command(tmp_path, *FLAGS, "--loader-workers", 1), prepare=prepare) == 130
    assert loop.read_progress(tmp_path).step == 1


def test_sigterm_to_every_process_of_a_job_saves_first(train_command, tmp_path):
    def signal_all(pids):
        for pid in pids:
            os.kill(pid, signal.SIGTERM)

    def from_outside():
        pids = [*(worker.pid for worker in multiprocessing.active_children()), os.getpid()]
        scheduler = multiprocessing.get_context("fork").Process(target=signal_all, args=[pids])
        scheduler.start()
        scheduler.join()

    def prepare():
        before_call(2, from_outside, (loop, "update"))

    assert run_forked(train_command(tmp_path, *FLAGS, "--loader-workers", 1), prepare=prepare) == 130
    assert loop.read_progress(tmp_path).step == 2


@pytest.mark.parametrize(
    "moment",
    [(loop, "save_state"), (PreparedData, "split"), (SummaryWriter, "__init__"), (loop, "update")],
    ids=["state", "cache", "new log", "log"],
)
def test_a_disk_that_fills_as_training_starts_gives_one_line(train_command, tmp_path, moment):
    reader, writer = os.pipe()  # the size limit would also apply to a captured stderr, which is a file
    full_disk = file_size_limit(10)

    def prepare():
        sys.stderr = os.fdopen(writer, "w", buffering=1)
        threading.excepthook, sys.unraisablehook = threading.__excepthook__, sys.__unraisablehook__
        before_call(1, full_disk.__enter__, moment)

    assert run_forked(train_command(tmp_path, "--max-steps", 8), prepare=prepare) == 1
    os.close(writer)
    with os.fdopen(reader) as stderr:
        lines = [line for line in stderr if not line.startswith("Step ")]
    assert len(lines) == 1 and f"cannot write {tmp_path}" in lines[0], "".join(lines)
