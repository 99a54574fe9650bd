"""The language's types and primitive operations."""

# ruff: noqa: F401 (libraries reach these names through this module)
# mypy: implicit-reexport

import builtins
import enum

from tegula.language._aggregate import aggregate, aggregate_replace
from tegula.language._constexpr import constexpr, constexpr_type, unwrap
from tegula.language._dtypes import (
    bfloat16,
    block_type,
    dtype,
    float8e4b8,
    float8e4b15,
    float8e4nv,
    float8e5,
    float8e5b16,
    float16,
    float32,
    float64,
    get_int_dtype,
    int1,
    int8,
    int16,
    int32,
    int64,
    pi32_t,
    pointer_type,
    uint8,
    uint16,
    uint32,
    uint64,
    void,
)
from tegula.language._symbolic import base_value, builtin, is_builtin, marker, tensor, tensor_descriptor
from tegula.language._value_types import tensor_descriptor_type, tuple_type

TRITON_MAX_TENSOR_NUMEL = 1 << 20
CONSTEXPR_0 = constexpr(0)


class PropagateNan(enum.IntEnum):
    """Whether `minimum`, `maximum` and `clamp` give NaN when one operand is NaN."""

    NONE = 0
    ALL = 0xFFFF


class const:
    """Annotates a pointer parameter that the kernel may not store through."""


def must_use_result(x: object, s: object = True) -> object:
    """Decorates a function whose result Triton forbids dropping. Here any result may be dropped."""
    return (lambda function: function) if isinstance(x, str) else x


extern = builtin
slice: type = builtins.slice
tuple: type = builtins.tuple
_aggregate = aggregate
_unwrap_if_constexpr = unwrap

add = marker("add")
advance = marker("advance")
arange = marker("arange")
associative_scan = marker("associative_scan")
assume = marker("assume")
atomic_add = marker("atomic_add")
atomic_and = marker("atomic_and")
atomic_cas = marker("atomic_cas")
atomic_load = marker("atomic_load")
atomic_max = marker("atomic_max")
atomic_min = marker("atomic_min")
atomic_or = marker("atomic_or")
atomic_poll = marker("atomic_poll")
atomic_store = marker("atomic_store")
atomic_xchg = marker("atomic_xchg")
atomic_xor = marker("atomic_xor")
broadcast = marker("broadcast")
broadcast_to = marker("broadcast_to")
cast = marker("cast")
cat = marker("cat")
clamp = marker("clamp")
condition = marker("condition")
debug_barrier = marker("debug_barrier")
device_assert = marker("device_assert")
device_print = marker("device_print")
dot = marker("dot")
dot_scaled = marker("dot_scaled")
expand_dims = marker("expand_dims")
expect_zero = marker("expect_zero")
extern_elementwise = marker("extern_elementwise")
full = marker("full")
gather = marker("gather")
histogram = marker("histogram")
inline_asm_elementwise = marker("inline_asm_elementwise")
item = marker("item")
join = marker("join")
load = marker("load")
load_tensor_descriptor = marker("load_tensor_descriptor")
make_block_ptr = marker("make_block_ptr")
make_tensor_descriptor = marker("make_tensor_descriptor")
map_elementwise = marker("map_elementwise")
max_constancy = marker("max_constancy")
max_contiguous = marker("max_contiguous")
maximum = marker("maximum")
minimum = marker("minimum")
mul = marker("mul")
multiple_of = marker("multiple_of")
num_programs = marker("num_programs")
permute = marker("permute")
program_id = marker("program_id")
range = marker("range")
reduce = marker("reduce")
reshape = marker("reshape")
split = marker("split")
static_assert = marker("static_assert")
static_print = marker("static_print")
static_range = marker("static_range")
store = marker("store")
store_tensor_descriptor = marker("store_tensor_descriptor")
sub = marker("sub")
to_tensor = marker("to_tensor")
trans = marker("trans")
view = marker("view")
where = marker("where")
