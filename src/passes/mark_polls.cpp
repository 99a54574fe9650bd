#include "passes/passes.h"

#include <algorithm>

#include "analysis/effects.h"
#include "analysis/influence.h"

namespace tegula::passes {

using namespace ir;

void mark_polls(Function& kernel) {
  std::vector<Location> polls;
  kernel.walk([&](const Op& loop) {
    if (loop.code != Opcode::While) return;
    BlockId body = loop.regions[0];
    bool has_fence = analysis::may_poll(kernel, loop);
    kernel.walk(body, [&](const Op& load) {
      if (load.code != Opcode::Load || !(has_fence || load.get<Cache>(Attr::Cache) == Cache::FetchAgain)) return;
      if (analysis::Influence(kernel, load.results).reaches(kernel.terminator(body).operands[0]) &&
          !analysis::Influence(kernel, kernel.block(body).arguments).reaches(load.operands[0]))
        polls.push_back(load.location);
    });
  });
  // By their place in the source, since the condition is also computed once before the loop.
  kernel.walk([&](const Op& op) {
    if (op.code == Opcode::Load && std::ranges::count(polls, op.location) != 0)
      kernel.op(op.id).attributes.set({Attr::Volatile, true});
  });
}

}  // namespace tegula::passes
