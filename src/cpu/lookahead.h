#pragma once

#include <optional>
#include <vector>

#include "cpu/buffer.h"
#include "ir/function.h"

namespace tegula::cpu {

/// Keeps memory busy while a program computes. Each large access leaves a note in the arena of where it went. The next
/// iteration or program tends to go as far again, so loops that touch only the arena prefetch that guess.
class Lookahead {
 public:
  /// `repeat` gives the number of neighbours in a row of an access that share an address.
  Lookahead(const ir::Function& function, Arena& arena, const std::function<int64_t(const ir::Op&)>& repeat);

  /// Where an access is expected next.
  struct Forecast {
    Reg first_row;
    Reg pitch;
    int64_t rows;
    int64_t row_bytes;
    Reg moves;    ///< If not, there is nothing to fetch.
    Reg advance;  ///< From one tile to the next.
    int tiles;

    Reg row(Reg index) const { return first_row.advanced(index * pitch); }
  };
  using Forecasts = SmallVector<Forecast>;

  /// Records where a row of an access starts; rows come in order.
  void note(const ir::Op& access, Reg row, Reg origin);
  /// The accesses of this shape in a block, except those that other loops already prefetch.
  Forecasts claim_accesses(ir::BlockId block, const ir::Shape& shape);
  /// Likewise, the loads of any shape that have been built so far, for code that runs once per so many tiles.
  Forecasts claim_loads(ir::BlockId block, int tiles = 1);
  /// For the loops that are about to make these accesses: the tiles after theirs, if they have short rows in a block
  /// that has no `dot` to do the prefetching. The processor's own prefetcher loses track of those.
  Forecasts claim_next_tiles(ir::BlockId block, std::span<const ir::Op* const> accesses);
  /// For code that knows where a load's rows lie, and makes no notes: what it is likely to read next.
  std::optional<Forecast> follow(const ir::Op& load, Reg first_row, Reg pitch, int64_t rows, int64_t row_bytes);
  /// To be called at the start of a counted loop's body.
  void enter_loop(ir::BlockId body, Reg index, Reg count);
  /// An address that is in the cache already.
  Reg idle_address() const { return idle_; }

 private:
  struct Stream {
    const ir::Op* access;
    int64_t rows, row_bytes;
    Reg notes;
    bool is_noted = false;
    bool is_claimed = false;
    Reg index, count;  ///< Of the counted loop whose body has the access, if any.
  };
  Forecasts claim(ir::BlockId block, int tiles, const std::function<bool(const Stream&)>& wanted);
  Forecast forecast(const Stream& stream, int tiles) const;
  Forecast sweep(const Stream& stream, const Forecast& tile, Reg index) const;

  const ir::Function& function_;
  Reg idle_;
  std::vector<Stream> streams_;
};

/// Prefetches one of `parts` equal shares of a forecast's tiles.
void prefetch_share(const Lookahead::Forecast& forecast, Reg part, int64_t parts);

}  // namespace tegula::cpu
