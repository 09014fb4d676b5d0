"""Each speed trick against the plain expression that its docstring says it equals."""

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.testing import assert_close

from pgchat.layers import additive, likelihood, projection
from pgchat.layers.buffers import large_empty
from pgchat.layers.encoder import BiLSTM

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
    assert_same_with_gradients(encoder(vectors, words, lengths), expected, list(weights.values()))


@pytest.mark.parametrize("scale", [0.01, 1, 39.9, 500])
def test_additive_energies_equal_tanh(scale, monkeypatch):
    monkeypatch.setattr(additive, "_BUFFER_ELEMENTS", 100)
    keys, queries = (((torch.rand(3, n, 5) * 2 - 1) * scale).requires_grad_() for n in (7, 6))
    vector = (torch.randn(5) * scale).requires_grad_()
    key_counts, query_counts = torch.tensor([7, 0, 3]), torch.tensor([5, 6, 6])
    used = (torch.arange(6) < query_counts[:, None])[..., None] & (torch.arange(7) < key_counts[:, None])[
        :, None
    ]
    assert_same_with_gradients(
        additive.additive_energies(keys, queries, vector, key_counts, query_counts) * used,
        torch.tanh(keys[:, None] + queries[:, :, None]) @ vector * used,
        [keys, queries, vector],
        rtol=1e-4,
        atol=1e-5 * max(scale, 1),
    )


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize("generable", [20, 0])
def test_reply_loss_equals_log_softmax(scale, generable, monkeypatch):
    monkeypatch.setattr(likelihood, "_TILE_WORDS", 8)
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
def test_projection_equals_log_softmax(words, scale, shift, monkeypatch):
    monkeypatch.setattr(projection, "_TILE_WORDS", 8)
    states, weight, log_mass = torch.randn(3, 4), torch.randn(words, 4) * scale, torch.randn(3)
    states[:, 0], weight[:, 0] = 1, shift
    out = torch.empty(3, words + 2)[:, :words]
    offsets = projection.Projection(weight, most_rows=5)(states, log_mass, out)
    assert_close(out, log_mass[:, None] + (states @ weight.T).log_softmax(-1), **FLOAT32)
    assert_close(out, offsets[:, None] + states @ weight.T, **FLOAT32)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_large_empty_is_an_ordinary_tensor(dtype):
    tensor = large_empty(torch.empty(0, dtype=dtype), 3, 2**20).fill_(2)
    assert (tensor.shape, tensor.dtype, tensor.double().sum()) == ((3, 2**20), dtype, 6 * 2**20)
