import triton
import triton.language as tl


@triton.jit
def axpy(x, y, a, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(y + i, a * tl.load(x + i, inside) + tl.load(y + i, inside), inside)


@triton.heuristics({"BLOCK": lambda args: triton.next_power_of_2(args["rows"])})
@triton.jit
def softmax_columns(x, out, rows, column_stride, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    column = tl.load(x + tl.program_id(0) * column_stride + i, i < rows, other=-float("inf"))
    tl.store(out + tl.program_id(0) * rows + i, tl.softmax(column), i < rows)
