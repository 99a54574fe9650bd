"""What src/amd makes of thread IR means the same: its LLVM IR, run on the host, gives the simulator's results."""

import ctypes
import subprocess

import pytest
import torch
import waves

import tegula
import tegula.language as tl
from tegula.language.extra import libdevice

pytestmark = pytest.mark.skipif(not waves.CLANG, reason="needs clang++")

f16, bf16, f32, f64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
e4m3, e4m3fnuz, e5m2fnuz = torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz
EDGES = [0.0, -0.0, 1.0, 3.0, -7.0, 0.1, 239.0, 250.0, -1e9, 1e-3, 1e-40, 3e38, 5e-324, 1e308, torch.inf, torch.nan]


@pytest.fixture(autouse=True)
def _on_mi300(monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "sim:gfx942")
    monkeypatch.setenv("TEGULA_ASSEMBLE", "1")


def agree(kernel, out, *arguments, grid=(1,), tolerance=0, **options):
    """Returns the compiled kernel."""
    simulated = out.clone()
    kernel[grid](simulated, *arguments, **options)
    compiled = waves.launch(kernel, grid, out, *arguments, **options)
    torch.testing.assert_close(out.double(), simulated.double(), rtol=tolerance, atol=tolerance, equal_nan=True)
    return compiled


@tegula.jit
def product(out, a, b, steps, PRECISION: tl.constexpr):
    i = tl.arange(0, 32)
    square = i[:, None] * 32 + i[None, :]
    total = tl.zeros((32, 32), out.dtype.element_ty)
    for step in range(steps):
        left, right = tl.load(a + step * 1024 + square), tl.load(b + step * 1024 + square)
        total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=total.dtype)
    tl.store(out + square, total)


@pytest.mark.parametrize(
    ("chip", "lhs", "rhs", "precision", "rows", "instruction"),
    [
        ("gfx942", f16, f16, "ieee", 32, "v_mfma_f32_32x32x8_f16"),
        ("gfx942", bf16, bf16, "ieee", 16, "v_mfma_f32_16x16x16_bf16"),
        ("gfx942", f32, f32, "tf32", 32, "v_mfma_f32_32x32x4_xf32"),
        ("gfx942", f32, f32, "tf32x3", 16, "v_mfma_f32_16x16x4_f32"),
        ("gfx942", f64, f64, "ieee", 32, "v_mfma_f64_16x16x4_f64"),
        ("gfx942", torch.int8, torch.int8, "ieee", 16, "v_mfma_i32_16x16x32_i8"),
        ("gfx942", e4m3fnuz, e5m2fnuz, "ieee", 32, "v_mfma_f32_32x32x16_bf8_fp8"),
        ("gfx90a", torch.int8, torch.int8, "ieee", 32, "v_mfma_i32_32x32x8i8"),
        ("gfx90a", f32, f32, "tf32", 32, "v_mfma_f32_32x32x2f32"),
    ],
    ids=str,
)
def test_matrix_instructions(monkeypatch, chip, lhs, rhs, precision, rows, instruction):
    monkeypatch.setenv("TEGULA_TARGET", f"sim:{chip}")
    a, b = (torch.randint(-4, 5, (3, 32, 32)).to(dtype) for dtype in (lhs, rhs))
    out = torch.zeros(32, 32, dtype={f64: f64, torch.int8: torch.int32}.get(lhs, f32))
    compiled = agree(product, out, a, b, 3, precision, num_warps=1, matrix_instr_nonkdim=rows)
    assert torch.equal(out.double(), (a.double() @ b.double()).sum(0))
    assert instruction in compiled.asm["amdgcn"]


@tegula.jit
def across_lanes(out, x):
    i = tl.arange(0, 256)
    row = tl.load(x + i)
    tl.store(out + i, tl.cumsum(row, 0) + tl.sum(row))
    tl.store(out + 256 + i, tl.cumsum(row, 0, reverse=True))
    tl.store(out + 512 + i, tl.sort(row))
    tl.store(out + 768 + i, tl.histogram(row.to(tl.int32), 256))


def test_shuffles_and_shared_memory():
    agree(across_lanes, torch.zeros(1024, dtype=torch.int64), torch.randint(256, (256,)), num_warps=2)


@tegula.jit
def masked(out, x, places, n):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    gathered = tl.load(x + tl.load(places + i, i < n), i < n, 5)
    tl.store(out + i, gathered + tl.load(x + i, i < n - 9, 2) + tl.num_programs(0), i < n + 3)
    tl.store(out + tl.load(places + i, i < n) + 1024, gathered, i < n)


@pytest.mark.parametrize("dtype", [torch.int8, f16, f64], ids=str)
def test_masked_accesses_through_buffers_and_addresses(dtype):
    x = torch.randint(50, (701,)).to(dtype)
    compiled = agree(masked, torch.zeros(2048, dtype=dtype), x, torch.randperm(701), 701, grid=(2,), num_warps=1)
    assert "buffer_load" in compiled.asm["amdgcn"] and "global_load" in compiled.asm["amdgcn"]


@tegula.jit
def updates(out, x):
    i = tl.arange(0, 512)
    old = tl.atomic_add(out + i, tl.load(x + i), i < 496)
    tl.store(out + 512 + i, old + tl.atomic_cas(out + 1024 + i, old * 0, old + 1))


@pytest.mark.parametrize("dtype", [f16, bf16, f32, torch.int64], ids=str)
def test_atomics(dtype):
    agree(updates, torch.randint(3, (1536,)).to(dtype), torch.randint(9, (512,)).to(dtype), grid=(2,), num_warps=1)


@tegula.jit
def convert(out, x):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty))


@pytest.mark.parametrize("dtype", [e4m3, e4m3fnuz, e5m2fnuz], ids=str)
def test_every_float8_both_ways(dtype):
    every = torch.arange(256, dtype=torch.uint8).view(dtype)
    agree(convert, torch.zeros(256), every)
    numbers = torch.cat([every.float(), (every.float() + every.float().roll(1)) / 2, torch.tensor(EDGES * 16)])
    agree(convert, torch.zeros(768, dtype=dtype), numbers, grid=(3,))


@tegula.jit
def directed(out, edges):
    i = tl.arange(0, 256)
    x, y = tl.load(edges + i // 16), tl.load(edges + i % 16)
    tl.store(out + i, libdevice.div_rz(x, y))
    tl.store(out + 256 + i, libdevice.div_rd(x, y))
    tl.store(out + 512 + i, libdevice.div_ru(x, y))
    tl.store(out + 768 + i, libdevice.sqrt_rd(x))
    tl.store(out + 1024 + i, libdevice.sqrt_ru(x))
    tl.store(out + 1280 + i, libdevice.ll2double_rd((i.to(tl.int64) - 128) * 0x7654321FEDCBA9))


@pytest.mark.parametrize("dtype", [f32, f64], ids=str)
def test_directed_rounding(dtype):
    agree(directed, torch.zeros(1536, dtype=f64), torch.tensor(EDGES, dtype=dtype))


@tegula.jit
def functions(out, x):
    i = tl.arange(0, 64)
    v = tl.load(x + i)
    tl.store(out + i, libdevice.normcdf(v) + libdevice.cyl_bessel_i0(v) + libdevice.pow(v, 3) + libdevice.llrint(v))
    tl.store(out + 64 + i, tl.exp(v) / tl.sqrt(v * v + 1) + libdevice.isinf(v / 0) + libdevice.ilogb(v))
    n = v.to(tl.float32).to(tl.int32, bitcast=True)
    bits = libdevice.byte_perm(n, ~n, i * 77) ^ libdevice.brev(n) ^ libdevice.mul24(n, i) ^ libdevice.sad(n, i, i)
    tl.store(out + 128 + i, (bits ^ libdevice.rhadd(n, i) ^ libdevice.ffs(n)) % 1021)


@pytest.mark.parametrize("dtype", [f32, f64], ids=str)
def test_library_functions(dtype):
    agree(functions, torch.zeros(192, dtype=dtype), torch.randn(64, dtype=dtype), tolerance=1e-5)


@tegula.jit(debug=True)
def reporting(out, limit):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.device_print("limit", limit)
    tl.device_assert(i < limit, "too far")
    tl.store(out + i, i)


STAND_IN_FOR_OCKL = """
typedef unsigned long word;
static void put(const char* text, word size) {
  volatile char* log = (volatile char*)LOG;
  while (*log) ++log;
  for (word i = 0; i < size && text[i]; ++i) *log++ = text[i];
}
word __ockl_fprintf_stdout_begin(void) { return put("out:", 4), 0; }
word __ockl_fprintf_stderr_begin(void) { return put("err:", 4), 0; }
word __ockl_fprintf_append_string_n(word m, const char* text, word size, int last) {
  return put(text, size), put(text[size - 1] ? "?" : last ? "$" : "|", 1), m;
}
word __ockl_fprintf_append_args(word m, int n, word a, word b, word c, word d, word e, word f, word g, int last) {
  word values[] = {a, b, c, d, e, f, g};
  for (int i = 0; i < n; ++i) put(&"0123456789"[values[i] % 10], 1);
  return put(last ? "$" : "|", 1), m;
}
"""


@pytest.fixture
def log(monkeypatch, tmp_path):
    log = ctypes.create_string_buffer(4096)
    flags = ["-x", "c", "--target=amdgcn-amd-amdhsa", "-nogpulib", "--no-default-config", "-O1", "-emit-llvm", "-c"]
    command = [waves.CLANG, *flags, f"-DLOG={ctypes.addressof(log)}", "-", "-o", tmp_path / "ockl.bc"]
    subprocess.run(command, input=STAND_IN_FOR_OCKL, text=True, check=True)
    monkeypatch.setenv("HIP_DEVICE_LIB_PATH", str(tmp_path))
    return log


def test_a_print_and_a_failed_assert(log):
    out, record = torch.zeros(256, dtype=torch.int32), torch.zeros(256, dtype=torch.int32)
    compiled = reporting.warmup(out, 197, num_warps=2)
    ctypes.c_uint64.in_dll(waves.load(compiled.asm["llir"])[0], "tegula_assert_record").value = record.data_ptr()
    waves.run(compiled, (2,), [out, 197])

    assert out.tolist() == [*range(192), *[0] * 64], "only the wave that failed ends"
    message = record[4:].numpy().tobytes().rstrip(b"\0").decode()
    assert record[:4].tolist() == [1, 1, 0, 0] and message.startswith(__file__) and message.endswith("too far")
    first, second, failure, _ = log.value.decode().split("$")
    assert first.startswith("out:") and "limit" in first and first.endswith("|0007") and second.endswith("|1007")
    assert failure == f"err:%s, in program (%u, %u, %u)\n|{message}|100"


@tegula.jit(debug=True)
def countdown(x):
    places = x + tl.arange(0, 128)
    left = tl.load(places)
    turns = 0
    while (tl.max(left) > 0) & (turns < 1000):
        tl.device_assert(left != 5)
        left -= 1
        turns += 1
    tl.store(places, turns)


def test_a_loop_does_not_wait_for_a_wave_that_has_failed(log):
    x, record = torch.full((128,), 3, dtype=torch.int32), torch.zeros(256, dtype=torch.int32)
    compiled = countdown.warmup(x, num_warps=2)
    ctypes.c_uint64.in_dll(waves.load(compiled.asm["llir"])[0], "tegula_assert_record").value = record.data_ptr()
    x[100] = 8
    waves.run(compiled, (1,), [x])
    assert record[0] == 1 and x.max() < 1000

    record[0], x[:] = 0, 4
    x[0] = 2
    waves.run(compiled, (1,), [x])
    assert x.tolist() == [4] * 128, "later launches run to their end"
