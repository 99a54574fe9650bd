"""Inductor's other ways to launch and to tune kernels. Most exist only on a GPU."""

import shutil

import pytest
import torch
import torch.nn.functional as F
import triton
from against_eager import assert_matches_eager
from test_hand_written import blend, blended
from torch._dynamo.utils import counters
from torch._inductor import config
from torch._inductor.utils import clear_caches

ONLY_TEMPLATES = {
    "max_autotune_gemm": True,
    "max_autotune_gemm_backends": "TRITON",
    "max_autotune_conv_backends": "TRITON",
    "test_configs.max_mm_configs": 4,
    "benchmark_epilogue_fusion": False,  # PyTorch cannot do that on the CPU.
    "autotune_num_choices_displayed": 0,
}


def normed(x, weight, rows):
    return F.layer_norm(x[rows] * weight, weight.shape).relu().sum(0)


def inputs_of_normed(device, rows=64):
    x, weight = (torch.randn(shape, device=device, requires_grad=True) for shape in [(rows, 96), (96,)])
    return x, weight, torch.randperm(rows, device=device)


def is_static(kernel):
    return getattr(kernel.launchers[0], "_is_static", False)


def templates(launched):
    return [kernel for kernel in launched if kernel.heuristic_type.name == "TEMPLATE"]


@pytest.fixture
def every_template_is_checked(monkeypatch):
    """Inductor holds each candidate against the first, and drops any that fails to compile. Here that is an error."""
    from torch._inductor import select_algorithm

    errors = []
    monkeypatch.setattr(select_algorithm, "VERIFY", {"atol": 3e-2, "rtol": 3e-2})
    monkeypatch.setattr(select_algorithm.log, "error", lambda message, *args, **_: errors.append(message % args))
    yield
    assert not [error for error in errors if "out of resource" not in error]


@pytest.mark.parametrize("static", [True, False])
def test_static_launcher_and_our_own(cuda, launched, static):
    clear_caches()  # Or a kernel that is already loaded keeps its launcher.
    with config.patch(use_static_triton_launcher=static):
        compiled = torch.compile(normed, fullgraph=True, dynamic=True)
        for rows in (64, 37):
            assert_matches_eager(normed, *inputs_of_normed(cuda, rows), compiled=compiled, tolerance=1e-4)
    assert launched and any(map(is_static, launched)) == static


def test_hand_written_kernel_may_be_launched_statically(cuda, launched):
    x = torch.randn(1000, device=cuda)
    options = {"static_launch_user_defined_triton_kernels": True}
    assert_matches_eager(lambda x: blended(blend, x, x, BLOCK=128), x, options=options)
    assert [is_static(kernel) for kernel in launched] == [True]


def test_reduce_overhead_replays_a_cuda_graph(cuda, launched):
    def function(x, weight, rows):
        return normed(x, weight, rows) + blended(blend, weight.detach(), None, BLOCK=64)

    compiled = torch.compile(function, mode="reduce-overhead", fullgraph=True)
    for _ in range(5):
        launched.clear()
        torch.compiler.cudagraph_mark_step_begin()
        assert_matches_eager(function, *inputs_of_normed(cuda), compiled=compiled, tolerance=1e-4)
    assert not launched and not counters["inductor"]["cudagraph_skips"]


def test_max_autotune_replays_matmul_templates(cuda, launched, every_template_is_checked):
    def function(x, weight, bias):
        return F.gelu(F.linear(x, weight, bias))

    with config.patch(ONLY_TEMPLATES | {"benchmark_epilogue_fusion": True}):
        compiled = torch.compile(function, mode="max-autotune", fullgraph=True)
        for _ in range(4):
            x, weight, bias = (torch.randn(shape, device=cuda).half() for shape in [(1000, 512), (776, 512), (776,)])
            torch.compiler.cudagraph_mark_step_begin()
            assert_matches_eager(function, x, weight / 16, bias, compiled=compiled, tolerance=1e-2)
    assert templates(launched) and not counters["inductor"]["cudagraph_skips"]


PRODUCTS = {
    "mm": (lambda a, b: (a @ b).relu(), (72, 200), (200, 40)),
    "bmm": (lambda a, b: a @ b.mT + 1, (3, 64, 96), (3, 50, 96)),
    "addmm": (lambda bias, a, b: torch.addmm(bias, a.T, b), (80,), (128, 64), (128, 80)),
    "convolution": (lambda x, w: F.conv2d(x, w, stride=2, padding=1).relu(), (2, 16, 15, 15), (32, 16, 3, 3)),
}


@pytest.mark.parametrize("name", ["mm", *(pytest.param(name, marks=pytest.mark.slow) for name in list(PRODUCTS)[1:])])
def test_template(name, device, launched, every_template_is_checked):
    function, *shapes = PRODUCTS[name]
    inputs = [torch.randn(shape, device=device).half() / 4 for shape in shapes]
    with config.patch(ONLY_TEMPLATES):
        assert_matches_eager(function, *inputs, tolerance=1e-2)
    assert templates(launched)


def test_matmul_templates_over_descriptors_forward_and_backward(cuda, launched, every_template_is_checked):
    a, b = (torch.randn(shape, device=cuda).half().div(8).requires_grad_() for shape in [(512, 256), (256, 384)])
    choice = {"triton.enable_persistent_tma_matmul": True, "test_configs.autotune_choice_name_regex": "persistent_tma"}
    if torch.version.hip or torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("PyTorch uses descriptors from sm_90 on")
    with config.patch(ONLY_TEMPLATES | choice):
        assert_matches_eager(lambda a, b: (a @ b).tanh(), a, b, tolerance=1e-2)
    assert any("load_tensor_descriptor" in kernel.fn.src for kernel in templates(launched))


def test_cooperative_reduction(cuda, launched):
    x = torch.randn(4, 1 << 20, device=cuda)
    options = {"triton.cooperative_reductions": True}
    assert_matches_eager(lambda x: (x.var(1), x.argmax(1)), x, tolerance=1e-4, options=options)
    assert any(kernel.triton_meta.get("launch_cooperative_grid") for kernel in launched)


@pytest.mark.slow
@pytest.mark.parametrize("plain_abi", [True, False])
def test_ahead_of_time(cuda, plain_abi, tmp_path):
    """AOTInductor's C++ launches the cubins. Without the switch it gets each kernel's general variant."""
    if not shutil.which("g++"):
        pytest.skip("needs g++")

    class Module(torch.nn.Module):
        def forward(self, x, weight, rows):
            return blended(blend, (x[rows] @ weight).softmax(1), None, BLOCK=128)

    x, weight = (torch.randn(shape, device=cuda).half() / 4 for shape in [(256, 128), (128, 192)])
    inputs = x, weight, torch.randperm(256, device=cuda)
    settings = ONLY_TEMPLATES | {"cpp.cxx": ("g++",)}
    with triton.knobs.compilation.scope(), config.patch(settings):
        triton.knobs.compilation.plain_abi = plain_abi
        program = torch.export.export(Module(), inputs, strict=True)  # Only Dynamo captures a bare kernel.
        package = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "model.pt2"))
        torch.testing.assert_close(torch._inductor.aoti_load_package(package)(*inputs), Module()(*inputs))
