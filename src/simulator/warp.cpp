#include "simulator/warp.h"

#include "ir/text.h"

namespace tegula::simulator {

Lanes Warp::where(size_t operand) const {
  const Register& truth = in(operand);
  Lanes lanes = 0;
  for (int lane = 0; lane < warp_size; ++lane) lanes |= static_cast<Lanes>(truth[lane] & 1) << lane;
  return lanes & active;
}

uint64_t Warp::uniform(size_t operand) const {
  uint64_t first = in(operand)[std::countr_zero(active)];
  for_lanes(active, [&](int lane) {
    if (in(operand)[lane] != first) fault("the lanes disagree on operand ", operand);
  });
  return first;
}

std::string Warp::show(const ir::Op& shown) const {
  constexpr size_t longest = 160;
  std::string text = ir::print(*function, shown);
  if (text.size() > longest) text = concat(text.substr(0, text.find(':')), "... ", info(shown.code).text, " ...");
  return concat("`", text, "` at ", function->describe(shown.location));
}

void Warp::report(ErrorKind kind, std::string_view problem) const {
  fail(kind, function->describe(op().location), ": ", problem, "\n  in warp ", index, " of block (", join(block, ", "),
       "): ", show(op()));
}

}  // namespace tegula::simulator
