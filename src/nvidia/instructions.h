#pragma once

// Instruction selection, one source file per family of ops. Nothing here writes a register that it was given:
// results are fresh registers, constants or the inputs themselves.

#include <span>
#include <string_view>

#include "analysis/float_bounds.h"
#include "ir/function.h"
#include "nvidia/writer.h"

namespace tegula::nvidia {

/// An op without regions, and where its operands are.
struct Instruction {
  const ir::Function& function;
  const ir::Op& op;
  Operands in;

  ir::Scalar result_type(size_t index = 0) const { return function.type(op.results[index]).element; }
  Operands fresh_results(Writer& out) const {
    Operands results;
    for (size_t i = 0; i < op.results.size(); ++i) results.push_back(out.fresh(result_type(i)));
    return results;
  }
};

// arithmetic.cpp
Operand integer_arithmetic(Writer& out, ir::Opcode code, std::span<const Operand> in);
Operand float_arithmetic(Writer& out, ir::Opcode code, const ir::Attributes& attributes, std::span<const Operand> in);
Operand compare(Writer& out, ir::Compare how, Operand lhs, Operand rhs);
Operand select(Writer& out, Operand condition, Operand if_true, Operand if_false);
Operand add_pointer(Writer& out, Operand pointer, Operand offset, int64_t scale);

// division.cpp
/// A quotient or remainder of 32 or 64 bits.
Operand divide_by_constant(Writer& out, ir::Opcode code, Operand x, uint64_t divisor);
/// The approximate quotient of two float32, bit for bit as `div.full` gives it. Takes fewer instructions if the divisor
/// has bounds, or `is_shared` with other quotients.
Operand divide_approximately(Writer& out, Operand x, Operand divisor, analysis::FloatBounds bounds, bool is_shared);

// conversions.cpp
/// "f16", "bf16", "e4m3".
std::string_view float_name(ir::Scalar type);
/// ".rn", ".rz", ".rm" or ".rp".
std::string_view rounding_name(ir::Rounding rounding);
Operand resize_integer(Writer& out, Operand value, ir::Scalar to, bool is_signed = false);
Operand convert_float(Writer& out, Operand value, ir::Scalar to, ir::Rounding rounding = ir::Rounding::NearestEven);
Operand integer_to_float(Writer& out, Operand value, bool is_signed, ir::Scalar to, ir::Rounding rounding);
Operand float_to_integer(Writer& out, Operand value, ir::Scalar to, bool is_signed);
Operand pack(Writer& out, std::span<const Operand> parts);
Operands unpack(Writer& out, Operand word, ir::Scalar part);
/// The float16 of two 8-bit floats that lie side by side, if one instruction gives them.
Operands widen_float8_pair(Writer& out, Operand pair, ir::Scalar from);
Operand pack_cast(Writer& out, Operand low, Operand high, ir::Scalar to);

// memory.cpp
/// ".add.u32", ".max.s64"; nothing for one of floats.
std::string integer_combination(ir::Combine combine, int width);
Operands load_global(Writer& out, const Instruction& load);
void store_global(Writer& out, const Instruction& store);
Operands load_shared(Writer& out, const Instruction& load);
void store_shared(Writer& out, const Instruction& store);
/// Also `compare_exchange`. Returns nothing if `must_read` is false and the hardware can then do less.
Operands atomic(Writer& out, const Instruction& atomic, bool must_read);
void fence(Writer& out, const ir::Op& op);
Operands add_global(Writer& out, const Instruction& add, bool must_read);

// cooperative.cpp
/// The ops that map onto one instruction of a warp or of an asynchronous unit, except `wgmma` itself.
Operands cooperative(Writer& out, const Instruction& instruction);
/// The number of operands before a `wgmma`'s accumulators.
inline size_t first_accumulator(const ir::Op& wgmma) { return wgmma.operands.size() - wgmma.results.size(); }
void wgmma(Writer& out, const Instruction& instruction, std::span<const Operand> accumulators);

// tensor_memory.cpp
/// A load's `results` are the registers in which they stay, since nothing may copy them before the wait.
void tensor_memory(Writer& out, const Instruction& instruction, std::span<const Operand> results = {});

// tensor_maps.cpp
void prefetch_map_room(Writer& out, const Instruction& prefetch);
Operand claim_tensor_maps(Writer& out, const Instruction& claim);
void rewrite_tensor_map(Writer& out, const Instruction& rewrite);
void fence_tensor_maps(Writer& out, const Instruction& fence);
void return_tensor_maps(Writer& out, const Instruction& giving);

// foreign.cpp
Operands inline_assembly(Writer& out, const Instruction& instruction);
Operands library_call(Writer& out, const Instruction& call);

// reporting.cpp
void print_message(Writer& out, const Instruction& print);
/// Keeps the code that reports a failed assert out of the way, after the kernel's end, and shares most of it.
class Asserts {
 public:
  void check(Writer& out, const Instruction& assertion);
  void write_handlers(Writer& out) const;

 private:
  struct Handler {
    std::string label;
    std::string message;
  };
  std::vector<Handler> handlers_;
};

}  // namespace tegula::nvidia
