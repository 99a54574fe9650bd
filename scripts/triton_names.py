"""Lists the `triton.*` names that some source trees use and Tegula lacks. It reads the sources and runs none of them.

Usage: scripts/python scripts/triton_names.py [--all] [--triton] FOLDER...

Each line has a name, how it is used, the trees that use it, and one place. A name is `probed` if every use is ready for
its absence: in a `try` that catches that, in `hasattr` and the like, or for type checkers alone. The exit status is 1
if a name that is `needed` is missing. Attributes of objects, such as a kernel's, are not followed.
"""

import argparse
import ast
import functools
import importlib
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import tegula

# Libraries pass these on through modules of their own, and generate code that uses them.
CUSTOMARY = {"triton": "triton", "tl": "triton.language", "gluon": "triton.experimental.gluon"}
GENERATED_CALL = re.compile(r"(?<![\w.])(triton|tl)((?:\.\w+)+)\(")
CATCHES_ABSENCE = re.compile(r"\b(ImportError|ModuleNotFoundError|AttributeError|(Base)?Exception)\b")


class Use(NamedTuple):
    name: str
    line: int
    is_probe: bool


def is_tritons(name: str) -> bool:
    return name.partition(".")[0] == "triton"


def imports_of(node: ast.AST) -> Iterator[tuple[str, str, str]]:
    """For each of Triton's names in an import: that name, the variable that it binds, and what the variable is."""
    if isinstance(node, ast.Import):
        for item in node.names:
            if is_tritons(item.name):
                yield item.name, item.asname or "triton", item.name if item.asname else "triton"
    elif isinstance(node, ast.ImportFrom):
        for item in node.names:
            if node.level == 0 and is_tritons(node.module or ""):
                name = f"{node.module}.{item.name}".removesuffix(".*")
                yield name, item.asname or item.name, name
            elif item.name in CUSTOMARY and "triton" in (node.module or ""):
                yield CUSTOMARY[item.name], item.asname or item.name, CUSTOMARY[item.name]


class Finder(ast.NodeVisitor):
    """Takes a variable to mean the same throughout its file."""

    def __init__(self, tree: ast.Module) -> None:
        self.uses: list[Use] = []
        self.is_guarded = False
        self.variables = {variable: name for node in ast.walk(tree) for _, variable, name in imports_of(node)}
        self.visit(tree)

    def name_of(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Attribute) and (owner := self.name_of(node.value)):
            return f"{owner}.{node.attr}"
        return self.variables.get(node.id) if isinstance(node, ast.Name) else None

    def note(self, name: str, node: ast.expr | ast.stmt, *, is_probe: bool = False) -> None:
        self.uses.append(Use(name, node.lineno, is_probe or self.is_guarded))

    def visit_all(self, nodes: list[ast.stmt], *, guarded: bool = False) -> None:
        outer, self.is_guarded = self.is_guarded, self.is_guarded or guarded
        for node in nodes:
            self.visit(node)
        self.is_guarded = outer

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for name, _, _ in imports_of(node):
            self.note(name, node)

    visit_ImportFrom = visit_Import

    def visit_Try(self, node: ast.Try) -> None:
        catches = any(not item.type or CATCHES_ABSENCE.search(ast.unparse(item.type)) for item in node.handlers)
        self.visit_all(node.body, guarded=catches)
        self.visit_all([*(line for item in node.handlers for line in item.body), *node.orelse, *node.finalbody])

    def visit_If(self, node: ast.If) -> None:
        self.visit(node.test)
        self.visit_all(node.body, guarded=bool(re.search(r"TYPE_CHECKING|hasattr\(", ast.unparse(node.test))))
        self.visit_all(node.orelse)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if name := self.name_of(node):
            self.note(name, node)
        else:
            self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        callee = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
        match callee, node.args:
            case "getattr" | "hasattr", [owner, ast.Constant(str(attribute)), *default] if name := self.name_of(owner):
                self.note(f"{name}.{attribute}", node, is_probe=callee == "hasattr" or bool(default))
            case "import_module" | "find_spec", [ast.Constant(str(name)), *_] if is_tritons(name):
                self.note(name, node, is_probe=callee == "find_spec")
        self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):  # That is a docstring.
            self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> None:
        for root, attributes in GENERATED_CALL.findall(node.value) if isinstance(node.value, str) else ():
            self.note(CUSTOMARY[root] + attributes, node)


def uses_in(path: Path) -> list[Use]:
    text = path.read_bytes()
    if b"triton" not in text:
        return []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return Finder(ast.parse(text)).uses
    except (SyntaxError, ValueError) as error:
        print(f"{path}: not read: {error}", file=sys.stderr)
        return []


@functools.cache
def missing_part(name: str) -> str | None:
    """The name as far as its first part that does not exist."""
    found: object = None
    parts = name.split(".")
    for count, part in enumerate(parts):
        # A module may go by the same name as an object in it, as `runtime.driver` does.
        owners = [owner for owner in (found, sys.modules.get(".".join(parts[:count]))) if hasattr(owner, part)]
        try:
            found = getattr(owners[0], part) if owners else importlib.import_module(".".join(parts[: count + 1]))
        except ImportError:
            # A missing module's own names tell what it would have to hold.
            return ".".join(parts[: count + 1 + isinstance(found, ModuleType)])
        if found is None:  # A hook that is not set, say.
            break
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--all", action="store_true", help="also list the names that Tegula has")
    parser.add_argument("--triton", action="store_true", help="ask the installed Triton instead, which lacks some too")
    arguments = parser.parse_args()
    if not arguments.triton:
        tegula.install()

    places: dict[tuple[str, bool], list[tuple[bool, str, str]]] = defaultdict(list)
    for folder in arguments.folders:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
        for path in sorted(folder.rglob("*.py")):
            for use in uses_in(path):
                missing = missing_part(use.name)
                place = f"{path.relative_to(folder.parent)}:{use.line}"
                places[missing or use.name, missing is not None].append((use.is_probe, folder.name, place))

    needed = 0
    for (name, is_missing), uses in sorted(places.items()):
        is_probe, _, place = min(uses)
        needed += is_missing and not is_probe
        if is_missing or arguments.all:
            state = "present" if not is_missing else "probed" if is_probe else "needed"
            print(f"{name}  {state}  {','.join(sorted({tree for _, tree, _ in uses}))}  {place}")
    print(f"{len(places)} names, {sum(missing for _, missing in places)} missing, {needed} of those needed")
    return 1 if needed else 0


if __name__ == "__main__":
    sys.exit(main())
