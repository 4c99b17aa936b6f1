"""The last state of a one-layer GRU, for training on the same rows at every epoch.

The gradient is written out, and the activations live in buffers that are made once and are laid
out (feature, case), in blocks that fit the processor's cache.
"""

from typing import Any

import torch
from torch import Tensor

_CASES_PER_BLOCK = 128
# Below this share of its first size, a gradient no longer changes a float32 sum.
_VANISHED = 1e-8


class Unrolled:
    """Gives `gru(rows)[1][0]` for (case, time, feature) rows. Each call overwrites the last."""

    def __init__(self, gru: torch.nn.GRU, rows: Tensor) -> None:
        self.gru = gru
        self.blocks = [_Block(some, gru.hidden_size) for some in rows.split(_CASES_PER_BLOCK)]

    def __call__(self) -> Tensor:
        from_rows, from_state, row_bias, state_bias = self.gru.parameters()
        gated = 2 * self.gru.hidden_size
        direct = torch.column_stack([from_rows, row_bias])
        # The reset gate acts on the state's share of the candidate alone, so the rows' is apart.
        shared = torch.cat([direct[:gated], torch.zeros_like(direct[gated:])])
        joint = torch.column_stack([from_state, shared[:, :-1], shared[:, -1] + state_bias])
        return _LastState.apply(joint, direct[gated:], self.blocks)


class _Block:
    """`inputs` hold [state, row, 1] and `gates` hold [reset, update, the state's share]."""

    def __init__(self, rows: Tensor, width: int) -> None:
        cases, steps, features = rows.shape
        inputs = rows.new_zeros(steps + 1, width + features + 1, cases)
        inputs[:-1, width:-1], inputs[:, -1] = rows.permute(1, 2, 0), 1
        gates = rows.new_empty(steps, 3 * width, cases)
        self.inputs, self.gates = inputs.unbind(), gates.unbind()
        self.states, self.rows = inputs[:, :width].unbind(), inputs[:, width:].unbind()
        self.sigmoids = gates[:, : 2 * width].unbind()
        self.resets, self.updates, self.shares = (one.unbind() for one in gates.chunk(3, dim=1))
        self.candidates = rows.new_empty(steps, width, cases).unbind()

    def forward(self, joint: Tensor, direct: Tensor) -> Tensor:
        for t, candidate in enumerate(self.candidates):
            torch.mm(joint, self.inputs[t], out=self.gates[t])
            self.sigmoids[t].sigmoid_()
            torch.mm(direct, self.rows[t], out=candidate)
            candidate.addcmul_(self.resets[t], self.shares[t])
            # tanh, by way of the sigmoid, whose kernel is several times faster.
            candidate.add_(candidate).sigmoid_().mul_(2).sub_(1)
            torch.lerp(candidate, self.states[t], self.updates[t], out=self.states[t + 1])
        return self.states[-1].T

    def backward(self, last: Tensor, joint: Tensor, to_joint: Tensor, to_direct: Tensor) -> None:
        """Add to the gradients `to_joint` and `to_direct`, given that of the last state."""
        to_state = last.T.contiguous()
        width, floor = len(to_state), _VANISHED * to_state.abs().max()
        back = joint[:, :width].T.contiguous()
        to_gates = torch.empty_like(self.gates[0])
        to_reset, to_update, to_share = to_gates.chunk(3)
        to_sigmoids = to_gates[: 2 * width]
        for t in reversed(range(len(self.gates))):
            kept = to_state * self.updates[t]
            to_candidate = torch.ops.aten.tanh_backward(to_state - kept, self.candidates[t])
            torch.sub(self.states[t], self.candidates[t], out=to_update).mul_(to_state)
            torch.mul(to_candidate, self.shares[t], out=to_reset)
            torch.mul(to_candidate, self.resets[t], out=to_share)
            torch.ops.aten.sigmoid_backward(to_sigmoids, self.sigmoids[t], grad_input=to_sigmoids)
            to_joint.addmm_(to_gates, self.inputs[t].T)
            to_direct.addmm_(to_candidate, self.rows[t].T)
            to_state = kept.addmm_(back, to_gates)
            if t % 4 == 0 and to_state.abs().max() <= floor:
                return


class _LastState(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, joint: Tensor, direct: Tensor, blocks: list[_Block]) -> Tensor:
        ctx.blocks = blocks
        ctx.save_for_backward(joint, direct)
        return torch.cat([block.forward(joint, direct) for block in blocks])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        joint, direct = ctx.saved_tensors
        to_joint, to_direct = torch.zeros_like(joint), torch.zeros_like(direct)
        for block, last in zip(ctx.blocks, gradients[0].split(_CASES_PER_BLOCK), strict=True):
            block.backward(last, joint, to_joint, to_direct)
        return to_joint, to_direct, None
