import json
import math
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close
from toys import as_inputs, padded, toy_model, toy_sources

from pgchat import load_pipeline
from pgchat.cli.main import main
from pgchat.data_scripts.samples.files import read_samples
from pgchat.recipes.recipe import Recipe
from pgchat.training import loop
from pgchat.training.batches import epoch_batches
from pgchat.training.steps import accumulate_gradients

SCRIPT = Path(__file__).parents[2] / "train_accelerate.py"
STEPS_PER_EPOCH = 18


def state_of(run):
    return load_file(run / "state.safetensors")


def logged(run, tag):
    events = EventAccumulator(str(run / "logs")).Reload().Scalars(tag)
    return {event.step: event.value for event in events}


def test_an_epoch_has_every_row_once_and_little_padding():
    lengths = np.random.default_rng(0).integers(1, 500, 1003)
    batches = epoch_batches(lengths, 10, seed=0, epoch=0)
    assert sorted(np.concatenate(batches)) == list(range(1003))
    assert sum(lengths[batch].max() * len(batch) for batch in batches) < 1.1 * lengths.sum()
    assert not np.array_equal(batches[0], epoch_batches(lengths, 10, seed=0, epoch=1)[0])


def test_two_passes_of_four_give_the_gradient_of_one_of_eight():
    model, sources = toy_model(), toy_sources(0, 8)
    replies = [[*facts, 3] for _, facts in sources]

    def batch(rows):
        return as_inputs(sources[rows]) | {"labels": padded(replies[rows], -100)}

    whole = model(**batch(slice(8))).loss
    expected = torch.autograd.grad(whole, list(model.parameters()))
    loss = accumulate_gradients(Accelerator(cpu=True), model, [batch(slice(4)), batch(slice(4, 8))])
    assert loss == pytest.approx(whole.item())
    assert_close([parameter.grad for parameter in model.parameters()], list(expected))


def test_the_best_checkpoint_has_the_logged_perplexity(workspace, tiny_checkpoint, tiny_chat):
    rows = [row for path in workspace.glob("data/data/validation-*") for row in read_samples(path)]
    results = tiny_chat(rows, score_response=True)
    log_prob, length = (
        sum(row[name] for row in results) for name in ("response_log_prob", "response_length")
    )
    perplexities = logged(tiny_checkpoint, "validation/perplexity").values()
    assert math.exp(-log_prob / length) == pytest.approx(min(perplexities), rel=1e-4)
    assert len(logged(tiny_checkpoint, "train/loss")) == 10 * STEPS_PER_EPOCH


# A parallel model that outlives its process group hangs the exit, but only now and then.
WATCHED_SCRIPT = f"""
import gc, runpy, torch
destroy = torch.distributed.destroy_process_group
def checked(*arguments):
    assert torch.nn.parallel.DistributedDataParallel not in map(type, gc.get_objects())
    destroy(*arguments)
torch.distributed.destroy_process_group = checked
runpy.run_path({str(SCRIPT)!r}, run_name="__main__")
"""


def test_two_processes_train_as_one_does(train_command, on_two_processes, tmp_path, capsys):
    # 570 rows in batches of 569 leave one process with an empty share of the second batch.
    flags = ["--batch-size", 569, "--max-steps", 3, "--learning-rate", 0.001]
    (script := tmp_path / "watched.py").write_text(WATCHED_SCRIPT)
    printed = on_two_processes(
        script, *train_command(tmp_path / "two", *flags, "--accumulation-steps", 2)[1:]
    )
    assert main(train_command(tmp_path / "one", *flags)) == 0
    two, one = (json.loads(text.splitlines()[-1]) for text in (printed, capsys.readouterr().out))
    assert (two["processes"], one["processes"]) == (2, 1)
    assert two["best_perplexity"] == pytest.approx(one["best_perplexity"], rel=1e-5)
    moments = [
        {k: v for k, v in state_of(tmp_path / run).items() if k.endswith("/exp_avg")}
        for run in ("two", "one")
    ]
    assert_close(*moments, rtol=1e-3, atol=1e-6)


def test_stopping_in_epoch_2_and_resuming_gives_the_same_weights(train_command, tmp_path, monkeypatch):
    flags = ["--epochs", 3, "--eval-steps", 10, "--warmup-fraction", 0.5]
    assert main(train_command(tmp_path / "unbroken", *flags)) == 0
    steps, update = iter(range(1, 1000)), loop.update

    def interrupted(*arguments):
        if next(steps) == STEPS_PER_EPOCH + 5:
            os.kill(os.getpid(), signal.SIGTERM)
        return update(*arguments)

    monkeypatch.setattr(loop, "update", interrupted)
    assert main(train_command(tmp_path / "broken", *flags)) == 130
    assert main(train_command(tmp_path / "broken", *flags, "--resume")) == 0
    assert next(steps) == 3 * STEPS_PER_EPOCH + 1
    assert_close(state_of(tmp_path / "broken"), state_of(tmp_path / "unbroken"), rtol=0, atol=0)
    assert len({(run / "model.safetensors").read_bytes() for run in tmp_path.iterdir()}) == 1


def test_early_stopping_keeps_the_best_weights(train_command, tmp_path, monkeypatch, capsys):
    perplexities, weights = iter([9.0, 5.0, 6.0, 7.0, 1.0]), []

    def validate(_, model, __):
        weights.append(model.generator.weight.detach().clone())
        return next(perplexities)

    monkeypatch.setattr(loop, "validation_perplexity", validate)
    assert main(train_command(tmp_path / "run", "--eval-steps", 1, "--patience", 2)) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["steps"], summary["best_step"], summary["stopped_early"]) == (4, 2, True)
    assert torch.equal(load_pipeline(tmp_path / "run", device="cpu").model.generator.weight, weights[1].cpu())


def test_gradients_are_clipped(train_command, tmp_path):
    assert main(train_command(tmp_path / "run", "--max-steps", 1, "--max-grad-norm", 0.01)) == 0
    # After one step Adam's first moment is a tenth of the gradient.
    moments = [
        value.flatten() for name, value in state_of(tmp_path / "run").items() if name.endswith("/exp_avg")
    ]
    assert torch.cat(moments).norm().item() == pytest.approx(0.001, rel=1e-3)


def test_fine_tuning_in_mixed_precision_starts_from_the_checkpoint(
    train_command, tiny_checkpoint, tmp_path, capsys
):
    flags = ["--init-from", tiny_checkpoint, "--max-steps", 2, "--learning-rate", 1e-4, "--loader-workers", 1]
    assert (
        main(train_command(tmp_path / "run", *flags, "--mixed-precision", "bf16", "--saved-dtype", "float16"))
        == 0
    )
    assert json.loads(capsys.readouterr().out)["best_perplexity"] < 1.5
    before, after = (
        load_pipeline(path).model.embeddings.weight for path in (tiny_checkpoint, tmp_path / "run")
    )
    assert torch.equal(after, before.half().float())


def test_a_run_is_neither_overwritten_nor_resumed_with_other_settings(train_command, tiny_checkpoint, capsys):
    before = {path: path.read_bytes() for path in tiny_checkpoint.glob("*.*")}
    for flags, message in (([], "already exists"), (["--resume", "--seed", 1], "different seed")):
        assert main(train_command(tiny_checkpoint, *flags)) == 1
        assert message in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in tiny_checkpoint.glob("*.*")}


def test_a_diverged_run_stops_and_saves_no_model(train_command, tmp_path, capsys):
    assert main(train_command(tmp_path / "run", "--learning-rate", "inf")) == 1
    assert "diverged" in capsys.readouterr().err
    assert not (tmp_path / "run" / "model.safetensors").exists()
    assert all(tensor.isfinite().all() for tensor in state_of(tmp_path / "run").values())


def test_resuming_keeps_a_fitted_filter(train_command, workspace, tmp_path):
    run = tmp_path / "run"
    assert main(train_command(run, "--max-steps", 2)) == 0
    assert (
        main(["fit-filter", str(workspace / "samples.jsonl"), "--model", str(run), "--max-samples", "5"]) == 0
    )
    before = (run / "model.safetensors").read_bytes()
    assert main(train_command(run, "--max-steps", 6, "--resume")) == 0
    assert (run / "model.safetensors").read_bytes() != before
    assert load_pipeline(run).processor.dull_filter is not None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("generation: {min_p: 0.1}", "min_p"),
        ("generation: {beams: 2}", "beams"),
        ("model: {hidden_size: -1}", "hidden_size"),
    ],
)
def test_a_bad_recipe_is_refused_before_training(train_command, tmp_path, capsys, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    assert main(train_command(tmp_path / "run", "--recipe", tmp_path / "bad.yaml")) == 1
    assert message in capsys.readouterr().err.splitlines()[-1] and not (tmp_path / "run").exists()


def test_the_saved_recipe_has_the_data_s_real_settings(train_command, tmp_path, capsys):
    (tmp_path / "r.yaml").write_text("{data: {max_fact_tokens: 20}, generation: {length_penalty: 1e-1}}")
    assert main(train_command(tmp_path / "run", "--recipe", tmp_path / "r.yaml", "--max-steps", 1)) == 0
    assert "keeps its own max_fact_tokens" in capsys.readouterr().err
    saved = Recipe.load(tmp_path / "run" / "recipe.yaml")
    assert (saved.data.max_fact_tokens, saved.generation["length_penalty"]) == (500, 0.1)


def test_a_setting_that_the_saved_state_lacks_counts_as_its_default(train_command, tmp_path, capsys):
    run = tmp_path / "run"
    assert main(train_command(run, "--max-steps", 1)) == 0
    with safe_open(run / "state.safetensors", "pt") as file:
        metadata = file.metadata()
    progress = json.loads(metadata["progress"])
    for name in ("warmup_fraction", "max_grad_norm", "saved_dtype"):
        del progress["identity"][name]
    progress["identity"]["choice"] = {"candidates": "all"}
    tensors = {name: tensor.clone() for name, tensor in state_of(run).items()}
    save_file(tensors, run / "state.safetensors", metadata | {"progress": json.dumps(progress)})
    for flag, value in (("warmup_fraction", 0.1), ("max_grad_norm", 0)):
        assert main(train_command(run, "--resume", f"--{flag.replace('_', '-')}", value)) == 1
        assert f"different {flag};" in capsys.readouterr().err
    recipe = Recipe.load(run / "recipe.yaml")
    recipe.model["match_features"] = False
    recipe.generation.update(projection="float32", length_penalty=0.0)
    recipe.save(tmp_path / "r.yaml")
    assert main(train_command(run, "--resume", "--max-steps", 2, "--recipe", tmp_path / "r.yaml")) == 0
