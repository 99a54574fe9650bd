"""Chapter 8: the two kernels as one differentiable PyTorch function. It runs on the GPU if there is one."""

import torch
from backward import backward, forward

import tegula


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        x, gain = x.contiguous(), gain.contiguous()
        ctx.save_for_backward(x, gain)
        (rows, columns), y = x.shape, torch.empty_like(x)
        forward[(rows,)](x, gain, y, columns, BLOCK=tegula.next_power_of_2(columns))
        return y

    @staticmethod
    def backward(ctx, dy: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, gain = ctx.saved_tensors
        (rows, columns), dx, dgain = x.shape, torch.empty_like(x), torch.zeros_like(gain)
        backward[(rows,)](x, gain, dy.contiguous(), dx, dgain, columns, BLOCK=tegula.next_power_of_2(columns))
        return dx, dgain


device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.randn(5, 7, dtype=torch.float64, device=device, requires_grad=True)
gain = torch.randn(7, dtype=torch.float64, device=device, requires_grad=True)
torch.testing.assert_close(RmsNorm.apply(x, gain), torch.nn.functional.rms_norm(x, (7,), gain, eps=1e-6))
assert torch.autograd.gradcheck(RmsNorm.apply, (x, gain), nondet_tol=1e-12)
print("PyTorch agrees with the values and the gradients")
