"""`tegula profile`, and the names of CPU kernels in PyTorch's profiler.

`collector` runs inside each of the program's processes, and writes to a `log`. Afterwards `summary` holds that against
`limits`, for `report` and `trace`.
"""
