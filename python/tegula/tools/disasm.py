"""A cubin's machine code as text."""

from tegula.compiler._disassembly import extract, get_sass

__all__ = ["extract", "get_sass"]
