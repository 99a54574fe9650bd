#include "gpu/lower/lower.h"

#include <ranges>
#include <vector>

#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;

bool is_divergent(const Op& op) { return op.code == Opcode::If && !op.get(Attr::Uniform); }

/// Even pure assembly may be a shuffle or a vote, which every lane must reach.
bool may_diverge(const Op& op) {
  return has_trait(op.code, Pure) && op.regions.empty() && op.code != Opcode::InlineAsm;
}

class Sinker : public Rewriter {
 public:
  explicit Sinker(const Function& function)
      : Rewriter(function), needed_in_(function.op_count()), sunk_(function.block_count()) {
    std::vector<const Op*> ops;
    function.walk([&](const Op& op) { ops.push_back(&op); });
    for (const Op* op : std::views::reverse(ops)) {
      BlockId& place = needed_in_[op->id.index];
      if (!place || !may_diverge(*op)) place = op->block;
      if (place != op->block) sunk_[place.index].push_back(op);
      for (Value operand : op->operands)
        if (const Op* made = function.definition(operand)) note_use(*made, place);
    }
  }

 private:
  void note_use(const Op& made, BlockId user) {
    BlockId side = user;
    while (side != made.block && source.op(source.block(side).owner).block != made.block)
      side = source.op(source.block(side).owner).block;
    BlockId& place = needed_in_[made.id.index];
    bool may_sink = side != made.block && is_divergent(source.op(source.block(side).owner));
    place = may_sink && (!place || place == side) ? side : made.block;
  }

  void rewrite(const Op& op) override {
    if (needed_in_[op.id.index] != op.block) return;
    if (!is_divergent(op)) return copy(op);
    auto side = [&](int which) {
      for (const Op* sunk : std::views::reverse(sunk_[op.regions[which].index])) copy(*sunk);
      return inline_block(op.regions[which], {});
    };
    map(op.results, builder.branch(mapped(op.operands[0]), [&] { return side(0); }, [&] { return side(1); }));
  }

  std::vector<BlockId> needed_in_;            ///< By op.
  std::vector<std::vector<const Op*>> sunk_;  ///< By block, last first.
};

}  // namespace

Function sink_into_branches(Function function) {
  return any_op(function, is_divergent) ? Sinker(function).run() : std::move(function);
}

}  // namespace tegula::gpu
