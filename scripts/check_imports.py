"""Checks that no module of a package leads back to itself. Usage: check_imports.py [PACKAGE_FOLDER]

Every way of depending on a module counts: an import inside a function or under TYPE_CHECKING, and a string that names
the module. Those keep Python from failing, but neither file can then be understood without the other.
"""

import ast
import graphlib
import importlib.util
import sys
from collections.abc import Container, Iterator
from itertools import pairwise
from pathlib import Path

LOOKUPS = ("import_module", "__import__", "resolve_name", "sys.modules", "sys.modules.get")


def names_in(node: ast.AST, package: str) -> list[str]:
    """The dotted names that a node may import. Each is a module's, or goes on to an attribute."""
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module, names, level):
            base = importlib.util.resolve_name("." * level + (module or ""), package)
            return [f"{base}.{alias.name}" for alias in names]
        case ast.Call(lookup, [ast.Constant(str(name)), *_]) | ast.Subscript(lookup, ast.Constant(str(name))):
            if ast.unparse(lookup).endswith(LOOKUPS):
                return [importlib.util.resolve_name(name.partition(":")[0], package)]
    return []


def prefixes_of(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def dependencies(file: Path, package: str, modules: Container[str]) -> Iterator[tuple[str, int]]:
    """Each module that a file depends on, with the line that says so."""
    for node in ast.walk(ast.parse(file.read_text())):
        names = names_in(node, package)
        # A name in a table is imported elsewhere. The package's bare name is too common a word to count.
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and "." in node.value:
            names += [name for name in [node.value.partition(":")[0]] if name in modules]
        for name in names:
            path = [prefix for prefix in prefixes_of(name) if prefix in modules]
            # An import runs each `__init__.py` on its way, except those that have started before this file.
            for module in [outer for outer in path[:-1] if outer not in prefixes_of(package)] + path[-1:]:
                yield module, getattr(node, "lineno", 0)


def circle(folder: Path) -> list[str]:
    """The steps of one circle, if there is any."""
    files = {
        ".".join(file.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__"): file
        for file in sorted([*folder.rglob("*.py"), *folder.rglob("*.pyi")])
    }
    graph = {
        module: dict(dependencies(file, ".".join(file.parent.relative_to(folder.parent).parts), files))
        for module, file in files.items()
    }
    try:
        graphlib.TopologicalSorter({module: sorted(graph[module].keys() - {module}) for module in graph}).prepare()
    except graphlib.CycleError as error:
        steps = pairwise(reversed(error.args[1]))
        return [f"{files[user].relative_to(folder.parent)}:{graph[user][used]}: imports {used}" for user, used in steps]
    return []


def main() -> int:
    steps = circle(
        Path(sys.argv[1]).resolve() if sys.argv[1:] else Path(__file__).resolve().parents[1] / "python/tegula"
    )
    if steps:
        print("These imports form a circle:", *steps, sep="\n")
    return int(bool(steps))


if __name__ == "__main__":
    sys.exit(main())
