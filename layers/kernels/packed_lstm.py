"""A bidirectional LSTM for CPU batches.

It equals `nn.LSTM` on packed sequences. It is faster because it projects each distinct word once,
skips padding, runs both directions in one product and computes no gradient for the frozen inputs.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

_aten = torch.ops.aten


def packed_lstm(directions: Sequence[nn.LSTM], embedded: Tensor, lengths: Tensor) -> Tensor:
    """Equals `BiLSTM.forward`, for inputs `embedded` [batch, tokens, size] that need no gradient."""
    vectors, words = _distinct_vectors(embedded)
    input_weight = torch.cat([lstm.get_parameter("weight_ih_l0") for lstm in directions])
    state_weight = torch.stack([lstm.get_parameter("weight_hh_l0") for lstm in directions])
    bias = torch.cat(
        [lstm.get_parameter("bias_ih_l0") + lstm.get_parameter("bias_hh_l0") for lstm in directions]
    )
    projected = nn.functional.linear(vectors, input_weight, bias).to(state_weight.dtype)
    slots, rows_per_step = _schedule(lengths, words.shape[1])
    inputs = words.flatten()[slots // 2] * 2 + slots % 2
    with torch.autocast("cpu", enabled=False):
        states = _Recurrence.apply(
            projected.view(2 * len(vectors), -1),
            state_weight,
            inputs,
            slots,
            rows_per_step,
            2 * words.numel(),
        )
    return states.view(*words.shape, -1)


def _distinct_vectors(embedded: Tensor) -> tuple[Tensor, Tensor]:
    """(vectors, indices) with `vectors[indices] == embedded`. `unique(dim=0)` does the same, far slower."""
    rows = embedded.flatten(0, 1)
    own = torch.arange(len(rows))
    with torch.autocast("cpu", enabled=False):
        hashes, groups = (rows.float() @ torch.arange(rows.shape[1]).cos()).unique(return_inverse=True)
    first = own.new_zeros(len(hashes)).scatter_reduce_(0, groups, own, "amin", include_self=False)[groups]
    # A row whose hash collides with another's stands for itself. Chunks keep the comparison in the cache.
    chunks = zip(rows.split(1024), first.split(1024), strict=True)
    equal = torch.cat([(rows.index_select(0, others) - some).abs_().amax(1) == 0 for some, others in chunks])
    kept, indices = first.where(equal, own).unique(return_inverse=True)
    return rows[kept], indices.view(embedded.shape[:2])


def _schedule(lengths: Tensor, tokens: int) -> tuple[Tensor, list[int]]:
    """The (row, token, direction) slots in the order they are computed, and how many rows each step has.

    Rows go longest first, so those still running are always the first ones of the step before.
    """
    lengths, rows = lengths.sort(descending=True, stable=True)
    steps = torch.arange(int(lengths[0]))[:, None]
    running = steps < lengths  # [steps, batch]
    positions = torch.stack([steps.expand_as(running), lengths - 1 - steps], 1)  # [steps, 2, batch]
    slots = (rows * tokens + positions) * 2 + torch.arange(2)[:, None]
    return slots[running[:, None].expand_as(slots)], running.sum(1).tolist()


def _by_step(packed: Tensor, rows_per_step: list[int]) -> list[Tensor]:
    """Views of shape [2, rows, ...], one for each step."""
    pieces = packed.split([2 * rows for rows in rows_per_step])
    return [piece.unflatten(0, (2, -1)) for piece in pieces]


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, weight: Tensor, inputs: Tensor, slots: Tensor, rows: list[int], size: int
    ) -> Tensor:
        hidden = weight.shape[2]
        all_gates = projected.new_empty(len(slots), 4 * hidden)
        all_cells = projected.new_empty(len(slots), hidden)
        states = projected.new_zeros(size, hidden)
        transposed = weight.mT.contiguous()
        state = previous_cell = projected.new_zeros(2, max(rows, default=0), hidden)
        per_step = (_by_step(packed, rows) for packed in (all_gates, all_cells, inputs, slots))
        for count, gates, cell, words, targets in zip(rows, *per_step, strict=True):
            torch.index_select(projected, 0, words.flatten(), out=gates.flatten(0, 1))
            gates.baddbmm_(state[:, :count], transposed)
            admit, keep, new, emit = gates.chunk(4, -1)
            # tanh(x) = 2 sigmoid(2x) - 1 lets one contiguous pass serve all four gates.
            new.mul_(2)
            gates.sigmoid_()
            new.mul_(2).sub_(1)
            previous_cell = torch.mul(keep, previous_cell[:, :count], out=cell).addcmul_(admit, new)
            state = cell.tanh().mul_(emit)
            states.index_copy_(0, targets.flatten(), state.flatten(0, 1))
        ctx.save_for_backward(weight, inputs, slots, all_gates, all_cells, states)
        ctx.rows, ctx.projected_shape = rows, projected.shape
        return states

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        weight, *packed, states = ctx.saved_tensors
        inputs, slots, all_gates, cells = (_by_step(tensor, ctx.rows) for tensor in packed)
        d_projected = weight.new_zeros(ctx.projected_shape)
        d_transposed = weight.new_zeros(weight.mT.shape)
        d_next_state = d_next_cell = weight.new_zeros(2, 0, weight.shape[2])
        for step in reversed(range(len(ctx.rows))):
            count, gates = ctx.rows[step], all_gates[step]
            admit, keep, new, emit = gates.chunk(4, -1)
            squashed = cells[step].tanh()
            d_state = nn.functional.embedding(slots[step], d_states)
            d_state[:, : d_next_state.shape[1]].add_(d_next_state)
            d_cell = _aten.tanh_backward(d_state * emit, squashed)
            d_cell[:, : d_next_cell.shape[1]].add_(d_next_cell)
            previous_cell = cells[step - 1][:, :count] if step else torch.zeros_like(d_cell)

            d_gates = torch.empty_like(gates)
            d_admit, d_keep, d_new, d_emit = d_gates.chunk(4, -1)
            _aten.sigmoid_backward(d_cell * new, admit, grad_input=d_admit)
            _aten.sigmoid_backward(d_cell * previous_cell, keep, grad_input=d_keep)
            _aten.tanh_backward(d_cell * admit, new, grad_input=d_new)
            _aten.sigmoid_backward(d_state * squashed, emit, grad_input=d_emit)
            d_projected.index_add_(0, inputs[step].flatten(), d_gates.flatten(0, 1))
            if step:
                d_transposed.baddbmm_(nn.functional.embedding(slots[step - 1][:, :count], states).mT, d_gates)
                d_next_state, d_next_cell = torch.bmm(d_gates, weight), d_cell * keep
        return d_projected, d_transposed.mT, None, None, None, None
