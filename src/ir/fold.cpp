#include "ir/fold.h"

namespace tegula::ir {

Values fold(Builder&, Op&, std::span<const Type>) { return {}; }

}  // namespace tegula::ir
