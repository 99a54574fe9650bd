#pragma once

#include "gpu/guards/assumptions.h"
#include "gpu/layout/layout.h"
#include "gpu/plan/plan.h"
#include "gpu/target.h"
#include "ir/function.h"
#include "ir/launch_recipe.h"

/// The passes that decide who loads what and when, in the order in which they run.
namespace tegula::gpu {

/// Unrolls each innermost loop that has no dots, so that up to `size` iterations load together. What all iterations
/// would load alike is loaded once, before the loop.
ir::Function batch_loads(const ir::Function& function, int size, Assumptions& assumptions);

/// Another way to the same end, for tiles too small to keep a block's threads loading: each load of `size` iterations
/// becomes one tile with a new first axis, which goes to shared memory. Each iteration reads its part from there.
ir::Function stack_loads(const ir::Function& function, int size, Assumptions& assumptions);

struct StreamOptions {
  /// Whether the producer's threads may copy tiles themselves: those that no tensor map serves, or not always.
  bool copies_tiles = true;
  bool stores_boxes = true;
};

/// Picks the loads that a producer makes ahead of the rest of the kernel, as boxes where it can: those that feed dots.
/// Large stores then become boxes too. It leaves the function as it is unless a load in a loop is picked, since only
/// then does a producer pay for itself.
ir::Function choose_streams(const ir::Function& function, const Target& target, Team team, StreamOptions options,
                            Assumptions& assumptions);

/// The rules above, in words for a kernel's author; empty where they have no objection.
std::string_view why_no_producer(const ir::Function& function, const Target& target, Team team);
std::string_view why_not_streamed(const ir::Function& function, const ir::Op& access, Assumptions assumptions);

/// Whether no program can tell how programs are dealt to blocks.
bool may_be_persistent(const ir::Function& function);
/// Whether all programs run the same loops and branches, and so take about equally long.
bool has_even_programs(const ir::Function& function);

/// Wraps the kernel in a loop over program ids, for as many blocks as are resident. The producer then fetches the next
/// program's first tiles during this one's epilogue. Adds the grid's extents as parameters, and orders the programs.
///
/// A block starts with its own id. If the kernel has streams and tensor maps, it draws a ticket for each further
/// program, and takes the table of gpu/ticket_table.h as one more parameter. Otherwise blocks take programs in turn.
///
/// If `may_pair` and programs are even, blocks run in clusters of two, on neighbouring programs. Each works out the
/// other's boxes as well as its own, and a box that both want is fetched once. Nothing need be known of how the kernel
/// maps ids to tiles.
ir::Function make_persistent(const ir::Function& function, bool may_pair, ir::LaunchRecipe& recipe);

/// Blocks start in the order of their ids, so a kernel whose loops grow with the id, as causal attention's do, would
/// end with its longest programs running alone. This counts such an axis backwards, unless programs communicate.
ir::Function order_programs(const ir::Function& function);

/// Hides the latency of the loads that feed dots in an innermost loop: each becomes an asynchronous copy into a ring,
/// issued `stages - 1` iterations early by the same warps that will read it. This is the path for every load that no
/// tensor map serves. A load stays as it is if its address depends on a carried value, or if a store in the loop may
/// overwrite it. With `takes_all`, tiles that feed no dot go the same way.
ir::Function stage_loads(const ir::Function& function, const Target& target, int stages, bool takes_all,
                         Assumptions& assumptions);

/// Why it leaves a dot's operand in an innermost loop alone, in words for the kernel's author; empty if it need not.
std::string_view why_not_staged(const ir::Function& function, const ir::Op& load, const Target& target,
                                Assumptions assumptions);

struct RoleOptions {
  int stages = 3;
  bool may_trade_registers = true;
};

/// Moves every `stream_load` into a producer role, which repeats the kernel's control flow and does nothing but fill
/// rings, as far ahead as they allow. The kernel's own warps wait for each slot where the load was. Loads with no dot
/// between them share a ring, and so do loops that follow one another. Slots are released by a later pass.
ir::Function split_roles(const ir::Function& function, const Target& target, Team team, const RoleOptions& options);

/// Starts loads of an innermost loop one iteration early, into registers, and the indices that these need one earlier
/// still. Needs dots placed: an iteration begins by moving their operands to shared memory, and the next ones load into
/// the same registers. Those go ahead only as far as they fit in a thread's `register_limit`, which is zero for targets
/// that have a better way.
ir::Function prefetch_loads(const ir::Function& function, Team team, Prefetch which, int register_limit,
                            Assumptions& assumptions);

/// For an operand that stayed in its iteration although its loop has stages.
std::string_view why_not_prefetched(const ir::Function& function, const ir::Op& load, Team team,
                                    Assumptions assumptions);

/// Frees each ring slot right after its last reader has finished. Needs layouts assigned, which fixes where
/// shared tiles are read.
ir::Function release_slots(const ir::Function& function);

}  // namespace tegula::gpu
