#include "runtime/checker.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "runtime/fault_report.h"
#include "support/error.h"

namespace tegula::runtime {
namespace {

using passes::CheckedStorage;
using passes::CheckRecord;
using Parameters = std::span<const compiler::Artifact::Parameter>;

/// The zeroed memory in which checks note who has touched each address. Only pages that they use come to exist.
class Histories {
 public:
  /// Arguments that overlap share one history. Storage that nothing writes, or of unknown size, gets none.
  void attach(Parameters parameters, std::span<const passes::CheckSite> sites, std::span<CheckedStorage> storage) {
    std::vector<int32_t> narrowest(parameters.size(), sizeof(uint64_t));
    for (const passes::CheckSite& site : sites)
      for (uint16_t root : site.roots) narrowest[root] = std::min(narrowest[root], site.bytes);
    std::vector<size_t> order;
    for (size_t i = 0; i < parameters.size(); ++i)
      if (parameters[i].is_pointer && storage[i].begin > passes::least_address) order.push_back(i);
    std::ranges::sort(order, {}, [&](size_t i) { return storage[i].begin; });

    for (size_t first = 0, last = 0; first < order.size(); first = last) {
      uint64_t begin = storage[order[first]].begin, end = begin + 1;
      int shift = 3;
      bool is_written = false;
      for (; last < order.size() && storage[order[last]].begin < end; ++last) {
        end = std::max(end, storage[order[last]].begin + storage[order[last]].size);
        shift = std::min(shift, std::countr_zero(static_cast<uint32_t>(narrowest[order[last]])));
        is_written |= parameters[order[last]].written;
      }
      if (!is_written) continue;
      uint64_t history = allocate((end >> shift) - (begin >> shift) + 1) - (begin >> shift) * passes::history_bytes;
      for (size_t i = first; i < last; ++i) storage[order[i]].history = history, storage[order[i]].shift = shift;
    }
  }

 private:
  uint64_t allocate(size_t addresses) {
    size_t bytes = addresses * passes::history_bytes;
    void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block == MAP_FAILED)
      fail(ErrorKind::Device, "out of address space: checking for races needs ", bytes, " bytes of it");
    blocks_.emplace_back(block, [bytes](void* mapped) { munmap(mapped, bytes); });
    return reinterpret_cast<uint64_t>(block);
  }

  std::vector<std::shared_ptr<void>> blocks_;
};

compiler::Artifact unpack(const compiler::Artifact& artifact) {
  std::optional<compiler::Artifact> checks = compiler::deserialize(artifact.checks.artifact);
  if (!checks) fail(ErrorKind::Argument, "the checks of ", artifact.name, " are damaged");
  return *std::move(checks);
}

}  // namespace

Checker::Checker(const compiler::Artifact& artifact, Device& device)
    : device_(device),
      name_(artifact.name),
      parameters_(artifact.parameters),
      checks_(artifact.checks),
      module_(device.load(unpack(artifact))),
      finished_(device.make_event()),
      record_(device.allocate(sizeof(CheckRecord))) {}

Checker::~Checker() { device_.release(record_); }

void Checker::run(const Launch& launch) const {
  std::vector<CheckedStorage> storage;
  std::vector<Storage> reachable;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Storage& known = reachable.emplace_back(launch.storage.empty() ? Storage() : launch.storage[i]);
    uint64_t begin = std::clamp(known.begin, passes::least_address, passes::most_address);
    storage.push_back({begin, std::clamp(known.end, begin, passes::most_address) - begin});
  }
  reachable.push_back({record_, record_ + sizeof(CheckRecord)});
  Histories histories;
  if (checks_.finds_races) histories.attach(parameters_, checks_.sites, storage);

  std::vector<uint64_t> arguments(launch.arguments.begin(), launch.arguments.end());
  arguments.push_back(record_);
  for (size_t i = 0; i < parameters_.size(); ++i)
    if (parameters_[i].is_pointer)
      arguments.insert(arguments.end(), {storage[i].begin, storage[i].size, storage[i].history, storage[i].shift});

  CheckRecord record;
  {
    std::lock_guard lock(record_in_use_);
    device_.zero(record_, sizeof record, launch.stream);
    LaunchMode mode{.cooperative = launch.mode.cooperative && !is_rehearsal()};
    module_->run({arguments, reachable, launch.grid, launch.stream, mode}, {});
    device_.copy(reinterpret_cast<uint64_t>(&record), record_, sizeof record, launch.stream);
    finished_->record(launch.stream);
    finished_->seconds_since(*finished_);
  }
  if (record.site == 0) return;
  TEGULA_ASSERT(record.site <= checks_.sites.size());
  fail(ErrorKind::Fault, describe_fault(name_, parameters_, launch, checks_.sites[record.site - 1], record));
}

}  // namespace tegula::runtime
