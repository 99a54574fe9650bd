#include "launch/trials.h"

#include <algorithm>

#include "analysis/effects.h"
#include "compiler/checks.h"
#include "ir/search.h"
#include "launch/compilation.h"
#include "launch/muting.h"
#include "launch/workers.h"
#include "runtime/cache.h"
#include "support/error.h"
#include "support/sha256.h"

namespace tegula::launch {
namespace {

/// Code from a bundle says only that every array may be read and written, which is also true of an update in place.
bool may_write_anywhere(const Variant& variant) {
  const compiler::Artifact& artifact = variant.first().artifact();
  bool may_hold_addresses = false;
  for (size_t index = 0; index < artifact.parameters.size(); ++index) {
    DType dtype = variant.outline.slots[index].dtype;
    if (dtype.is_pointer() && !artifact.parameters[index].written) return false;
    may_hold_addresses |= dtype.base == ir::Scalar::I64 || dtype.pointer_depth > 1;
  }
  return may_hold_addresses;
}

std::shared_ptr<Code> muted_code(const std::shared_ptr<const Compilation>& from, const Occasion& occasion,
                                 bool guards) {
  return std::make_shared<Code>([=] {
    Environment::Scope as_it_stood(&from->environment);
    ir::Function muted = mute_writes(refined(from->function, occasion.finer));
    ir::Options options = scaled(from->options, occasion.scale);
    options.guards &= guards;
    return runtime::compile_cached(runtime::cache_key(muted, from->target, options), muted, from->target, options);
  });
}

/// The artifact is good for nothing but its checks.
std::shared_ptr<Code> checked_code(const std::shared_ptr<const Compilation>& from) {
  return std::make_shared<Code>([=] {
    Environment::Scope as_it_stood(&from->environment);
    return compiler::compile_bounds_checks(from->function, from->target, from->options);
  });
}

Storages all_storage(const Variant& variant, const Request& request) {
  Storages storage;
  for (const Slot& slot : variant.outline.slots) {
    const Operand& operand = request.operands[slot.operand];
    storage.push_back(operand.kind == Operand::Array ? request.caller.storage_of(operand.source)
                      : slot.dtype.is_pointer()      ? runtime::Storage{}
                                                     : runtime::Storage{0, 0});
  }
  return storage;
}

}  // namespace

void Trials::divert(Mode mode, const Call& call) {
  Scope diverted(*this, kernel_);
  mode_ = mode;
  call();
}

std::string Trials::note(const Call& prepare, bool for_trials) {
  identity_.clear();
  divert(for_trials ? Mode::NoteForTrials : Mode::Note, prepare);
  return identity_;
}

void Trials::load(const Call& prepare) { divert(Mode::Load, prepare); }

void Trials::run_once(const Call& launch) { divert(Mode::Once, launch); }

Times Trials::time(const Call& launch, double budget) {
  constexpr double usual_budget = 20;
  budget_ = (budget > 0 ? budget : usual_budget) / 1e3;
  latest_ = {untimed, untimed, untimed};
  divert(Mode::Time, launch);
  return latest_;
}

std::vector<bool> Trials::compile_noted(const Caller& caller, bool screens) {
  std::vector<Noted> all = std::exchange(noted_, {});
  std::vector<std::atomic<bool>> is_hopeless(all.size());
  Screening screening;
  auto compile_own = [&](size_t index) {
    if (screens && all[index].entrant)
      is_hopeless[index] = !screening.admit(*all[index].entrant, *all[index].code);
    else
      all[index].code->artifact();
  };
  auto compile_for_trials = [&](size_t index) {
    if (all[index].for_trials && !is_hopeless[index]) all[index].for_trials->artifact();
  };
  caller.stand_by([&] {
    // One queue keeps all cores busy. The code for trials comes last, when most of the hopeless are known.
    run_in_parallel(2 * all.size(), [&](size_t job) {
      try {
        job < all.size() ? compile_own(job) : compile_for_trials(job - all.size());
      } catch (const Error&) {  // Whoever uses the code meets it again.
      }
    });
  });
  return {is_hopeless.begin(), is_hopeless.end()};
}

void Trials::finish(const Caller& caller) {
  if (auto queue = std::exchange(queue_, std::nullopt))
    caller.stand_by([&] { await(device_at(queue->first), queue->second); });
  copies_ = {};
  stopwatch_.reset();
}

const Trials::Extras& Trials::extras_of(const Variant& variant, const Request& request) {
  bool is_refined = variant.compilation && variant.gauge();
  Occasion occasion = is_refined ? variant.compilation->occasion_of(variant.outline.slots, request) : Occasion();
  Extras& extras = extras_[{&variant, is_refined ? variant.compilation->key_for(occasion) : ""}];
  if (extras.variant) return extras;
  extras.variant = variant.shared_from_this();
  extras.tiles = variant.outline.identity;
  std::shared_ptr<const Compilation> compilation =
      variant.outline.revive ? variant.outline.revive() : variant.compilation;
  if (!compilation) {
    for (const auto& parameter : variant.first().artifact().parameters)
      extras.effects.emplace_back(parameter.read, parameter.written);
    extras.can_be_copied = !may_write_anywhere(variant);
    return extras;
  }
  const ir::Function& function = compilation->function;
  analysis::Roots written = written_roots(function);
  // What it only reads stays the user's own if it polls, since another thread may be about to write there.
  bool is_polling = polls(function);
  for (const analysis::ParameterEffects& effects : analysis::parameter_effects(function))
    extras.effects.emplace_back(effects.reads && !is_polling, false);
  for (uint16_t slot : written.parameters) extras.effects[slot] = {extras.effects[slot].first || is_polling, true};
  extras.can_be_copied = !written.unknown && !polls_other_devices(function);
  if (!any_op(function, analysis::observes_threads))
    extras.tiles = runtime::cache_key(function, compilation->target, {.fp_fusion = compilation->options.fp_fusion});
  std::shared_ptr<const Code>& checked = checked_[extras.tiles];
  if (!checked) checked = checked_code(compilation);
  extras.checked = checked;
  if (may_be_muted(function)) {
    extras.muted = muted_code(compilation, occasion, true);
    extras.muted_general = muted_code(compilation, {}, false);
  }
  return extras;
}

std::optional<Footprint> Trials::footprint_for(const Extras& extras, const Request& request) {
  if (!extras.can_be_copied) return std::nullopt;
  std::vector<Use> uses;
  for (size_t slot = 0; slot < extras.effects.size(); ++slot) {
    auto [reads, writes] = extras.effects[slot];
    const Operand& operand = request.operands[extras.variant->outline.slots[slot].operand];
    if (operand.bits == 0 || !(reads || writes)) continue;
    bool is_array = operand.kind == Operand::Array;
    uses.push_back({slot, is_array ? request.caller.view_of(operand.source) : runtime::Storage(),
                    is_array ? request.caller.storage_of(operand.source) : runtime::Storage(), reads, writes});
  }
  return footprint_of(uses);
}

void Trials::prepare(const Variant& variant, const Request& request) {
  if (mode_ == Mode::Load) variant.fastest(request).on(request.place, request.caller);
  if (mode_ != Mode::Note && mode_ != Mode::NoteForTrials) return;
  identity_ += variant.outline.identity;
  Noted& noted = noted_.emplace_back(Noted{{variant.shared_from_this(), &variant.fastest(request)}});
  if (mode_ != Mode::NoteForTrials) return;
  const Extras& extras = extras_of(variant, request);
  noted.for_trials = footprint_for(extras, request) ? extras.checked : extras.muted;
  noted.entrant = Screening::entrant_for(variant, request, extras.tiles);
}

bool Trials::stays_within(const Extras& extras, const Footprint& footprint, const Request& request,
                          const std::string& name, runtime::Launch trial) {
  // The C API has the caller's word for it.
  if (!extras.checked || footprint.regions.empty())
    return std::ranges::none_of(footprint.regions, &Footprint::Region::is_narrowed);
  auto [verdict, is_new] = stays_within_.try_emplace(name, false);
  if (!is_new) return verdict->second;
  Storages real = all_storage(*extras.variant, request);
  Storages bounds(trial.storage.size());
  for (const Footprint::Region& region : footprint.regions)
    for (size_t slot : region.slots) bounds[slot] = trial.storage[slot];
  trial.storage = bounds;
  try {
    request.caller.stand_by([&] {
      const compiler::Artifact& checks = extras.checked->artifact();
      for (ir::DisjointGuard guard : checks.recipe.disjoint_guards)
        if (real[guard.first].overlaps(real[guard.second])) return;
      copies_.fill(footprint, request);
      runtime::Checker(checks, device_at(request.place)).run(trial);
      verdict->second = true;
    });
  } catch (const Error&) {  // It strays, or cannot be checked.
  }
  return verdict->second;
}

bool Trials::try_in_place(const Extras& extras, const Request& request, const std::string& name, const Call& run) {
  if (!between_) return false;
  std::vector<Use> uses;
  for (const Slot& slot : extras.variant->outline.slots) {
    const Operand& operand = request.operands[slot.operand];
    size_t index = &slot - extras.variant->outline.slots.data();
    bool is_restored = extras.effects[index].second || std::ranges::count(restored_, slot.name) != 0;
    if (operand.kind != Operand::Array || operand.bits == 0 || operand.is_read_only || !is_restored) continue;
    runtime::Storage view = request.caller.view_of(operand.source);
    if (view.end == runtime::Storage().end) view = request.caller.storage_of(operand.source);
    uses.push_back({index, view, view, true, true});
  }
  std::optional<Footprint> saved = footprint_of(uses);
  if (!saved || !copies_.reserve(*saved, request)) return false;
  bool has_run = false;
  auto undo = [&] {
    if (std::exchange(has_run, false)) copies_.put_back(*saved, request);
  };
  auto prepare = [&] {
    if (has_run) undo(), between_();
    copies_.fill(*saved, request);
  };
  try {
    measure(name, request, prepare, [&] { has_run = true, run(); });
  } catch (...) {
    undo();
    throw;
  }
  undo();
  return true;
}

void Trials::launch(const Variant& variant, const Request& request) {
  const Caller& caller = request.caller;
  Words words = variant.words_of(request.operands);
  // Code that was compiled ahead of time is tried as it is, so that no loser is compiled again.
  const Code& fastest = variant.was_compiled_ahead() ? variant.first() : variant.fastest(request);
  const runtime::Kernel* code = &fastest.on(request.place, caller);
  variant.check_arrays(request, fastest.artifact());
  // A winner must serve every later launch, also one that fails its guards.
  if (fastest.artifact().needs_pieces)
    fail(ErrorKind::OutOfResources, variant.outline.name, " fits in shared memory only in pieces");
  if (std::ranges::count(request.grid, 0) != 0 || variant.needs_parts(request.grid)) {
    has_run_all_ = false;
    return;
  }
  Storages storage = all_storage(variant, request);
  auto launch_of = [&](const Words& its_words, const Storages& its_storage) {
    return runtime::Launch{its_words, its_storage, request.grid, request.stream, variant.outline.mode};
  };
  // Copies may lie further apart than the arrays do, so the real launch says which code would run.
  const Code& chosen = code->admits(launch_of(words, storage)) ? fastest : variant.general();
  code = &chosen.on(request.place, caller);
  // Configurations that differ only in warps or stages access the same addresses, and often come to the same code.
  const Extras& extras = extras_of(variant, request);
  const compiler::Artifact& artifact = chosen.artifact();
  std::string accesses = concat(extras.tiles, " ", join(request.grid, " "), " ", join(words, " "));
  std::string name = concat(accesses, " ", sha256(artifact.code), sha256(artifact.listing("ptx")));
  if (mode_ == Mode::Time && measured_.contains(name)) {
    latest_ = measured_[name];
    return;
  }
  queue_.emplace(request.place, request.stream);

  std::optional<Footprint> footprint = footprint_for(extras, request);
  Words copied_words = words;
  Storages copied_storage = storage;
  if (footprint && copies_.redirect(*footprint, request, copied_words, copied_storage)) {
    runtime::Launch trial = launch_of(copied_words, copied_storage);
    if (code->admits(trial) && stays_within(extras, *footprint, request, accesses, trial))
      return measure(
          name, request, [&] { caller.stand_by([&] { copies_.fill(*footprint, request); }); },
          [&] { TEGULA_ASSERT(code->launch(trial)); });
  }
  if (!extras.muted) {
    has_run_all_ &=
        try_in_place(extras, request, name, [&] { TEGULA_ASSERT(code->launch(launch_of(words, storage))); });
    return;
  }
  words.push_back(0);
  storage.push_back({0, 0});
  runtime::Launch trial = launch_of(words, storage);
  code = &extras.muted->on(request.place, caller);
  if (!code->admits(trial)) code = &extras.muted_general->on(request.place, caller);
  measure(name, request, [] {}, [&] { TEGULA_ASSERT(code->launch(trial)); });
}

void Trials::measure(const std::string& name, const Request& request, const Call& fill, const Call& run) {
  constexpr int first_samples = 3;
  constexpr double most_samples = 40;
  // A launch whose first samples all take this many times the best so far gets no more.
  constexpr double clear_loss = 1.25;

  const Caller& caller = request.caller;
  Call run_outside = [&] { caller.stand_by(run); };
  fill();
  run_outside();
  if (mode_ != Mode::Time) return;

  if (!stopwatch_) stopwatch_.emplace(request.place, request.stream, caller);
  std::vector<double> times;
  // The budget pays for filling the copies too, which may take far longer than the kernel.
  double each = stopwatch_->measure(times, first_samples, caller, run_outside, fill);
  if (std::ranges::min(times) < clear_loss * best_)
    stopwatch_->measure(times, static_cast<int>(std::min(budget_ / each, most_samples)), caller, run_outside, fill);
  best_ = std::min(best_, quantile_of(times, 0.5));
  latest_.clear();
  for (double quantile : {0.5, 0.2, 0.8}) latest_.push_back(quantile_of(times, quantile) * 1e3);
  measured_[name] = latest_;
}

}  // namespace tegula::launch
