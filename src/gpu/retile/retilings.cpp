#include "gpu/retile/retilings.h"

#include <algorithm>
#include <utility>

#include "analysis/effects.h"
#include "gpu/retile/folding.h"
#include "gpu/retile/passes.h"
#include "ir/rewriter.h"
#include "ir/search.h"
#include "passes/passes.h"
#include "support/text.h"

namespace tegula::gpu {
namespace {

using namespace ir;

void check_indifference(const Function& function, const Options& options) {
  if (!options.guards || options.plain_abi) throw Obstacle{{}, "this code takes the grid as it is given"};
  if (options.max_registers != 0) throw Obstacle{{}, "maxnreg was set for the tiles as they are"};
  std::vector<uint32_t> uses = count_uses(function);
  function.walk([&](const Op& op) {
    if (op.code == Opcode::Assert || op.code == Opcode::Print)
      throw Obstacle{op.location, "its output speaks of one program"};
    if (analysis::observes_threads(op)) throw Obstacle{op.location, "it may depend on which thread runs it"};
    if (analysis::communicates(op, uses)) throw Obstacle{op.location, "programs may communicate through it"};
  });
}

/// Takes the extents of the author's grid as parameters, since the blocks' grid no longer tells them.
class ExtentNamer : public Rewriter {
 public:
  explicit ExtentNamer(const Function& function) : Rewriter(function) {
    for (const char* name : {"programs_x", "programs_y", "programs_z"})
      extents_.push_back(target.add_parameter({name}, Scalar::I32));
  }

 private:
  void rewrite(const Op& op) override {
    if (op.code != Opcode::NumPrograms) return copy(op);
    // Changes nothing, but tells the analyses that it is positive.
    map(op.result(), builder.apply_constant(Opcode::SMax, extents_[op.get(Attr::Axis)], 1));
  }

  Values extents_;
};

}  // namespace

int64_t largest_tile(const Function& function) {
  int64_t largest = 1;
  function.walk([&](const Op& op) {
    for (Value result : op.results) largest = std::max(largest, function.type(result).elements());
  });
  return largest;
}

Retilings::Retilings(const Function& optimized, const Options& options) : optimized_(optimized), options_(options) {}

const Retilings::Entry& Retilings::entry(const Retiling& retiling) {
  auto [found, is_new] = entries_.try_emplace(retiling);
  try {
    if (is_new) found->second.retiled = build(retiling);
  } catch (const Obstacle& obstacle) {
    auto [file, line, column] = obstacle.location;
    found->second.obstacle = concat(line == 0 ? "" : concat(optimized_.files[file], ':', line, ": "), obstacle.reason);
  }
  return found->second;
}

Retilings::Retiled Retilings::build(const Retiling& retiling) const {
  // As many as a multiprocessor's registers could hold beside their addresses.
  constexpr int64_t most_elements = 1 << 15;
  Retiled made{optimized_, Assumptions(options_.guards && !options_.plain_abi)};
  if (retiling.is_as_written()) return made;
  check_indifference(optimized_, options_);

  Function& f = made.function;
  LaunchRecipe& recipe = made.assumptions.recipe;
  Retiling rest = retiling;
  if (retiling.merged() > 1) f = ExtentNamer(f).run();
  if (std::optional<Folding> folding = retiling.merged() > 1 ? Folding::find(f) : std::nullopt) {
    int rows = std::exchange(rest.factors[Retiling::AlongX], 1);
    int columns = std::exchange(rest.factors[folding->way_of_columns()], 1);
    if (rows * columns > UINT8_MAX) throw Obstacle{{}, "their tiles together would be too large"};
    if (rows * columns > 1)
      f = folding->join(rows, columns, static_cast<int>(optimized_.parameters.size()), made.assumptions);
    recipe.merged[0] = static_cast<uint8_t>(rows * columns);
  }
  for (Retiling::Way way : Retiling::ways) {
    int factor = rest.factors[way];
    if (factor == 1) continue;
    if (Retiling::merges(way)) {
      Neighbours neighbours{way, factor, static_cast<int>(optimized_.parameters.size()) + way};
      f = has_op(f, Opcode::Dot) ? join_programs(f, neighbours, made.assumptions) : stack_programs(f, neighbours);
      recipe.merged[way] = static_cast<uint8_t>(factor);
    } else {
      f = split_programs(f, way, factor, made.assumptions);
      recipe.pieces = static_cast<uint16_t>(recipe.pieces * factor);
    }
  }
  if (largest_tile(f) > std::max(most_elements, largest_tile(optimized_)))
    throw Obstacle{{}, "their tiles together would be too large"};
  if (retiling.pieces() > 1 && has_loop(f)) f = skip_idle_pieces(f);
  // Not `optimize`, which would arrange the packs of inline assembly a second time.
  f = has_loop(f) ? passes::optimize_loops(passes::simplify(f), {}) : passes::simplify(f);
  return made;
}

}  // namespace tegula::gpu
