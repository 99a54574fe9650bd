"""Compiling for a signature, ahead of any launch."""

from tegula import errors
from tegula.compiler.compiler import CompiledKernel, GPUTarget, compile, make_backend
from tegula.compiler.source import ASTSource
from tegula.errors import CompilationError

__all__ = ["ASTSource", "CompilationError", "CompiledKernel", "GPUTarget", "compile", "errors", "make_backend"]
