#include "frontend/builtins/ptx_translation.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "frontend/builtins/call.h"

namespace tegula::frontend {
namespace {

using Words = std::vector<std::string_view>;
using enum Operator;

std::string_view trimmed(std::string_view text, std::string_view padding = " \t\r\n") {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

/// Splits outside braces, unless it is splitting statements, whose braces are scopes.
Words split(std::string_view text, char separator) {
  Words words;
  size_t begin = 0;
  int depth = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size() && separator != ';') depth += (text[at] == '{') - (text[at] == '}');
    if (at < text.size() && (text[at] != separator || depth > 0)) continue;
    if (std::string_view word = trimmed(text.substr(begin, at - begin)); !word.empty()) words.push_back(word);
    begin = at + 1;
  }
  return words;
}

std::string_view take_word(std::string_view& text) {
  std::string_view word = text.substr(0, text.find_first_of(" \t\r\n"));
  text = trimmed(text.substr(word.size()));
  return word;
}

std::string without_comments(std::string_view code) {
  std::string kept;
  while (!code.empty()) {
    std::string_view closer = code.starts_with("//") ? "\n" : code.starts_with("/*") ? "*/" : "";
    kept += closer.empty() ? code[0] : ' ';
    code.remove_prefix(closer.empty() ? 1 : std::min(code.find(closer), code.size() - closer.size()) + closer.size());
  }
  return kept;
}

/// A register holds one or two values of a type.
struct RegisterType {
  DType dtype;
  int lanes = 1;
};

std::optional<RegisterType> parse_type(std::string_view name) {
  int lanes = name.ends_with("x2") ? 2 : 1;
  if (lanes == 2) name.remove_suffix(2);
  std::string spelled(name == "pred" ? "i1" : name == "e4m3" ? "fp8e4nv" : name == "e5m2" ? "fp8e5" : name);
  if (spelled.size() > 1 && spelled[1] <= '9')
    spelled.replace(0, 1,
                    spelled[0] == 's'   ? "i"
                    : spelled[0] == 'b' ? "u"
                    : spelled[0] == 'f' ? "fp"
                                        : spelled.substr(0, 1));
  std::optional<DType> dtype = parse_dtype(spelled);
  return dtype ? std::optional(RegisterType{*dtype, lanes}) : std::nullopt;
}

struct Instruction {
  std::string_view name;
  Words modifiers;
  std::vector<RegisterType> types;  ///< The result's first.
  Words operands;                   ///< The result first.

  bool has(std::string_view modifier) const { return std::ranges::find(modifiers, modifier) != modifiers.end(); }
};

/// A register holds its bits as a tile of unsigned integers, of 32 or 64 bits.
class Translator {
 public:
  Translator(Evaluator& evaluator, ir::Shape shape)
      : evaluator_(evaluator), builder_(evaluator.builder), shape_(std::move(shape)) {}

  /// Values side by side, the first lowest.
  Tensor packed(std::span<const Tensor> parts) {
    auto width = static_cast<int>(parts.size()) * parts[0].dtype.bits();
    DType dtype = width > 32 ? uint64 : uint32;
    Tensor word = builder_.zeros(shape_, dtype);
    int offset = 0;
    for (Tensor part : parts) {
      Tensor bits = builder_.cast(builder_.bitcast(part, integer_dtype(part.dtype.bits(), false)), dtype);
      word = apply(Or, word, apply(Shl, bits, offset));
      offset += part.dtype.bits();
    }
    return word;
  }

  Tensor read(std::string_view operand, DType dtype, int lane = 0) {
    if (operand.empty()) refuse();
    if (operand.starts_with('!')) return builder_.unary(Not, read(operand.substr(1), int1));
    bool is_literal = operand[0] == '-' || (operand[0] >= '0' && operand[0] <= '9');
    if (is_literal && dtype.is_float() && operand.find('.') != std::string_view::npos)
      return builder_.full(shape_, Number::of_float(parse<double>(operand)), dtype);
    Tensor word =
        is_literal ? builder_.full(shape_, Number::of_int(literal_bits(operand)), uint64) : register_named(operand);
    word = apply(Shr, word, lane * dtype.bits());
    if (dtype.is_bool()) word = apply(And, word, 1);
    return builder_.bitcast(builder_.cast(word, integer_dtype(dtype.bits(), false)), dtype);
  }

  void write(std::string_view name, Tensor word) {
    auto [place, fresh] = registers_.try_emplace(std::string(name), word);
    if (!fresh) place->second = guard_ ? builder_.where(*guard_, word, place->second) : word;
  }

  void run(std::string_view statement) {
    statement = statement.substr(std::min(statement.find_first_not_of("{} \t\r\n"), statement.size()));
    if (statement.empty() || statement.starts_with(".reg")) return;
    statement_ = statement;
    guard_ = statement.starts_with('@') ? std::optional(read(take_word(statement).substr(1), int1)) : std::nullopt;
    Words parts = split(take_word(statement), '.');
    Instruction instruction{.operands = split(statement, ',')};
    for (std::string_view part : parts) {
      if (instruction.name.empty())
        instruction.name = part;
      else if (std::optional<RegisterType> type = parse_type(part))
        instruction.types.push_back(*type);
      else
        instruction.modifiers.push_back(part);
    }
    if (instruction.types.empty() || instruction.operands.size() < 2) refuse();
    if (instruction.name == "mov") return move(instruction);

    Tensors lanes;
    for (int lane = 0; lane < instruction.types[0].lanes; ++lane) {
      Tensor result = instruction.name == "cvt" ? convert(instruction, lane) : compute(instruction, lane);
      if (instruction.has("relu") || instruction.has("sat")) result = clamped(instruction, result);
      lanes.push_back(result);
    }
    write(instruction.operands[0], packed(lanes));
  }

 private:
  [[noreturn]] void refuse() const {
    fail(ErrorKind::Unsupported, "the inline PTX '", statement_, "' runs only on NVIDIA GPUs; other targets take only ",
         "arithmetic on registers. Choose between the two with tl.target_info.is_cuda()");
  }

  template <typename T, typename... Base>
  T parse(std::string_view text, Base... base) const {
    T number{};
    auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
    if (status != std::errc() || end != text.data() + text.size()) refuse();
    return number;
  }

  uint64_t literal_bits(std::string_view text) const {
    if (text.starts_with('-')) return -literal_bits(text.substr(1));
    if (text.ends_with('U')) text.remove_suffix(1);
    if (text.size() < 3 || text[0] != '0') return parse<uint64_t>(text, 10);
    return text[1] <= '9' ? parse<uint64_t>(text, 8) : parse<uint64_t>(text.substr(2), (text[1] | 32) == 'b' ? 2 : 16);
  }

  Tensor register_named(std::string_view name) const {
    auto found = registers_.find(name);
    if (found == registers_.end()) refuse();
    return found->second;
  }

  Tensor apply(Operator op, const Operand& lhs, const Operand& rhs) { return builder_.binary(op, lhs, rhs); }

  void move(const Instruction& instruction) {
    DType dtype = instruction.types[0].dtype;
    Words to = split(trimmed(instruction.operands[0], "{}"), ',');
    Words from = split(trimmed(instruction.operands[1], "{}"), ',');
    size_t count = to.size() * from.size();
    if (count != 1 && ((count != 2 && count != 4) || dtype.bits() < 8 * count)) refuse();
    Tensors parts;
    for (size_t i = 0; i < count; ++i) {
      DType part = count == 1 ? dtype : integer_dtype(dtype.bits() / static_cast<int>(count), false);
      parts.push_back(from.size() > 1 ? read(from[i % from.size()], part) : read(from[0], part, static_cast<int>(i)));
    }
    for (size_t i = 0; i < to.size(); ++i)
      write(to[i], packed(to.size() == 1 ? parts.from(0) : parts.from(i).first(1)));
  }

  Tensor clamped(const Instruction& instruction, Tensor x) {
    if (!x.dtype.is_float()) refuse();
    x = builder_.apply(ir::Opcode::FMax, {x, builder_.zeros(shape_, x.dtype)},
                       {{ir::Attr::PropagateNan, instruction.has("relu")}});
    return instruction.has("sat") ? builder_.apply(ir::Opcode::FMin, {x, builder_.full(shape_, 1, x.dtype)}) : x;
  }

  static ir::Rounding rounding_of(const Instruction& instruction) {
    auto has = [&](std::string_view mode) { return instruction.has(mode) || instruction.has(concat(mode, "i")); };
    using enum ir::Rounding;
    return has("rz") ? TowardZero : has("rm") ? Down : has("rp") ? Up : NearestEven;
  }

  Tensor convert(const Instruction& instruction, int lane) {
    if (instruction.types.size() != 2 || instruction.has("rna") || instruction.has("rs")) refuse();
    RegisterType to = instruction.types[0];
    RegisterType from = instruction.types[1];
    if (instruction.operands.size() != 1 + to.lanes / from.lanes ||
        (instruction.has("satfinite") && !to.dtype.is_float8()))
      refuse();
    // Of two separate sources, the first goes to the upper half.
    Tensor x = from.lanes == 2 ? read(instruction.operands[1], from.dtype, lane)
                               : read(instruction.operands[to.lanes - lane], from.dtype);
    ir::Rounding rounding = rounding_of(instruction);
    if (std::ranges::any_of(instruction.modifiers, [](std::string_view word) { return word.ends_with('i'); }))
      x = builder_.apply(ir::Opcode::Round, {x}, {{ir::Attr::Rounding, rounding}});
    return builder_.cast(x, to.dtype, rounding);
  }

  Tensor compute(const Instruction& instruction, int lane) {
    DType dtype = instruction.types[0].dtype;
    std::string_view name = instruction.name;
    if (instruction.types.size() != 1 || instruction.has("cc") || instruction.has("xorsign")) refuse();
    Tensors x;
    for (std::string_view operand : std::span(instruction.operands).subspan(1))
      x.push_back(read(operand, name == "selp" && x.size() == 2 ? int1 : dtype, lane));
    auto is = [&](std::string_view wanted, size_t count) { return name == wanted && x.size() == count; };

    if (is("selp", 3)) return builder_.where(x[2], x[0], x[1]);
    if (is("setp", 2) && instruction.types[0].lanes == 1)
      for (auto [word, op] :
           {std::pair{"eq", Eq}, {"lt", Lt}, {"le", Le}, {"gt", Gt}, {"ge", Ge}, {dtype.is_float() ? "neu" : "ne", Ne}})
        if (instruction.has(word)) return apply(op, x[0], x[1]);
    if (is("neg", 1)) return builder_.unary(Negate, x[0]);
    if (is("abs", 1)) return builder_.abs(x[0]);
    if (is("min", 2) || is("max", 2))
      return builder_.cast(builder_.extremum(name == "max", x[0], x[1], instruction.has("NaN")), dtype);
    return dtype.is_float() ? compute_float(instruction, x) : compute_integer(instruction, x);
  }

  Tensor compute_float(const Instruction& instruction, const Tensors& x) {
    std::string_view name = instruction.name == "mad" ? "fma" : instruction.name;
    std::string function(name == "ex2" ? "exp2" : name == "lg2" ? "log2" : name);
    bool rounds = find_builtin(concat("libdevice.", name, "_rz"));
    if (rounds) function += concat("_r", "nzdu"[static_cast<int>(rounding_of(instruction))]);
    constexpr std::string_view approximations[] = {"ex2", "lg2", "sin", "cos", "tanh", "rsqrt"};
    if (!rounds && std::ranges::find(approximations, name) == std::end(approximations)) refuse();
    // Through float32, a 16-bit fma would round twice.
    if (name == "fma" && x.size() == 3)
      return builder_.apply(ir::Opcode::Fma, x, {{ir::Attr::Rounding, rounding_of(instruction)}});
    return call_libdevice(evaluator_, function, x);
  }

  Tensor compute_integer(const Instruction& instruction, const Tensors& x) {
    auto is = [&](std::string_view wanted, size_t count) { return instruction.name == wanted && x.size() == count; };
    for (auto [word, op] : {std::pair{"add", Add},
                            {"sub", Sub},
                            {"div", FloorDiv},
                            {"rem", Mod},
                            {"and", And},
                            {"or", Or},
                            {"xor", Xor},
                            {"shl", Shl},
                            {"shr", Shr}})
      if (is(word, 2)) return apply(op, x[0], x[1]);
    if (is("not", 1)) return builder_.unary(Invert, x[0]);
    if (is("mul", 2) && instruction.has("lo")) return apply(Mul, x[0], x[1]);
    if (is("mad", 3) && instruction.has("lo")) return apply(Add, apply(Mul, x[0], x[1]), x[2]);
    if (x[0].dtype.bits() != 32) refuse();
    if (is("mul", 2) && instruction.has("hi")) return call_libdevice(evaluator_, "mulhi", x);
    if (is("popc", 1) || is("clz", 1) || is("brev", 1)) return call_libdevice(evaluator_, instruction.name, x);
    if (is("lop3", 4)) return look_up_bits(x, literal_bits(instruction.operands[4]));
    if (is("prmt", 3) && instruction.modifiers.empty()) return permute_bytes(packed(x.from(0).first(2)), x[2]);
    if (!is("shf", 3)) refuse();
    Tensor amount = instruction.has("wrap") ? apply(And, x[2], 31) : builder_.where(apply(Lt, x[2], 32), x[2], 32);
    return builder_.cast(apply(Shr, packed(x.from(0).first(2)), instruction.has("l") ? apply(Sub, 32, amount) : amount),
                         uint32);
  }

  Tensor look_up_bits(const Tensors& x, uint64_t table) {
    Tensor result = builder_.zeros(shape_, x[0].dtype);
    for (int row = 0; row < 8; ++row) {
      auto input = [&](int i) { return row >> (2 - i) & 1 ? x[i] : builder_.unary(Invert, x[i]); };
      if (table >> row & 1) result = apply(Or, result, apply(And, apply(And, input(0), input(1)), input(2)));
    }
    return result;
  }

  Tensor permute_bytes(Tensor bytes, Tensor selectors) {
    Tensors chosen;
    for (int i = 0; i < 4; ++i) {
      Tensor selector = apply(Shr, selectors, 4 * i);
      Tensor byte = builder_.cast(apply(Shr, bytes, apply(Mul, apply(And, selector, 7), 8)), int8);
      chosen.push_back(builder_.where(apply(And, selector, 8), apply(Shr, byte, 7), byte));
    }
    return builder_.cast(packed(chosen), uint32);
  }

  Evaluator& evaluator_;
  KernelBuilder& builder_;
  ir::Shape shape_;
  std::map<std::string, Tensor, std::less<>> registers_;
  std::string_view statement_;
  std::optional<Tensor> guard_;
};

}  // namespace

Tensors translate_ptx(Evaluator& evaluator, std::string_view code, Tensors operands, std::span<const DType> results,
                      int pack) {
  KernelBuilder& builder = evaluator.builder;
  builder.broadcast_together(operands);
  ir::Shape shape = operands.empty() ? ir::Shape() : builder.shape(operands[0]);
  Translator translator(evaluator, builder.shape(builder.deal(builder.zeros(shape, int32), pack)[0]));
  auto per_register = [&](DType dtype) {
    int count = std::clamp(32 / dtype.bits(), 1, pack);
    if (pack % count != 0) reject("a pack of ", pack, " does not fill whole registers with ", dtype);
    return count;
  };

  int next = 0;
  for (DType dtype : results) next += pack / per_register(dtype);
  for (Tensor operand : operands) {
    Tensors hands = builder.deal(operand, pack);
    int count = per_register(operand.dtype);
    for (int first = 0; first < pack; first += count)
      translator.write(concat("$", next++), translator.packed(hands.from(first).first(count)));
  }
  std::string text = without_comments(code);
  for (std::string_view statement : split(text, ';')) translator.run(statement);

  Tensors outputs;
  next = 0;
  for (DType dtype : results) {
    Tensors hands;
    int count = per_register(dtype);
    for (int i = 0; i < pack; ++i) hands.push_back(translator.read(concat("$", next + i / count), dtype, i % count));
    next += pack / count;
    outputs.push_back(builder.collect(hands, shape));
  }
  return outputs;
}

}  // namespace tegula::frontend
