// C = A @ B, or with a bias silu(A @ B + bias), in half precision with sums in single.
#pragma once

#include <optional>
#include <tegula/language.hpp>
#include <utility>

namespace example {

using namespace tegula::language;
using tegula::Half;
using Int = Tile<int>;

/// Walks the output in bands of `group` rows of tiles, so that neighbours share operands in cache.
inline std::pair<Int, Int> grouped_tile(Int index, Int tiles_m, Int tiles_n, int group) {
  auto band = index / (group * tiles_n);
  auto height = minimum(tiles_m - band * group, group);
  auto within = index % (group * tiles_n);
  return {band * group + within % height, within / height};
}

inline void matmul(Ptr<const Half> a, Ptr<const Half> b, Ptr<Half> c, std::optional<Ptr<const Half>> bias,  //
                   Int M, Int N, Int K, Int a_m, Int a_k, Int b_k, Int b_n, Int c_m, Int c_n, int BM, int BN, int BK) {
  auto [tile_m, tile_n] = grouped_tile(program_id(0), cdiv(M, BM), cdiv(N, BN), 8);
  auto m = tile_m * BM + arange(0, BM);
  auto n = tile_n * BN + arange(0, BN);
  auto k = arange(0, BK);
  auto pa = a + m[{all, none}] * a_m + k[{none, all}] * a_k;
  auto pb = b + k[{all, none}] * b_k + n[{none, all}] * b_n;
  auto acc = zeros<float>({BM, BN});
  for (auto step : range(cdiv(K, BK))) {
    auto a_tile = load(pa, k[{none, all}] < K - step * BK && m[{all, none}] < M);
    auto b_tile = load(pb, k[{all, none}] < K - step * BK && n[{none, all}] < N);
    acc = dot(a_tile, b_tile, acc);
    pa += BK * a_k;
    pb += BK * b_k;
  }
  if (bias) {
    acc += load(*bias + n, n < N)[{none, all}];
    acc *= sigmoid(acc);
  }
  store(c + m[{all, none}] * c_m + n[{none, all}] * c_n, acc.to<Half>(), m[{all, none}] < M && n[{none, all}] < N);
}

inline tegula::Kernel matmul_kernel() {
  return kernel("matmul", matmul,
                {"a", "b", "c", "bias", "M", "N", "K", "a_m", "a_k", "b_k", "b_n", "c_m", "c_n", "BM", "BN", "BK"});
}

}  // namespace example
