#include "gpu/dots/passes.h"

#include <map>

#include "gpu/memory/shared_layout.h"
#include "gpu/schedule/rings.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

class OperandArranger : public Rewriter {
 public:
  OperandArranger(const Function& function, const Target& machine) : Rewriter(function), machine_(machine) {
    function.walk([&](const Op& op) {
      if (op.code == Opcode::FromShared)
        readers_.emplace(shared_origin(source, op.operands[0]).id,
                         before_turns(op.operands[0], source.layout_of(source.type(op.result()))));
    });
  }

 private:
  /// A layout of a view, as one of the tile that was stored.
  Layout before_turns(Value view, const Layout& layout) const {
    const Op* turn = source.definition(view, Opcode::Transpose);
    if (!turn) return layout;
    Value tile = turn->operands[0];
    return before_turns(tile, project(layout, source.type(view).shape, source.type(tile).shape,
                                      inverse_permutation(turn->attributes.list(Attr::Axes))));
  }

  void rewrite(const Op& op) override {
    Type type;
    if (auto reader = readers_.find(op.id); reader != readers_.end()) {
      const Type& tile = source.type(op.operands[0]);
      type = operand_type(target, tile, source.layout_of(tile), reader->second, machine_);
    } else if (op.code == Opcode::Transpose && source.type(op.result()).storage == Storage::Shared) {
      type = transposed_shared_type(target, builder.type(mapped(op.operands[0])), op.attributes.list(Attr::Axes));
    } else {
      return copy(op);
    }
    map(op.result(), builder.create(op.code, mapped(op.operands), type, op.attributes));
  }

  const Target& machine_;
  /// By `to_shared`: the layout of its first reader.
  std::map<OpId, Layout> readers_;
};

}  // namespace

Function arrange_operands(const Function& function, const Target& target) {
  return OperandArranger(function, target).run();
}

}  // namespace tegula::gpu
