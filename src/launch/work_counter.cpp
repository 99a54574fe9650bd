#include "launch/work_counter.h"

#include <algorithm>
#include <cstring>

#include "compiler/checks.h"
#include "compiler/pipeline.h"
#include "launch/compilation.h"
#include "launch/private_copies.h"
#include "runtime/cache.h"
#include "support/error.h"

namespace tegula::launch {
namespace {

using passes::MarkedRange;
using passes::Tally;

/// In the map of a larger array, a mark stands for several elements.
constexpr uint64_t most_marks = 1 << 25;
constexpr int most_warps = 16;

}  // namespace

WorkCounter::WorkCounter(const Variant& variant) : variant_(variant.shared_from_this()) {
  try {
    prepare();
  } catch (const Error& error) {
    kernel_.obstacle = error.what();
  }
}

void WorkCounter::prepare() {
  std::shared_ptr<const Compilation> from =
      variant_->outline.revive ? variant_->outline.revive() : variant_->compilation;
  if (!from) fail(ErrorKind::Unsupported, "it was compiled ahead of time");
  compiler::run_passes(from->function, [&] { kernel_ = passes::count_work(from->function); });
  std::vector<uint32_t> uses = count_uses(kernel_.function);
  for (ir::Value parameter : kernel_.function.block(ir::Function::body()).arguments)
    uses_.push_back(uses[parameter.index]);
  code_ = std::make_unique<Code>([this, target = from->target] {
    const ir::Function& counting = kernel_.function;
    ir::Options options{
        .num_warps = std::min(compiler::warps_for_addresses(counting), most_warps), .num_stages = 1, .guards = false};
    return runtime::compile_cached(runtime::cache_key(counting, target, options), counting, target, options);
  });
}

WorkCounter::Plan WorkCounter::plan_for(const Request& request) const {
  const Slots& slots = variant_->outline.slots;
  std::vector<Use> uses;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const Operand& operand = request.operands[slots[slot].operand];
    auto [loads, stores, narrowest] = kernel_.accesses[slot];
    if (operand.kind != Operand::Array || operand.bits == 0 || !(loads || stores)) continue;
    Use use{slot, request.caller.view_of(operand.source), request.caller.storage_of(operand.source), loads, true};
    if (std::min(use.view.end, use.storage.end) != runtime::Storage().end) uses.push_back(use);
  }

  Plan plan{.ranges = std::vector<MarkedRange>(slots.size()),
            .bytes = sizeof(Tally) + slots.size() * sizeof(MarkedRange)};
  // Arrays that overlap share their maps, so that no byte counts twice.
  Footprint footprint = footprint_of(uses).value_or(Footprint());
  for (const Footprint::Region& region : footprint.regions) {
    bool is_stored = false;
    int narrowest = INT32_MAX;
    for (size_t slot : region.slots) {
      is_stored |= kernel_.accesses[slot].stores;
      narrowest = std::min(narrowest, kernel_.accesses[slot].narrowest);
    }
    MarkedRange range{region.bounds.begin, region.bounds.end - region.bounds.begin, uint64_t(log2_of(narrowest))};
    for (; range.size >> range.shift > most_marks; ++range.shift) plan.is_coarse = true;
    auto add_map = [&] {
      plan.maps.push_back({plan.bytes, (range.size >> range.shift) + 1, uint64_t{1} << range.shift});
      return std::exchange(plan.bytes, plan.bytes + plan.maps.back().length);
    };
    if (region.is_read) range.load_marks = add_map();
    if (is_stored) range.store_marks = add_map();
    for (size_t slot : region.slots) plan.ranges[slot] = range;
  }
  return plan;
}

std::vector<uint64_t> WorkCounter::key_of(const Plan& plan, const Request& request) const {
  std::vector<uint64_t> key(request.grid.begin(), request.grid.end());
  Words words = variant_->words_of(request.operands);
  for (size_t slot = 0; slot < words.size(); ++slot) {
    const MarkedRange& range = plan.ranges[slot];
    if (uses_[slot] != 0)
      key.insert(key.end(), {words[slot] - range.begin, range.size, range.load_marks, range.store_marks});
  }
  return key;
}

Work WorkCounter::run(const Plan& plan, const Request& request) const {
  const runtime::Kernel& code = code_->on(request.place, request.caller);
  Scratch tally = request.caller.borrow(request.place, plan.bytes);
  if (!tally.address) return {"there was no memory to count in"};
  Words words = variant_->words_of(request.operands);
  words.push_back(tally.address);
  Storages storage;
  storage.resize(words.size());

  Work work;
  request.caller.stand_by([&] {
    runtime::Device& device = device_at(request.place);
    std::vector<uint8_t> result(plan.bytes);
    device.zero(tally.address, plan.bytes, request.stream);
    device.copy(tally.address + sizeof(Tally), reinterpret_cast<uint64_t>(plan.ranges.data()),
                plan.ranges.size() * sizeof(MarkedRange), request.stream);
    TEGULA_ASSERT(code.launch({words, storage, request.grid, request.stream}));
    device.copy(reinterpret_cast<uint64_t>(result.data()), tally.address, plan.bytes, request.stream);
    await(device, request.stream);

    Tally sums;
    std::memcpy(&sums, result.data(), sizeof sums);
    for (const auto& row : sums.counts)
      for (size_t counter = 0; counter < work.counts.size(); ++counter) work.counts[counter] += row[counter];
    for (auto [start, length, granule] : plan.maps)
      for (uint8_t width : std::span(result).subspan(start, length))
        work.bytes += width == 0 ? 0 : static_cast<int64_t>(std::max<uint64_t>(width, granule));
  });
  int64_t strays = work.counts[passes::StrayBytes];
  work.bytes = std::min(work.bytes + strays, work.counts[passes::LoadedBytes] + work.counts[passes::StoredBytes]);
  work.is_bound = plan.is_coarse || strays != 0;
  return work;
}

Work WorkCounter::count(const Request& request) {
  constexpr int64_t all_counted = 32;  // After so many, the gaps grow in proportion.
  if (!kernel_.obstacle.empty()) return {kernel_.obstacle};
  if (variant_->needs_parts(request.grid)) return {"its grid is launched in parts"};
  Plan plan = plan_for(request);
  for (auto [loaded, stored] : kernel_.must_be_apart)
    if (plan.ranges[loaded].begin == plan.ranges[stored].begin) return {"what it does may depend on its own writes"};
  std::vector<uint64_t> key = key_of(plan, request);
  if (auto found = known_.find(key); found != known_.end()) return found->second;
  if (unknown_launches_++ < next_counted_) return {"its work varies, so only some launches are counted"};
  next_counted_ = unknown_launches_ + unknown_launches_ / all_counted;
  try {
    Work work = run(plan, request);
    if (!kernel_.depends_on_memory) known_[key] = work;
    return work;
  } catch (const Error& error) {  // If the fault is the kernel's, its launch meets it too.
    if (!code_->is_compiled()) kernel_.obstacle = error.what();
    return {error.what()};
  }
}

}  // namespace tegula::launch
