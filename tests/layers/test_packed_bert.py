import multiprocessing
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest
import torch
from tiny_reader import bert_settings
from torch.testing import assert_close
from transformers import BertConfig, BertModel

from pgchat.layers.kernels.cores import on_each_core
from pgchat.layers.kernels.int8_linear import Int8Linear
from pgchat.layers.kernels.packed_bert import attend_apart, attend_in_few_shapes, attend_padded, bert_states
from pgchat.layers.kernels.quantized import has_int8_kernels

needs_int8 = pytest.mark.skipif(not has_int8_kernels(), reason="this processor has no 8-bit kernels")


@pytest.fixture
def two_cores():
    cores = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(cores)


def bert_and_pieces(count, **sizes):
    torch.manual_seed(0)
    rng, bert = random.Random(0), BertModel(BertConfig(**bert_settings(**sizes))).eval()
    for name, weight in bert.named_parameters():
        if name.endswith("bias"):
            weight.data.normal_(std=0.1)
    lengths = [rng.choice([1, 2, 9, 10, 11, 200, 210]) for _ in range(count)]
    return bert, torch.randint(5, 90, [sum(lengths)]), torch.randint(2, [sum(lengths)]), lengths


def packed(bert, ids, types, lengths, precision="auto"):
    def embed(pieces):
        return bert.embeddings.word_embeddings(pieces[:, 0]), pieces[:, 1]

    return torch.cat(bert_states(bert, torch.stack([ids, types], 1), lengths, precision, embed))


def one_at_a_time(bert, ids, types, lengths):
    pairs = zip(ids[None].split(lengths, 1), types[None].split(lengths, 1), strict=True)
    return torch.cat([bert(one, token_type_ids=own).last_hidden_state[0] for one, own in pairs])


def error(states, exact):
    return float((states - exact).norm() / exact.norm())


def test_bfloat16_is_close_in_states_and_gradients():
    bert, *pieces = bert_and_pieces(24)
    with torch.autocast("cpu", torch.bfloat16):
        ours = packed(bert, *pieces)
    theirs = one_at_a_time(bert, *pieces)
    assert 0 < error(ours.detach(), theirs.detach()) < 0.01
    weight, direction = bert.encoder.layer[0].attention.self.value.weight, torch.randn_like(theirs)
    assert error(*(torch.autograd.grad(states, weight, direction)[0] for states in (ours, theirs))) < 0.02


def test_states_and_gradients_equal_those_of_transformers(two_cores):
    bert, *pieces = bert_and_pieces(24)
    ours, theirs = packed(bert.double(), *pieces), one_at_a_time(bert, *pieces)
    assert_close(ours, theirs)
    weights = [*bert.embeddings.parameters(), *bert.encoder.parameters()]
    direction = torch.randn_like(theirs)
    assert_close(*(torch.autograd.grad(states, weights, direction) for states in (ours, theirs)))
    with torch.no_grad():
        assert_close(packed(bert, *pieces), theirs)


@pytest.mark.parametrize("attend", [attend_padded, attend_in_few_shapes])
def test_padded_attention_and_its_gradient_equal_those_of_each_sequence_alone(attend):
    lengths = [3, 1, 7, 16, 17, 2]
    projected = torch.randn(sum(lengths), 3, 2, 4, generator=torch.manual_seed(0), requires_grad=True)
    results = [one(projected, lengths) for one in (attend, attend_apart)]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result.square().sum(), projected) for result in results))


@needs_int8
@torch.no_grad()
def test_int8_is_close_whatever_the_batch_and_follows_the_weights(two_cores):
    sizes = {"hidden_size": 128, "intermediate_size": 800, "initializer_range": 0.04}  # about MiniLM's
    bert, ids, types, lengths = bert_and_pieces(6, **sizes)
    exact, rounded = one_at_a_time(bert, ids, types, lengths), packed(bert, ids, types, lengths)
    assert 1e-4 < error(rounded, exact) < 0.01
    assert error(packed(bert, ids, types, lengths, "float32"), exact) < 1e-6
    first = lengths[0]
    assert torch.equal(packed(bert, ids[:first], types[:first], [first]), rounded[:first])
    bert.encoder.layer[0].output.dense.weight.data.mul_(-5)
    changed = one_at_a_time(bert, ids, types, lengths)
    assert error(packed(bert, ids, types, lengths), changed) < 0.02 < error(exact, changed)
    bert.encoder.layer[0].output.dense.weight[1:] = 0
    assert error(packed(bert, ids, types, lengths), one_at_a_time(bert, ids, types, lengths)) < 0.01
    bert.encoder.layer[0].intermediate.dense.register_forward_hook(lambda *given: given[-1] + 9)
    assert error(packed(bert, ids, types, lengths), one_at_a_time(bert, ids, types, lengths)) < 1e-6


@needs_int8
@torch.no_grad()
@pytest.mark.parametrize("width", [64, 65])
def test_the_largest_weights_and_inputs_do_not_overflow(width):
    layer = torch.nn.Linear(width, 8)
    layer.weight.fill_(1)
    rows = torch.ones(3, width)
    rows[0, 0], rows[1] = 0, 0
    assert_close(Int8Linear([layer])(rows), layer(rows), rtol=0.01, atol=1e-4)


def test_each_core_has_one_thread_and_other_threads_keep_theirs(two_cores):
    assert on_each_core(lambda item: (item, torch.get_num_threads()), [4, 5, 6]) == [(4, 1), (5, 1), (6, 1)]
    seen = []
    later = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert (torch.get_num_threads(), seen) == (2, [2])


def test_nested_calls_from_many_threads_keep_their_order_and_their_errors(two_cores):
    def products(row):
        return on_each_core(lambda column: 60 // row * column, range(row))

    with ThreadPoolExecutor(5) as callers:
        tables = list(callers.map(lambda rows: on_each_core(products, range(1, rows)), range(1, 21)))
    assert tables == [
        [[60 // row * column for column in range(row)] for row in range(1, rows)] for rows in range(1, 21)
    ]
    with pytest.raises(ZeroDivisionError):
        on_each_core(lambda row: on_each_core(lambda column: 1 / column, range(row)), [0, 0, 3])


def test_after_an_error_no_further_item_starts_and_the_caller_s_context_holds(two_cores):
    name, seen, failed = ContextVar("name"), [], threading.Event()

    def work(item):
        seen.append(name.get())
        if not item:
            failed.set()
            raise KeyError
        failed.wait(30)
        time.sleep(0.01)

    name.set("mine")
    with pytest.raises(KeyError):
        on_each_core(work, range(500))
    both = threading.Barrier(2)
    on_each_core(lambda _: both.wait(30), "ab")  # Both threads are free again.
    assert set(seen) == {"mine"} and len(seen) < 500


def test_a_thread_that_outlives_the_main_one_is_still_served():
    program = """
import threading, torch
from pgchat.layers.kernels.cores import on_each_core
def late():
    threading.main_thread().join()
    for cores in (2, 3):
        torch.set_num_threads(cores)
        print(on_each_core(abs, [-1, -cores]))
torch.set_num_threads(2)
on_each_core(abs, [1, 2])
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[1, 2]\n[1, 3]\n"


def test_one_caller_gets_both_cores(two_cores):
    both = threading.Barrier(2, timeout=30)
    assert sorted(on_each_core(lambda _: on_each_core(lambda _: both.wait(), "ab"), "a")[0]) == [0, 1]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_gets_threads_of_its_own(two_cores):
    on_each_core(abs, [1, 2])
    child = multiprocessing.get_context("fork").Process(target=on_each_core, args=(abs, [1, 2]), daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
