#include "analysis/dependences.h"

#include <algorithm>
#include <map>

namespace tegula::analysis {

using namespace ir;

namespace {

/// Propagates roots until nothing changes. Numbers take part, since an address or the distance between two may pass
/// through one; a plain number has no roots at all.
class Tracer {
 public:
  Tracer(const Function& function, std::vector<Roots>& roots) : function_(function), roots_(roots) {}

  void run() {
    const Values& arguments = function_.block(Function::body()).arguments;
    for (size_t i = 0; i < arguments.size(); ++i)
      if (is_pointer(arguments[i])) roots_[arguments[i].index].parameters = {static_cast<uint16_t>(i)};
    do {
      changed_ = false;
      addresses_.clear();
      function_.walk([&](const Op& op) { visit(op); });
    } while (changed_);
  }

 private:
  bool is_pointer(Value value) const { return function_.type(value).element == Scalar::Ptr; }
  bool is_plain(Value value) const { return roots_[value.index] == Roots(); }

  void lose_track(Value value) {
    changed_ |= !roots_[value.index].unknown;
    roots_[value.index].unknown = true;
  }

  void flow(Value from, Value to) {
    if (roots_[from.index].unknown) lose_track(to);
    SmallVector<uint16_t>& known = roots_[to.index].parameters;
    for (uint16_t parameter : roots_[from.index].parameters) {
      size_t place = std::ranges::lower_bound(known, parameter) - known.begin();
      if (place < known.size() && known[place] == parameter) continue;
      known.insert_at(place, parameter);
      changed_ = true;
    }
  }

  void visit(const Op& op) {
    switch (op.code) {
      case Opcode::For:
      case Opcode::While: return visit_loop(op);
      case Opcode::If:
        for (BlockId side : op.regions)
          for (size_t i = 0; i < op.results.size(); ++i) flow(function_.terminator(side).operands[i], op.results[i]);
        return;
      case Opcode::AddPtr: flow(op.operands[0], op.result()); return flow(op.operands[1], op.result());
      case Opcode::Bitcast:
        if (is_pointer(op.result()) && !is_address(op.operands[0])) lose_track(op.result());
        break;
      default: break;
    }
    bool keeps_pointers = info(op.code).rule == TypeRule::Shaping || op.code == Opcode::Hint ||
                          op.code == Opcode::ConvertLayout ||
                          (has_trait(op.code, Elementwise) && op.code != Opcode::Call);
    for (Value result : op.results) {
      if (is_pointer(result) && !keeps_pointers) lose_track(result);
      if (function_.type(result).element == Scalar::I1) continue;
      // What memory holds owes nothing to its address.
      for (Value operand : op.operands)
        if (!has_trait(op.code, Reads) || !is_pointer(operand)) flow(operand, result);
      for (BlockId region : op.regions)
        for (Value yielded : function_.terminator(region).operands) flow(yielded, result);
    }
    for (BlockId region : op.regions)
      for (Value argument : function_.block(region).arguments)
        if (is_pointer(argument)) lose_track(argument);
  }

  void visit_loop(const Op& loop) {
    bool counted = loop.code == Opcode::For;
    const Values& arguments = function_.block(loop.regions[0]).arguments;
    const Values& yields = function_.terminator(loop.regions[0]).operands;
    for (size_t i = 0; i < loop.results.size(); ++i) {
      flow(loop.operands[1 + i], arguments[counted + i]);
      flow(yields[!counted + i], arguments[counted + i]);
      flow(arguments[counted + i], loop.results[i]);
    }
  }

  /// Whether an integer is certainly a pointer that was cast, and then perhaps offset, aligned or rearranged.
  bool is_address(Value value) {
    auto known = addresses_.find(value);
    return known != addresses_.end() ? known->second : addresses_[value] = derives_from_address(value);
  }

  bool derives_from_address(Value value) {
    if (is_pointer(value)) return true;
    const Op* op = function_.definition(value);
    if (!op || is_plain(value)) return false;
    switch (op->code) {
      case Opcode::Add:
      case Opcode::And: return is_address(op->operands[0]) || is_address(op->operands[1]);
      case Opcode::Sub: return is_address(op->operands[0]) && is_plain(op->operands[1]);
      case Opcode::Select: return is_address(op->operands[1]) && is_address(op->operands[2]);
      case Opcode::Bitcast:
      case Opcode::Hint:
      case Opcode::Splat:
      case Opcode::Broadcast:
      case Opcode::Transpose:
      case Opcode::Reshape:
      case Opcode::ConvertLayout: return is_address(op->operands[0]);
      default: return false;
    }
  }

  const Function& function_;
  std::vector<Roots>& roots_;
  std::map<Value, bool> addresses_;  ///< For one round, since the roots grow.
  bool changed_ = false;
};

}  // namespace

Dependences::Dependences(const Function& function) : roots_(function.value_count()) { Tracer(function, roots_).run(); }

Roots Dependences::roots(Value pointer) const { return roots_[pointer.index]; }

bool is_fence(const Op& op) {
  switch (op.code) {
    case Opcode::Atomic:
    case Opcode::CompareExchange:
    case Opcode::Barrier:
    case Opcode::Fence: return true;
    case Opcode::InlineAsm: return op.get<bool>(Attr::Impure);
    default: return op.get<bool>(Attr::Volatile);
  }
}

}  // namespace tegula::analysis
