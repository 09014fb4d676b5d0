"""Decodes the tasks of `any_model.py` with each method, and stores the tokens.

It imports pgchat only for pgchat's own methods, so that it also runs under the transformers that has diverse
beam search. What is stored already is not decoded again.
"""

import argparse
import json
import time
from functools import cache
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

RETURNED, NEW_TOKENS, BATCH_ROWS = 5, 20, 100
SHARED = {"num_return_sequences": RETURNED, "max_new_tokens": NEW_TOKENS}
# For each prompt, its outputs' new tokens, with the end mark if there is one.
Outputs = list[list[list[int]]]


@cache
def load(name: str) -> tuple[Any, Any]:
    is_seq2seq = AutoConfig.from_pretrained(name).is_encoder_decoder
    model = (AutoModelForSeq2SeqLM if is_seq2seq else AutoModelForCausalLM).from_pretrained(name)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="right" if is_seq2seq else "left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model.generation_config.pad_token_id = tokenizer.pad_token_id
    return model, tokenizer


def path_of(folder: Path, task: str, settings: dict[str, Any]) -> Path:
    return folder / task / (",".join(f"{name}={value}" for name, value in settings.items()) + ".json")


def decode(task: dict[str, Any], settings: dict[str, Any]) -> Outputs:
    model, tokenizer = load(task["model"])
    if "diversity" in settings:
        from pgchat import cluster_beam_search

        settings = settings | {"custom_generate": cluster_beam_search}
    torch.manual_seed(0)
    prompts, outputs = task["prompts"], {}
    order = sorted(range(len(prompts)), key=lambda index: len(tokenizer(prompts[index]).input_ids))
    size = BATCH_ROWS // settings.get("num_beams", RETURNED)
    for start in range(0, len(order), size):
        indices = order[start : start + size]
        inputs = tokenizer([prompts[index] for index in indices], return_tensors="pt", padding=True)
        sequences = model.generate(**inputs, **SHARED, **settings)
        written = sequences[:, 1 if model.config.is_encoder_decoder else inputs.input_ids.shape[1] :]
        for index, rows in zip(indices, written.unflatten(0, (-1, RETURNED)).tolist(), strict=True):
            end = tokenizer.eos_token_id
            outputs[index] = [row[: row.index(end) + 1] if end in row else row for row in rows]
    return [outputs[index] for index in range(len(prompts))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds tasks.json")
    parser.add_argument("methods", type=json.loads, help="a JSON list of settings for `generate`")
    args = parser.parse_args()
    for settings in args.methods:
        for name, task in json.loads((args.folder / "tasks.json").read_bytes()).items():
            if not (path := path_of(args.folder, name, settings)).exists():
                start = time.process_time()
                path.parent.mkdir(exist_ok=True)
                path.write_text(json.dumps(decode(task, settings)))
                print(f"{name}, {path.stem}: {time.process_time() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
