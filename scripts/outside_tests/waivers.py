"""Guards single statements of a test, so that the checks after a waived one still run and count."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager

GUARD = "__conformance_guard__"


class Guard:
    """Collects what one test had waived."""

    def __init__(self) -> None:
        self.waived: list[str] = []
        self.error_is_optional = False

    @contextmanager
    def text(self, line: int) -> Iterator[None]:
        """Around a statement about the compiler's IR or assembly text."""
        try:
            yield
        except (AssertionError, AttributeError, LookupError, NameError):
            self.waived.append(f"line {line}: compiler text")

    @contextmanager
    def named_demand(self, line: int) -> Iterator[None]:
        """Around an assert that the user named as a demand for an error."""
        try:
            yield
        except AssertionError:
            self.waived.append(f"line {line}: demands an error")

    @contextmanager
    def demand(self, line: int) -> Iterator[None]:
        """Around `pytest.raises`, and around asserts on the error that it was to catch."""
        try:
            yield
        except BaseException as error:
            absent = "DID NOT RAISE" in str(error) or "after the context manager exits" in str(error)
            if not (absent and self.error_is_optional):
                raise
            self.waived.append(f"line {line}: demands an error")


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


class _Guarder(ast.NodeTransformer):
    """Follows one function's variables that hold compiler text or a caught error."""

    def __init__(self, demands: set[str]) -> None:
        self._demands = demands
        self._texts: set[str] = set()
        self._errors: set[str] = set()

    def _reads_text(self, node: ast.AST) -> bool:
        direct = any(isinstance(part, ast.Attribute) and part.attr == "asm" for part in ast.walk(node))
        return direct or bool(_names(node) & self._texts)

    def _guard(self, kind: str, statement: ast.stmt) -> ast.stmt:
        call = ast.parse(f"{GUARD}.{kind}({statement.lineno})", mode="eval").body
        for part in ast.walk(call):
            ast.copy_location(part, statement)
        return ast.copy_location(ast.With([ast.withitem(call, None)], [statement]), statement)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        is_kernel = any("jit" in ast.unparse(getattr(item, "func", item)) for item in node.decorator_list)
        return node if is_kernel else _Guarder(self._demands).generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        targets = {name for target in node.targets for name in _names(target)}
        if not self._reads_text(node.value):
            self._texts -= targets
            return node
        self._texts |= targets
        return self._guard("text", node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        if ast.unparse(node.test) in self._demands:
            return self._guard("named_demand", node)
        if self._reads_text(node.test):
            return self._guard("text", node)
        return self._guard("demand", node) if _names(node.test) & self._errors else node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return self._guard("text", node) if self._reads_text(node) else node

    def visit_With(self, node: ast.With) -> ast.AST:
        self.generic_visit(node)
        demands = [item for item in node.items if "raises" in ast.unparse(item.context_expr)]
        self._errors.update(name for item in demands if item.optional_vars for name in _names(item.optional_vars))
        return self._guard("demand", node) if demands else node


def add_guards(module: ast.Module, demands: list[str]) -> None:
    _Guarder({ast.unparse(ast.parse(condition)) for condition in demands}).visit(module)
