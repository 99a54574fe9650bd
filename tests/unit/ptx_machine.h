#pragma once

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "ir/float_formats.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::nvidia {

/// Runs the scalar PTX of one thread as the manual defines it, so that tests without a GPU can check what our longer
/// instruction sequences compute. A `wgmma` just adds 1 to its accumulators.
class PtxMachine {
 public:
  explicit PtxMachine(std::string ptx) {
    std::ranges::replace_if(ptx, [](char c) { return std::strchr(",;{}[]+", c) != nullptr; }, ' ');
    std::istringstream lines(ptx.substr(ptx.find(".reqntid")));
    // No other kernel runs, so there is none to wait for.
    for (std::string line; std::getline(lines, line);)
      if (line.find("griddepcontrol") == std::string::npos) parse(line);
  }

  /// `memory` is the entry's only parameter.
  void run(void* memory) {
    cells_[cell("$parameter0")] = reinterpret_cast<uint64_t>(memory);
    for (size_t next = 0; code_[next].name != "ret";) {
      const Instruction& instruction = code_[next++];
      if (instruction.guard >= 0 && (cells_[instruction.guard] != 0) == instruction.is_negated) continue;
      if (instruction.name == "bra")
        next = cells_[instruction.operands[0]];
      else
        execute(instruction);
    }
  }

 private:
  struct Type {
    char kind;  ///< b, s, u or f.
    int width;
    ir::Scalar format = ir::Scalar::Token;
  };
  struct Instruction {
    std::string name;
    std::vector<std::string> modifiers;
    std::vector<Type> types;
    std::vector<int> operands;
    int guard = -1;
    bool is_negated = false;

    bool has(std::string_view word) const { return std::ranges::find(modifiers, word) != modifiers.end(); }
  };

  /// Registers, immediates and labels all get a cell.
  int cell(const std::string& word) {
    auto [entry, is_new] = names_.emplace(word, cells_.size());
    if (!is_new) return entry->second;
    if (word[0] == '%' || word[0] == '$')
      cells_.push_back(0xDEADBEEFDEADBEEF);
    else
      cells_.push_back(word.size() > 2 && word[0] == '0' ? std::stoull(word.substr(2), nullptr, 16) : std::stoll(word));
    return entry->second;
  }

  void parse(const std::string& line) {
    using enum ir::Scalar;
    static const std::map<std::string, Type> named = {
        {"pred", {'b', 1}},          {"f16", {'f', 16, F16}},      {"bf16", {'f', 16, BF16}},
        {"f32", {'f', 32, F32}},     {"f64", {'f', 64, F64}},      {"f16x2", {'f', 16, F16}},
        {"bf16x2", {'f', 16, BF16}}, {"e4m3x2", {'f', 8, F8E4M3}}, {"e5m2x2", {'f', 8, F8E5M2}}};
    std::istringstream words(line);
    std::string word;
    if (!(words >> word) || word[0] == '.') return;
    if (word.back() == ':') {
      cells_[cell(word.substr(0, word.size() - 1))] = code_.size();
      return;
    }
    Instruction instruction;
    if (word[0] == '@') {
      instruction.is_negated = word[1] == '!';
      instruction.guard = cell(word.substr(word.find('%')));
      words >> word;
    }
    std::istringstream parts(word);
    std::getline(parts, instruction.name, '.');
    for (std::string part; std::getline(parts, part, '.'); instruction.modifiers.push_back(part)) {
      if (named.contains(part))
        instruction.types.push_back(named.at(part));
      else if (std::strchr("bsu", part[0]) && std::isdigit(part[1]))
        instruction.types.push_back({part[0], std::stoi(part.substr(1))});
    }
    while (words >> word) instruction.operands.push_back(cell(word));
    code_.push_back(instruction);
  }

  static ir::Rounding rounding_of(const Instruction& instruction) {
    for (const std::string& word : instruction.modifiers)
      if (word[0] == 'r') return static_cast<ir::Rounding>(std::string_view("nzmp").find(word[1]));
    return ir::Rounding::NearestEven;
  }

  /// `compute` runs in the instruction's rounding mode, and with more digits than the result has.
  template <typename Compute>
  static uint64_t rounded(const Instruction& instruction, const Compute& compute) {
    constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    ir::Rounding rounding = rounding_of(instruction);
    std::fesetround(modes[static_cast<int>(rounding)]);
    volatile auto exact = compute();
    volatile auto single = static_cast<float>(exact);
    volatile auto twofold = static_cast<double>(exact);
    std::fesetround(FE_TONEAREST);
    ir::Scalar format = instruction.types[0].format;
    return ir::encode_float(format, format == ir::Scalar::F32 ? single : twofold, rounding);
  }

  /// Exact for every type.
  static long double number(Type type, uint64_t bits) {
    if (type.kind == 'f') return ir::decode_float(type.format, low_bits(bits, type.width));
    if (type.kind == 's') return sign_extend(bits, type.width);
    return low_bits(bits, type.width);
  }

  static uint64_t convert(const Instruction& instruction, uint64_t first, uint64_t second) {
    Type to = instruction.types[0], from = instruction.types[1];
    auto element = [&](uint64_t bits) {
      volatile long double source = number(from, bits);
      bool is_whole = instruction.modifiers[0].ends_with('i');
      return rounded(instruction, [&] { return is_whole ? std::nearbyint(source) : source; });
    };
    if (instruction.modifiers.back().ends_with("x2")) return element(first) | element(first >> from.width) << to.width;
    if (instruction.modifiers.rbegin()[1].ends_with("x2")) return element(first) << to.width | element(second);
    if (to.kind == 'f') return element(first);
    long double value = number(from, first), range = std::ldexp(1.0L, to.width - (to.kind == 's'));
    if (std::isnan(value)) return from.width == 64 || to.width == 64 ? uint64_t{1} << (to.width - 1) : 0;
    if (from.kind == 'f' || instruction.has("sat")) value = std::clamp(value, to.kind == 's' ? -range : 0, range - 1);
    return static_cast<uint64_t>(static_cast<__int128>(value));
  }

  static bool holds(std::string_view test, long double a, long double b) {
    if (std::isunordered(a, b)) return test == "nan" || test.ends_with('u');
    return test.starts_with("ne")
               ? a != b
               : (test[0] == 'l' && a < b) || (test[0] == 'g' && a > b) || (test.find('e') < 2 && a == b);
  }

  static uint64_t float_result(const Instruction& instruction, const uint64_t* in) {
    const std::string& name = instruction.name;
    auto source = [&](int i) { return static_cast<double>(number(instruction.types[0], in[i])); };
    volatile double a = source(0), b = source(1), c = source(2);
    return rounded(instruction, [&]() -> double {
      if (instruction.has("NaN") && std::isunordered(a, b)) return NAN;
      if (name == "add") return a + b;
      if (name == "sub") return a - b;
      if (name == "mul") return a * b;
      if (name == "div") return a / b;
      if (name == "rcp")
        return a == 0 || (std::fabs(a) >= 0x1p-126 && std::fabs(a) <= 0x1p126) || !std::isfinite(a) ? 1 / a : NAN;
      if (name == "fma") return std::fma(a, b, c);
      if (name == "min") return std::fmin(a, b);
      if (name == "max") return std::fmax(a, b);
      if (name == "neg") return -a;
      if (name == "abs") return std::fabs(a);
      if (name == "copysign") return std::copysign(b, a);
      fail(ErrorKind::Internal, "unknown float instruction ", name);
    });
  }

  static uint64_t integer_result(const Instruction& instruction, const uint64_t* in) {
    const std::string& name = instruction.name;
    Type type = instruction.types[0];
    auto a = static_cast<__int128>(number(type, in[0])), b = static_cast<__int128>(number(type, in[1]));
    uint64_t amount = std::min<uint64_t>(low_bits(in[1], 32), type.width);
    if (name == "mov") return a;
    if (name == "selp") return in[2] ? a : b;
    if (name == "add") return a + b;
    if (name == "sub") return a - b;
    if (name == "mul") return static_cast<unsigned __int128>(a) * b >> (instruction.has("hi") ? type.width : 0);
    if (name == "div") return b ? a / b : 0;
    if (name == "rem") return b ? a % b : 0;
    if (name == "min") return std::min(a, b);
    if (name == "max") return std::max(a, b);
    if (name == "and") return a & b;
    if (name == "or") return a | b;
    if (name == "xor") return a ^ b;
    if (name == "lop3" && in[3] == 0x6A) return (a & b) ^ in[2];
    if (name == "not") return ~a;
    if (name == "shl") return a << amount;
    if (name == "shr") return a >> amount;
    if (name == "popc") return std::popcount(static_cast<uint64_t>(a));
    if (name == "clz") return type.width - std::bit_width(static_cast<uint64_t>(a));
    if (name == "bfi") return (b & ~(low_bits(-1, in[3]) << in[2])) | low_bits(a, in[3]) << in[2];
    if (name != "prmt") fail(ErrorKind::Internal, "unknown integer instruction ", name);
    uint64_t bytes = 0;
    for (int i = 0; i < 4; ++i) bytes |= ((b << 32 | a) >> 8 * (in[2] >> 4 * i & 7) & 255) << 8 * i;
    return bytes;
  }

  void access_memory(const Instruction& instruction) {
    const std::vector<int>& cells = instruction.operands;
    size_t bytes = instruction.types[0].width / 8, base = instruction.name != "st";
    bool has_offset = cells.size() == 3;
    auto* place = reinterpret_cast<char*>(cells_[cells[base]] + (has_offset ? cells_[cells[base + 1]] : 0));
    uint64_t old = 0;
    std::memcpy(&old, place, bytes);
    bool swaps = instruction.has("cas") && old == low_bits(cells_[cells[2]], instruction.types[0].width);
    if (instruction.name == "st" || swaps) std::memcpy(place, &cells_[cells.back()], bytes);
    if (instruction.name != "st") cells_[cells[0]] = old;
  }

  void execute(const Instruction& instruction) {
    const std::string& name = instruction.name;
    const std::vector<int>& cells = instruction.operands;
    if (name == "wgmma") {
      for (size_t i = 0; i + 3 < cells.size(); ++i) ++cells_[cells[i]];
      return;
    }
    if (instruction.has("global")) return access_memory(instruction);

    uint64_t in[4] = {};
    for (size_t i = 1; i < cells.size(); ++i) in[i - 1] = cells_[cells[i]];
    uint64_t& result = cells_[cells[0]];
    Type type = instruction.types[0];
    if (name == "mov" && cells.size() > 2) return move_vector(instruction);
    if (name == "ld")
      result = in[0];
    else if (name == "cvt")
      result = convert(instruction, in[0], in[1]);
    else if (name == "testp")
      result = std::isfinite(number(type, in[0]));
    else if (name == "setp")
      result = holds(instruction.modifiers[0], number(type, in[0]), number(type, in[1])) &&
               (!instruction.has("and") || in[2]);
    else
      result = type.kind == 'f' ? float_result(instruction, in) : low_bits(integer_result(instruction, in), type.width);
  }

  /// The whole word is the operand whose register is of another kind than the second's.
  void move_vector(const Instruction& instruction) {
    const std::vector<int>& cells = instruction.operands;
    auto kind = [&](int index) {
      return std::ranges::find_if(names_, [&](auto& entry) { return entry.second == index; })->first[1];
    };
    int count = static_cast<int>(cells.size()) - 1, width = instruction.types[0].width / count;
    bool packs = kind(cells[0]) != kind(cells[1]);
    if (packs) cells_[cells[0]] = 0;
    for (int i = 0; i < count; ++i) {
      if (packs)
        cells_[cells[0]] |= low_bits(cells_[cells[1 + i]], width) << width * i;
      else
        cells_[cells[i]] = low_bits(cells_[cells.back()] >> width * i, width);
    }
  }

  std::vector<Instruction> code_;
  std::map<std::string, int> names_;
  std::vector<uint64_t> cells_;
};

}  // namespace tegula::nvidia
