"""A pytest file with a case for each module that defines a kernel."""

import importlib
from typing import Any

from outside_tests.kernel_modules import kernel_modules


def pytest_generate_tests(metafunc: Any) -> None:
    metafunc.parametrize("name", kernel_modules())


def test_import(name: str) -> None:
    importlib.import_module(name)
