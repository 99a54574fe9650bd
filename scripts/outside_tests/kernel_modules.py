"""Finds the modules that define Triton kernels, in the package that `KERNELS_OF` names.

As a pytest plugin, it leaves out the test files that have nothing to do with them.
"""

import importlib.util
import os
import re
from functools import cache
from pathlib import Path

_DEFINITION = re.compile(r"^\s*(@|\w+ = )(triton|gluon)\.jit\b|^from triton import .*\bjit\b", re.MULTILINE)


@cache
def kernel_modules() -> list[str]:
    package = os.environ["KERNELS_OF"]
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise ImportError(f"no package {package} is installed")
    root = Path(spec.submodule_search_locations[0])
    files = [path for path in root.rglob("*.py") if _DEFINITION.search(path.read_text(errors="replace"))]
    names = (".".join(path.relative_to(root.parent).with_suffix("").parts) for path in files)
    return sorted(name.removesuffix(".__init__") for name in names)


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    if not collection_path.match("test_*.py"):
        return None
    text = collection_path.read_text()
    imported = {*re.findall(r"^\s*(?:from|import) ([\w.]+)", text, re.MULTILINE)}
    return None if imported.intersection(kernel_modules()) or "triton" in text.lower() else True
