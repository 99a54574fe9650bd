#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.h"
#include "support/bits.h"

namespace tegula::nvidia {

/// A register or an immediate. Registers have a width but no type, so a bitcast is free. An i1 lives in a predicate,
/// and an 8-bit value in the low half of a 16-bit register whose high half may hold anything.
struct Operand {
  ir::Scalar type = ir::Scalar::Token;
  bool is_constant = false;
  uint64_t bits = 0;  ///< Or the register's number.

  static Operand constant(ir::Scalar type, int64_t bits) { return {type, true, low_bits(bits, ir::bit_width(type))}; }
  static Operand floating(ir::Scalar type, double number);

  explicit operator bool() const { return type != ir::Scalar::Token; }
  int width() const { return ir::bit_width(type); }
  int register_width() const { return width() == 8 ? 16 : width(); }
  bool is(uint64_t value) const { return is_constant && bits == value; }
  bool same_register(Operand other) const {
    return !is_constant && !other.is_constant && bits == other.bits && register_width() == other.register_width();
  }
  Operand as(ir::Scalar other) const { return {other, is_constant, bits}; }
  Operand as_integer() const { return as(ir::integer_of_width(width())); }
};
using Operands = SmallVector<Operand, 8>;

void append_text(std::string& out, Operand operand);

/// Anything that may stand between an instruction's commas.
class Argument {
 public:
  Argument(Operand operand) : operand_(operand) {}
  Argument(int64_t number) : operand_(Operand::constant(ir::Scalar::I64, number)) {}
  Argument(int number) : Argument(int64_t{number}) {}
  Argument(const char* text) : text_(text) {}
  Argument(const std::string& text) : text_(text) {}

  void append_to(std::string& out) const { operand_ ? append_text(out, operand_) : void(out += text_); }

 private:
  Operand operand_;
  std::string_view text_;
};
using Arguments = std::initializer_list<Argument>;

/// Collects the instructions of one entry, and the module-level declarations that they need.
class Writer {
 public:
  explicit Writer(int capability) : capability(capability) {}

  const int capability;
  /// Of PTX: the oldest that serves the code so far.
  std::string_view version = "8.4";

  Operand fresh(ir::Scalar type);
  std::string fresh_label();

  void emit(std::string_view mnemonic, Arguments arguments = {});
  /// Predicated; a constant predicate is decided here.
  void emit_if(Operand predicate, std::string_view mnemonic, Arguments arguments = {}, bool negated = false);
  void emit_unless(Operand predicate, std::string_view mnemonic, Arguments arguments = {}) {
    emit_if(predicate, mnemonic, arguments, true);
  }
  /// An instruction whose destination is a fresh register.
  Operand make(ir::Scalar type, std::string_view mnemonic, Arguments sources);
  void place(std::string_view label);
  void verbatim(std::string_view code);

  void move(Operand to, Operand from);
  /// A move from a register that nothing reads again. If the last instruction made it, that writes `to` instead.
  void move_last_use(Operand to, Operand from);
  /// As if all were read before any is written.
  void move_all(std::span<const Operand> to, std::span<const Operand> from);
  Operand copy(Operand operand);
  Operand in_register(Operand operand) { return operand.is_constant ? copy(operand) : operand; }

  /// `{a, b, c}`, all in registers.
  std::string vector(std::span<const Operand> items);
  /// `[base+offset]`.
  std::string address(Operand base, int64_t offset = 0);

  /// Adds text to the module, once however often it is asked for.
  void declare(std::string_view declaration);
  /// The name of a global array that holds the text and a zero.
  std::string string_constant(std::string_view text);

  const std::string& declarations() const { return declarations_; }
  std::string register_declarations() const;
  const std::string& code() const { return code_; }

 private:
  void finish_instruction(Arguments arguments, const char* separator);

  std::string code_;
  std::string declarations_;
  std::vector<std::string> strings_;
  std::array<uint32_t, 4> register_counts_{};
  int label_count_ = 0;

  /// The last instruction that `make` wrote: its destination, where that is spelled, and where it ends.
  struct {
    Operand result;
    size_t spelled_at = 0;
    size_t spelled_length = 0;
    size_t end = 0;
  } made_;
};

/// ".b32", ".s16", ".f64": a letter and a width after a mnemonic.
std::string typed(std::string_view mnemonic, char kind, int width);

}  // namespace tegula::nvidia
