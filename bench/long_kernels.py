"""How compile time grows with a kernel's length: `python bench/long_kernels.py [TARGET ...]`.

Each kernel repeats a piece until it has 50 lines, which is usual, and then 500. Times are the processor's, in
milliseconds, with the assembler's; each is the least of three, with an empty cache.
"""

import importlib.util
import os
import sys
import tempfile
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

import tegula
from tegula.compiler import ASTSource

HEAD = """import tegula
import tegula.language as tl
@tegula.jit
def kernel(p, q, n):
    i = tl.arange(0, 128)
    x = tl.load(p + i)
    r = tl.arange(0, 16)
    z = tl.zeros((16, 16), tl.float32)
"""
TAIL = ["tl.store(p + i, x)", "tl.store(q + 16 * r[:, None] + r, z)"]
PIECES = {
    "arithmetic": ["x = x * 1.0001 + tl.exp(x) - {0}"],
    "loads": ["x += tl.load(q + i + {0} * n, i < n)"],
    "steps": ["x += tl.load(q + i, i < n)", "i += n"],
    "outer": ["z += tl.load(q + r[:, None] + {0} * n) * tl.load(p + r[None, :] + {0} * n)"],
    "reductions": ["x = x - tl.sum(x) * {0}"],
    "branches": ["if n > {0}:", "    x = x * x + {0}"],
    "loops": ["for j in range(n):", "    x += tl.load(q + i + j * 128 + {0})"],
}


def processor_seconds():
    return sum(usage.ru_utime + usage.ru_stime for usage in map(getrusage, (RUSAGE_SELF, RUSAGE_CHILDREN)))


def milliseconds(piece, length, target):
    lines = [line.format(number) for number in range(length // len(piece)) for line in piece]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TEGULA_CACHE_DIR"] = folder
        path = Path(folder, "long.py")
        path.write_text(HEAD + "".join(f"    {line}\n" for line in [*lines, *TAIL]))
        module = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location("long", path))
        spec.loader.exec_module(module)
        start = processor_seconds()
        tegula.compile(ASTSource(module.kernel, {"p": "*fp32", "q": "*fp32", "n": "i32"}), target)
        return (processor_seconds() - start) * 1e3


if __name__ == "__main__":
    for target in sys.argv[1:] or ["sm_90", "cpu"]:
        for name, piece in PIECES.items():
            short, long = (min(milliseconds(piece, length, target) for _ in range(3)) for length in (50, 500))
            print(f"{target:8}{name:12}{short:8.1f}{long:9.1f}{long / short:7.1f}x", flush=True)
