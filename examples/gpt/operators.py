"""The kernels as PyTorch operators, each with its backward kernel. They work eagerly and under `torch.compile`."""

from typing import Any

import kernels
import torch
from torch import Tensor
from torch.library import triton_op, wrap_triton

import tegula
from tegula import next_power_of_2

tegula.install()  # PyTorch looks for Triton as soon as such an operator is defined.

SHARES = 64  # Programs among which layer norm's backward kernel divides the rows.
BLOCK = 32  # Positions that an attention program takes.


@triton_op("gpt::layer_norm", mutates_args=())
def layer_norm(x: Tensor, gain: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    rows, width = x.shape
    y, inverse_deviations = torch.empty_like(x), x.new_empty(rows, dtype=torch.float32)
    wrap_triton(kernels.layer_norm)[(rows,)](x, gain, bias, y, inverse_deviations, width, next_power_of_2(width))
    return y, inverse_deviations


@triton_op("gpt::layer_norm_backward", mutates_args=())
def layer_norm_backward(x: Tensor, gain: Tensor, inverse_deviations: Tensor, dy: Tensor) -> list[Tensor]:
    rows, width = x.shape
    dx, dgain, dbias = torch.empty_like(x), gain.new_empty(SHARES, width), gain.new_empty(SHARES, width)
    wrap_triton(kernels.layer_norm_backward)[(SHARES,)](
        x, gain, inverse_deviations, dy.contiguous(), dx, dgain, dbias, rows, width, next_power_of_2(width)
    )
    return [dx, dgain.sum(0), dbias.sum(0)]


@triton_op("gpt::attention", mutates_args=())
def attention(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    heads, length, width = q.shape
    torch._check(length % BLOCK == 0)
    out, log_totals = torch.empty_like(q), q.new_empty(heads, length, dtype=torch.float32)
    wrap_triton(kernels.attention)[length // BLOCK, heads](q, k, v, out, log_totals, length, width, BLOCK)
    return out, log_totals


@triton_op("gpt::attention_backward", mutates_args=())
def attention_backward(q: Tensor, k: Tensor, v: Tensor, out: Tensor, log_totals: Tensor, dout: Tensor) -> list[Tensor]:
    heads, length, width = q.shape
    gradients = [torch.empty_like(q) for _ in range(3)]
    wrap_triton(kernels.attention_backward)[length // BLOCK, heads](
        q, k, v, out, dout.contiguous(), log_totals, *gradients, length, width, BLOCK
    )
    return gradients


@triton_op("gpt::cross_entropy", mutates_args=())
def cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    rows, classes = logits.shape
    losses, log_totals = (logits.new_empty(rows, dtype=torch.float32) for _ in range(2))
    wrap_triton(kernels.cross_entropy)[(rows,)](logits, labels, losses, log_totals, classes, next_power_of_2(classes))
    return losses, log_totals


@triton_op("gpt::cross_entropy_backward", mutates_args=())
def cross_entropy_backward(logits: Tensor, labels: Tensor, log_totals: Tensor, dlosses: Tensor) -> Tensor:
    rows, classes = logits.shape
    dlogits = torch.empty_like(logits)
    wrap_triton(kernels.cross_entropy_backward)[(rows,)](
        logits, labels, log_totals, dlosses.contiguous(), dlogits, classes, next_power_of_2(classes)
    )
    return dlogits


# Each operator's second result only serves its backward kernel, and gets no gradient.


def keep_two_inputs_and_statistics(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:2], output[1])


layer_norm.register_autograd(
    lambda ctx, dy, _: tuple(layer_norm_backward(*ctx.saved_tensors, dy)),
    setup_context=keep_two_inputs_and_statistics,
)
attention.register_autograd(
    lambda ctx, dout, _: tuple(attention_backward(*ctx.saved_tensors, dout)),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs, *output),
)
cross_entropy.register_autograd(
    lambda ctx, dlosses, _: (cross_entropy_backward(*ctx.saved_tensors, dlosses), None),
    setup_context=keep_two_inputs_and_statistics,
)
