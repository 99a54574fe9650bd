"""A kernel that may start early reads nothing before `gdc_wait`."""

import re

import pytest
import torch
from common import with_producer

import tegula
import tegula.language as tl
from tegula.compiler import ASTSource


@tegula.jit
def multiply(out, a, b, K):
    i = tl.arange(0, 64)
    tl.extra.cuda.gdc_wait()
    total = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        total += tl.dot(tl.load(a + i[:, None] * K + k + i), tl.load(b + (k + i[:, None]) * 64 + i))
    tl.extra.cuda.gdc_launch_dependents()
    tl.store(out + i[:, None] * 64 + i, total)


@tegula.jit
def increment(out, x):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.extra.cuda.gdc_launch_dependents()
    tl.extra.cuda.gdc_wait()
    tl.store(out + i, tl.load(x + (i + 128) % 4096) + 1)


@with_producer
def test_every_thread_waits_before_its_first_load():
    signature = {"out": "*fp32", "a": "*fp16", "b": "*fp16", "K": "i32"}
    source = ASTSource(multiply, signature, attrs={(i,): [["tt.divisibility", 16]] for i in range(4)})
    before, wait, _ = tegula.compile(source, "sm_90").asm["ptx"].partition("griddepcontrol.wait")
    assert wait
    assert not re.search(r"\bbra\b|ld\.global|cp\.async", before)
    assert "griddepcontrol" not in tegula.compile(source, "sm_80").asm["ptx"]


@pytest.mark.parametrize("launch_pdl", [False, True])
def test_a_chain_of_launches(device, launch_pdl):
    x, y = torch.zeros(4096, device=device), torch.zeros(4096, device=device)
    steps = 200 if device == "cuda" else 2
    for _ in range(steps):
        increment[(32,)](y, x, launch_pdl=launch_pdl)
        x, y = y, x
    assert (x == steps).all()


@tegula.jit
def rotate(out, x):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(out + i, tl.load(x + (i + 128) % 4096) + 1)


def test_a_kernel_that_says_nothing_waits_first_and_frees_nobody():
    ptx = tegula.compile(ASTSource(rotate, {"out": "*fp32", "x": "*fp32"}), "sm_90").asm["ptx"]
    before, wait, after = ptx.partition("griddepcontrol.wait")
    assert wait
    assert not re.search(r"\bbra\b|\.global", before)
    assert "griddepcontrol" not in after


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_graph_on_gpu_keeps_its_order_among_other_work():
    x, y, z = torch.zeros(3, 4096, device="cuda")
    rotate[(32,)](y, x)
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        for _ in range(50):
            rotate[(32,)](y, x)
            rotate[(32,)](z, y)
            y.copy_(z)
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                rotate[(32,)](z, y)
                z.add_(1)
            torch.cuda.current_stream().wait_stream(side)
            rotate[(32,)](x, z)
    for _ in range(4):
        graph.replay()
    assert (x == 1000).all()
