#include "passes/passes.h"

#include "ir/rewriter.h"

namespace tegula::passes {
namespace {

using namespace ir;

class Shifter : public Rewriter {
 public:
  explicit Shifter(const Function& kernel) : Rewriter(kernel) {
    for (const char* name : {"first_y", "first_z"}) firsts_.push_back(target.add_parameter({name}, Scalar::I32));
    for (const char* name : {"grid_y", "grid_z"}) extents_.push_back(target.add_parameter({name}, Scalar::I32));
  }

 private:
  void rewrite(const Op& op) override {
    copy(op);
    if ((op.code != Opcode::ProgramId && op.code != Opcode::NumPrograms) || op.get(Attr::Axis) == 0) return;
    auto later = op.get<size_t>(Attr::Axis) - 1;
    map(op.result(), op.code == Opcode::ProgramId ? builder.add(mapped(op.result()), firsts_[later]) : extents_[later]);
  }

  Values firsts_, extents_;
};

}  // namespace

Function shift_programs(const Function& kernel) { return Shifter(kernel).run(); }

}  // namespace tegula::passes
