"""The largest error of each inlined float32 function on the CPU, in units in the last place, against float64.

Usage: cpu_accuracy.py [--step N] [NAME ...]
It tries every Nth bit pattern; a step of 1 tries them all. `TEGULA_CPU=sse2` gives the errors without FMA.
"""

import argparse

import torch

import tegula
import tegula.language as tl
from tegula.language.extra import libdevice

BLOCK, CHUNK = 1024, 1 << 20
LIBDEVICE = ("exp", "exp10", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "atan", "tanh", "erf")
FUNCTIONS = {f"tl.{name}": getattr(tl, name) for name in ("exp", "exp2", "sqrt", "rsqrt")}
FUNCTIONS |= {name: getattr(libdevice, name) for name in LIBDEVICE}
FLUSHING = ("tl.exp", "tl.exp2")


@tegula.jit
def apply(out, x, function: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, function(tl.load(x + i)))


def largest_error(name: str, step: int) -> tuple[float, float]:
    """The error, which is infinite for a wrong infinity or NaN, and the argument that has it."""
    worst = 0.0, 0.0
    for first in range(0, 1 << 32, step * CHUNK):
        x = torch.arange(first, first + step * CHUNK, step).int().view(torch.float32)
        got = torch.empty_like(x)
        apply[(CHUNK // BLOCK,)](got, x, FUNCTIONS[name], BLOCK)
        exact = 10 ** x.double() if name == "exp10" else getattr(torch, name.removeprefix("tl."))(x.double())
        unit = torch.exp2(exact.abs().log2().floor().clamp(min=-126) - 23)
        error = ((got - exact).abs() / unit).nan_to_num(torch.inf, torch.inf)
        is_right = (got.isinf() & (got == exact.float())) | (got.isnan() & exact.isnan())
        if name in FLUSHING:
            is_right |= (got == 0) & (exact < 2.0**-126)
        error[is_right] = 0
        worst = max(worst, (error.max().item(), x[error.argmax()].item()))
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=FUNCTIONS)
    parser.add_argument("--step", type=int, default=257)
    args = parser.parse_args()
    for name in args.names:
        error, argument = largest_error(name, args.step)
        print(f"{name:10}{error:6.2f} ulp at {argument:.9g}", flush=True)


if __name__ == "__main__":
    main()
