#include "runtime/descriptors.h"

#include "ir/launch_recipe.h"
#include "support/error.h"

namespace tegula::runtime {

void check_descriptor(frontend::DType element, uint64_t base, std::span<const int64_t> shape,
                      std::span<const int64_t> strides, std::span<const int64_t> block, bool rounds_to_tf32) {
  size_t rank = shape.size();
  if (rank == 0 || rank > ir::max_tensor_rank || strides.size() != rank || block.size() != rank)
    fail(ErrorKind::Argument, "a descriptor needs 1 to 5 extents, and as many strides and block extents");
  if (strides.back() != 1) fail(ErrorKind::Argument, "a descriptor's last stride must be 1, not ", strides.back());
  if (rounds_to_tf32 && element != frontend::float32)
    fail(ErrorKind::Argument, "round_f32_to_tf32 needs a descriptor of fp32, not of ", element);
  uint64_t offsets = base;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] > INT32_MAX)
      fail(ErrorKind::Argument, "a descriptor made on the host cannot have shape [", join(shape, ", "),
           "]: its extents must be under 2^31; split the axis, or use tl.make_tensor_descriptor in the kernel");
    if (shape[axis] < 0 || block[axis] <= 0 || block[axis] > INT32_MAX)
      fail(ErrorKind::Argument, "a descriptor cannot have shape [", join(shape, ", "), "] and block shape [",
           join(block, ", "), "]");
    if (axis + 1 < rank) offsets |= static_cast<uint64_t>(strides[axis]) * ir::byte_width(element.scalar());
  }
  if (offsets % 16 != 0)
    fail(ErrorKind::Argument, "a descriptor's base and outer strides must be multiples of 16 bytes");
}

}  // namespace tegula::runtime
