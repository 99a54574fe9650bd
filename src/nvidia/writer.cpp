#include "nvidia/writer.h"

#include <algorithm>
#include <charconv>

#include "ir/float_formats.h"
#include "support/error.h"

namespace tegula::nvidia {
namespace {

using ir::Scalar;

/// Capitals keep these apart from the registers that inline assembly and LLVM declare.
struct RegisterFile {
  std::string_view prefix;
  std::string_view type;
};
constexpr RegisterFile register_files[] = {{"%P", ".pred"}, {"%H", ".b16"}, {"%R", ".b32"}, {"%D", ".b64"}};

int file_of(Operand operand) { return operand.width() == 1 ? 0 : log2_of(operand.register_width()) - 3; }

void append_decimal(std::string& out, int64_t number) {
  char digits[24];
  out.append(digits, std::to_chars(digits, std::end(digits), number).ptr - digits);
}

void append_hexadecimal(std::string& out, std::string_view prefix, uint64_t bits, int width) {
  out += prefix;
  for (int shift = width - 4; shift >= 0; shift -= 4) out += "0123456789ABCDEF"[bits >> shift & 15];
}

}  // namespace

Operand Operand::floating(Scalar type, double number) { return {type, true, ir::encode_float(type, number)}; }

void append_text(std::string& out, Operand operand) {
  if (!operand.is_constant) {
    out += register_files[file_of(operand)].prefix;
    append_decimal(out, static_cast<int64_t>(operand.bits));
  } else if (operand.type == Scalar::F32 || operand.type == Scalar::F64) {
    append_hexadecimal(out, operand.type == Scalar::F32 ? "0f" : "0d", operand.bits, operand.width());
  } else if (operand.bits == uint64_t{1} << 63) {
    append_hexadecimal(out, "0x", operand.bits, 64);
  } else {
    append_decimal(out, sign_extend(operand.bits, std::max(operand.width(), 2)));
  }
}

std::string typed(std::string_view mnemonic, char kind, int width) {
  std::string text(mnemonic);
  text += '.';
  text += kind;
  append_decimal(text, width);
  return text;
}

Operand Writer::fresh(Scalar type) {
  Operand operand{type};
  TEGULA_ASSERT(operand);
  operand.bits = register_counts_[file_of(operand)]++;
  return operand;
}

std::string Writer::fresh_label() { return concat("$L", label_count_++); }

void Writer::finish_instruction(Arguments arguments, const char* separator) {
  for (const Argument& argument : arguments) {
    code_ += separator;
    argument.append_to(code_);
    separator = ", ";
  }
  code_ += ";\n";
}

void Writer::emit(std::string_view mnemonic, Arguments arguments) {
  code_ += '\t';
  code_ += mnemonic;
  finish_instruction(arguments, " ");
}

void Writer::emit_if(Operand predicate, std::string_view mnemonic, Arguments arguments, bool negated) {
  if (!predicate.is_constant)
    emit(concat(negated ? "@!" : "@", predicate, ' ', mnemonic), arguments);
  else if (predicate.is(0) == negated)
    emit(mnemonic, arguments);
}

Operand Writer::make(Scalar type, std::string_view mnemonic, Arguments sources) {
  code_ += '\t';
  code_ += mnemonic;
  code_ += ' ';
  made_.result = fresh(type);
  made_.spelled_at = code_.size();
  append_text(code_, made_.result);
  made_.spelled_length = code_.size() - made_.spelled_at;
  finish_instruction(sources, ", ");
  made_.end = code_.size();
  return made_.result;
}

void Writer::place(std::string_view label) {
  code_ += label;
  code_ += ":\n";
}

void Writer::verbatim(std::string_view code) {
  code_ += '\t';
  code_ += code;
  code_ += '\n';
}

void Writer::move(Operand to, Operand from) {
  constexpr std::string_view moves[] = {"mov.pred", "mov.b16", "mov.b32", "mov.b64"};
  if (!to.same_register(from)) emit(moves[file_of(to)], {to, from.as_integer()});
}

void Writer::move_last_use(Operand to, Operand from) {
  if (made_.end != code_.size() || !from.same_register(made_.result)) return move(to, from);
  code_.replace(made_.spelled_at, made_.spelled_length, concat(to));
  made_ = {};
}

void Writer::move_all(std::span<const Operand> to, std::span<const Operand> from) {
  Operands sources(from);
  for (size_t i = 0; i < to.size(); ++i) {
    if (sources[i].is_constant || to[i].same_register(sources[i])) continue;
    auto overwrites_it = [&](Operand earlier) { return earlier.same_register(sources[i]); };
    if (std::ranges::any_of(to.first(i), overwrites_it)) sources[i] = copy(sources[i]);
  }
  for (size_t i = 0; i < to.size(); ++i) move(to[i], sources[i]);
}

Operand Writer::copy(Operand operand) {
  Operand result = fresh(operand.type);
  move(result, operand);
  return result;
}

std::string Writer::vector(std::span<const Operand> items) {
  std::string text = "{";
  for (Operand item : items) {
    if (text.size() > 1) text += ", ";
    append_text(text, in_register(item));
  }
  return text += '}';
}

std::string Writer::address(Operand base, int64_t offset) {
  if (offset != sign_extend(offset, 32)) return address(make(Scalar::Ptr, "add.s64", {base, offset}));
  return offset ? concat('[', in_register(base), '+', offset, ']') : concat('[', in_register(base), ']');
}

void Writer::declare(std::string_view declaration) {
  if (declarations_.find(declaration) == std::string::npos) declarations_ += concat(declaration, '\n');
}

std::string Writer::string_constant(std::string_view text) {
  size_t index = std::ranges::find(strings_, text) - strings_.begin();
  std::string name = concat("$text", index);
  if (index == strings_.size()) {
    strings_.emplace_back(text);
    declarations_ += concat(".global .b8 ", name, '[', text.size() + 1, "] = {");
    for (unsigned char byte : text) declarations_ += concat(int{byte}, ',');
    declarations_ += "0};\n";
  }
  return name;
}

std::string Writer::register_declarations() const {
  std::string text;
  for (size_t file = 0; file < register_counts_.size(); ++file)
    if (uint32_t count = register_counts_[file])
      text += concat("\t.reg ", register_files[file].type, ' ', register_files[file].prefix, '<', count, ">;\n");
  return text;
}

}  // namespace tegula::nvidia
