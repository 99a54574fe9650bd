#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "cpu_harness.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Opcode;
using ir::Scalar;
using ir::Value;
using ir::Values;
using testing::HasSubstr;
using testing::ThrowsMessage;

Value program_id(TestKernel& kernel, int axis = 0) {
  return kernel.builder.create(Opcode::ProgramId, {}, Scalar::I32, {{Attr::Axis, axis}});
}

Value atomic(TestKernel& kernel, ir::Combine how, Value index, Value value) {
  ir::Type type = kernel.builder.type(value);
  return kernel.builder.create(Opcode::Atomic, {kernel.pointers(index, type.element), kernel.all(type.shape), value},
                               type, {{Attr::Combine, how}, {Attr::Ordering, ir::Ordering::AcqRel}});
}

/// Adds 1 to the counter of its place in a grid of 37 x 11 x any.
std::string counting_kernel() {
  TestKernel kernel;
  ir::Builder& b = kernel.builder;
  Value row = b.add(b.apply_constant(Opcode::Mul, program_id(kernel, 2), 11), program_id(kernel, 1));
  atomic(kernel, ir::Combine::Add, b.add(b.apply_constant(Opcode::Mul, row, 37), program_id(kernel)), b.i32(1));
  return compile(kernel.finish(), host_target());
}

bool runs_every_program_once(const Executable& kernel, uint32_t depth = 200) {
  size_t programs = size_t{37} * 11 * depth;
  return executed(kernel, std::vector<int32_t>(programs), 0, {37, 11, depth}) == std::vector<int32_t>(programs, 1);
}

TEST(CpuLaunch, RunsEveryProgramOnce) {
  Executable kernel(counting_kernel());
  for (uint32_t depth : {0, 1, 200}) EXPECT_TRUE(runs_every_program_once(kernel, depth));
}

TEST(CpuLaunch, ThreadsMayLoadAndLaunchAtOnce) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      std::string object = counting_kernel();
      for (int i = 0; i < 10; ++i) EXPECT_TRUE(runs_every_program_once(Executable(object)));
    });
  }
}

TEST(CpuLaunch, WorksAfterFork) {
  std::string object = counting_kernel();
  ASSERT_TRUE(runs_every_program_once(Executable(object)));
  pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(runs_every_program_once(Executable(object)) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(CpuLaunch, AProgramMayWaitForTheOneBefore) {
  TestKernel kernel;
  ir::Builder& b = kernel.builder;
  Value id = program_id(kernel);
  ir::BlockId poll = b.region({}, [&](const Values&) {
    return Values{b.compare(ir::Compare::Ne, atomic(kernel, ir::Combine::Add, b.i32(0), b.i32(0)), id)};
  });
  b.create({.code = Opcode::While, .operands = {b.boolean(true)}, .regions = {poll}}, {});
  atomic(kernel, ir::Combine::Add, b.i32(0), b.i32(1));
  EXPECT_EQ(executed(Executable(compile(kernel.finish(), host_target())), std::vector{0}, 0, {100, 1, 1})[0], 100);
}

TEST(CpuLaunch, FloatAtomicsLoseNothing) {
  TestKernel kernel;
  atomic(kernel, ir::Combine::FAdd, kernel.builder.apply_constant(Opcode::And, kernel.builder.iota(64), 1),
         kernel.builder.floating({Scalar::F32, {64}}, 0.5));
  Executable counting(compile(kernel.finish(), host_target()));
  EXPECT_EQ(executed(counting, std::vector{0.F, 1.F}, 0, {4000, 1, 1}), (std::vector{64000.F, 64001.F}));
}

TEST(CpuLaunch, AFailedAssertNamesItsProgram) {
  TestKernel kernel;
  ir::Builder& b = kernel.builder;
  Value index = b.add(b.iota(19), b.splat(b.apply_constant(Opcode::Mul, program_id(kernel), 19), {19}));
  b.emit(Opcode::Assert, {b.compare(ir::Compare::Lt, index, b.splat(kernel.number, {19}))}, {}, "too far");
  Executable checked(compile(kernel.finish(), host_target()));
  executed(checked, std::vector<int>(), 57, {3, 1, 1});
  EXPECT_THAT([&] { executed(checked, std::vector<int>(), 56, {3, 1, 1}); },
              ThrowsMessage<Error>(HasSubstr("assertion failed in program (2, 0, 0): too far")));
}

TEST(CpuLaunch, RefusesBadInput) {
  std::string object = counting_kernel();
  EXPECT_THAT([] { Executable("not an object"); }, ThrowsMessage<Error>(HasSubstr("cannot load")));
  EXPECT_THAT([&] { Executable(object).run({}, {1, 1, 1}); }, ThrowsMessage<Error>(HasSubstr("takes 2 arguments")));
  EXPECT_THAT([] { target_named("z80"); }, ThrowsMessage<Error>(HasSubstr("avx512")));
}

TEST(CpuLaunch, MaskedElementsTouchNoMemory) {
  size_t page = sysconf(_SC_PAGESIZE);
  auto* pages =
      static_cast<uint8_t*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  for (Scalar element : {Scalar::I8, Scalar::I32}) {
    for (int64_t stride : {1, 3}) {
      TestKernel kernel;
      ir::Builder& b = kernel.builder;
      Value at = kernel.pointers(b.apply_constant(Opcode::Mul, b.iota(100), stride), element);
      Value inside = b.compare(ir::Compare::Lt, b.iota(100), b.splat(kernel.number, {100}));
      Value old = b.apply(Opcode::Load, {at, inside, b.integer({element, {100}}, 0)});
      b.emit(Opcode::Store, {at, inside, b.apply_constant(Opcode::Add, old, 1)});
      const ir::Function& function = kernel.finish();
      for (const Target& target : runnable_targets()) {
        Executable increment(compile(function, target));
        for (uint64_t count : {0, 1, 16, 37, 100}) {
          std::fill_n(pages, page, 0);
          uint64_t arguments[] = {reinterpret_cast<uint64_t>(pages + page) - count * stride * byte_width(element),
                                  count};
          increment.run(arguments, {1, 1, 1});
          EXPECT_EQ(std::accumulate(pages, pages + page, 0), count);
        }
      }
    }
  }
  munmap(pages, 2 * page);
}

std::string row_sum(int32_t width, const Target& target, Output output) {
  TestKernel kernel;
  ir::Builder& b = kernel.builder;
  Value row = b.apply(Opcode::Exp, {kernel.load({Scalar::F32, {width}}, 0)});
  std::vector<ir::Type> pair(2, Scalar::F32);
  ir::BlockId add = b.region(pair, [&](const Values& in) { return Values{b.apply(Opcode::FAdd, in)}; });
  Value sum = b.create({.code = Opcode::Reduce, .operands = {row}, .regions = {add}}, {pair.data(), 1})[0];
  kernel.store(b.apply(Opcode::FDiv, {row, b.splat(sum, {width})}), 0);
  return compile(kernel.finish(), target, output);
}

TEST(CpuCode, DoesNotGrowWithTheTile) {
  size_t narrow = row_sum(1024, host_target(), Output::Object).size();
  EXPECT_LT(row_sum(65536, host_target(), Output::Object).size(), narrow + narrow / 10);
}

TEST(CpuCode, UsesEachTargetsVectors) {
  EXPECT_THAT(row_sum(1024, target_named("avx512"), Output::Assembly), HasSubstr("%zmm"));
  EXPECT_THAT(row_sum(1024, target_named("avx2"), Output::Assembly), AllOf(HasSubstr("%ymm"), Not(HasSubstr("%zmm"))));
  EXPECT_THAT(row_sum(1024, target_named("sse2"), Output::Assembly), AllOf(HasSubstr("%xmm"), Not(HasSubstr("%ymm"))));
  EXPECT_THAT(row_sum(1024, target_named("neon"), Output::Assembly), AllOf(HasSubstr("fmla"), HasSubstr(".4s")));
}

}  // namespace
}  // namespace tegula::cpu
