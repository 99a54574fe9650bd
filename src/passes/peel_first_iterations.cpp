#include "passes/passes.h"

#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::passes {
namespace {

using namespace ir;

constexpr size_t most_copied_ops = 64;

bool tests_for_start(const Function& function, Value condition, Value index) {
  const Op* test = function.definition(condition, Opcode::ICmp);
  if (!test || constant_bits(function, test->operands[1]) != 0U) return false;
  const Op* product = function.definition(test->operands[0], Opcode::Mul);
  bool is_scaled = product && constant_bits(function, product->operands[1]);
  auto how = test->get<Compare>(Attr::Compare);
  return (is_scaled ? product : test)->operands[0] == index &&
         (how == Compare::Eq || how == Compare::Ne || how == Compare::Gt);
}

bool starts_specially(const Function& function, const Op& loop) {
  if (loop.code != Opcode::For || constant_integer(function, loop.operands[0]).value_or(0) < 2) return false;
  Value index = function.block(loop.regions[0]).arguments[0];
  size_t ops = 0;
  bool branches = false;
  function.walk(loop.regions[0], [&](const Op& op) {
    ops += op.code == Opcode::Dot || info(op.code).rule == TypeRule::Loop ? most_copied_ops : 1;
    branches |= op.code == Opcode::If && tests_for_start(function, op.operands[0], index);
  });
  return branches && ops <= most_copied_ops;
}

class Peeler : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    if (!starts_specially(source, op)) return copy(op);
    auto iterate = [&](Value index, Values carried) {
      carried.insert_at(0, index);
      return inline_block(op.regions[0], carried);
    };
    Value count = mapped(op.operands[0]);
    Values second = iterate(builder.integer(builder.type(count), 0), mapped(op.operands.from(1)));
    auto body = [&](Value index, const Values& carried) {
      return iterate(builder.apply_constant(Opcode::Add, index, 1), carried);
    };
    map(op.results, builder.loop(builder.apply_constant(Opcode::Add, count, -1), second, body, op.attributes));
  }
};

}  // namespace

bool has_special_first_iterations(const Function& function) {
  return any_op(function, [&](const Op& op) { return starts_specially(function, op); });
}

Function peel_first_iterations(const Function& function) { return Peeler(function).run(); }

}  // namespace tegula::passes
