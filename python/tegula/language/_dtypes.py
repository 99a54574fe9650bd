"""Element types, and the pointer and tile types that are made of them."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from tegula.language._constexpr import constexpr, unwrap

# The width, the bits of the fraction and the exponent's bias.
_FLOAT_FORMATS = {
    "fp8e4b15": (8, 3, 15),
    "fp8e4nv": (8, 3, 7),
    "fp8e4b8": (8, 3, 8),
    "fp8e5": (8, 2, 15),
    "fp8e5b16": (8, 2, 16),
    "fp16": (16, 10, 15),
    "bf16": (16, 7, 127),
    "fp32": (32, 23, 127),
    "fp64": (64, 52, 1023),
}


def _is_named(name: str) -> Callable[[dtype], bool]:
    return lambda self: self.name == name


class dtype:
    """The type of a tensor's elements. Equal types are interchangeable, and each scalar type is one object."""

    SINT_TYPES: ClassVar[list[str]] = ["int8", "int16", "int32", "int64"]
    UINT_TYPES: ClassVar[list[str]] = ["int1", "uint8", "uint16", "uint32", "uint64"]
    FP_TYPES: ClassVar[list[str]] = list(_FLOAT_FORMATS)
    STANDARD_FP_TYPES: ClassVar[list[str]] = ["fp16", "bf16", "fp32", "fp64"]
    OTHER_TYPES: ClassVar[list[str]] = ["void"]
    _scalars: ClassVar[dict[str, dtype]] = {}

    class SIGNEDNESS(enum.Enum):
        SIGNED = 0
        UNSIGNED = 1

    class KIND(enum.Enum):
        BOOLEAN = 0
        INTEGRAL = 1
        FLOATING = 2

    name: str
    primitive_bitwidth: int

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        known = cls._scalars.get(unwrap(args[0])) if cls is dtype and args else None
        return known or super().__new__(cls)

    def __init__(self, name: str | constexpr) -> None:
        self.name = unwrap(name)
        if self.is_int():
            self.primitive_bitwidth = self.int_bitwidth = int(self.name.partition("int")[2])
            self.int_signedness = self.SIGNEDNESS.SIGNED if self.is_int_signed() else self.SIGNEDNESS.UNSIGNED
        elif self.is_floating():
            self.primitive_bitwidth, self.fp_mantissa_width, self.exponent_bias = _FLOAT_FORMATS[self.name]
        elif self.is_void():
            self.primitive_bitwidth = 0
        else:
            raise ValueError(f"there is no dtype named {self.name!r}")
        self._scalars.setdefault(self.name, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype, (self.name,)

    def __eq__(self, other: object) -> bool:
        other = unwrap(other)
        return isinstance(other, dtype) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        """Generated modules evaluate this, having imported only `triton`."""
        return f"triton.language.{self.codegen_name()}"

    def codegen_name(self) -> str:
        return self.name.replace("fp", "float").replace("bf16", "bfloat16")

    @property
    def scalar(self) -> dtype:
        return self

    @property
    def itemsize(self) -> int:
        return self.primitive_bitwidth // 8

    @property
    def cache_key_part(self) -> str:
        return self.name

    def kind(self) -> KIND:
        return self.KIND.BOOLEAN if self.is_bool() else self.KIND.INTEGRAL if self.is_int() else self.KIND.FLOATING

    def with_element_ty(self, element_ty: dtype) -> dtype:
        return element_ty

    def get_int_max_value(self) -> int:
        return (1 << (self.int_bitwidth - self.is_int_signed())) - 1

    def get_int_min_value(self) -> int:
        return -self.get_int_max_value() - 1 if self.is_int_signed() else 0

    @staticmethod
    def is_dtype(name: str) -> bool:
        return name in dtype._scalars

    def is_int(self) -> bool:
        return self.is_int_signed() or self.is_int_unsigned()

    def is_int_signed(self) -> bool:
        return self.name in self.SINT_TYPES

    def is_int_unsigned(self) -> bool:
        return self.name in self.UINT_TYPES

    def is_floating(self) -> bool:
        return self.name in _FLOAT_FORMATS

    def is_standard_floating(self) -> bool:
        return self.name in self.STANDARD_FP_TYPES

    def is_fp8(self) -> bool:
        return self.name.startswith("fp8")

    def is_ptr(self) -> bool:
        return isinstance(self, pointer_type)

    def is_block(self) -> bool:
        return isinstance(self, block_type)

    def is_const(self) -> bool:
        return isinstance(self, pointer_type) and self.const

    is_bool = _is_named("int1")
    is_void = _is_named("void")
    is_int1 = _is_named("int1")
    is_int8 = _is_named("int8")
    is_int16 = _is_named("int16")
    is_int32 = _is_named("int32")
    is_int64 = _is_named("int64")
    is_uint8 = _is_named("uint8")
    is_uint16 = _is_named("uint16")
    is_uint32 = _is_named("uint32")
    is_uint64 = _is_named("uint64")
    is_fp8e4b15 = _is_named("fp8e4b15")
    is_fp8e4nv = _is_named("fp8e4nv")
    is_fp8e4b8 = _is_named("fp8e4b8")
    is_fp8e5 = _is_named("fp8e5")
    is_fp8e5b16 = _is_named("fp8e5b16")
    is_fp16 = _is_named("fp16")
    is_bf16 = _is_named("bf16")
    is_fp32 = _is_named("fp32")
    is_fp64 = _is_named("fp64")


class pointer_type(dtype):
    def __init__(self, element_ty: dtype, address_space: int = 1, const: bool = False) -> None:
        self.element_ty: dtype = unwrap(element_ty)
        if not isinstance(self.element_ty, dtype):
            raise TypeError(f"a pointer's element type must be a dtype, not {self.element_ty!r}")
        self.address_space: int = unwrap(address_space)
        self.const: bool = unwrap(const)
        self.name = f"{'const_pointer' if const else 'pointer'}<{self.element_ty}>"
        self.primitive_bitwidth = 64

    def __reduce__(self) -> tuple[Any, ...]:
        return pointer_type, (self.element_ty, self.address_space, self.const)

    def __repr__(self) -> str:
        return self.name


class block_type(dtype):
    """A tile's type, as `x.type` gives it."""

    def __init__(self, element_ty: dtype, shape: Iterable[int]) -> None:
        self.element_ty: dtype = unwrap(element_ty)
        self.shape: tuple[int, ...] = tuple(unwrap(extent) for extent in shape)
        self.numel = math.prod(self.shape)
        self.name = f"<{self.shape}, {self.element_ty}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return block_type, (self.element_ty, self.shape)

    def __repr__(self) -> str:
        return self.name

    @property
    def scalar(self) -> dtype:
        return self.element_ty

    def get_block_shapes(self) -> tuple[int, ...]:
        return self.shape

    def with_element_ty(self, element_ty: dtype) -> dtype:
        return block_type(element_ty, self.shape)


def get_int_dtype(bitwidth: int, signed: bool) -> dtype:
    return dtype(f"{'' if signed or bitwidth == 1 else 'u'}int{unwrap(bitwidth)}")


def str_to_ty(name: str, c: object = None) -> dtype:
    """Reads a type as a signature spells it: `i32`, `*fp16`, or `*kbf16` for a pointer to const."""
    if name.startswith("*"):
        const = name.startswith("*k")
        return pointer_type(str_to_ty(name[1 + const :]), const=const)
    return get_int_dtype(int(name[1:]), name[0] == "i") if name[1:].isdigit() else dtype(name)


void = dtype("void")
int1 = dtype("int1")
int8 = dtype("int8")
int16 = dtype("int16")
int32 = dtype("int32")
int64 = dtype("int64")
uint8 = dtype("uint8")
uint16 = dtype("uint16")
uint32 = dtype("uint32")
uint64 = dtype("uint64")
float8e4b15 = dtype("fp8e4b15")
float8e4nv = dtype("fp8e4nv")
float8e4b8 = dtype("fp8e4b8")
float8e5 = dtype("fp8e5")
float8e5b16 = dtype("fp8e5b16")
float16 = dtype("fp16")
bfloat16 = dtype("bf16")
float32 = dtype("fp32")
float64 = dtype("fp64")
pi32_t = pointer_type(int32)
