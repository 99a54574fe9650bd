#pragma once

#include <tegula/runtime.h>

#include <iterator>

#include "frontend/dtype.h"
#include "support/error.h"

// Between the C API's numbers for element types and the language's types.
namespace tegula::api {

/// In the order of `tegula_dtype`, from 1 on.
inline constexpr frontend::DType dtypes[] = {
    frontend::int1,       frontend::int8,        frontend::int16,      frontend::int32,      frontend::int64,
    frontend::uint8,      frontend::uint16,      frontend::uint32,     frontend::uint64,     frontend::float16,
    frontend::bfloat16,   frontend::float32,     frontend::float64,    frontend::float8e4nv, frontend::float8e5,
    frontend::float8e4b8, frontend::float8e5b16, frontend::float8e4b15};

constexpr bool is_dtype(tegula_dtype number) { return number >= 1 && number <= std::ssize(dtypes); }

inline frontend::DType dtype_of(tegula_dtype number) {
  if (!is_dtype(number)) fail(ErrorKind::Argument, number, " is not an element type, such as TEGULA_FLOAT32");
  return dtypes[number - 1];
}

/// TEGULA_NO_DTYPE for a pointer.
constexpr tegula_dtype number_of(frontend::DType dtype) {
  for (tegula_dtype number = 1; is_dtype(number); ++number)
    if (dtypes[number - 1] == dtype) return number;
  return TEGULA_NO_DTYPE;
}

}  // namespace tegula::api
