#include "frontend/dtype.h"

#include "support/error.h"

namespace tegula::frontend {
namespace {

struct Spelling {
  DType dtype;
  std::string_view text;
  std::string_view other;
};

constexpr Spelling spellings[] = {
    {int1, "int1", "i1"},
    {int1, "int1", "u1"},
    {int8, "int8", "i8"},
    {int16, "int16", "i16"},
    {int32, "int32", "i32"},
    {int64, "int64", "i64"},
    {uint8, "uint8", "u8"},
    {uint16, "uint16", "u16"},
    {uint32, "uint32", "u32"},
    {uint64, "uint64", "u64"},
    {float8e4nv, "fp8e4nv", "float8e4nv"},
    {float8e4b15, "fp8e4b15", "float8e4b15"},
    {float8e5, "fp8e5", "float8e5"},
    {float8e4b8, "fp8e4b8", "float8e4b8"},
    {float8e5b16, "fp8e5b16", "float8e5b16"},
    {float16, "fp16", "float16"},
    {bfloat16, "bf16", "bfloat16"},
    {float32, "fp32", "float32"},
    {float64, "fp64", "float64"},
};

}  // namespace

DType integer_dtype(int bits, bool is_signed) {
  return {ir::integer_of_width(bits), is_signed && bits > 1 ? DType::Reading::Usual : DType::Reading::Unsigned};
}

std::optional<DType> parse_dtype(std::string_view text) {
  if (text.starts_with('*')) {
    bool to_const = text.starts_with("*k");
    std::optional<DType> pointee = parse_dtype(text.substr(to_const ? 2 : 1));
    return pointee ? std::optional(pointee->pointer(to_const)) : std::nullopt;
  }
  for (const Spelling& spelling : spellings)
    if (text == spelling.text || text == spelling.other) return spelling.dtype;
  return std::nullopt;
}

void append_text(std::string& out, DType dtype) {
  if (dtype.is_pointer()) {
    out += concat(dtype.is_const ? "const_pointer<" : "pointer<", dtype.pointee(), ">");
    return;
  }
  for (const Spelling& spelling : spellings) {
    if (spelling.dtype != dtype) continue;
    out += spelling.text;
    return;
  }
  TEGULA_UNREACHABLE();
}

}  // namespace tegula::frontend
