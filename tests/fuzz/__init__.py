"""Random, well-defined kernels, run on every target and compared with the interpreter; see docs/manual/debugging.md."""
