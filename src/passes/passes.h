#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/function.h"
#include "ir/launch_recipe.h"
#include "ir/options.h"

namespace tegula::analysis {
class IndexForms;
struct Premise;
}  // namespace tegula::analysis

/// The rewrites of tile IR that serve every target, each in the file of its name.
namespace tegula::passes {

/// Makes a load volatile if the kernel plainly waits on it, though it does not say so: the load decides whether a
/// `while` goes on, its address is the same in each round, and it bypasses the caches or has a fence beside it.
///
///     while tl.load(flag) == 0: tl.debug_barrier()
void mark_polls(ir::Function& kernel);

/// Turns each dot that has scales into the arithmetic that decodes its factors, and a plain dot. Those that a target
/// `multiplies` itself stay, but a factor of 4 bits beside one of 8 is widened to e4m3 unless it `mixes_formats`.
ir::Function decode_scaled_dots(const ir::Function& function,
                                const std::function<bool(const ir::Op&)>& multiplies = nullptr,
                                bool mixes_formats = false);

/// Which products a target gains from fusing.
struct Fusion {
  bool singles = false;  ///< And doubles.
  bool halves = false;
  /// Whether `x * c - max(x * c)` fuses in a loop of dots, where that saves one of a softmax's few instructions. The
  /// maximum then differs from its own element by the product's rounding error. See gpu/prepare/lift_scales.cpp.
  bool softmax_of_dots = false;
};

/// Decides, for good, which sums take a product unrounded: `a * b + c` becomes an `fma`, and `c + dot(a, b, 0)` a dot
/// that starts from `c`. A product fuses only if each of its uses is a sum in its block that takes it so, and thus
/// never has two values.
///
/// It reads no facts, so on the front end's IR it decides alike for every variant of a kernel.
ir::Function fuse_products(const ir::Function& function, Fusion fusion);

/// A kernel that can run a part of its grid, since a GPU's axes 1 and 2 are short. It takes four more i32: where the
/// part starts along those axes, and the whole grid's extents along them.
ir::Function shift_programs(const ir::Function& kernel);

/// A kernel that no larger grid will run. Its ids are bounded, so it needs no guard against indices that wrap.
ir::Function assume_grid(const ir::Function& kernel, ir::Grid grid);

/// The target-independent pipeline, from tile IR to tile IR. `observer` may be empty.
ir::Function optimize(const ir::Function& function, const ir::PassObserver& observer);

/// Its part that tidies loops, for a function that has been simplified.
ir::Function optimize_loops(const ir::Function& function, const ir::PassObserver& observer);

/// Vouches for premises that the facts cannot show, as a GPU's guards can. It may be empty.
using Prover = std::function<bool(analysis::IndexForms&, const std::vector<analysis::Premise>&)>;

/// The next three passes, each with the tidying that it needs. All give nothing if they find no such loop.
std::optional<ir::Function> reform_loops(const ir::Function& function, const Prover& prover);

/// Makes a `for` of each `while` that goes on as long as a few comparisons hold, each between an invariant and a value
/// that advances evenly. That includes a `for` with a `break` or `return` on its index. The iteration that such an exit
/// cuts short follows the loop.
///
/// The value must be proved to step towards its bound and not to wrap before it gets there. Steps of a power of two
/// need no proof: once they have wrapped they never get there. A loop that would so run for ever may end instead.
std::optional<ir::Function> count_loops(const ir::Function& function, const Prover& prover);

/// Ends a `for` where the branch that holds all its work stops being taken, as `if i * 64 < length:` does, and drops
/// that branch. The two sides of its comparison must be proved not to wrap.
std::optional<ir::Function> trim_loops(const ir::Function& function, const Prover& prover);

/// Makes a nest of a loop of dots that a counter divides into rounds, at the end of which it stores:
///
///     for i in range(n):                              for round in range(n // k):
///         step = where(step == k - 1, 0, step + 1)        open()
///         if step == 0: open()             becomes        for step in range(k): work()
///         work()                                          close()
///         if step == k - 1: close()                   if n % k > 0: open(); for step in range(n % k): work()
///
/// The counter may also advance at the end, or be `i % k`. The period must be proved positive.
std::optional<ir::Function> nest_loops(const ir::Function& function, const Prover& prover);

bool has_packs(const ir::Function& function);

/// Settles which elements share a pack of inline assembly. Kernels count on those that one thread loads together:
/// neighbours along the axis that was contiguous in memory, or else along the last. So this runs on the kernel as
/// written, for every target. Afterwards each row of the last axis is one pack or, if that is a power of two, several.
ir::Function arrange_packs(const ir::Function& function);

/// The simplifications that need more than one op's operands: decided branches and comparisons, loops of at most one
/// trip, carried values that never change, unsigned division where signs are known, and sums that a `dot` can absorb.
ir::Function simplify(const ir::Function& function);

/// Moves each pure op out of the loops that do not change its operands, at any level. An op that only enlarges a tile
/// stays where it is, since its result costs more to keep than to make, unless real work that leaves needs it.
ir::Function hoist_invariants(const ir::Function& function);

/// Replaces each pointer or integer that a counted loop advances by an invariant amount with a function of the loop's
/// index. Then any iteration's address can be computed in any other, as prefetching and views need. Where
/// all of a tile's elements advance by one amount that varies, the loop carries only the scalar total.
ir::Function close_recurrences(const ir::Function& function);
/// Whether `close_recurrences` has anything to do. It sees only increments that have been hoisted.
bool has_recurrences(const ir::Function& function);

/// Whether a small loop of known length branches on being in its first iteration, as one that starts a running variance
/// does.
bool has_special_first_iterations(const ir::Function& function);
/// Runs those iterations before their loops. `simplify` then finds the branches decided.
ir::Function peel_first_iterations(const ir::Function& function);

bool has_inline_ptx(const ir::Function& function);

/// Replaces inline PTX with ordinary ops, for the targets that have no PTX. It knows arithmetic on registers, branches
/// and global memory; any other instruction throws `Unsupported`.
/// Packs must have been arranged. `lanes` are a warp's, and matter only at the thread level.
ir::Function translate_ptx(const ir::Function& function, int lanes = 32);

}  // namespace tegula::passes
