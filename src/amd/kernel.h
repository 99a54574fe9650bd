#pragma once

#include <initializer_list>
#include <set>
#include <vector>

#include "ir/options.h"
#include "llvm/emitter.h"

/// Thread IR becomes LLVM IR through the CPU back end's emitter, and borrows its scalar arithmetic wherever the chip
/// has nothing better. So floats narrower than 32 bits are held as integers. Pointers are LLVM's, into global memory.
namespace tegula::amd {

using ir::Attr;
using ir::Op;
using ir::Opcode;
using ir::Scalar;
using llvm::Reg;
using llvm::Regs;

inline constexpr int wave_lanes = 64;
inline constexpr llvm::Lane i16 = llvm::int_lane(16), i32 = llvm::int_lane(32), i64 = llvm::int_lane(64);
inline constexpr llvm::Lane f16 = llvm::float_lane(16), f32 = llvm::float_lane(32), f64 = llvm::float_lane(64);

/// LLVM's address spaces.
enum class Space : uint8_t { Flat = 0, Global = 1, Shared = 3, Constant = 4, Buffer = 8 };

/// The state of one kernel's translation, and the steps that the families of ops have in common.
class Kernel {
  llvm::Target features_;

 public:
  Kernel(const ir::Function& source, int chip, const ir::Options& options);
  /// Adds the kernel to the emitter's module.
  void build();

  LLVMContextRef context() const;
  Reg wrap(LLVMValueRef value) { return {&out, value}; }
  Reg word(int64_t number) { return out.constant(i32, static_cast<uint64_t>(number)); }
  Scalar scalar(ir::Value value) const { return source.type(value).element; }
  LLVMTypeRef pointer_type(Space space) const;
  Reg to_pointer(Reg integer, Space space = Space::Global);
  /// A value as an integer of its width, and back.
  Reg to_bits(Reg value);
  Reg from_bits(Reg bits, Scalar type);
  /// Values of one type as a vector of their bits, or one as it is; and back, from anything of that size.
  Reg gather(std::span<const Reg> values);
  Regs scatter(Reg bits, std::span<const ir::Value> results);
  /// An intrinsic of AMD's, without its prefix.
  Reg intrinsic(std::string_view name, const Regs& arguments = {}, std::initializer_list<LLVMTypeRef> overloads = {});
  /// A function of a library.
  Reg call(const std::string& name, LLVMTypeRef result, const Regs& arguments);
  Reg assembly(std::string_view text, std::string_view constraints, LLVMTypeRef result, const Regs& arguments,
               bool has_effects);
  /// Gives a call one of LLVM's attributes, such as "noinline".
  void mark(Reg call, std::string_view attribute);
  /// A word that LLVM knows nothing of, in each lane's own register.
  Reg opaque(Reg word) { return assembly("", "=v,0", out.type(i32), {word}, false); }
  bool has(Opcode code) const { return opcodes_.contains(code); }
  Reg thread_id() { return intrinsic("workitem.id.x"); }
  Reg program_id(int64_t axis);

  const ir::Function& source;
  const int chip;
  const ir::Options& options;
  llvm::Emitter out;
  std::set<std::string> user_libraries;

  /// Where a wave goes once an assert has failed.
  struct FailedAssert {
    LLVMBasicBlockRef from;
    std::string message;
  };
  std::vector<FailedAssert> failed_asserts;

 private:
  Regs translate_block(ir::BlockId block, std::span<const Reg> arguments);
  Regs translate_loop(const Op& op, const Regs& in);
  Regs translate(const Op& op, const Regs& in);
  Regs declare();

  std::vector<Reg> values_;
  std::set<Opcode> opcodes_;
};

// One function per family of ops, each in the file of its name.
Reg translate_arithmetic(Kernel& kernel, const Op& op, const Regs& in);
Regs translate_memory(Kernel& kernel, const Op& op, const Regs& in);
Regs translate_cooperative(Kernel& kernel, const Op& op, const Regs& in);
Regs translate_foreign(Kernel& kernel, const Op& op, const Regs& in);
void translate_reporting(Kernel& kernel, const Op& op, const Regs& in);

/// Whether the function has inline assembly, and none of it asks for AMD's registers.
bool holds_ptx(const ir::Function& function);
/// Orders this thread's accesses as far as an LLVM scope goes: "wavefront", "workgroup", "agent", or "" for the system.
void fence(Kernel& kernel, ir::Ordering ordering, std::string_view scope);
/// For a loop that may be waiting, through memory or a reduction, for a wave that an assert has ended.
void leave_if_another_failed(Kernel& kernel);
/// Ends the blocks that `failed_asserts` lists.
void report_failed_asserts(Kernel& kernel);

}  // namespace tegula::amd
