"""
Runs Triton kernels from a Python file or a bundle on Julia arrays and on device memory, without Python.

    kernels = Tegula.load("kernels.py")
    kernels["add"][cld(n, 1024)](x, y, out, n; BLOCK=1024)
"""
module Tegula

export DevicePointer, TegulaError

include("library.jl")
include("arguments.jl")
include("kernels.jl")

end
