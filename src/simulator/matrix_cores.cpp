#include "simulator/matrix_cores.h"

#include <cmath>

#include "simulator/factor_values.h"

namespace tegula::simulator {
namespace {

using ir::Attr;
using ir::Scalar;

constexpr int wave_size = 64;
constexpr int widest = 32;
constexpr int deepest = 32;

/// A factor by [k][m] or [k][n]. A double holds every type's values, and the sums of integers too.
using Factor = double[deepest][widest];

struct Shape {
  Shape(const ir::Function& function, const ir::Op& op)
      : type(op.get<Scalar>(Attr::LhsType)),
        side(op.results.size() == 4 ? 16 : 32),
        per_lane(bit_width(function.type(op.operands[0]).element) / bit_width(type)) {}

  int depth() const { return per_lane * wave_size / side; }

  Scalar type;
  int side;
  int per_lane;  ///< Elements of a factor.
};

bool is_fnuz(Scalar type) { return type == Scalar::F8E4M3Fnuz || type == Scalar::F8E5M2Fnuz; }

/// Lane `line + side * g` holds run g along k of that row of A or column of B.
template <typename Decode>
void read_factor(const Register& words, const Shape& shape, Factor& factor, const Decode& decode) {
  int width = bit_width(shape.type);
  for (int lane = 0; lane < wave_size; ++lane)
    for (int slot = 0; slot < shape.per_lane; ++slot)
      factor[lane / shape.side * shape.per_lane + slot][lane % shape.side] =
          decode(low_bits(words[lane] >> slot * width, width));
}

void read_factor(const Register& words, const Shape& shape, Scalar type, Machine machine, Factor& factor) {
  auto look_up = [&](const float* table, float least_normal = 0) {
    // gfx90a takes subnormal 16-bit factors for zero.
    float least = machine == Machine::Gfx90a ? least_normal : 0;
    read_factor(words, shape, factor, [&](uint64_t bits) { return std::fabs(table[bits]) < least ? 0 : table[bits]; });
  };
  switch (type) {
    case Scalar::I8: return look_up(value_table<Scalar::I8>());
    case Scalar::F8E4M3Fnuz: return look_up(value_table<Scalar::F8E4M3Fnuz>());
    case Scalar::F8E5M2Fnuz: return look_up(value_table<Scalar::F8E5M2Fnuz>());
    case Scalar::F16: return look_up(value_table<Scalar::F16>(), 0x1p-14F);
    case Scalar::BF16: return look_up(value_table<Scalar::BF16>(), 0x1p-126F);
    case Scalar::F32: {
      uint32_t kept = shape.per_lane == 2 ? tf32_bits : ~0U;
      return read_factor(words, shape, factor,
                         [&](uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits) & kept); });
    }
    default: return read_factor(words, shape, factor, [](uint64_t bits) { return std::bit_cast<double>(bits); });
  }
}

/// Each run of `side` lanes holds one row in a register. Rows go in fours, which the runs take in turn; doubles singly.
int row_of(const Shape& shape, int result, int run) {
  int runs = wave_size / shape.side;
  int together = shape.type == Scalar::F64 ? 1 : 4;
  return (result / together * runs + run) * together + result % together;
}

uint64_t add(Scalar type, uint64_t addend, double sum) {
  if (type == Scalar::I8) return static_cast<uint32_t>(addend + static_cast<int32_t>(sum));
  if (type == Scalar::F64) return std::bit_cast<uint64_t>(std::bit_cast<double>(addend) + sum);
  return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<float>(static_cast<uint32_t>(addend)) + sum));
}

template <int side>
void accumulate(Warp& warp, const Shape& shape, const Factor& a, const Factor& b) {
  constexpr size_t first_addend = 2;
  int depth = shape.depth();
  for (int result = 0; result < side * side / wave_size; ++result) {
    const Register& addends = warp.in(first_addend + result);
    Register& results = warp.out(result);
    for (int run = 0; run < wave_size / side; ++run) {
      int row = row_of(shape, result, run);
      double sums[side] = {};
      for (int k = 0; k < depth; ++k)
        for (int column = 0; column < side; ++column) sums[column] += a[k][row] * b[k][column];
      for (int column = 0; column < side; ++column)
        results[run * side + column] = add(shape.type, addends[run * side + column], sums[column]);
    }
  }
}

}  // namespace

bool has_mfma(const ir::Function& function, const ir::Op& op, Machine machine) {
  Shape shape(function, op);
  auto rhs = op.get<Scalar>(Attr::RhsType);
  bool is_gfx942 = machine == Machine::Gfx942;
  if (is_fnuz(shape.type)) return is_fnuz(rhs) && is_gfx942 && shape.per_lane == 8;
  if (shape.type != rhs) return false;
  switch (shape.type) {
    case Scalar::I8: return shape.per_lane == (is_gfx942 ? 8 : 4);
    case Scalar::F16:
    case Scalar::BF16: return shape.per_lane == 4;
    case Scalar::F32: return shape.per_lane == 1 || is_gfx942;
    case Scalar::F64: return shape.per_lane == 1 && shape.side == 16;
    default: return false;
  }
}

void multiply_in_wave(Warp& warp, Machine machine) {
  Shape shape(*warp.function, warp.op());
  Factor a;
  Factor b;
  read_factor(warp.in(0), shape, shape.type, machine, a);
  read_factor(warp.in(1), shape, warp.op().get<Scalar>(Attr::RhsType), machine, b);
  if (shape.side == 16) return accumulate<16>(warp, shape, a, b);
  accumulate<32>(warp, shape, a, b);
}

}  // namespace tegula::simulator
