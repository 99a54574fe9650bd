#include "simulator/ptx/names.h"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <utility>

#include "passes/ptx/instruction.h"
#include "simulator/ptx/extras.h"
#include "simulator/tensor_maps.h"
#include "support/bits.h"

namespace tegula::simulator {
namespace {

using ir::Opcode;
using ir::Scalar;
using ir::Value;
using passes::ptx::Statement;

constexpr uint32_t largest_count = 1 << 24;
constexpr int multiprocessors = 132;

uint32_t leading_number(std::string_view digits) {
  uint32_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return std::min(number, largest_count);
}

}  // namespace

Names::Names(ir::Builder& builder, const PtxModule& module) : Registers(builder, {}), module_(module) {
  for (const PtxModule::Parameter& parameter : module.parameters)
    builder.function().add_parameter({.name = std::string(parameter.name), .is_tensor_map = parameter.is_tensor_map()},
                                     ir::integer_of_width(8 * std::min(parameter.bytes, 8)));
  builder.function().add_parameter({.name = "globals"}, Scalar::I64);
  declared_[{0, passes::ptx::carry_flag}] = {};
  widths_.push_back(1);
}

bool Names::declare(const Statement& statement) {
  bool is_local = statement.is_directive("local"), is_parameter = statement.is_directive("param");
  if (!is_local && !is_parameter && !statement.is_directive("reg")) return false;
  int width = 0;
  auto note_type = [&](std::string_view type) {
    width = type == "pred" ? 1 : type.ends_with("16x2") ? 32 : std::max(width, 8 * bytes_of_type(type));
  };
  std::ranges::for_each(statement.suffixes, note_type);
  for (std::string_view word : statement.operands | std::views::join) {
    if (word.starts_with('.')) note_type(word.substr(1));
    if (word.starts_with('.') || width == 0 || leading_number(word) != 0) continue;
    size_t open = word.find(is_local ? '[' : '<');
    uint32_t count = open == std::string_view::npos ? 0 : leading_number(word.substr(open + 1));
    Declared& declared = declared_[{statement.scopes.back(), word.substr(0, open)}];
    if (is_local) {
      declared = {Kind::Local, local_bytes_};
      local_bytes_ += round_up(int64_t{std::max(count, 1U)} * width / 8, History::chunk_bytes);
    } else {
      declared = {is_parameter ? Kind::Parameter : Kind::Register, variable_count(), count};
      widths_.resize(widths_.size() + std::max(count, 1U), width);
    }
  }
  return true;
}

std::optional<Names::Declared> Names::find(std::string_view name) const {
  std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  uint32_t number = leading_number(name.substr(stem.size()));
  for (int scope : std::views::reverse(statement_->scopes)) {
    if (auto range = declared_.find({scope, stem});
        range != declared_.end() && stem != name && number < range->second.count)
      return Declared{range->second.kind, range->second.number + number};
    if (auto one = declared_.find({scope, name}); one != declared_.end() && one->second.count == 0) return one->second;
  }
  return std::nullopt;
}

void Names::enter(Draft::Block& block) {
  block_ = &block;
  values_.resize(widths_.size());
}

void Names::leave() {
  std::ranges::sort(written_);
  written_.erase(std::ranges::unique(written_).begin(), written_.end());
  for (uint32_t variable : written_) block_->writes.push_back({variable, std::exchange(values_[variable], {})});
  for (const Draft::Binding& read : block_->reads) values_[read.variable] = {};
  written_.clear();
}

Value Names::value_of(uint32_t variable) {
  if (!values_[variable]) {
    values_[variable] = builder_.function().add_argument(block_->ops, ir::integer_of_width(widths_[variable]));
    block_->reads.push_back({variable, values_[variable]});
  }
  return values_[variable];
}

Value Names::held(std::string_view name) {
  if (name.empty() || name[0] == '-' || (name[0] >= '0' && name[0] <= '9')) return {};
  std::optional<Declared> declared = find(name);
  if (!declared) return name[0] == '%' ? special(name) : symbol(name);
  return declared->kind == Kind::Local ? builder_.i64(declared->number) : value_of(declared->number);
}

void Names::write(std::string_view name, Value value, Value guard) {
  if (name == "_") return;
  std::optional<Declared> declared = find(name);
  if (!declared || declared->kind == Kind::Local) passes::ptx::Instruction(builder_, *this, *statement_).refuse();
  uint32_t variable = declared->number;
  if (bit_width(builder_.type(value).element) != widths_[variable])
    value = passes::ptx::bits_of(builder_, value, widths_[variable]);
  if (guard && constant_bits(builder_.function(), guard) != 1)
    value = builder_.select(guard, value,
                            passes::ptx::from_bits(builder_, value_of(variable), builder_.type(value).element));
  values_[variable] = value;
  written_.push_back(variable);
}

Value Names::parameter(std::string_view name) {
  if (std::optional<Declared> declared = find(name))
    return declared->kind == Kind::Parameter ? value_of(declared->number) : Value();
  auto found = std::ranges::find(module_.parameters, name, &PtxModule::Parameter::name);
  if (found == module_.parameters.end() || found->is_tensor_map()) return {};
  return builder_.function().block(ir::Function::body()).arguments[found - module_.parameters.begin()];
}

Value Names::parameter_address(Value offset) {
  auto first = std::ranges::find_if(module_.parameters, &PtxModule::Parameter::is_tensor_map);
  if (first == module_.parameters.end()) return {};
  return builder_.add(builder_.function().block(ir::Function::body()).arguments[first - module_.parameters.begin()],
                      offset);
}

Value Names::in_globals(size_t offset) {
  Value start = builder_.function().block(ir::Function::body()).arguments.back();
  return builder_.apply_constant(Opcode::Add, start, static_cast<int64_t>(offset));
}

Value Names::assert_message() {
  return in_globals(Globals::record_offset(module_) + offsetof(ir::AssertRecord, message));
}

Value Names::symbol(std::string_view name) {
  if (std::ranges::count(module_.shared_arrays, name) != 0) return builder_.apply(Opcode::SharedBase, {});
  if (auto global = module_.globals.find(name); global != module_.globals.end()) return in_globals(global->second);
  int64_t offset = 0;
  for (const PtxModule::Parameter& parameter : module_.parameters) {
    if (!parameter.is_tensor_map()) continue;
    if (parameter.name == name) return builder_.i64(offset);
    offset += sizeof(EncodedMap);
  }
  return {};
}

Value Names::special(std::string_view name) {
  ir::Builder& b = builder_;
  auto thread = [&] { return b.apply(Opcode::ThreadId, {}); };
  auto of_grid = [&](Opcode code, int axis) { return b.apply(code, {}, {{ir::Attr::Axis, axis}}); };
  if (name == "%laneid") return b.apply_constant(Opcode::URem, thread(), warp_size);
  if (name == "%warpid") return b.apply_constant(Opcode::UDiv, thread(), warp_size);
  if (name == "%smid") return b.apply_constant(Opcode::URem, of_grid(Opcode::ProgramId, 0), multiprocessors);
  if (name == "%globaltimer") {
    ir::Attributes attributes{{ir::Attr::Id, Extra::ReadTimer}, {ir::Attr::Impure, true}};
    return b.create({.code = Opcode::InlineAsm, .attributes = attributes}, {{ir::Scalar::I64}})[0];
  }
  if (name == "%dynamic_smem_size") return b.i32(b.function().shared_bytes);
  if (name == "%cluster_nctarank") return b.i32(module_.cluster);
  if (name == "%cluster_ctarank") return b.apply_constant(Opcode::URem, of_grid(Opcode::ProgramId, 0), module_.cluster);

  std::string_view stem = name.substr(0, name.size() - 1);
  int axis = name.back() - 'x', cluster = axis == 0 ? module_.cluster : 1;
  if (axis < 0 || axis > 2) return {};
  if (stem == "%tid.") return axis == 0 ? thread() : b.i32(0);
  if (stem == "%ntid.") return b.i32(axis == 0 ? module_.threads : 1);
  if (stem == "%ctaid.") return of_grid(Opcode::ProgramId, axis);
  if (stem == "%nctaid.") return of_grid(Opcode::NumPrograms, axis);
  if (stem == "%clusterid.") return b.apply_constant(Opcode::UDiv, of_grid(Opcode::ProgramId, axis), cluster);
  if (stem == "%nclusterid.") return b.apply_constant(Opcode::UDiv, of_grid(Opcode::NumPrograms, axis), cluster);
  return {};
}

}  // namespace tegula::simulator
