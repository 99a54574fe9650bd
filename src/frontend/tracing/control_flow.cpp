// Run-time loops and branches of a traced kernel.

#include <algorithm>
#include <utility>

#include "frontend/tracing/tracer.h"

namespace tegula::frontend {

using ir::Opcode;

namespace {

/// Every level doubles how often the innermost body runs.
constexpr int max_loop_depth = 12;

ir::Values tensors_in(const Value& value) {
  ir::Values tensors;
  map_leaves(value, [&](const Value& leaf) {
    if (leaf.tensor()) tensors.push_back(leaf.tensor()->value);
    return leaf;
  });
  return tensors;
}

}  // namespace

std::string Tracer::Region::title() const {
  constexpr std::string_view names[] = {"loop", "branch", "combining function"};
  return concat(names[static_cast<int>(kind)], location.line == 0 ? "" : concat(" on line ", location.line));
}

Tracer::Region& Tracer::open(Region::Kind kind) {
  if (kind == Region::Kind::Loop && std::ranges::count(regions_, kind, &Region::kind) == max_loop_depth)
    reject("run-time loops are nested over ", max_loop_depth, " deep");
  record(static_cast<uint64_t>(kind));
  Region& region = regions_.emplace_back();
  region.kind = kind;
  region.location = builder_.ir.location;
  return region;
}

Tracer::Region& Tracer::innermost(Region::Kind kind) {
  if (regions_.empty()) reject("no ", kind == Region::Kind::Loop ? "loop" : "branch", " has begun");
  if (regions_.back().kind != kind) reject("the ", regions_.back().title(), " has not ended");
  return regions_.back();
}

void Tracer::begin_run(Region& region, bool has_block) {
  int run = region.runs++;
  region.first_variables[run] = static_cast<Variable>(variables_.size());
  region.first_steps[run] = steps_.size();
  region.assigned.clear();
  if (!has_block) return;
  region.blocks[run] = builder_.ir.function().add_block();
  region.inside.emplace(builder_.ir, region.blocks[run]);
}

Tracer::Values Tracer::end_run(Region& region) {
  region.inside.reset();
  Value ended = Value::unset(
      concat("was made inside the ", region.title(), ", and exists only there; carry it out in an earlier variable"));
  std::fill(variables_.begin() + region.first_variable(), variables_.end(), ended);
  Values left;
  for (const auto& [variable, assignment] : region.assigned)
    left[variable] = std::exchange(variables_[variable], assignment.before);
  return left;
}

bool Tracer::is_discarding() const {
  return std::ranges::any_of(regions_, [](const Region& region) {
    if (region.kind == Region::Kind::Branch) return identical(region.condition, Value::boolean(region.runs == 2));
    return region.kind == Region::Kind::Loop && region.runs == 1;
  });
}

Value Tracer::leniently(const Value& value, const std::function<Value(const Value&)>& use) {
  try {
    return use(value);
  } catch (const Error&) {
    if (!is_discarding()) throw;
  }
  ir::Function& function = builder_.ir.function();
  ir::BlockId nowhere = function.add_block();
  return use(map_leaves(value, [&](const Value& leaf) {
    const Tensor* tensor = leaf.tensor();
    return tensor ? Tensor{function.add_argument(nowhere, function.type(tensor->value)), tensor->dtype} : leaf;
  }));
}

Value Tracer::condition_of(const Value& value, std::string_view user) {
  Value condition = evaluator_.folded(value);
  if (!condition.tensor()) return Value::boolean(evaluator_.truth(condition));
  return evaluator_.folded(Tensor{builder_.condition(*condition.tensor(), user), int1});
}

void Tracer::begin_for(const Value& range) {
  const Compound* compound = compound_of(range, Compound::Kind::Range);
  if (!compound) reject("a loop needs a range, not ", evaluator_.describe(range));
  const std::vector<Value>& parts = compound->items;
  auto option = [&](size_t index) { return parts[index].number()->integer; };
  Iterations iterations;
  leniently(parts[2], [&](const Value& step) {
    iterations = builder_.iterations(*parts[0].operand(), *parts[1].operand(), *step.operand());
    return step;
  });
  Region& loop = open(Region::Kind::Loop);
  loop.range = iterations;
  loop.attributes = {{ir::Attr::Stages, option(3)}, {ir::Attr::Unroll, option(4)}, {ir::Attr::Flatten, option(5)}};
  begin_body(loop);
}

void Tracer::begin_while(const Value& condition) {
  Value enters = evaluator_.materialized(condition_of(condition, "a loop"));
  Region& loop = open(Region::Kind::Loop);
  loop.condition = std::move(enters);
  begin_body(loop);
}

void Tracer::begin_body(Region& loop) {
  builder_.ir.location = loop.location;
  begin_run(loop);
  auto argument_like = [&](ir::Value value) {
    return builder_.ir.function().add_argument(builder_.ir.block(), builder_.ir.type(value));
  };
  if (loop.range) loop.index = builder_.iteration(*loop.range, argument_like(loop.range->count));
  for (const auto& [variable, initial] : loop.carried)
    variables_[variable] = map_leaves(initial, [&](const Value& leaf) {
      return leaf.tensor() ? Tensor{argument_like(leaf.tensor()->value), leaf.tensor()->dtype} : leaf;
    });
}

Value Tracer::loop_index() {
  const Region& loop = innermost(Region::Kind::Loop);
  if (!loop.range) reject("only a loop over a range has an index");
  return loop.index;
}

bool Tracer::end_loop(const Value& repeats) {
  Region& loop = innermost(Region::Kind::Loop);
  if (loop.runs == 2) return finish_loop(loop, repeats), false;
  for (const auto& [variable, last] : end_run(loop))
    if (!variables_[variable].unset()) loop.carried[variable] = evaluator_.materialized(variables_[variable]);
  begin_body(loop);
  return true;
}

/// A counter of the program's own that the body advances would silently stand still at run time.
void Tracer::check_same_steps(const Region& loop) {
  auto [rehearsed, real] = loop.first_variables;
  auto same = [&](const Step& a, const Step& b) {
    return b.what == (a.is_variable && a.what >= rehearsed ? a.what - rehearsed + real : a.what);
  };
  std::span first(steps_.data() + loop.first_steps[0], steps_.data() + loop.first_steps[1]);
  std::span second = std::span(steps_).subspan(loop.first_steps[1]);
  auto [a, b] = std::ranges::mismatch(first, second, same);
  if (a == first.end() && b == second.end()) return;
  builder_.ir.location = b != second.end() ? b->location : a->location;
  reject("this depends on something that the ", loop.title(),
         " changes and that is not a tile; a run-time loop carries only tiles");
}

ir::Values Tracer::next_values(const Region& loop) {
  ir::Values next;
  for (const auto& [variable, initial] : loop.carried) {
    const Value& last = variables_[variable];
    auto collect = [&](const Value& a, const Value& b) -> std::optional<Value> {
      if (!a.tensor()) return identical(a, b) ? std::optional(a) : std::nullopt;
      std::optional<std::pair<Tensor, Tensor>> pair = evaluator_.conform(a, b);
      if (!pair) return std::nullopt;
      next.push_back(pair->second.value);
      return a;
    };
    if (zip_leaves(initial, last, collect)) continue;
    if (auto found = loop.assigned.find(variable); found != loop.assigned.end())
      builder_.ir.location = found->second.location;
    if (const Value::Unset* unset = last.unset())
      reject("a variable that the ", loop.title(), " carries ", unset->why ? *unset->why : "is left without a value");
    reject("a variable is ", evaluator_.describe(initial), " before the ", loop.title(), " but ",
           evaluator_.describe(last), " after an iteration; start it with the type and shape that it will keep");
  }
  return next;
}

void Tracer::finish_loop(Region& loop, const Value& repeats) {
  check_same_steps(loop);
  ir::Builder& ir = builder_.ir;
  ir::Values yielded;
  if (!loop.range) yielded = tensors_in(evaluator_.materialized(condition_of(repeats, "a loop")));
  ir::Values next = next_values(loop);
  yielded.append(next);
  ir.location = loop.location;
  ir.emit(Opcode::Yield, yielded);

  Values after = end_run(loop);
  ir::Values operands{loop.range ? loop.range->count : loop.condition.tensor()->value};
  for (const auto& [variable, initial] : loop.carried) operands.append(tensors_in(initial));
  ir::Values results = ir.create({.code = loop.range ? Opcode::For : Opcode::While,
                                  .operands = operands,
                                  .attributes = loop.attributes,
                                  .regions = {loop.blocks[1]}},
                                 ir.types_of(operands.from(1)));
  for (auto& [variable, value] : after)
    value = Value::unset(concat("is set only inside the ", loop.title(), "; give it a value beforehand"));
  size_t place = 0;
  for (const auto& [variable, initial] : loop.carried) {
    variables_[variable] = initial;
    after[variable] = map_leaves(initial, [&](const Value& leaf) {
      return leaf.tensor() ? Tensor{results[place++], leaf.tensor()->dtype} : leaf;
    });
  }
  regions_.pop_back();
  for (auto& [variable, value] : after) assign(variable, std::move(value));
}

void Tracer::begin_if(const Value& condition) {
  Value holds = condition_of(condition, "a branch");
  Region& branch = open(Region::Kind::Branch);
  branch.condition = holds;
  begin_run(branch, !identical(holds, Value::boolean(true)));
}

void Tracer::begin_else() {
  Region& branch = innermost(Region::Kind::Branch);
  if (branch.runs == 2) reject("the ", branch.title(), " has two sides already");
  branch.first_side = end_run(branch);
  begin_run(branch, !identical(branch.condition, Value::boolean(false)));
}

void Tracer::end_if() {
  Region& branch = innermost(Region::Kind::Branch);
  if (branch.runs == 1) begin_else();
  Values left[] = {std::move(branch.first_side), end_run(branch)};
  Values changed;
  for (const Values& side : left)
    for (const auto& [variable, value] : side) changed[variable] = variables_[variable];
  Evaluator::Variables sides[2];
  for (int side = 0; side < 2; ++side)
    for (const auto& [variable, before] : changed)
      sides[side].push_back(left[side].contains(variable) ? left[side][variable] : before);

  builder_.ir.location = branch.location;
  const Value& condition = branch.condition;
  Evaluator::Variables merged = condition.tensor()
                                    ? evaluator_.merge(condition.tensor()->value, branch.blocks, sides, branch.title())
                                    : sides[condition.number()->truth() ? 0 : 1];
  regions_.pop_back();
  size_t place = 0;
  for (const auto& [variable, before] : changed) assign(variable, merged[place++]);
}

}  // namespace tegula::frontend
