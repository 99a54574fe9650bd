#include "ir/verify.h"

#include <algorithm>
#include <vector>

#include "ir/op_form.h"
#include "ir/text.h"
#include "ir/type_rules.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Function& function)
      : function_(function), in_scope_(function.value_count()), seen_(function.op_count()) {}

  void run() {
    const Values& arguments = function_.block(Function::body()).arguments;
    if (arguments.size() != function_.parameters.size()) reject("the body's arguments are not the parameters");
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Parameter& parameter = function_.parameters[i];
      if (function_.type(arguments[i]).is_tile()) reject("parameter ", parameter.name, " is a tile");
      if (!is_power_of_two(parameter.divisibility))
        reject("the divisibility of ", parameter.name, " is no power of two");
      if (parameter.is_tensor_map && function_.level != Level::Thread) reject("a tensor map above the thread level");
    }
    check_block(Function::body());
    current_ = &function_.terminator(Function::body());
    if (!current_->operands.empty()) reject("the body yields values");
  }

 private:
  template <typename... Parts>
  [[noreturn]] void reject(const Parts&... parts) const {
    std::string message = concat("invalid ", name_of(function_.level), " IR of ", function_.name, ": ", parts...);
    if (current_) {
      std::vector<std::string> types;
      for (Value operand : current_->operands)
        types.push_back(operand.index < function_.value_count() ? concat(function_.type(operand)) : "?");
      message += concat("\n  ", print(function_, *current_), "\n  with operands (", join(types, ", "), ") at ",
                        function_.describe(current_->location));
    }
    throw Error(ErrorKind::Internal, std::move(message));
  }

  void define(Value value, BlockId block) {
    const Type& type = function_.type(value);
    if (std::ranges::any_of(type.shape, [](int32_t extent) { return extent <= 0; })) reject(type, " is empty");
    if (type.is_tile() && function_.level == Level::Thread) reject("the thread level has no tiles");
    if ((type.layout != 0 || type.storage != Storage::Registers) && function_.level != Level::Scheduled)
      reject(type, " belongs to the scheduled level");
    if (type.layout > function_.layouts.size()) reject(type, " names no layout");
    if (function_.block_of(value) != block) reject("a value thinks that it is in another block");
    in_scope_[value.index] = true;
  }

  void check_block(BlockId id) {
    const Block& block = function_.block(id);
    if (block.ops.empty()) reject("a block is empty");
    for (Value argument : block.arguments) define(argument, id);
    for (OpId inner : block.ops) {
      const Op& op = function_.op(inner);
      current_ = &op;
      if (seen_[inner.index]) reject("the op occurs twice");
      seen_[inner.index] = true;
      if (op.id != inner || op.block != id) reject("the op thinks that it is elsewhere");
      if (has_trait(op.code, Terminator) != (inner == block.ops.back())) reject("a block has one yield, at its end");
      check_op(op);
    }
    for (Value argument : block.arguments) in_scope_[argument.index] = false;
    for (OpId inner : block.ops)
      for (Value result : function_.op(inner).results) in_scope_[result.index] = false;
  }

  void check_op(const Op& op) {
    const OpForm& form = form_of(op.code);
    Level level = info(op.code).level;
    if (level != Level::Tile && level != function_.level) reject("the op belongs to the ", name_of(level), " level");
    if (form.takes_more_operands ? op.operands.size() < form.fixed_operands : op.operands.size() != form.fixed_operands)
      reject("the operands must be (", info(op.code).operands, ")");
    for (size_t i = 0; i < op.operands.size(); ++i)
      if (op.operands[i].index >= in_scope_.size() || !in_scope_[op.operands[i].index])
        reject("operand ", i, " is not in scope");
    check_attributes(op, form);
    if (op.location.line != 0 && op.location.file >= function_.files.size()) reject("the location names no file");

    if (has_trait(op.code, HasRegions) == op.regions.empty()) reject("the op has the wrong number of regions");
    for (BlockId region : op.regions) {
      if (region.index >= function_.block_count() || function_.block(region).owner != op.id)
        reject("a region belongs to another op");
      check_block(region);
      current_ = &op;
    }
    for (Value result : op.results) define(result, op.block);
    if (const char* error = find_type_error(function_, op)) reject(error);
  }

  void check_attributes(const Op& op, const OpForm& form) const {
    if (!op.text.empty() && !form.takes_text) reject("the op takes no text");
    const Attribute* previous = nullptr;
    for (const Attribute& item : op.attributes) {
      std::string_view key = info(item.key).text;
      if (!form.takes(item.key)) reject("the op takes no ", key);
      if (previous && previous->key == item.key && !form.takes_list(item.key)) reject(key, " is not a list");
      size_t choices = spellings_of(item.key).size();
      if (choices != 0 && static_cast<size_t>(item.value) >= choices) reject(key, " is out of range");
      previous = &item;
    }
  }

  const Function& function_;
  std::vector<uint8_t> in_scope_;
  std::vector<uint8_t> seen_;
  const Op* current_ = nullptr;
};

}  // namespace

void verify(const Function& function) { Verifier(function).run(); }

}  // namespace tegula::ir
