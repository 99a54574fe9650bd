#include "passes/passes.h"

#include "ir/search.h"

namespace tegula::passes {

ir::Function optimize(const ir::Function& function, const ir::PassObserver& observer) {
  ir::Function current;
  auto run = [&](std::string_view name, ir::Function (*pass)(const ir::Function&), const ir::Function& input) {
    current = pass(input);
    if (observer) observer(name, current);
  };
  bool packs = has_packs(function);
  if (packs) run("arrange-packs", arrange_packs, function);
  run("simplify", simplify, packs ? current : function);
  if (!has_loop(current)) return current;

  run("hoist-invariants", hoist_invariants, current);
  // Closing an inner loop's recurrence may reveal one of the loop around it.
  while (has_recurrences(current)) {
    run("close-recurrences", close_recurrences, current);
    run("hoist-invariants", hoist_invariants, current);
  }
  if (has_special_first_iterations(current)) run("peel-first-iterations", peel_first_iterations, current);
  run("simplify", simplify, current);
  return current;
}

}  // namespace tegula::passes
