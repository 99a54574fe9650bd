using Tegula

kernels = Tegula.load(joinpath(@__DIR__, "kernels.py"))

# y += 2x, in blocks of 1024 elements.
n = 100_000
x, y = rand(Float32, n), ones(Float32, n)
kernels["axpy"][cld(n, 1024)](x, y, 2f0, n; BLOCK=1024)
@assert y ≈ 2x .+ 1

# One program for each column, here of a view.
scores = @view randn(Float32, 1000, 64)[1:781, :]
weights = similar(scores)
kernels["softmax_columns"][size(scores, 2)](scores, weights, size(scores, 1), stride(scores, 2))
@assert weights ≈ exp.(scores) ./ sum(exp.(scores); dims=1)

# Memory and a stream that are someone else's. With a GPU's pointers, the device is "cuda:0".
address, device, stream = Libc.calloc(n, sizeof(Float32)), "cpu", C_NULL
kernels["axpy"][cld(n, 1024), stream=stream](x, DevicePointer{Float32}(address, n, device), 3f0, n; BLOCK=1024)
Tegula.synchronize(device)
@assert unsafe_wrap(Array, Ptr{Float32}(address), n; own=true) == 3x

println("axpy and softmax agree with Julia")
