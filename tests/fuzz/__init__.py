"""Random, well-defined kernels, run on every target and compared with the interpreter (docs/internals/fuzzing.md)."""
