#include "gpu/schedule/passes.h"

#include <algorithm>
#include <map>

#include "analysis/effects.h"
#include "gpu/schedule/streams.h"
#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;

constexpr int pair_size = 2;

/// Finds the boxes whose place in another program follows from that program's ids.
class PeerReach {
 public:
  explicit PeerReach(const Function& function) : function_(function), follows_(function.value_count()) {
    for (Value parameter : function.block(Function::body()).arguments) follows_[parameter.index] = true;
    function.walk([&](const Op& op) {
      // Programs are even, so the peer is in the same iteration.
      if (op.code == Opcode::For) follows_[function.block(op.regions[0]).arguments[0].index] = true;
      if (has_trait(op.code, Pure) && op.regions.empty() && op.results.size() == 1)
        follows_[op.result().index] = all_follow(op.operands);
    });
  }

  bool may_share(const Op& op) const {
    return op.code == Opcode::StreamLoad && is_always_box(function_, op) &&
           all_follow(op.operands.from(StreamLoad::first_coordinate));
  }

 private:
  bool all_follow(std::span<const Value> values) const {
    return std::ranges::all_of(values, [&](Value value) { return follows_[value.index]; });
  }

  const Function& function_;
  std::vector<bool> follows_;
};

class PersistentWrapper : public Rewriter {
 public:
  PersistentWrapper(const Function& function, int axes, bool may_pair)
      : Rewriter(function), axes_(axes), reach_(function) {
    bool shares = false;
    function.walk([&](const Op& op) {
      shares |= reach_.may_share(op) && outermost_loop(function, op);
      // A block's meetings would not order its stores before the boxes that its peer fetches for it.
      may_pair &= op.code != Opcode::Meet && !op.get<bool>(Attr::Remade);
    });
    if (may_pair && shares) target.cluster = pair_size;
  }

  Function wrap() {
    Values arguments = target.block(Function::body()).arguments;
    for (const char* name : {"grid_x", "grid_y", "grid_z"})
      extents_.push_back(target.add_parameter({name}, Scalar::I32));
    Value programs = builder.mul(builder.mul(extents_[0], extents_[1]), extents_[2]);
    Value block = builder.apply(Opcode::ProgramId, {});
    Value blocks = builder.apply(Opcode::NumPrograms, {});
    Value rounded_up = builder.apply_constant(Opcode::Add, builder.add(builder.sub(programs, block), blocks), -1);
    builder.loop(builder.apply(Opcode::UDiv, {rounded_up, blocks}), {}, [&](Value index, const Values&) {
      Value program = builder.add(block, builder.mul(index, blocks));
      ids_ = ids_of(program);
      if (is_paired()) {
        Value neighbour = builder.apply_constant(Opcode::Xor, program, 1);
        has_peer_ = builder.compare(Compare::ULt, neighbour, programs);
        peer_ids_ = ids_of(neighbour);
        builder.emit(Opcode::PairWith,
                     {builder.apply_constant(Opcode::And, builder.select(has_peer_, neighbour, program), 1)});
      }
      return inline_block(Function::body(), arguments);
    });
    builder.emit(Opcode::Yield);
    remove_dead_code(target);
    return std::move(target);
  }

 private:
  bool is_paired() const { return target.cluster == pair_size; }

  Values ids_of(Value program) {
    Values ids;
    for (Value extent : extents_) {
      ids.push_back(std::ssize(ids) + 1 == axes_ ? program : builder.apply(Opcode::URem, {program, extent}));
      program = builder.apply(Opcode::UDiv, {program, extent});
    }
    return ids;
  }

  Value in_peer(Value value, std::map<Value, Value>& known) {
    const Op* op = source.definition(value);
    if (!op || op->operands.empty())
      return op && op->code == Opcode::ProgramId ? peer_ids_[op->get(Attr::Axis)] : mapped(value);
    if (auto found = known.find(value); found != known.end()) return found->second;
    Op twin{.code = op->code, .attributes = op->attributes, .text = op->text};
    for (Value operand : op->operands) twin.operands.push_back(in_peer(operand, known));
    return known[value] = builder.create(twin, source_types(op->results))[0];
  }

  void share(const Op& load) {
    std::map<Value, Value> known;
    Values operands = mapped(load.operands);
    Value& is_shared = operands[StreamLoad::is_shared] = has_peer_;
    for (Value coordinate : load.operands.from(StreamLoad::first_coordinate))
      is_shared = builder.apply(
          Opcode::And, {is_shared, builder.compare(Compare::Eq, mapped(coordinate), in_peer(coordinate, known))});
    map(load.result(), builder.create(load.code, operands, source.type(load.result()), load.attributes));
  }

  void rewrite(const Op& op) override {
    if (op.code == Opcode::ProgramId) return map(op.result(), ids_[op.get(Attr::Axis)]);
    if (op.code == Opcode::NumPrograms) return map(op.result(), extents_[op.get(Attr::Axis)]);
    is_paired() && reach_.may_share(op) ? share(op) : copy(op);
  }

  int axes_;  ///< The grid is 1 along those past them.
  PeerReach reach_;
  Values extents_;
  Values ids_;
  Values peer_ids_;
  Value has_peer_;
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

Function make_persistent(const Function& function, bool may_pair, LaunchRecipe& recipe) {
  auto add = [&](Term term) {
    recipe.terms.push_back(term);
    return static_cast<uint16_t>(recipe.terms.size() - 1);
  };
  int axes = 1;
  function.walk([&](const Op& op) {
    if (op.code == Opcode::ProgramId) axes = std::max(axes, op.get<int>(Attr::Axis) + 1);
  });
  uint16_t programs = add({.kind = Term::Kind::GridExtent});
  for (int axis : {1, 2}) {
    uint16_t extent = add({.kind = Term::Kind::GridExtent, .number = axis});
    programs = add({.kind = Term::Kind::Mul, .lhs = programs, .rhs = extent});
    // This saves a division before the first load.
    if (axis >= axes) recipe.range_guards.push_back({extent, 1, 1});
  }
  recipe.range_guards.push_back({programs, 1, INT32_MAX});
  recipe.persistent = true;
  Function wrapped = PersistentWrapper(function, axes, may_pair).wrap();
  recipe.cluster = wrapped.cluster;
  return wrapped;
}

}  // namespace tegula::gpu
