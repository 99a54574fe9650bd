// The ways in which the hardware lays out matrices must agree with one another: what a tensor copy writes, wgmma reads.

#include <vector>

#include "ir/float_formats.h"
#include "ir_testing.h"
#include "simulator/simulator.h"

namespace tegula {
namespace {

using testing::HasSubstr;

int a_at(int m, int k) { return (m * 7 + k * 3 + m * k) % 9 - 4; }
int b_at(int k, int n) { return (n * 5 + k * 11 + n * k) % 7 - 3; }

template <typename At>
std::vector<uint16_t> halves(int rows, int columns, const At& at) {
  std::vector<uint16_t> all;
  for (int i = 0; i < rows * columns; ++i)
    all.push_back(ir::encode_float(ir::Scalar::F16, at(i / columns, i % columns)));
  return all;
}

/// `sums` holds each thread's accumulators in a row.
void expect_product(const std::vector<float>& sums, int columns, int first_k) {
  for (int index = 0; index < sums.size(); ++index) {
    int thread = index / (columns / 2);
    int i = index % (columns / 2);
    int row = thread / 32 * 16 + thread % 32 / 4 + i / 2 % 2 * 8;
    int column = i / 4 * 8 + thread % 4 * 2 + i % 2;
    int expected = 0;
    for (int k = first_k; k < first_k + 16; ++k) expected += a_at(row, k) * b_at(k, column);
    ASSERT_EQ(sums[index], expected) << row << ", " << column;
  }
}

TEST(Simulator, MultipliesFragmentsFromLdmatrix) {
  ir::Function function = ir::parse(R"(thread function "k" warps=1 shared_bytes=1024 {
    parameter %a: ptr
    parameter %b: ptr
    parameter %out: ptr
    %lane: i32 = thread_id
    %base: i32 = shared_base
    %bytes: i32 = mul %lane, i32 16
    %mine: i32 = add %base, %bytes
    %from_a: ptr = add_ptr %a, %bytes scale=1
    %from_b: ptr = add_ptr %b, %bytes scale=1
    cp_async %mine, %from_a, i32 16 bytes=16
    cp_async %mine, %from_b, i32 16 bytes=16 shared_offset=512
    cp_async_commit
    cp_async_wait
    sync_warp
    // Lanes 0 to 15 point at the left halves of A's rows, the others at the right halves.
    %wrapped: i32 = mul %lane, i32 32
    %row: i32 = urem %wrapped, i32 512
    %half: i32 = and %lane, i32 16
    %within: i32 = add %row, %half
    %a_rows: i32 = add %base, %within
    %a0: i32, %a1: i32, %a2: i32, %a3: i32 = ldmatrix %a_rows
    %t0: i32, %t1: i32 = ldmatrix %mine shared_offset=512
    stmatrix %mine, %t0, %t1 transposed=1
    sync_warp
    %b0: i32, %b1: i32 = ldmatrix %mine shared_offset=512 transposed=1
    %u0: i32, %u1: i32 = ldmatrix %mine
    %same: i1 = icmp %u1, %b1
    assert %same
    %0: f32, %1: f32, %2: f32, %3: f32 = mma %a0, %a1, %a2, %a3, %b0, %b1, f32 0, f32 0, f32 0, f32 0 lhs_type=f16 rhs_type=f16
    %to: ptr = add_ptr %out, %bytes scale=1
    store_global %to, i1 true, %0, %1, %2, %3
  })");
  std::vector<uint16_t> a = halves(16, 16, a_at);
  std::vector<uint16_t> b = halves(32, 8, b_at);
  std::vector<float> sums(128);
  simulator::run(function,
                 {.arguments = std::array{address_of(a.data()), address_of(b.data()), address_of(sums.data())}});
  expect_product(sums, 8, 0);
}

/// A 64 x 64 matrix of halves, copied into shared memory as slabs of 64 lines that are as wide as the swizzle.
struct Operand {
  int swizzle;
  bool mn_major;
  int offset;

  int width() const { return std::max(swizzle, 16); }
  ir::TensorMap map(const void* data) const {
    return {address_of(data),
            {64, 64},
            {128},
            {static_cast<uint32_t>(width() / 2), 64},
            2,
            2,
            static_cast<uint8_t>(swizzle)};
  }
  std::string copies(std::string_view map) const {
    std::string text;
    for (int byte = 0; byte < 128; byte += width())
      text += concat("tensor_load %base, %first, ", map, ", %bar, i32 ", byte / 2,
                     ", i32 0 shared_offset=", offset + byte * 64, "\n");
    return text;
  }
  /// For 16 steps of k from `k` on.
  std::string descriptor(int k) const {
    uint64_t slab = 64 * width();
    uint64_t eight_lines = 8 * width();
    uint64_t start = 1024 + offset + (mn_major ? k * width() : 2 * k / width() * slab + 2 * k % width());
    bool swapped = mn_major && swizzle == 0;
    uint64_t code = swizzle == 128 ? 1 : swizzle == 64 ? 2 : swizzle == 32 ? 3 : 0;
    uint64_t bits =
        start >> 4 | (swapped ? eight_lines : slab) << 12 | (swapped ? slab : eight_lines) << 28 | code << 62;
    return concat("i64 ", static_cast<int64_t>(bits));
  }
};

ir::Function wgmma_kernel(const Operand& a, const Operand& b, int k) {
  std::string results;
  std::string zeros;
  std::string stores;
  for (int i = 0; i < 32; ++i) {
    results += concat(i ? ", %" : "%", i, ": f32");
    zeros += ", %zero";
    stores += concat("store_global %to, i1 true, %", i, " offset=", 4 * i, "\n");
  }
  return ir::parse(concat(R"(thread function "k" warps=4 shared_bytes=16392 {
    parameter %out: ptr
    parameter %a: ptr tensor_map
    parameter %b: ptr tensor_map
    %thread: i32 = thread_id
    %first: i1 = icmp %thread, i32 0
    %base: i32 = shared_base
    %bar: i32 = add %base, i32 16384
    %to: ptr = add_ptr %out, %thread scale=128
    mbarrier_init %bar, %first count=1
    sync_threads i32 0 count=128
    mbarrier_arrive %bar, %first bytes=16384
  )",
                          a.copies("%a"), b.copies("%b"),
                          "mbarrier_wait %bar, i32 0\n%zero: f32 = wgmma_fence f32 nan\n", results,
                          " = wgmma i1 false, ", b.descriptor(k), ", ", a.descriptor(k), zeros,
                          " lhs_type=f16 rhs_type=f16 lhs_transposed=", a.mn_major, " rhs_transposed=", b.mn_major,
                          "\nwgmma_commit\nwgmma_wait\n", stores, "}"));
}

TEST(Simulator, MultipliesWhatTensorCopiesLayOut) {
  for (int swizzle : {0, 32, 64, 128}) {
    for (bool transposes_a : {false, true}) {
      SCOPED_TRACE(concat("swizzle ", swizzle, transposes_a ? ", A" : ", B", " transposed"));
      Operand a{swizzle, transposes_a, 0};
      Operand b{swizzle, !transposes_a, 8192};
      auto a_data = halves(64, 64, [&](int i, int j) { return a.mn_major ? a_at(j, i) : a_at(i, j); });
      auto b_data = halves(64, 64, [&](int i, int j) { return b.mn_major ? b_at(i, j) : b_at(j, i); });
      std::vector<float> sums(4096);
      simulator::run(wgmma_kernel(a, b, 48), {.arguments = std::array{address_of(sums.data())},
                                              .tensor_maps = std::array{a.map(a_data.data()), b.map(b_data.data())}});
      expect_product(sums, 64, 48);
    }
  }
}

TEST(Simulator, WrapsTensorAddressesAndChecksMaps) {
  // Two valid rows from 256 bytes in; the last coordinate cancels 2^30 rows modulo 2^64.
  ir::Function function = ir::parse(R"(thread function "k" warps=1 shared_bytes=1024 {
    parameter %map: ptr tensor_map
    %first: i1 = elect
    %base: i32 = shared_base
    tensor_store %base, %first, %map, i32 0, i32 1073741822, i32 24, i32 1073741824
    tensor_store_commit
    tensor_store_wait
  })");
  std::vector<int32_t> data(256);
  constexpr uint64_t big = 1 << 30;
  ir::TensorMap map{
      address_of(data.data()), {8, big, 2 * big - 1, big + 1}, {64, 16, 16 * big - 64}, {16, 4, 1, 1}, 4, 4, 0};
  auto run = [&] { simulator::run(function, {.tensor_maps = {&map, 1}}); };
  run();
  for (int i = 0; i < data.size(); ++i) EXPECT_EQ(data[i], i >= 64 && i < 96 && i % 16 < 8 ? -1 : 0) << i;
  map.strides[0] = 72;
  EXPECT_THAT(error_of(run), HasSubstr("a stride is 72"));
  map.extents[0] = 0;
  EXPECT_THAT(error_of(run), HasSubstr("an extent is 0"));
}

}  // namespace
}  // namespace tegula
