#include "gpu/layout/gathering.h"

#include <algorithm>
#include <optional>

#include "analysis/combiners.h"

namespace tegula::gpu {
namespace {

using namespace ir;

std::optional<Gathering> gathering_at(const Function& function, std::span<const uint32_t> uses, const Op& loop,
                                      size_t place) {
  BlockId body = loop.regions[0];
  auto sole_source = [&](Value value) {
    return function.block_of(value) == body && uses[value.index] == 1 ? function.definition(value) : nullptr;
  };
  Value carried = function.block(body).arguments[place + 1];
  const Op* update = sole_source(function.terminator(body).operands[place]);
  if (!update || uses[carried.index] != 1 || update->get(Attr::Precise)) return std::nullopt;
  bool is_wide_sum = update->code == Opcode::FAdd && bit_width(function.type(carried).element) >= 32;
  if (!is_wide_sum && update->code != Opcode::FMax && update->code != Opcode::FMin) return std::nullopt;

  for (int side : {0, 1}) {
    const Op* reduce = sole_source(update->operands[side]);
    const Op* combiner =
        reduce && reduce->code == Opcode::Reduce ? analysis::sole_combiner(function, *reduce) : nullptr;
    if (!combiner || combiner->code != update->code || combiner->attributes != update->attributes) continue;
    if (update->operands[1 - side] == carried) return Gathering{&loop, place, reduce, update};
    const Op* product = sole_source(update->operands[1 - side]);
    if (is_wide_sum && product && product->code == Opcode::FMul && !product->get(Attr::Precise) &&
        std::ranges::count(product->operands, carried) != 0)
      return Gathering{&loop, place, reduce, update, product};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Gathering> find_gatherings(const Function& function) {
  std::vector<uint32_t> uses = count_uses(function);
  std::vector<Gathering> all;
  function.walk([&](const Op& op) {
    for (size_t place = 0; op.code == Opcode::For && place < op.results.size(); ++place)
      if (std::optional<Gathering> found = gathering_at(function, uses, op, place)) all.push_back(*found);
  });
  return all;
}

}  // namespace tegula::gpu
