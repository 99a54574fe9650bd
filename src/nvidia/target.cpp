#include "nvidia/target.h"

namespace tegula::nvidia {

gpu::Target target(int capability) {
  bool hopper = capability == 90;
  int kibibytes = hopper ? 228 : capability == 80 ? 164 : 100;
  // The driver keeps 1 KiB of each block's share.
  return {.shared_bytes_per_block = (kibibytes - 1) * 1024,
          .shared_bytes_per_multiprocessor = kibibytes * 1024,
          .has_async_copies = true,
          .has_group_dots = hopper,
          .has_tensor_copies = hopper,
          .has_matrix_loads = true,
          .has_matrix_stores = hopper,
          .has_vector_atomics = hopper};
}

}  // namespace tegula::nvidia
