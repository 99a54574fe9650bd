"""Workloads for the kernels of Triton's tutorials, which are read from a folder that the user names."""

import ast
import sys
from functools import cache, partial
from math import log
from types import ModuleType

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from model_workloads import log_sum_exp
from triton.tools.tensor_descriptor import TensorDescriptor
from workloads import Workload, configs, f16, fenced

TILE = "BLOCK_SIZE_M BLOCK_SIZE_N BLOCK_SIZE_K num_warps num_stages"


@cache
def tutorial(folder, number):
    """A tutorial's `jit` functions, without their autotuners. The rest of it would run tests and benchmarks."""
    [path] = folder.glob(f"{number}-*.py")
    functions = []
    for node in ast.parse(path.read_text()).body:
        for decorator in getattr(node, "decorator_list", []):
            name = getattr(decorator, "func", decorator)
            if ast.unparse(name) == "triton.jit":
                node.decorator_list = [name]
                functions.append(node)
    module = sys.modules[f"tutorial_{number}"] = ModuleType(f"tutorial_{number}")
    vars(module).update(__file__=str(path), triton=triton, tl=tl)
    exec(compile(ast.Module(functions, []), path, "exec"), vars(module))
    return module


def multiprocessors(device):
    return torch.cuda.get_device_properties(device).multi_processor_count if device == "cuda" else 3


def normal(device, *shape):
    return torch.randn(shape, device=device, dtype=f16)


def matmul(device, shape, launcher, tiles, b_transposed=True, groups=()):
    """`launcher` takes the operands and the output, and returns the launch."""
    M, N, K = shape
    a = normal(device, *groups, M, K)
    b = normal(device, *groups, N, K).mT if b_transposed else normal(device, *groups, K, N)
    out = fenced(*groups, M, N, like=a)
    return Workload(
        a, out, launcher(a, b, out), tiles, lambda: a @ b, lambda: a.double() @ b.double(), flops=2 * out.numel() * K
    )


def tile_count(out, config):
    return triton.cdiv(out.shape[0], config["BLOCK_SIZE_M"]) * triton.cdiv(out.shape[1], config["BLOCK_SIZE_N"])


def pointer_arguments(a, b, out, config):
    return a, b, out, *out.shape, a.shape[1], *a.stride(), *b.stride(), *out.stride()


def descriptor_arguments(a, b, out, config):
    bm, bn, bk = (config[f"BLOCK_SIZE_{axis}"] for axis in "MNK")
    blocks = (a, [bm, bk]), (b.T, [bn, bk]), (out, [bm, bn // 2 if config.get("EPILOGUE_SUBTILE") else bn])
    return *(TensorDescriptor.from_tensor(*block) for block in blocks), *out.shape, a.shape[1]


def dense_arguments(a, b, out, config):
    return a, b.T, out, *out.shape, a.shape[1]


def single_matmul(number, name, arguments, tiles, shape, device, folder, **constants):
    kernel, most = getattr(tutorial(folder, number), name), multiprocessors(device)
    if "NUM_SMS" in kernel.arg_names:
        constants["NUM_SMS"] = most

    def launcher(a, b, out):
        def launch(**c):
            programs = min(tile_count(out, c), most) if "NUM_SMS" in constants else tile_count(out, c)
            kernel[(programs,)](*arguments(a, b, out, c), GROUP_SIZE_M=8, **constants, **c)

        return launch

    return matmul(device, shape, launcher, tiles, b_transposed=number == "09")


def grouped_matmul(name, tiles, shape, device, folder, **constants):
    kernel, programs, groups = getattr(tutorial(folder, "08"), name), multiprocessors(device), 4

    def launcher(*matrices):
        addresses = [torch.tensor([x.data_ptr() for x in group], device=device) for group in matrices]
        pitches = [max(group[0].stride()) for group in matrices]
        tables = [torch.tensor([row] * groups, device=device, dtype=torch.int32) for row in (shape, pitches)]
        return lambda **c: kernel[(programs,)](*addresses, *tables, groups, NUM_SM=programs, **constants, **c)

    return matmul(device, shape, launcher, tiles, b_transposed="tma" in name, groups=(groups,))


def attention_forward(size, device, folder):
    heads, seq, dim, causal = size
    kernel = tutorial(folder, "06")._attn_fwd
    q, k, v = (normal(device, 1, heads, seq, dim) for _ in range(3))
    out, lse = fenced(*q.shape, like=q), torch.empty(heads, seq, device=device)
    constants = {"FP8_OUTPUT": False, "STAGE": 3 if causal else 1, "warp_specialize": False, "IS_HOPPER": True}

    def launch(**c):
        rows = (q, c["BLOCK_M"]), (k, c["BLOCK_N"]), (v, c["BLOCK_N"]), (out, c["BLOCK_M"])
        descriptors = (TensorDescriptor.from_tensor(x.view(-1, dim), [count, dim]) for x, count in rows)
        kernel[seq // c["BLOCK_M"], heads](dim**-0.5, lse, 1, heads, *descriptors, seq, dim, **constants, **c)

    attend = partial(F.scaled_dot_product_attention, is_causal=causal)
    return Workload(
        k,
        out,
        launch,
        configs("BLOCK_M BLOCK_N num_warps num_stages", (64, 64, 4, 3), (128, 64, 4, 3), (128, dim, 8, 3)),
        lambda: attend(q, k, v),
        lambda: attend(q.float(), k.float(), v.float()),
        flops=4 * heads * seq * seq * dim // (2 if causal else 1),
    )


def attention_backward(size, device, folder):
    heads, seq, dim, causal = size
    kernels, block, scale = tutorial(folder, "06"), 128, dim**-0.5
    q, k, v, dout = (normal(device, 1, heads, seq, dim) for _ in range(4))
    inputs = [x.float().requires_grad_() for x in (q, k, v)]
    exact = F.scaled_dot_product_attention(*inputs, is_causal=causal)
    out, lse = exact.detach().to(f16).contiguous(), log_sum_exp(*inputs[:2], causal) / log(2)
    delta, scaled_k = torch.empty_like(lse), k * (scale / log(2))
    # The check's rows are whole blocks, because the first query's gradient is zero.
    gradients = fenced(3, heads * seq // block, block * dim, like=q)

    def launch(step, **c):
        kernels._attn_bwd_preprocess[seq // block, heads](out, dout, delta, 1, heads, seq, block, dim)
        arrays, blocks = (dout, *gradients, lse, delta), (step, block, block, step, 2)
        grid = seq // block, 1, heads
        kernels._attn_bwd[grid](q, scaled_k, v, scale, *arrays, *q.stride(), heads, seq, *blocks, dim, causal, **c)

    def expected():
        return torch.stack(torch.autograd.grad(exact, inputs, dout.float(), retain_graph=True)).view_as(gradients)

    return Workload(
        dout,
        gradients,
        launch,
        configs("step num_warps num_stages", (32, 4, 5), (64, 8, 3)),  # the tutorial's own, and one that does not spill
        expected,
        expected,
        flops=10 * heads * seq * seq * dim // (2 if causal else 1),
        slack=4,  # the scaled keys, the forward result, the probabilities and their gradients are each rounded
    )


SQUARES = (1024, 1024, 1024), (2560, 2560, 2560), (4096, 4096, 4096)
DEPTHS = (8192, 8192, 512), (4096, 4096, 2048), (2048, 2048, 8192)
GROUPS = (1024, 1024, 1024), (256, 4096, 4096), (1024, 8192, 4096)
HEADS = (128, 1024, 64, True), (32, 4096, 128, True), (32, 4096, 64, False)

PLAIN = configs(TILE, (128, 256, 64, 8, 3), (128, 128, 64, 4, 4))
SUBTILED = configs(f"{TILE} EPILOGUE_SUBTILE", (128, 256, 64, 8, 4, True), (128, 128, 64, 4, 4, False))
SMALLER = configs(TILE, (128, 256, 64, 8, 3), (128, 128, 32, 4, 4), (64, 128, 64, 4, 4))
GROUPED = configs(TILE, (128, 128, 64, 4, 3), (64, 128, 64, 4, 3))
ON_HOST = {"FP8_OUTPUT": False, "WARP_SPECIALIZE": False}
ON_DEVICE = {"FLATTEN": True, "WARP_SPECIALIZE": False}
tutorial_09 = partial(partial, single_matmul, "09")

KERNELS = {
    "03-matmul": (partial(single_matmul, "03", "matmul_kernel", pointer_arguments, SMALLER, ACTIVATION=""), SQUARES),
    "06-forward": (attention_forward, HEADS),
    "06-backward": (attention_backward, HEADS),
    "08-grouped": (partial(grouped_matmul, "grouped_matmul_kernel", GROUPED), GROUPS),
    "08-grouped-tma": (partial(grouped_matmul, "grouped_matmul_tma_kernel", PLAIN, FP8=False), GROUPS),
    "09-naive": (tutorial_09("matmul_kernel", pointer_arguments, PLAIN), DEPTHS),
    "09-persistent": (tutorial_09("matmul_kernel_persistent", pointer_arguments, PLAIN), DEPTHS),
    "09-tma": (tutorial_09("matmul_kernel_tma", descriptor_arguments, PLAIN, **ON_HOST), DEPTHS),
    "09-tma-persistent": (
        tutorial_09("matmul_kernel_tma_persistent", descriptor_arguments, SUBTILED, **ON_HOST),
        DEPTHS,
    ),
    "09-descriptor-persistent": (
        tutorial_09("matmul_kernel_descriptor_persistent", dense_arguments, SUBTILED, **ON_DEVICE),
        DEPTHS,
    ),
}


def label(size):
    return "x".join(map(str, size[:3])) + (" causal" if size[3:] == (True,) else "")


# Each takes the device and the folder.
TUTORIAL_WORKLOADS = {
    f"{name} {label(size)}": partial(make, size) for name, (make, sizes) in KERNELS.items() for size in sizes
}
