"""Each speed trick against the plain expression that its docstring says it equals."""

import weakref

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.testing import assert_close

from pgchat.layers import projection
from pgchat.layers.bilstm import BiLSTM
from pgchat.layers.kernels import additive, likelihood, products, quantized
from pgchat.layers.kernels.packed_lstm import _distinct_vectors

FLOAT32 = {"rtol": 1e-4, "atol": 1e-4}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_same_with_gradients(actual, expected, leaves, **tolerance):
    assert_close(actual, expected, **tolerance)
    upstream = torch.randn_like(expected)
    assert_close(*(torch.autograd.grad(side, leaves, upstream) for side in (actual, expected)), **tolerance)


@pytest.mark.parametrize("rows", [2, 11])
@pytest.mark.parametrize("scale", [1, 300])
def test_bilstm_equals_the_stock_one_on_packed_sequences(rows, scale):
    encoder, stock = BiLSTM(4, 3).double(), torch.nn.LSTM(4, 3, bidirectional=True, batch_first=True).double()
    weights = dict(encoder.forwards.named_parameters())
    weights |= {f"{name}_reverse": weight for name, weight in encoder.backwards.named_parameters()}
    vectors, words, lengths = (
        torch.randn(6, 4).double() * scale,
        torch.randint(6, (rows, 9)),
        torch.randint(1, 9, (rows,)),
    )
    packed = pack_padded_sequence(vectors[words], lengths, batch_first=True, enforce_sorted=False)
    expected, _ = torch.func.functional_call(stock, weights, (packed,))
    expected, _ = pad_packed_sequence(expected, batch_first=True, total_length=9)
    assert_same_with_gradients(encoder(vectors[words], lengths), expected, list(weights.values()))


def test_vectors_with_the_same_hash_stay_distinct():
    # Beside 1e12, float32 loses the second column, so the first three rows hash alike.
    embedded = torch.tensor([[[1e12, 1], [1e12, 2], [1e12, 1], [3, 4], [3, 4]]])
    vectors, indices = _distinct_vectors(embedded)
    assert len(vectors) == 3 and torch.equal(vectors[indices], embedded)


@pytest.mark.parametrize("training", [False, True])
def test_prepared_keys_are_freed_with_the_keys(training):
    keys = torch.randn(1, 3, 2, requires_grad=training) * 1
    additive.additive_energies(
        keys, torch.randn(1, 1, 2), torch.randn(2), torch.tensor([3]), torch.ones(1, 1) > 0
    )
    prepared = weakref.ref(additive._prepared[keys])
    del keys
    assert prepared() is None


@pytest.mark.parametrize("scale", [0.01, 1, 39.9, 500])
def test_additive_energies_equal_tanh(scale, monkeypatch):
    monkeypatch.setattr(additive, "_BUFFER_ELEMENTS", 100)
    monkeypatch.setattr(additive, "_PLAIN_ELEMENTS", 500)
    keys, queries = (((torch.rand(3, n, 5) * 2 - 1) * scale).requires_grad_() for n in (7, 6))
    vector = (torch.randn(5) * scale).requires_grad_()
    key_counts, query_counts = torch.tensor([7, 0, 3]), torch.tensor([5, 6, 6])
    used = (torch.arange(6) < query_counts[:, None])[..., None] & (torch.arange(7) < key_counts[:, None])[
        :, None
    ]
    assert_same_with_gradients(
        additive.additive_energies(keys, queries, vector, key_counts, torch.arange(6) < query_counts[:, None])
        * used,
        torch.tanh(keys[:, None] + queries[:, :, None]) @ vector * used,
        [keys, queries, vector],
        rtol=1e-4,
        atol=1e-5 * max(scale, 1),
    )


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize("generable", [20, 0])
def test_reply_loss_equals_log_softmax(scale, generable, monkeypatch):
    monkeypatch.setattr(likelihood, "_TILE_WORDS", 3)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(likelihood, "_BUFFER_ELEMENTS", 4 * 20)
    leaves = [torch.randn(shape).double() for shape in ((11, 5), (20, 5), (11,), (11,))]
    states, weight, log_generate, copied = leaves = [(leaf * scale).requires_grad_() for leaf in leaves]
    targets = torch.randint(20 - generable, 25, (11,))
    table = torch.nn.functional.pad((states @ weight.T).log_softmax(-1), (0, 5), value=-1e9)
    expected = -torch.logaddexp(log_generate + table[range(11), targets], copied).sum()
    actual, _ = likelihood.reply_loss(states, weight, targets, log_generate, copied)
    assert_same_with_gradients(actual, expected, leaves)


@pytest.mark.parametrize("words", [5, 16, 21])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (60, 0), (1, -200), (1, 200)])
@pytest.mark.parametrize("min_for_onednn", [0, 10**9])
def test_projection_equals_log_softmax(words, scale, shift, min_for_onednn, monkeypatch):
    monkeypatch.setattr(projection, "_TILE_LOGITS", 40)
    monkeypatch.setattr(products, "_MIN_FOR_ONEDNN", min_for_onednn)
    states, weight, log_mass = torch.randn(3, 4), torch.randn(words, 4) * scale, torch.randn(3)
    states[:, 0], weight[:, 0] = 1, shift
    out = torch.empty(3, words + 2)[:, :words]
    with torch.autocast("cpu", enabled=(scale, shift) == (1, 0)):
        offsets = projection.Projection(weight, max_rows=5)(states, log_mass, out)
    assert_close(out, log_mass[:, None] + (states @ weight.T).log_softmax(-1), **FLOAT32)
    assert_close(out, offsets[:, None] + states @ weight.T, **FLOAT32)


needs_int8 = pytest.mark.skipif(not quantized.has_int8_kernels(), reason="needs an x86 processor with AVX2")


def projected(weight, states, precision):
    out = torch.empty(len(states), len(weight))
    offsets = projection.Projection(weight, len(states), precision)(states, torch.zeros(len(states)), out)
    return out, offsets


@needs_int8
@pytest.mark.parametrize("shared", [0, 3])
def test_int8_is_close_everywhere_and_exact_for_common_and_leading_words(shared):
    weight, states = torch.randn(6003, 40) / 3 + shared * torch.randn(40), torch.rand(7, 40) * 2 - 1
    states[0] = 1  # the largest products that the integer sums must hold
    out, offsets = projected(weight, states, "int8")
    logits = states @ weight.T
    errors = (out - offsets[:, None] - logits).abs()
    assert errors[:, :4000].max() < 1e-4 < errors[:, 4000:].max() < 0.15
    assert errors.gather(1, 4000 + logits[:, 4000:].topk(8).indices).max() < 1e-4
    assert_close(offsets, -logits.logsumexp(-1), rtol=0, atol=2e-3)


@needs_int8
@pytest.mark.parametrize(
    "change", [torch.Tensor.neg_, lambda weight: weight[5000].mul_(1.5), torch.Tensor.zero_]
)
def test_int8_follows_weight_updates(change):
    weight, states = torch.nn.Parameter(torch.randn(6000, 8), requires_grad=False), torch.rand(3, 8)
    projected(weight, states, "int8")
    change(weight.data)
    assert torch.equal(projected(weight, states, "int8")[0], projected(weight.clone(), states, "int8")[0])


@needs_int8
def test_int8_gives_way_to_float32_under_extreme_weights():
    weight, states = torch.randn(6000, 8) * 300, torch.rand(3, 8)
    assert_close(
        projected(weight, states, "int8")[0], (states @ weight.T).log_softmax(-1), rtol=1e-4, atol=1e-3
    )


def test_without_int8_kernels_auto_is_exact_and_asking_for_them_is_an_error(monkeypatch):
    monkeypatch.setattr(projection, "has_int8_kernels", lambda: False)
    weight, states = torch.randn(100_000, 4), torch.rand(3, 4)
    assert torch.equal(projected(weight, states, "auto")[0], projected(weight, states, "float32")[0])
    with pytest.raises(ValueError, match="AVX2"):
        projected(weight, states, "int8")
