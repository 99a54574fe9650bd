#include "launch/variant.h"

#include <algorithm>
#include <ranges>

#include "launch/compilation.h"
#include "launch/workers.h"
#include "support/error.h"

namespace tegula::launch {
namespace {

thread_local const Diversion::Scope* innermost_scope = nullptr;

/// How well a code suits a launch, by its alignment and then its scale; negative if it assumes too much.
int merit_of(const Occasion& made_for, const Occasion& given) {
  constexpr int farthest = 32;
  int merit = farthest - std::abs(made_for.scale.crowd - given.scale.crowd) -
              std::abs(made_for.scale.length - given.scale.length);
  // Code that merges more programs than a launch has would mostly idle.
  for (size_t axis = 0; axis < given.scale.most_merged.size(); ++axis)
    merit -= made_for.scale.most_merged[axis] > given.scale.most_merged[axis] ? 3 : 0;
  for (size_t slot = 0; slot < made_for.finer.size(); ++slot) {
    if (made_for.finer[slot] > given.finer[slot]) return -1;
    merit += farthest * log2_of(made_for.finer[slot]);
  }
  return merit;
}

}  // namespace

uint32_t multiprocessors_at(Place place) {
  constexpr uint32_t of_a_large_card = 132;
  return place == on_host ? of_a_large_card : device_at(place).properties().multiprocessors;
}

// Here, since the runtime library has variants but cannot compile.
Occasion Compilation::occasion_of(const Slots& slots, const Request& request) const {
  Words bits;
  for (const Slot& slot : slots) bits.push_back(request.operands[slot.operand].bits);
  return {finer_of(slots, request.operands), gauge.measure(bits, request.grid, multiprocessors_at(request.place))};
}

std::atomic<int> Diversion::scopes_ = 0;

Diversion::Scope::Scope(Diversion& diversion, const void* kernel)
    : diversion_(diversion), kernel_(kernel), outer_(std::exchange(innermost_scope, this)) {
  ++scopes_;
}

Diversion::Scope::~Scope() {
  --scopes_;
  innermost_scope = outer_;
}

Diversion* Diversion::find(const void* kernel) {
  for (const Scope* scope = innermost_scope; scope; scope = scope->outer_)
    if (scope->kernel_ == kernel) return &scope->diversion_;
  return nullptr;
}

Variant::Variant(Outline outline, std::shared_ptr<const Code> first, Occasion occasion,
                 std::shared_ptr<const Code> general, Refine refine, std::shared_ptr<const Compilation> compilation)
    : outline(std::move(outline)),
      compilation(std::move(compilation)),
      general_(std::move(general)),
      refine_(std::move(refine)),
      refinements_{{{std::move(occasion), std::move(first)}}} {}

template <typename... Parts>
void Variant::refuse(const Slot& slot, const Parts&... why) const {
  fail(ErrorKind::Argument, outline.name, ": argument '", slot.name, "'", why...);
}

Words Variant::words_of(const Operands& operands) const {
  Words words;
  for (const Slot& slot : outline.slots) {
    const Operand& operand = operands[slot.operand];
    if (operand.kind == Operand::Array ||
        (operand.kind == Operand::Integer && slot.dtype == frontend::int32 && operand.bits <= INT32_MAX)) {
      words.push_back(operand.bits);
      continue;
    }
    std::optional<uint64_t> word = word_of(operand, slot.dtype);
    if (!word) refuse(slot, ": ", spell(operand), " does not fit ", slot.dtype);
    words.push_back(*word);
  }
  return words;
}

void Variant::check_arrays(const Request& request, const compiler::Artifact& artifact) const {
  for (const Slot& slot : outline.slots) {
    const Operand& array = request.operands[slot.operand];
    const compiler::Artifact::Parameter& parameter = artifact.parameters[&slot - outline.slots.data()];
    if (array.is_read_only && parameter.written &&
        (slot.is_written_by_name || !artifact.uses_raw_pointers || !array.is_untyped))
      refuse(slot, " is read-only, but the kernel may write to it");
    // Weights that are mapped from a file may lie anywhere, and the host's loads and stores do not mind.
    if (array.is_misaligned && (artifact.target.is_gpu() || parameter.has_atomics))
      refuse(slot, " is at an address that is not a multiple of the size of ", array.dtype.pointee(), "; copy it");
    if (array.place == request.place || array.place == anywhere) continue;
    if (array.place == nowhere) refuse(slot, " has no memory; it can stand for an array only in `warmup`");
    if (array.place == on_host && parameter.has_device_atomics && artifact.target.backend == compiler::Backend::Amd)
      refuse(slot,
             " is in host memory, which this kernel's atomics do not reach on an AMD GPU; move it to the GPU, or "
             "give them scope=\"sys\"");
    if (array.bits == 0 || (request.place != on_host && device_at(request.place).can_access(array.bits))) continue;
    std::string runner = name_of(request.place);
    if (array.place == on_host)
      refuse(slot, " is in pageable host memory, but the kernel runs on ", runner, "; move it there, or pin it");
    refuse(slot, " is on ", name_of(array.place), ", which ", runner, " cannot reach");
  }
}

Storages Variant::storage_for(const runtime::Kernel& code, const Request& request) const {
  Storages storage;
  // A value that is no pointer reaches no storage; a bare address may reach any.
  for (const Slot& slot : outline.slots)
    storage.push_back(slot.dtype.is_pointer() ? runtime::Storage{} : runtime::Storage{0, 0});
  for (uint16_t index : code.storage_needed())
    if (const Operand& operand = request.operands[outline.slots[index].operand]; operand.kind == Operand::Array)
      storage[index] = request.caller.storage_of(operand.source);
  return storage;
}

const Code& Variant::general() const {
  return !assumes_nothing(refinements_[0].occasion.finer) || runtime::has_guards(first().artifact().recipe) ? *general_
                                                                                                            : first();
}

std::vector<const Code*> Variant::codes() const {
  std::vector<const Code*> all;
  for (const Refinement& known : refinements()) all.push_back(known.code.get());
  all.push_back(general_.get());
  return all;
}

void Variant::prepare_general() const {
  if (is_general_asked_for_.exchange(true) || !compilation) return;
  if (first().is_compiled() && general().is_compiled()) return;
  run_in_background([weak = weak_from_this()] {
    if (auto self = weak.lock()) self->general().artifact();
  });
}

const gpu::Gauge* Variant::gauge() const {
  static const gpu::Gauge of_grids;
  return refine_ ? &compilation->gauge : outline.retilings.empty() ? nullptr : &of_grids;
}

const Variant::Refinement* Variant::find(const Request& request, const Words& words) const {
  gpu::Scale scale = compilation->gauge.measure(words, request.grid, multiprocessors_at(request.place));
  for (const Refinement& known : refinements())
    if ((known.occasion.scale == scale || !scale.is_known()) &&
        is_finer_of(known.occasion.finer, outline.slots, request.operands))
      return &known;
  return nullptr;
}

const Variant::Refinement* Variant::find(const Request& request) const {
  return refine_ ? find(request, words_of(request.operands)) : nullptr;
}

const Variant::Refinement* Variant::refinement_for(const Request& request, bool& is_new) const {
  if (const Refinement* known = find(request); known || count_ == most_refinements) return known;
  std::lock_guard lock(adding_);
  if (const Refinement* known = find(request); known || count_ == most_refinements) return known;
  Occasion occasion = compilation->occasion_of(outline.slots, request);
  refinements_[count_] = {occasion, std::make_shared<Code>(refine_(occasion))};
  is_new = true;
  return &refinements_[count_++];
}

const Code& Variant::best_compiled(const Request& request) const {
  Occasion given = compilation->occasion_of(outline.slots, request);
  const Code* best = nullptr;
  int best_merit = -1;
  for (const Refinement& known : refinements()) {
    int merit = known.code->is_compiled() || &known == refinements_.data() ? merit_of(known.occasion, given) : -1;
    if (merit > best_merit) std::tie(best, best_merit) = std::pair(known.code.get(), merit);
  }
  if (!best) request.caller.stand_by([&] { best = &general(); });
  return *best;
}

const Code& Variant::fastest(const Request& request) const {
  if (!refine_) return first();
  bool is_new = false;
  const Refinement* own = refinement_for(request, is_new);
  return own ? *own->code : best_compiled(request);
}

[[gnu::noinline]] const Code& Variant::code_meanwhile(const Request& request) const {
  // A graph keeps the code that it is given, so there the best is worth the wait.
  if (device_at(request.place).is_capturing(request.stream)) return fastest(request);
  bool is_new = false;
  if (const Refinement* own = refinement_for(request, is_new); is_new) {
    prepare_general();
    run_in_background([weak = std::weak_ptr(own->code)] {
      if (auto code = weak.lock()) code->artifact();
    });
  }
  const Code& best = best_compiled(request);
  try {
    if (!best.is_compiled()) request.caller.stand_by([&] { best.artifact(); });
  } catch (const Error& error) {
    // Only guarded code can run in pieces, so the launch's own may fit where the general one does not.
    if (error.kind() != ErrorKind::OutOfResources) throw;
    return fastest(request);
  }
  return best;
}

bool Variant::run(const runtime::Kernel& code, const Request& request, const Words& words) const {
  struct {
    const runtime::Kernel& code;
    runtime::Launch launch;
    bool has_run = false;
  } job{code, {words, {}, request.grid, request.stream, outline.mode}};
  auto run_with = [&](std::span<const runtime::Storage> storage) {
    job.launch.storage = storage;
    // One reference fits within the `std::function`.
    request.caller.stand_by_for_run([&job] { job.has_run = job.code.launch(job.launch); });
    return job.has_run;
  };
  return code.storage_needed().empty() ? run_with({}) : run_with(storage_for(code, request));
}

void Variant::launch_in_parts(const Request& request) const {
  constexpr int added = 4;
  Operands operands = request.operands;
  operands.resize(operands.size() + added);
  std::span<Operand> places(operands.end() - added, added);
  for (Operand& place : places) place.dtype = frontend::int32;
  if (std::lock_guard lock(adding_); !for_parts_) {
    Slots slots = outline.slots;
    for (const Operand& place : places)
      slots.push_back({static_cast<uint32_t>(&place - operands.data()), place.dtype, 1, "grid"});
    for_parts_ = outline.shift(slots, {operands, request.caller, request.place, request.grid});
  }
  auto [x, y, z] = request.grid;
  for (uint32_t first_z = 0; first_z < z; first_z += ir::longest_later_axis)
    for (uint32_t first_y = 0; first_y < y; first_y += ir::longest_later_axis) {
      Operand* place = places.data();
      for (uint32_t value : {first_y, first_z, y, z}) place++->bits = value;
      ir::Grid part{x, std::min(y - first_y, ir::longest_later_axis), std::min(z - first_z, ir::longest_later_axis)};
      for_parts_->launch({operands, request.caller, request.place, part, request.stream});
    }
}

[[gnu::noinline]] const runtime::Kernel* Variant::launch_retiled(const Request& request, const Words& words) const {
  gpu::Scale scale = gauge()->measure(words, request.grid, multiprocessors_at(request.place));
  for (const Retiled& retiled : std::views::reverse(outline.retilings)) {
    if (!retiled.scale.extends_to(scale)) continue;
    check_arrays(request, retiled.code->artifact());
    if (const runtime::Kernel& loaded = retiled.code->on(request.place, request.caller); run(loaded, request, words))
      return &loaded;
  }
  return nullptr;
}

const runtime::Kernel* Variant::launch(const Request& request) const {
  if (Diversion* diversion = Diversion::of(outline.kernel)) return diversion->launch(*this, request), nullptr;
  if (needs_parts(request.grid)) return launch_in_parts(request), nullptr;
  Words words = words_of(request.operands);
  if (const runtime::Kernel* retiled = outline.retilings.empty() ? nullptr : launch_retiled(request, words))
    return retiled;
  const Code* own = &first();
  if (refine_) {
    const Refinement* known = find(request, words);
    own = known && known->code->is_compiled() ? known->code.get() : nullptr;
  }
  const Code& code = own ? *own : code_meanwhile(request);
  const runtime::Kernel& loaded = code.on(request.place, request.caller);
  check_arrays(request, code.artifact());
  if (!is_general_asked_for_.load(std::memory_order_relaxed)) prepare_general();
  if (run(loaded, request, words)) return own ? &loaded : nullptr;
  TEGULA_ASSERT(run(general_->on(request.place, request.caller), request, words));
  return nullptr;
}

const Code* Variant::prepare(const Request& request) const {
  words_of(request.operands);
  if (Diversion* diversion = Diversion::of(outline.kernel)) return diversion->prepare(*this, request), nullptr;
  prepare_general();
  return &fastest(request);
}

}  // namespace tegula::launch
