#include "cpu/lookahead.h"

#include <algorithm>

#include "cpu/plan.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

/// The out-of-order core looks far enough ahead for less than this.
constexpr int64_t least_bytes = 2048;

enum Note : uint8_t { FirstRow, LastRow, EarlierFirstRow, NoteCount };

Reg slot(Reg notes, Reg note) { return notes.advanced(note * 8); }
Reg slot(Reg notes, Note note) { return slot(notes, notes.emitter->index(note)); }

}  // namespace

Lookahead::Lookahead(const ir::Function& function, Arena& arena) : function_(function), idle_(arena.start()) {
  function.walk([&](const ir::Op& op) {
    if (op.code != ir::Opcode::Load && op.code != ir::Opcode::Store) return;
    const ir::Type& type = function.type(op.operands[2]);
    if (type.elements() * byte_width(type.element) >= least_bytes)
      streams_.push_back({&op, arena.allocate(int64_t{8} * NoteCount, UINT32_MAX)});
  });
}

void Lookahead::note(const ir::Op& access, Reg row, Reg origin) {
  auto stream = std::ranges::find(streams_, &access, &Stream::access);
  if (stream == streams_.end()) return;
  stream->is_noted = true;
  row.emitter->store(slot(stream->notes, select(equal(row, 0), row.like(FirstRow), row.like(LastRow))), origin);
}

Lookahead::Forecasts Lookahead::claim_accesses(ir::BlockId block, const ir::Shape& shape) {
  return claim(block, 1,
               [&](const Stream& stream) { return function_.type(stream.access->operands[0]).shape == shape; });
}

Lookahead::Forecasts Lookahead::claim_loads(ir::BlockId block, int tiles) {
  return claim(block, tiles,
               [](const Stream& stream) { return stream.is_noted && stream.access->code == ir::Opcode::Load; });
}

Lookahead::Forecasts Lookahead::claim_next_tiles(ir::BlockId block, std::span<const ir::Op* const> loads) {
  auto is_dot = [&](ir::OpId id) { return function_.op(id).code == ir::Opcode::Dot; };
  if (block == function_.body() || std::ranges::any_of(function_.block(block).ops, is_dot)) return {};
  Forecasts forecasts = claim(block, 1, [&](const Stream& stream) {
    const ir::Type& type = function_.type(stream.access->operands[2]);
    return stream.access->code == ir::Opcode::Load && std::ranges::count(loads, stream.access) != 0 &&
           type.shape[vector_axis(type.shape)] * byte_width(type.element) < least_bytes;
  });
  for (Forecast& forecast : forecasts) forecast.first_row = forecast.first_row.advanced(forecast.advance);
  return forecasts;
}

Lookahead::Forecasts Lookahead::claim(ir::BlockId block, int tiles, const std::function<bool(const Stream&)>& wanted) {
  Forecasts forecasts;
  for (Stream& stream : streams_) {
    if (stream.is_claimed || stream.access->block != block || !wanted(stream)) continue;
    stream.is_claimed = true;
    forecasts.push_back(forecast(stream, tiles));
  }
  return forecasts;
}

/// At first the notes hold anything, which is harmless: a prefetch cannot fault.
Lookahead::Forecast Lookahead::forecast(const Stream& stream, int tiles) const {
  Emitter& emitter = *idle_.emitter;
  const ir::Type& type = function_.type(stream.access->operands[2]);
  int64_t columns = type.shape[vector_axis(type.shape)], rows = type.elements() / columns;
  auto read = [&](Note note) { return emitter.load(slot(stream.notes, note), int_lane(64)); };
  Reg first = read(FirstRow), advance = (first - read(EarlierFirstRow)) / tiles;
  emitter.store(slot(stream.notes, EarlierFirstRow), first);
  Reg moves = unequal(advance, 0), zero = emitter.index(0);
  Reg pitch = rows > 1 ? select(moves, (read(LastRow) - first) / (rows - 1), zero) : zero;
  int64_t bytes = byte_width(type.element);
  return {select(moves, (first + advance).to(address_lane), idle_),
          pitch,
          rows,
          bytes,
          columns * bytes,
          moves,
          advance,
          tiles};
}

void prefetch_share(const Lookahead::Forecast& forecast, Reg part, int64_t parts) {
  Emitter& emitter = *part.emitter;
  int64_t rows = forecast.rows * forecast.tiles, share = ceil_div(rows, parts);
  emitter.when(forecast.moves & (part * share < rows), [&] {
    emitter.count(share, 1, [&](Reg index) {
      index = index + part * share;
      Reg row = forecast.tiles == 1
                    ? forecast.row(index)
                    : forecast.row(urem(index, forecast.rows)).advanced(udiv(index, forecast.rows) * forecast.advance);
      emitter.count(ceil_div(forecast.row_bytes, cache_line), cache_line,
                    [&](Reg offset) { emitter.prefetch(row.advanced(offset)); });
    });
  });
}

}  // namespace tegula::cpu
