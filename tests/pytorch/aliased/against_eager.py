"""Holds a compiled function's results, gradients and effects on its inputs against eager PyTorch's."""

import torch
from torch.utils._pytree import tree_leaves, tree_map_only


def outcome(function, inputs, leaves=()):
    inputs = tree_map_only(torch.Tensor, lambda x: x.detach().clone().requires_grad_(x.requires_grad), list(inputs))
    results = tree_leaves(function(*inputs))
    leaves = [*leaves, *(x for x in inputs if getattr(x, "requires_grad", False))]
    gradients = ()
    if leaves:
        outputs = [result for result in results if result.requires_grad]
        generator = torch.Generator().manual_seed(1)
        seeds = [torch.randn(output.shape, generator=generator).to(output) for output in outputs]
        gradients = torch.autograd.grad(outputs, leaves, seeds)
    return {"results": results, "gradients": gradients, "inputs": inputs}


def assert_matches_eager(function, *inputs, compiled=None, leaves=(), tolerance=None, **options):
    """`leaves` are parameters, whose gradients count too. `options` go to `torch.compile`."""
    compiled = compiled or torch.compile(function, fullgraph=True, **options)
    got, wanted = outcome(compiled, inputs, leaves), outcome(function, inputs, leaves)
    torch.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance, equal_nan=True)
