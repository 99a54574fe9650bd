#include "gpu/passes_in_order.h"

#include "gpu/dots/passes.h"
#include "gpu/dots/roundings.h"
#include "gpu/layout/passes.h"
#include "gpu/lower/lower.h"
#include "gpu/memory/passes.h"
#include "gpu/memory/scratch.h"
#include "gpu/plan/occupancy.h"
#include "gpu/prepare/passes.h"
#include "gpu/schedule/passes.h"
#include "gpu/schedule/share_registers.h"
#include "gpu/schedule/side_loads.h"
#include "gpu/schedule/streams.h"
#include "gpu/tma/box_shapes.h"
#include "ir/search.h"
#include "passes/passes.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::gpu {
namespace {

using ir::Function;

/// That would need scratch and barriers, which a producer does not have.
bool producer_converts_layouts(const Function& scheduled) {
  bool converts = false;
  if (ir::BlockId producer = producer_region(scheduled))
    scheduled.walk(producer, [&](const ir::Op& op) {
      converts |= op.code == ir::Opcode::ConvertLayout && !renames_registers(scheduled, op);
    });
  return converts;
}

void note_roles(const Function& scheduled, const Target& target, Team team, Program& program) {
  ir::BlockId producer = producer_region(scheduled);
  if (!producer) return;
  const ir::Op& roles = scheduled.op(scheduled.block(producer).owner);
  int added = roles.get<int>(ir::Attr::Warps);
  program.producing_warps = has_op(scheduled, ir::Opcode::CopyTile, producer) ? added : 1;
  SmallVector<int32_t> shares = roles.attributes.list(ir::Attr::Registers);
  // The author's limit did not reckon with the producer's warps.
  auto threads = static_cast<int>(round_up(team.warps + added, team.group)) * team.lanes;
  program.max_registers = std::min(program.max_registers, target.registers_per_multiprocessor / threads / 8 * 8);
  if (shares.empty()) return;
  program.computing_registers = shares[0];
  program.producing_registers = shares[1];
  program.max_registers =
      static_cast<int>(round_up(ceil_div(shares[0] * team.warps + shares[1] * added, team.warps + added), 8));
}

}  // namespace

Function PassesInOrder::seen(std::string_view pass, Function result) const {
  if (observe_) observe_(pass, result);
  return result;
}

PassesInOrder::Schedule PassesInOrder::prepare(const Retiling& retiling, Team team, bool may_rotate) const {
  const Retilings::Retiled& retiled = *retilings_.find(retiling);
  Schedule prepared{retiled.function, retiled.assumptions};
  Function& f = prepared.function;
  if (!retiling.is_as_written()) f = seen("retile", std::move(f));
  f = seen("straighten-loops", straighten_loops(f, prepared.assumptions));
  f = seen("join-accesses", join_accesses(f));
  f = seen("expand", expand_for_gpu(f, exact_instruction_for(ir::Scalar::F32, target_) || !has_tf32(target_)));
  f = seen("pad", pad_to_powers_of_two(f));
  if (options_.plain_abi) f = seen("branch-on-small-ids", branch_on_small_ids(f));
  f = seen("assume-signs", assume_signs(f, prepared.assumptions));
  f = seen("shrink-loads", shrink_loads(f));
  std::optional<Function> rotated = align_rows(f, team, prepared.assumptions);
  prepared.rotates_rows = rotated.has_value();
  if (rotated && may_rotate) f = seen("align-rows", *std::move(rotated));
  if (!prepared.rotates_rows) f = seen("branch-on-alignment", branch_on_alignment(f, team));
  f = seen("separate-offsets", separate_offsets(f, team));
  f = seen("split-offsets", split_offsets(f, team, prepared.assumptions));
  f = seen("lift-scales", lift_scales(f, prepared.assumptions));
  if (target_.has_buffer_accesses) f = seen("bound-offsets", bound_offsets(f, prepared.assumptions));
  if (target_.has_async_copies) f = seen("shape-side-loads", shape_side_loads(f, false));
  f = seen("legalize-dots", legalize_dots(f, target_, team));
  f = seen("turn-dots", turn_dots(f, target_, team));
  // From here on this says how often a loop has been unrolled. The author's wish is only one of the plans.
  f.walk([&](const ir::Op& op) { f.op(op.id).attributes.set({ir::Attr::Unroll, 0}); });
  f.level = ir::Level::Scheduled;
  return prepared;
}

Function PassesInOrder::schedule_dots(const Function& function, Team team, Overlap most) const {
  if (target_.tensor_columns == 0 || !has_op(function, ir::Opcode::DotAsync))
    return seen("overlap-dots", overlap_dots(function, target_, team, {most}));
  if (std::optional<Function> delegated = most == Overlap::None ? std::nullopt : delegate_dots(function, target_, team))
    return seen("delegate-dots", *std::move(delegated));
  // Each step back needs fewer columns at once, down to those of a single dot.
  for (Overlap overlap : {Overlap::Rotate, Overlap::StartEarly, Overlap::WaitLate, Overlap::None}) {
    if (overlap > most) continue;
    Function overlapped = overlap_dots(function, target_, team, {overlap});
    if (std::optional<Function> allocated = allocate_columns(move_to_columns(overlapped, true), target_)) {
      seen("overlap-dots", std::move(overlapped));
      return seen("move-to-columns", *std::move(allocated));
    }
  }
  return seen("move-to-columns", allocate_columns(move_to_columns(function, false), target_).value());
}

PassesInOrder::Schedule PassesInOrder::schedule(Schedule prepared, const Plan& plan, Luxuries luxuries) const {
  Function& f = prepared.function;
  Assumptions& assumptions = prepared.assumptions;
  Team team = target_.team_of(plan.warps());
  bool stages_all = plan.prefetch() == Prefetch::Shared;
  if (plan.batch() > 1 || plan.prefetch() != Prefetch::None)
    f = seen("batch-loads", batch_loads(f, stages_all ? 1 : plan.batch(), assumptions));
  if (stages_all && plan.batch() > 1) f = seen("stack-loads", stack_loads(f, plan.batch(), assumptions));
  if (stages_all) f = seen("shape-side-loads", shape_side_loads(f, true));
  // Streams come before the passes that replace program ids, of which their guards speak.
  if (plan.has_producer()) {
    f = seen("choose-streams",
             choose_streams(f, target_, team, {luxuries.copies_tiles, luxuries.stores_boxes}, assumptions));
    if (!has_op(f, ir::Opcode::StreamLoad)) fail(ErrorKind::OutOfResources, "a producer would have nothing to load");
  }
  bool may_pair = target_.has_multicast && team.warps > team.group;
  f = plan.is_persistent() ? seen("make-persistent", make_persistent(f, may_pair, assumptions.recipe))
                           : seen("order-programs", order_programs(f));
  if (target_.fills_rings()) f = seen("stage-loads", stage_loads(f, target_, plan.stages(), stages_all, assumptions));
  if (plan.has_producer())
    f = seen("split-roles", split_roles(f, target_, team, {plan.stages(), options_.max_registers == 0}));
  f = seen("place-dots", place_dots(f, target_, team, {options_.matrix_instr_nonkdim, !luxuries.widens_in_memory}));
  bool takes_operands = !target_.has_async_copies && plan.stages() > 1;
  f = seen("prefetch-loads",
           prefetch_loads(f, team, plan.prefetch(),
                          takes_operands ? registers_for_blocks(target_, team.threads(), 1) : 0, assumptions));
  f = seen("assign-layouts", assign_layouts(f, target_, team));
  f = seen("repeat-loads", repeat_loads(f));
  f = seen("arrange-operands", arrange_operands(f, target_));
  f = seen("defer-extremes", defer_extremes(f));
  f = seen("release-slots", release_slots(f));
  f = schedule_dots(f, team, static_cast<Overlap>(plan.overlap()));
  f = seen("merge-reductions", merge_reductions(std::move(f), team));
  f = seen("allocate-shared", allocate_shared(std::move(f), target_, team));
  return prepared;
}

PassesInOrder::Schedule PassesInOrder::schedule_to_fit(const Schedule& prepared, const Plan& plan) const {
  Luxuries luxuries{.copies_tiles = options_.max_registers == 0};
  Schedule tried = schedule(prepared, plan, luxuries);
  auto fits = [&] { return tried.function.shared_bytes <= target_.shared_bytes_per_block; };
  auto give_up = [&](bool& luxury) {
    luxury = false;
    tried = schedule(prepared, plan, luxuries);
  };
  if (producer_converts_layouts(tried.function)) give_up(luxuries.copies_tiles);
  if (!fits() && has_op(tried.function, ir::Opcode::BoxStore)) give_up(luxuries.stores_boxes);
  if (!fits() && !target_.has_async_copies) give_up(luxuries.widens_in_memory);
  if (!fits())
    fail(ErrorKind::OutOfResources, prepared.function.name, " needs ", tried.function.shared_bytes,
         " bytes of shared memory, but the device has ", target_.shared_bytes_per_block, "; use smaller tiles");
  if (starves_dots(tried.function, target_.team_of(plan.warps())))
    fail(ErrorKind::OutOfResources, "a producer would leave the dots too few registers");
  return tried;
}

Program PassesInOrder::lower(Schedule scheduled, const Plan& plan) const {
  Team team = target_.team_of(plan.warps());
  Function f = seen("insert-barriers", insert_barriers(scheduled.function, team, scheduled.assumptions));
  size_boxes(f, scheduled.assumptions.recipe);
  Program program{.plan = plan,
                  .recipe = scheduled.assumptions.recipe,
                  .rotates_rows = scheduled.rotates_rows,
                  .max_registers = options_.max_registers};
  note_roles(f, target_, team, program);
  f = seen("lower", lower_to_threads(f, target_, team, program.recipe.tensor_maps.size(), program.max_registers));
  f = seen("sink", sink_into_branches(std::move(f)));
  f = seen("hoist", passes::hoist_invariants(f));
  if (has_op(f, ir::Opcode::Mfma) || has_op(f, ir::Opcode::Wmma)) f = seen("pace-reads", pace_reads(std::move(f)));
  if (has_op(f, ir::Opcode::Wgmma)) f = seen("pace-decoding", pace_decoding(std::move(f)));
  program.function = std::move(f);
  return program;
}

const PassesInOrder::Schedule& PassesInOrder::prepared(const Retiling& retiling, int warps) {
  auto found = prepared_.find({retiling, warps});
  if (found != prepared_.end()) return found->second;
  return prepared_.emplace(std::pair(retiling, warps), prepare(retiling, target_.team_of(warps))).first->second;
}

Program PassesInOrder::build(const Plan& plan) {
  auto roundings = [&](const Retiling& retiling, int warps) {
    return roundings_of_dots(prepared(retiling, warps).function, target_, target_.team_of(warps),
                             options_.matrix_instr_nonkdim);
  };
  // An observer is shown a plan that has passed.
  if (!observe_ && !plan.retiling.is_as_written() &&
      !round_alike(roundings({}, options_.num_warps), roundings(plan.retiling, plan.warps())))
    fail(ErrorKind::OutOfResources, "its dots would round differently");
  return lower(schedule_to_fit(prepared(plan.retiling, plan.warps()), plan), plan);
}

}  // namespace tegula::gpu
