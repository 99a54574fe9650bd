#include "passes/passes.h"

#include "ir/rewriter.h"

namespace tegula::passes {
namespace {

using namespace ir;

class GridAssumer : public Rewriter {
 public:
  GridAssumer(const Function& kernel, Grid grid) : Rewriter(kernel), grid_(grid) {}

 private:
  void rewrite(const Op& op) override {
    copy(op);
    if (op.code != Opcode::ProgramId) return;
    Value extent = builder.i32(grid_[op.get(Attr::Axis)]);
    builder.emit(Opcode::Assume, {builder.compare(Compare::Lt, mapped(op.result()), extent)});
  }

  Grid grid_;
};

}  // namespace

Function assume_grid(const Function& kernel, Grid grid) { return GridAssumer(kernel, grid).run(); }

}  // namespace tegula::passes
