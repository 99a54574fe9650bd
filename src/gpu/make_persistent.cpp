#include "gpu/make_persistent.h"

#include <algorithm>

#include "analysis/effects.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

class PersistentWrapper : public Rewriter {
 public:
  using Rewriter::Rewriter;

  Function wrap() {
    Values arguments = target.block(Function::body()).arguments;
    for (const char* name : {"grid_x", "grid_y", "grid_z"})
      extents_.push_back(target.add_parameter({name}, Scalar::I32));
    Value programs = builder.mul(builder.mul(extents_[0], extents_[1]), extents_[2]);
    Value block = builder.apply(Opcode::ProgramId, {});
    Value blocks = builder.apply(Opcode::NumPrograms, {});
    Value last = builder.apply_constant(Opcode::Add, builder.sub(programs, block), -1);
    Value count = builder.apply_constant(Opcode::Add, builder.apply(Opcode::UDiv, {last, blocks}), 1);
    builder.loop(count, {}, [&](Value index, const Values&) {
      Value rest = builder.add(block, builder.mul(index, blocks));
      for (Value extent : extents_) {
        ids_.push_back(ids_.size() == 2 ? rest : builder.apply(Opcode::URem, {rest, extent}));
        rest = builder.apply(Opcode::UDiv, {rest, extent});
      }
      return inline_block(Function::body(), arguments);
    });
    builder.emit(Opcode::Yield);
    remove_dead_code(target);
    return std::move(target);
  }

 private:
  void rewrite(const Op& op) override {
    if (op.code == Opcode::ProgramId) return map(op.result(), ids_[op.get(Attr::Axis)]);
    if (op.code == Opcode::NumPrograms) return map(op.result(), extents_[op.get(Attr::Axis)]);
    copy(op);
  }

  Values extents_;
  Values ids_;
};

}  // namespace

bool may_be_persistent(const Function& function) {
  // Whatever is not a pure function of the arguments may differ between programs.
  std::vector<bool> varies(function.value_count());
  bool is_even = true;
  function.walk([&](const Op& op) {
    bool depends = op.code == Opcode::ProgramId || !has_trait(op.code, Pure) ||
                   std::ranges::any_of(op.operands, [&](Value operand) { return varies[operand.index]; });
    for (Value result : op.results) varies[result.index] = depends;
    for (BlockId region : op.regions)
      for (Value argument : function.block(region).arguments) varies[argument.index] = true;
    if (op.code == Opcode::While || op.code == Opcode::InlineAsm) is_even = false;
    if ((op.code == Opcode::For || op.code == Opcode::If) && varies[op.operands[0].index]) is_even = false;
  });
  return is_even && !analysis::communicates(function);
}

Function make_persistent(const Function& function, LaunchRecipe& recipe) {
  auto add = [&](Term term) {
    recipe.terms.push_back(term);
    return static_cast<uint16_t>(recipe.terms.size() - 1);
  };
  uint16_t programs = add({.kind = Term::Kind::GridExtent});
  for (int axis : {1, 2})
    programs =
        add({.kind = Term::Kind::Mul, .lhs = programs, .rhs = add({.kind = Term::Kind::GridExtent, .number = axis})});
  recipe.range_guards.push_back({programs, 1, INT32_MAX});
  recipe.persistent = true;
  return PersistentWrapper(function).wrap();
}

}  // namespace tegula::gpu
