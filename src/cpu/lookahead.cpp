#include "cpu/lookahead.h"

#include <algorithm>

#include "cpu/plan.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

/// The out-of-order core looks far enough ahead for less than this.
constexpr int64_t least_bytes = 2048;
/// Along a row of so many bytes, the processor's own prefetcher gets going.
constexpr int64_t long_row_bytes = 512;
/// It keeps track of fewer rows than this, however short they are.
constexpr int64_t least_rows = 8;
/// A sweep of more would not stay in the caches until it is needed.
constexpr int64_t most_swept_bytes = 4 << 20;

enum Note : uint8_t {
  FirstRow,
  LastRow,
  LastIndex,
  EarlierFirstRow,
  Followed,
  Advance,
  SweepStart,
  SweepMisses,
  NoteCount
};

Reg slot(Reg notes, Reg note) { return notes.advanced(note * 8); }
Reg slot(Reg notes, Note note) { return slot(notes, notes.emitter->index(note)); }

/// The sweep if there is one this time, else the next tile.
Lookahead::Forecast swept_or(const Lookahead::Forecast& swept, Lookahead::Forecast next) {
  next.first_row = select(swept.moves, swept.first_row, next.first_row);
  next.pitch = select(swept.moves, swept.pitch, next.pitch);
  next.advance = select(swept.moves, swept.advance, next.advance);
  return next;
}

}  // namespace

Lookahead::Lookahead(const ir::Function& function, Arena& arena, const std::function<int64_t(const ir::Op&)>& repeat)
    : function_(function), idle_(arena.start()) {
  function.walk([&](const ir::Op& op) {
    if (op.code != ir::Opcode::Load && op.code != ir::Opcode::Store) return;
    const ir::Type& type = function.type(op.operands[2]);
    if (type.elements() * byte_width(type.element) < least_bytes) return;
    int64_t columns = type.shape[vector_axis(type.shape)];
    streams_.push_back({&op, type.elements() / columns, ceil_div(columns, repeat(op)) * byte_width(type.element),
                        arena.allocate(int64_t{8} * NoteCount, UINT32_MAX)});
  });
}

void Lookahead::note(const ir::Op& access, Reg row, Reg origin) {
  auto stream = std::ranges::find(streams_, &access, &Stream::access);
  if (stream == streams_.end()) return;
  stream->is_noted = true;
  row.emitter->store(slot(stream->notes, select(equal(row, 0), row.like(FirstRow), row.like(LastRow))), origin);
  // A store skips the rows that are masked off.
  if (access.code == ir::Opcode::Store && stream->rows > 1) row.emitter->store(slot(stream->notes, LastIndex), row);
}

Lookahead::Forecasts Lookahead::claim_accesses(ir::BlockId block, const ir::Shape& shape) {
  return claim(block, 1,
               [&](const Stream& stream) { return function_.type(stream.access->operands[0]).shape == shape; });
}

Lookahead::Forecasts Lookahead::claim_loads(ir::BlockId block, int tiles) {
  return claim(block, tiles,
               [](const Stream& stream) { return stream.is_noted && stream.access->code == ir::Opcode::Load; });
}

Lookahead::Forecasts Lookahead::claim_next_tiles(ir::BlockId block, std::span<const ir::Op* const> accesses) {
  auto is_dot = [&](ir::OpId id) { return function_.op(id).code == ir::Opcode::Dot; };
  if (std::ranges::any_of(function_.block(block).ops, is_dot)) return {};
  auto needs_help = [&](const Stream& stream) {
    bool is_load = stream.access->code == ir::Opcode::Load;
    if (block != function_.body()) return is_load && stream.row_bytes < least_bytes;
    bool is_tall = function_.type(stream.access->operands[0]).rank() == 2 && stream.rows >= least_rows;
    return is_tall && (is_load ? stream.row_bytes <= cache_line : stream.row_bytes < long_row_bytes);
  };
  SmallVector<const Stream*> claimed;
  Forecasts forecasts = claim(block, 1, [&](const Stream& stream) {
    bool is_wanted = std::ranges::count(accesses, stream.access) != 0 && needs_help(stream);
    if (is_wanted) claimed.push_back(&stream);
    return is_wanted;
  });
  for (size_t i = 0; i < claimed.size(); ++i) {
    // The notes are those of the iteration before.
    Forecast noted = forecasts[i];
    noted.first_row = noted.first_row.advanced(noted.advance * -1);
    forecasts[i].first_row = forecasts[i].first_row.advanced(forecasts[i].advance);
    const Stream& stream = *claimed[i];
    if (!stream.index) continue;
    Forecast swept = sweep(stream, noted, select(equal(stream.index, 0), stream.count, stream.index) - 1);
    if (noted.row_bytes >= long_row_bytes) {
      forecasts[i] = swept_or(swept, forecasts[i]);
    } else {
      forecasts.push_back(swept);
    }
  }
  return forecasts;
}

void Lookahead::enter_loop(ir::BlockId body, Reg index, Reg count) {
  for (Stream& stream : streams_) {
    if (stream.access->block != body) continue;
    stream.index = index.to_int(64);
    stream.count = count.to_int(64);
  }
}

std::optional<Lookahead::Forecast> Lookahead::follow(const ir::Op& load, Reg first_row, Reg pitch, int64_t rows,
                                                     int64_t row_bytes) {
  auto stream = std::ranges::find(streams_, &load, &Stream::access);
  if (stream == streams_.end()) return {};
  Emitter& emitter = *idle_.emitter;
  Reg advance = first_row.to_int(64) - emitter.load(slot(stream->notes, Followed), int_lane(64));
  // A loop's first iteration goes on as the last loop did.
  if (stream->index)
    advance = select(equal(stream->index, 0), emitter.load(slot(stream->notes, Advance), int_lane(64)), advance);
  emitter.store(slot(stream->notes, Followed), first_row);
  emitter.store(slot(stream->notes, Advance), advance);
  Forecast tile{first_row, pitch, rows, row_bytes, emitter.boolean(true), advance, 1};
  Forecast next = tile;
  next.first_row = first_row.advanced(advance);
  return stream->index ? swept_or(sweep(*stream, tile, stream->index), next) : next;
}

/// A loop that walks whole rows reads one stretch of memory, and the next loop tends to read the stretch after it.
/// Memory is fastest when it is read in order, so each iteration fetches an equal share of that, front to back.
Lookahead::Forecast Lookahead::sweep(const Stream& stream, const Forecast& tile, Reg index) const {
  Emitter& emitter = *idle_.emitter;
  auto read = [&](Note note) { return emitter.load(slot(stream.notes, note), int_lane(64)); };
  // Two wrong guesses in a row end it. Notes hold anything at first, so the counts are unlikely numbers.
  constexpr int64_t missed_once = 0x5EED'0001'5EED'0001, missed_twice = missed_once + 1;
  Reg stretch = tile.pitch * tile.rows, start = tile.first_row.to_int(64) - index * tile.row_bytes;
  emitter.when(equal(index, 0), [&] {
    Reg misses =
        select(equal(lshr(read(SweepMisses) - missed_once, 1), 0), start.like(missed_twice), start.like(missed_once));
    emitter.store(slot(stream.notes, SweepMisses), select(equal(start, read(SweepStart)), start.like(0), misses));
    emitter.store(slot(stream.notes, SweepStart), start + stretch);
  });
  Reg excess = stream.count * tile.row_bytes - tile.pitch;
  Reg moves = compare(ir::Compare::ULt, excess, excess.like(tile.row_bytes)) & (stretch <= most_swept_bytes) &
              unequal(read(SweepMisses), missed_twice);
  Reg share = (start + stretch + index * (tile.rows * tile.row_bytes)).to(address_lane), zero = emitter.index(0);
  return {select(moves, share, idle_),
          select(moves, zero.like(tile.row_bytes), zero),
          tile.rows,
          tile.row_bytes,
          moves,
          zero,
          1};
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
  int64_t rows = stream.rows;
  auto read = [&](Note note) { return emitter.load(slot(stream.notes, note), int_lane(64)); };
  Reg first = read(FirstRow), advance = (first - read(EarlierFirstRow)) / tiles;
  emitter.store(slot(stream.notes, EarlierFirstRow), first);
  Reg moves = unequal(advance, 0), zero = emitter.index(0);
  Reg last_index =
      stream.access->code == ir::Opcode::Store ? maximum(read(LastIndex), zero.like(1)) : zero.like(rows - 1);
  Reg pitch = rows > 1 ? select(moves, (read(LastRow) - first) / last_index, zero) : zero;
  return {
      select(moves, (first + advance).to(address_lane), idle_), pitch, rows, stream.row_bytes, moves, advance, tiles};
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
