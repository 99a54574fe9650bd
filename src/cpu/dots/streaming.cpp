#include "cpu/dots/streaming.h"

#include <algorithm>
#include <numeric>

#include "cpu/nest.h"
#include "cpu/transpose.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

/// Each block of rows decodes the operand again. Beyond so many ops, that costs more than the products.
constexpr int light_decoding = 2;
/// So many chains of products hide their latency.
constexpr int sums_in_flight = 4;
/// Memory delivers about so much in twice its latency.
constexpr int64_t bytes_ahead = 8 << 10;
constexpr int pace_bits = 16;

}  // namespace

Streaming::Streaming(Frame& frame, const ir::Op& dot, const Blocking& blocking, Reg live_rows)
    : frame_(frame),
      emitter_(frame.emitter),
      dot_(dot),
      blocking_(blocking),
      decoder_(frame, dot, blocking),
      live_rows_(live_rows),
      steps_(blocking.depth * blocking.group / decoder_.step_depth()),
      panels_(blocking.columns / blocking.lanes / decoder_.panel_vectors()) {
  int least_live = decoder_.cost() > light_decoding ? 2 : 3;
  tall_blocks_ = minimum(udiv(live_rows + (tall - least_live), tall), emitter_.index(blocking.rows / tall));
}

Reg Streaming::applies() const {
  return decoder_.holds() & (live_rows_ <= (decoder_.cost() > light_decoding ? 2 * int64_t{tall} : most_streamed_rows));
}

void Streaming::follow_sources() {
  forecasts_.clear();
  for (const Decoder::Source& source : decoder_.sources()) {
    const auto& [base, steps, repeats, holds] = source.lattice;
    int64_t bytes = frame_.lane(source.tile).bits / 8, depth = blocking_.depth * blocking_.group;
    if (source.load == nullptr || (!source.words && steps[1].constant() != bytes)) continue;
    std::optional<Lookahead::Forecast> forecast =
        source.words ? frame_.lookahead.follow(*source.load, base, steps[1], blocking_.columns, source.row_bytes)
                     : frame_.lookahead.follow(*source.load, base, steps[0], ceil_div(depth, repeats[0]),
                                               ceil_div(blocking_.columns, repeats[1]) * bytes);
    if (forecast) forecasts_.push_back(*forecast);
  }
}

void Streaming::prefetch_share(Reg share, int64_t shares) const {
  for (const Lookahead::Forecast& forecast : forecasts_) {
    int64_t in_row = ceil_div(forecast.row_bytes, cache_line), lines = ceil_div(forecast.rows * in_row, shares);
    Reg first = udiv(share * (forecast.rows * in_row), shares);
    Reg row = forecast.row(udiv(first, in_row)).advanced(urem(first, in_row) * cache_line);
    for (int64_t line = 0; line < lines; ++line) {
      if (line > 0 && line % in_row == 0) row = row.advanced(forecast.pitch).opaque();
      emitter_.prefetch(row.advanced(emitter_.index(line % in_row * cache_line)));
    }
  }
}

/// Spreads each forecast evenly over the steps of all passes.
void Streaming::prefetch(Reg progress) const {
  if (forecasts_.empty()) return;
  Reg paced = progress * pace_;
  emitter_.when((paced & ((1 << pace_bits) - 1)) < pace_,
                [&] { prefetch_share(lshr(paced, pace_bits), panels_ * steps_); });
}

Regs Streaming::add_products(const Buffer& left, Reg row, int height, Reg first_step, const Regs& sums) {
  int vectors = static_cast<int>(sums.size()) / height, words = decoder_.step_depth() / blocking_.group;
  return emitter_.loop(emitter_.index(0), emitter_.index(steps_), 1, sums, [&](Reg step, Regs partial) {
    prefetch(first_step + step);
    decoder_.open_step(step);
    for (int word = 0; word < words; ++word) {
      Regs right;
      for (int v = 0; v < vectors; ++v) right.push_back(decoder_.word(word, v));
      for (int r = 0; r < height; ++r) {
        Reg factor = left.read({{row + r}, {step * words + word}}, 1).splat(blocking_.lanes);
        for (int v = 0; v < vectors; ++v)
          partial[r * vectors + v] = blocking_.add_product(factor, right[v], partial[r * vectors + v]);
      }
    }
    return partial;
  });
}

/// Puts the elements of each step in the order in which the decoder gives them.
Buffer Streaming::in_order_of_decoding(const Buffer& left) const {
  if (decoder_.spread() == 1) return left;
  Buffer spread = frame_.arena.allocate(left.lane, left.shape, frame_.position);
  int group = blocking_.group, depth = decoder_.step_depth();
  auto source = [&](int i) {
    return i / depth * depth + decoder_.start_of_word(i % depth / group) + i % group * decoder_.spread();
  };
  auto lanes = static_cast<int>(std::gcd(blocking_.depth, std::max(blocking_.lanes, depth / group)));
  auto step = [&](Cursor& cursor, const Regs&) {
    Reg elements = left.read(cursor.place(), lanes).bitcast(blocking_.factor_lane());
    return cursor.write(spread, shuffle(elements, elements, lanes * group, source).bitcast(left.lane)), Regs();
  };
  build(frame_, {.shape = left.shape, .lanes = lanes, .rows = rows_read(), .step = step});
  return spread;
}

/// The like words of a vector's worth of steps become neighbours.
void Streaming::lay_along_k(const Buffer& left, const Buffer& laid) const {
  int group = blocking_.group, lanes = blocking_.lanes, depth = decoder_.step_depth(), words = depth / group;
  emitter_.loop(emitter_.index(0), live_rows_, 1, {}, [&](Reg row, const Regs&) {
    emitter_.count(steps_ / lanes, int64_t{lanes} * words, [&](Reg first) {
      Reg elements = left.read({{row}, {first, 1}}, lanes * words).bitcast(blocking_.factor_lane());
      for (int word = 0; word < words; ++word) {
        auto source = [&](int i) {
          return i / group * depth + decoder_.start_of_word(word) + i % group * decoder_.spread();
        };
        laid.write({{row}, {first + int64_t{word} * lanes, 1}},
                   shuffle(elements, elements, lanes * group, source).bitcast(left.lane));
      }
    });
    return Regs();
  });
}

void Streaming::multiply(const Buffer& packed_left, const Buffer& result, const Backlog* backlog) {
  Sums sums(frame_, dot_, result);
  auto along_k = [&] {
    return backlog ? put_off(*backlog, packed_left, sums) : multiply_along_k(packed_left, sums), Regs();
  };
  auto along_n = [&] { return multiply_along_n(packed_left, sums), Regs(); };
  if (decoder_.runs_along_k() && blocking_.rows > most_rows_along_k)
    emitter_.branch(live_rows_ <= most_rows_along_k, along_k, along_n);
  else
    decoder_.runs_along_k() ? along_k() : along_n();
}

/// The words of a vector's worth of steps, as `lay_along_k` leaves them.
Regs Streaming::read_steps(const Buffer& laid, Reg row, Reg step) const {
  int lanes = blocking_.lanes, words = decoder_.step_depth() / blocking_.group;
  Regs factors;
  for (int word = 0; word < words; ++word)
    factors.push_back(laid.read({{row}, {step * words + int64_t{word} * lanes, 1}}, lanes));
  return factors;
}

void Streaming::multiply_along_k(const Buffer& packed_left, const Sums& sums) {
  int lanes = blocking_.lanes;
  Reg zero = emitter_.index(0);
  const Lattice& lattice = decoder_.sources()[0].lattice;
  Buffer left = frame_.arena.allocate(packed_left.lane, packed_left.shape, frame_.position);
  lay_along_k(packed_left, left);
  follow_sources();
  emitter_.count(blocking_.columns / lanes, lanes, [&](Reg column) {
    emitter_.loop(zero, live_rows_, 1, {}, [&](Reg row, const Regs&) {
      auto add = [&](Reg step, Regs partial) {
        emitter_.when(equal(row, 0), [&] {
          prefetch_share(udiv(column * (steps_ / lanes) + step, lanes), blocking_.columns / lanes * (steps_ / lanes));
        });
        decoder_.open_columns(column, lattice.base, lattice.steps[1]);
        decoder_.open_step(step);
        Regs factors = read_steps(left, row, step);
        for (int i = 0; i < lanes; ++i)
          for (int word = 0; word < std::ssize(factors); ++word)
            partial[i] = blocking_.add_product(factors[word], decoder_.word(word, i), partial[i]);
        return partial;
      };
      Sums::Block block{row, 1, column, lanes};
      sums.write(block, [&](const Regs& start) {
        Reg totals = totals_of(emitter_.loop(zero, emitter_.index(steps_), lanes, no_sums(lanes), add));
        return sums.made_up(block, packed_left, {start[0] + totals});
      });
      return Regs();
    });
  });
}

void Streaming::put_off(const Backlog& backlog, const Buffer& packed_left, const Sums& sums) {
  const Lattice& lattice = decoder_.sources()[0].lattice;
  Buffer left = backlog.left();
  left.base = left.address({{emitter_.index(0)}, {backlog.steps() * (blocking_.depth / steps_)}});
  lay_along_k(packed_left, left);
  backlog.append(lattice.base, lattice.steps[1], steps_);
  if (blocking_.shortfall == 0) return;
  emitter_.loop(emitter_.index(0), live_rows_, 1, {}, [&](Reg row, const Regs&) {
    Reg owed = backlog.shortfall(row);
    emitter_.store(owed, sums.made_up({row, 1}, packed_left, {emitter_.load(owed, blocking_.lane)})[0]);
    return Regs();
  });
}

/// Memory is fastest when it is read as one stream, so this takes one column at a time.
void Streaming::catch_up(const Backlog& backlog, const Buffer& result, Reg is_last) {
  Reg zero = emitter_.index(0), steps = backlog.steps();
  auto add_column = [&](Reg row, Reg column, Reg ahead) {
    Regs sums =
        emitter_.loop(zero, backlog.stretches(), 1, no_sums(sums_in_flight), [&](Reg index, const Regs& before) {
          Backlog::Stretch stretch = backlog.stretch(index);
          return emitter_.loop(stretch.first, stretch.end, blocking_.lanes, before, [&](Reg step, Regs partial) {
            emitter_.prefetch(stretch.origin.advanced((column + ahead) * stretch.pitch).advanced(step * 4));
            decoder_.open_columns(column, stretch.origin, stretch.pitch);
            decoder_.open_step(step);
            Regs factors = read_steps(backlog.left(), row, step);
            for (int word = 0; word < std::ssize(factors); ++word) {
              partial[0] = blocking_.add_product(factors[word], decoder_.word(word, 0), partial[0]);
              std::ranges::rotate(partial, partial.begin() + 1);
            }
            return partial;
          });
        });
    Reg total = intrinsic("llvm.vector.reduce.add", {std::accumulate(sums.begin() + 1, sums.end(), sums[0])});
    Place place{{row}, {column}};
    result.write(place, result.read(place, 1) + emitter_.load(backlog.shortfall(row), blocking_.lane) + total);
    return Regs();
  };
  emitter_.when((steps > 0) & (is_last | backlog.is_full(steps_)), [&] {
    Reg ahead = udiv(emitter_.index(bytes_ahead - 1), steps * 4) + 1;
    emitter_.count(blocking_.columns, 1, [&](Reg column) {
      emitter_.loop(zero, live_rows_, 1, {}, [&](Reg row, const Regs&) { return add_column(row, column, ahead); });
    });
    backlog.clear();
  });
}

void Streaming::multiply_along_n(const Buffer& packed_left, const Sums& sums) {
  Buffer left = in_order_of_decoding(packed_left);
  follow_sources();
  int lanes = blocking_.lanes, panel_vectors = decoder_.panel_vectors();
  int tall_vectors = std::min(panel_vectors, emitter_.target().registers / 8), parts = panel_vectors / tall_vectors;
  Reg zero = emitter_.index(0), tall_passes = tall_blocks_ * parts;
  Reg passes = tall_passes + maximum(live_rows_ - tall_blocks_ * tall, zero);
  // Transposing counts as a pass, unless decoding leaves better time to prefetch in: its own loads keep the caches
  // busy.
  bool counts_transposing =
      decoder_.cost() == 0 && std::ranges::any_of(decoder_.sources(), &Decoder::Source::row_bytes);
  Reg all_passes = passes + int64_t{counts_transposing};
  pace_ = udiv(all_passes + ((1 << pace_bits) - 1), all_passes);
  emitter_.count(panels_, 1, [&](Reg panel) {
    Reg column = panel * (int64_t{panel_vectors} * lanes);
    decoder_.open_panel(column, steps_, [&](Reg step) {
      if (counts_transposing) prefetch(panel * all_passes * steps_ + step);
    });
    auto run_passes = [&](Reg first, Reg end, int height, int vectors, Reg first_row) {
      emitter_.when(first < end, [&] {
        emitter_.loop(first, end, 1, {}, [&](Reg pass, const Regs&) {
          Reg row = first_row + udiv(pass - first, panel_vectors / vectors) * height;
          Reg vector = urem(pass - first, panel_vectors / vectors) * vectors;
          decoder_.open_vectors(vector, vectors);
          Sums::Block block{row, height, column + vector * lanes, int64_t{vectors} * lanes};
          sums.write(block, [&](const Regs& start) {
            return add_products(left, row, height, (panel * all_passes + pass + int64_t{counts_transposing}) * steps_,
                                sums.made_up(block, packed_left, start));
          });
          return Regs();
        });
      });
    };
    if (blocking_.rows >= tall) run_passes(zero, tall_passes, tall, tall_vectors, zero);
    run_passes(tall_passes, passes, 1, panel_vectors, tall_blocks_ * tall);
  });
}

}  // namespace tegula::cpu
