"""A cubin's machine code as text, by way of NVIDIA's `nvdisasm`."""

import glob
import os
import re
import shutil
import subprocess
import sys
import tempfile

from tegula.compiler._programs import ptxas_paths
from tegula.errors import ArgumentError, UnsupportedError

_SECTION = re.compile(r"^\s*\.section\s+\.text\.([^,\s]+).*$", re.MULTILINE)
_INSTRUCTION_OR_LABEL = re.compile(r"^\s*/\*[0-9a-f]+\*/\s*(.*?)\s*;|^(\.L\w+:)", re.MULTILINE)


def find_nvdisasm() -> str | None:
    if chosen := os.environ.get("TRITON_NVDISASM_PATH"):
        return shutil.which(chosen)
    packaged = [
        found
        for pattern in ("nvidia/*/bin", "triton/backends/nvidia/bin")
        for folder in sys.path
        for found in glob.glob(os.path.join(glob.escape(folder), pattern))
    ]
    folders = [*map(os.path.dirname, ptxas_paths()), *os.get_exec_path(), *packaged]
    return shutil.which("nvdisasm", path=os.pathsep.join(folders))


def extract(file_path: str | os.PathLike[str], fun: str | None = None) -> str:
    """The instructions and labels of the function of that name, or of all."""
    program = find_nvdisasm()
    if program is None:
        raise UnsupportedError(
            "there is no nvdisasm; install nvidia-cuda-nvdisasm, or name one in TRITON_NVDISASM_PATH"
        )
    result = subprocess.run([program, "--print-code", os.path.abspath(file_path)], capture_output=True, text=True)
    if result.returncode != 0:
        raise ArgumentError(f"cannot disassemble {file_path}: {result.stderr.strip()}")
    _, *parts = _SECTION.split(result.stdout)
    bodies = dict(zip(parts[::2], parts[1::2], strict=True))
    if fun is not None and fun not in bodies:
        raise ArgumentError(f"the cubin has no function {fun!r}, only {', '.join(bodies)}")
    lines = []
    for name in bodies if fun is None else [fun]:
        lines.append(f"Function:{name}")
        lines += [label or f"\t{instruction};" for instruction, label in _INSTRUCTION_OR_LABEL.findall(bodies[name])]
    return "\n".join([*lines, ""])


def get_sass(cubin_asm: bytes, fun: str | None = None) -> str:
    """As `extract`, from a cubin's bytes."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin_asm)
        file.flush()
        return extract(file.name, fun)
