#include "simulator/history.h"

namespace tegula::simulator {
namespace {

bool is_async_proxy(Stream stream) { return stream >= Stream::Wgmma; }

bool is_over(const Warp& warp, const Access& earlier, const Access& later, Stream stream) {
  // A warp's lanes issue together, so no store of one overtakes an earlier load of another.
  bool same_lane =
      (earlier.lanes & later.lanes) != 0 || (earlier.use == Use::Read && earlier.agent.stream == Stream::Ordinary);
  return warp.clock.has_seen({stream, earlier.agent.owner}, earlier.time, same_lane);
}

bool precedes(const Warp& warp, Space space, const Access& earlier, const Access& later) {
  Stream stream = earlier.agent.stream;
  if (space == Space::Global && stream == Stream::TensorStore) stream = Stream::TensorStoreLanded;
  bool crosses_proxies = is_async_proxy(later.agent.stream) && (space == Space::Shared || earlier.use != Use::Read);
  return is_over(warp, earlier, later, crosses_proxies ? fenced(stream) : stream);
}

/// Elements of one tile may be stored to one address, and then any of them wins.
bool is_one_scatter(const Warp& warp, Space space, const Access& earlier) {
  const ir::Location& here = warp.op().location;
  return space == Space::Global && here.line != 0 && warp.function->op(earlier.op).location == here;
}

[[noreturn]] void report_race(const Warp& warp, Space space, uint64_t address, const Access& earlier,
                              const Access& later) {
  Stream stream = earlier.agent.stream;
  std::string_view lack = "no barrier orders them";
  if (!is_async_proxy(stream) && is_over(warp, earlier, later, stream)) {
    lack = "no fence_proxy orders them";
  } else if (warp.clock.owns(earlier.agent) && earlier.time <= warp.clock.finished(stream) && !is_async_proxy(stream)) {
    lack = "no sync_warp or barrier orders the lanes";
  } else if (stream != Stream::Ordinary) {
    lack = "it may be unfinished";
  }
  constexpr std::string_view verbs[] = {"reads", "writes", "updates"};
  warp.fault("race in ", space == Space::Shared ? "shared" : "global", " memory at ", address, ": this op ",
             verbs[static_cast<int>(later.use)], " what an earlier one ", verbs[static_cast<int>(earlier.use)],
             ", and ", lack, "\n  earlier",
             stream == Stream::TensorLoad ? "" : concat(", in warp ", earlier.agent.owner), ": ",
             warp.show(warp.function->op(earlier.op)));
}

}  // namespace

void History::add(const Warp& warp, Space space, uint64_t address, Access access, uint16_t changed) {
  // Several writes of one value may stand side by side, and it is enough to have seen one of them.
  unsigned seen = 0;
  unsigned unseen = 0;
  for (const Access& earlier : accesses_)
    if (earlier.use == Use::Write && earlier.bytes & access.bytes)
      (precedes(warp, space, earlier, access) ? seen : unseen) |= earlier.bytes;

  bool writes = access.use == Use::Write;
  for (size_t i = accesses_.size(); i-- > 0;) {
    Access& earlier = accesses_[i];
    unsigned common = earlier.bytes & access.bytes;
    if (common == 0 || (!writes && earlier.use == access.use)) continue;
    if (!writes && earlier.use == Use::Write && (common & ~seen) == 0) continue;
    if (precedes(warp, space, earlier, access)) {
      // Another warp may yet write the same value, and must then come after this read too.
      if (earlier.use == Use::Read && common == earlier.bytes) {
        earlier.saw_old_value |= (common & changed) != 0;
      } else if (writes && (earlier.bytes &= ~access.bytes) == 0) {
        accesses_.erase_at(i);
      }
      continue;
    }
    if (writes && earlier.use == Use::Write && is_one_scatter(warp, space, earlier)) continue;
    if (writes && !earlier.saw_old_value) common &= changed | ~unseen;
    if (common != 0) report_race(warp, space, address, earlier, access);
  }
  remember(access);
}

void History::remember(const Access& access) {
  for (size_t i = accesses_.size(); i-- > 0;) {
    Access& earlier = accesses_[i];
    if (earlier.agent != access.agent || earlier.use != access.use) continue;
    if (earlier.time == access.time && earlier.bytes == access.bytes) {
      earlier.lanes |= access.lanes;
      return;
    }
    // Whoever has seen an agent's latest access has seen its earlier ones.
    if (access.use != Use::Write && (earlier.bytes &= ~access.bytes) == 0) accesses_.erase_at(i);
  }
  accesses_.push_back(access);
}

void History::check_unwritten(const Warp& warp, uint16_t bytes) const {
  for (const Access& earlier : accesses_)
    if (earlier.use != Use::Read && earlier.bytes & bytes)
      warp.fault("a non-coherent load reads what this block wrote\n  earlier: ",
                 warp.show(warp.function->op(earlier.op)));
}

}  // namespace tegula::simulator
