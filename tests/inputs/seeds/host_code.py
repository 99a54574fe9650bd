# ruff: noqa: C408, UP032
import enum
import itertools
import math
from functools import partial

import triton.language as tl

import tegula

try:
    from triton.language.libdevice import tanh
except ImportError:
    from triton.language.extra.libdevice import tanh


class Mode(enum.IntEnum):
    FAST = 1


TABLE = {**{str(k): k * 0.5 for k in range(3)}, "a,b".upper().split(",")[-1]: math.log2(8)}
first, *rest = sorted({3, 1, 2}, reverse=True)
rest += [divmod(first, 2), f"{first:03d}{rest!r}"[1:4].strip(), "{}-{x:.2f}".format(1, x=2.5)]
rest.insert(0, rest.pop())


def configs(limit=64, *more, **options):
    global first
    for size, warps in itertools.product([16, 32], (4, 8)):
        if size < limit and not isinstance(size, str):
            first -= 1
            yield tegula.Config(dict(BLOCK=size), num_warps=max(warps, *more), **options)


@tegula.autotune(list(partial(configs, 20)(2)), ["n"], {"early_config_prune": lambda c, args, **_: c[::2]})
@tegula.heuristics({"EVEN": lambda args: args["n"] % args.get("BLOCK", 1) == 0})
@tegula.jit(do_not_specialize=["n"])
def kernel(x, y, z, n: tl.int32, BLOCK: tl.constexpr, EVEN: tl.constexpr = Mode.FAST):
    tl.store(x, tanh(TABLE["B"] * 1.0) + len(rest) + first)


match rest:
    case [a, *_] if a:
        with open(a) as file:
            del TABLE[file]
