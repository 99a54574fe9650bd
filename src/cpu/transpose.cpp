#include "cpu/transpose.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "cpu/plan.h"

namespace tegula::cpu {
namespace {

constexpr int smallest_block = 4;

/// Zipping the upper half of the rows with the lower half rotates the bits of an element's index by one.
std::vector<Reg> turn(std::vector<Reg> rows) {
  int side = static_cast<int>(rows.size()), half = side / 2;
  for (int round = 1; round < side; round *= 2) {
    std::vector<Reg> zipped;
    for (int row = 0; row < half; ++row)
      for (int first : {0, half})
        zipped.push_back(
            shuffle(rows[row], rows[row + half], side, [&](int i) { return first + i / 2 + i % 2 * side; }));
    rows = std::move(zipped);
  }
  return rows;
}

}  // namespace

bool copy_by_transposing(const Buffer& to, const Buffer& from, const std::function<Reg(Reg)>& convert,
                         const std::function<Lookahead::Forecasts()>& claim_forecasts) {
  Emitter& emitter = *to.base.emitter;
  int written = vector_axis(to.shape), read = 0;
  while (read < written && (from.strides[read] != 1 || from.shape[read] == 1)) ++read;
  if (read == written || from.lane.bits == 1) return false;
  int widest = emitter.target().lanes * 32 / std::max({32, from.lane.bits, to.lane.bits});
  int side = std::gcd(widest, std::gcd(to.shape[written], to.shape[read]));
  if (side < std::min(smallest_block, widest)) return false;

  ir::Shape blocks = to.shape;
  blocks[written] /= side;
  blocks[read] /= side;
  // Blocks are taken in the order in which the source lies.
  std::swap(blocks[written], blocks[read]);
  Lookahead::Forecasts forecasts = claim_forecasts();
  for_each_place(emitter, blocks, [&](Place corner, Reg index) {
    for (const Lookahead::Forecast& forecast : forecasts) prefetch_share(forecast, index, ir::element_count(blocks));
    std::swap(corner[written], corner[read]);
    for (int axis : {written, read}) corner[axis].start = corner[axis].start * side;
    Reg source = from.address(corner), target = to.address(corner);
    std::vector<Reg> rows;
    for (int i = 0; i < side; ++i) {
      Reg offset = emitter.index(i * from.strides[written] * from.element_bytes());
      rows.push_back(convert(emitter.load(source.advanced(offset), from.lane, side)));
    }
    rows = turn(std::move(rows));
    for (int i = 0; i < side; ++i)
      Buffer::dense(target.advanced(emitter.index(i * to.strides[read] * to.element_bytes())), to.lane, {side})
          .write({{emitter.index(0), to.strides[written]}}, rows[i]);
  });
  return true;
}

}  // namespace tegula::cpu
