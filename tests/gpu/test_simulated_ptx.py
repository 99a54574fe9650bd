"""How the simulator reads PTX: what no compiler's output shows. tests/witness has whole kernels."""

import pytest
import torch

import tegula
import tegula.language as tl
from tegula import _native
from tegula.errors import KernelFault, UnsupportedError

MODULE = """
.version 8.6
.target sm_100a
.address_size 64
.extern .shared .align 16 .b8 room[];
.visible .entry kernel(.param .u64 out) .reqntid 64 {
  .reg .b32 %r<8>; .reg .b64 %a<2>; .reg .pred %p;
  mov.u32 %r0, %tid.x;
  mov.u32 %r1, 0;
  BODY
  ld.param.u64 %a0, [out];
  mad.wide.u32 %a1, %r0, 4, %a0;
  st.global.b32 [%a1], %r1;
}
"""
THREADS = range(64)


def run(body, module=MODULE, card=100):
    """What each thread leaves in %r1."""
    out = torch.full((len(THREADS),), -1, dtype=torch.int32)
    arrays = [(out.data_ptr(), out.nbytes)]
    _native.simulate_ptx(module.replace("BODY", body), card, [out.data_ptr()], [], (1, 1, 1), 256, arrays, False)
    return out.tolist()


def test_lanes_that_leave_a_loop_apart_meet_again():
    body = """
      bra test;
      after: shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1; bra done;
      again: add.u32 %r1, %r1, 3;
      test: setp.lt.u32 %p, %r1, %r0; @%p bra again;
      bra after;
      done:
    """
    assert run(body) == [-(-(t ^ 1) // 3) * 3 for t in THREADS]


def test_registers_may_trade_values_round_a_loop():
    body = """
      mov.u32 %r2, 7; mov.u32 %r3, %r0;
      again: mov.u32 %r4, %r1; mov.u32 %r1, %r2; mov.u32 %r2, %r4;
      sub.s32 %r3, %r3, 1; setp.ge.s32 %p, %r3, 0; @%p bra again;
    """
    assert run(body) == [7 * (t % 2 == 0) for t in THREADS]


def test_braces_hide_registers_and_labels():
    inner = "{ .reg .b32 %r1; mov.u32 %r1, 9; bra skip; trap; skip: add.u32 %r2, %r2, %r1; }"
    assert run(f"mov.u32 %r2, 0; {inner} {inner} add.u32 %r1, %r1, %r2;") == [18] * 64


def test_a_table_of_branches_and_an_early_exit():
    body = """
      rem.u32 %r2, %r0, 3;
      table: .branchtargets first, second, third;
      brx.idx %r2, table;
      third: exit;
      first: add.u32 %r1, %r1, 10;
      second: add.u32 %r1, %r1, 1;
    """
    assert run(body) == [(11, 1, -1)[t % 3] for t in THREADS]


def test_an_approximate_quotient_is_a_product_with_the_reciprocal():
    """A card gives both spellings the same bits, and one version of a kernel may have either."""
    start = "cvt.rn.f32.u32 %r2, %r0;"
    spelled_out = run(f"{start} rcp.approx.ftz.f32 %r3, 381.0; mul.rn.f32 %r1, %r3, %r2;")
    assert run(f"{start} div.full.f32 %r1, %r2, 381.0;") == spelled_out != run(f"{start} div.rn.f32 %r1, %r2, 381.0;")


EXCHANGE = """
  mov.u32 %r2, room; mad.lo.u32 %r3, %r0, 4, %r2; st.shared.b32 [%r3], %r0;
  bar.sync 0;
  xor.b32 %r3, %r3, 128; ld.shared.b32 %r1, [%r3];
"""


def test_a_race_names_both_statements():
    assert run(EXCHANGE) == [t ^ 32 for t in THREADS]
    with pytest.raises(KernelFault, match=r"(?s)race in shared memory.*ld\.shared.*st\.shared"):
        run(EXCHANGE.replace("bar.sync 0;", ""))


@pytest.mark.parametrize(
    ("body", "report"),
    [
        ("setp.eq.u32 %p, %r0, 3; @%p bra.uni on; on:", "disagree at a uniform branch"),
        ("setp.eq.u32 %p, %r0, 3; @%p bar.sync 0;", "only 1 lanes reach"),
        ("table: .branchtargets on, on; brx.idx %r0, table; on:", "no target 2"),
        ("wgmma.fence.sync.aligned;", "no instruction for `wgmma.fence"),
        ("trap;", "the kernel traps"),
    ],
)
def test_faults(body, report):
    with pytest.raises(KernelFault, match=report):
        run(body)


def test_exclusive_code_runs_on_its_card_alone():
    with pytest.raises(KernelFault, match="PTX for sm_100a does not run"):
        run("", card=103)
    assert run("", MODULE.replace("sm_100a", "sm_90"), card=103) == [0] * 64


@pytest.mark.parametrize(
    "statement",
    ["frob.b32 %r1, %r0", "add.odd.u32 %r1, %r0, 1", "add.u32 %r1, %r0", "add.u32 %r8, %r0, 1", "bra nowhere"],
)
def test_what_it_cannot_read_is_named_and_never_skipped(statement):
    with pytest.raises(UnsupportedError, match=f"`{statement}`"):
        run(f"{statement};")


@pytest.mark.parametrize("module", ["", MODULE[:-3], MODULE.replace("64 {", "48 {"), MODULE + MODULE])
def test_a_malformed_module_is_refused(module):
    with pytest.raises(UnsupportedError, match="PTX"):
        run("", module)


@pytest.mark.parametrize(("simulates_ir", "op"), [("0", "st.global"), ("1", "store_global")])
def test_a_report_quotes_what_was_run(simulates_ir, op, monkeypatch):
    @tegula.jit
    def strays(out):
        tl.store(out + 4, 1)

    monkeypatch.setenv("TEGULA_TARGET", "sim:sm_100")
    monkeypatch.setenv("TEGULA_SIMULATE_IR", simulates_ir)
    with pytest.raises(KernelFault, match=r"test_simulated_ptx\.py:\d+:\d+: stray global access") as fault:
        strays[(1,)](torch.zeros(4, dtype=torch.int32))
    assert op in str(fault.value)


@tegula.jit
def time_a_loop(x, times):
    tl.store(times, tl.extra.cuda.globaltimer())
    for _ in range(100):
        tl.atomic_add(x, 1)
    tl.store(times + 1, tl.extra.cuda.globaltimer())


def test_the_timer_runs_forward(hopper):
    times = torch.zeros(2, dtype=torch.int64)
    time_a_loop[(1,)](torch.zeros(1), times)
    assert 0 < times[0] < times[1]
