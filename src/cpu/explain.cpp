#include "cpu/explain.h"

#include "analysis/effects.h"
#include "analysis/views.h"
#include "support/text.h"

namespace tegula::cpu {
namespace {

using namespace ir;

Remark explain_access(analysis::IndexForms& forms, const analysis::Facts& facts, const Op& access) {
  const Type& type = forms.function().type(access.operands[2]);
  if (type.elements() == 1) return {access.location, "scalar"};
  if (access.code != Opcode::Load && access.code != Opcode::Store) return {access.location, "one element at a time"};
  int bytes = byte_width(type.element);
  std::optional<analysis::View> view = analysis::view_of(forms, access);
  bool is_strided = false;
  for (int axis = type.rank() - 1; axis >= 0; --axis) {
    if (type.shape[axis] == 1) continue;
    if (view) analysis::straighten(forms, *view, axis);
    bool is_even = view && view->axes[axis].gathered.is_zero();
    if (facts.of(access.operands[0]).axes[axis].step == bytes || (is_even && view->axes[axis].stride == bytes))
      return {access.location, concat("whole vectors along axis ", axis)};
    is_strided |= is_even;
  }
  std::string form = access.code == Opcode::Load ? "gather" : "scatter";
  if (is_strided)
    return {access.location,
            form + ", unless a stride turns out to be small",
            {{"whole vectors", "no axis is known to be contiguous",
              "make the array contiguous along one of the tile's axes"}}};
  return {access.location,
          form + ", unless a vector's addresses turn out to be adjacent",
          {{"whole vectors", "its indices are not known to be evenly spaced"}}};
}

}  // namespace

Explanation explain(const Function& function, const Target& target) {
  Explanation explanation{.guards = {"none: the code tests what it needs as it runs"}};
  explanation.schedule = {concat(target.name, ", with vectors of ", 4 * target.lanes, " bytes"),
                          analysis::communicates(function)
                              ? "programs may wait for one another, so threads claim them one by one"
                              : "threads claim programs in shares"};
  analysis::Facts facts(function);
  analysis::IndexForms forms(function, facts);
  function.walk([&](const Op& op) {
    if (info(op.code).rule == TypeRule::Memory) explanation.remarks.push_back(explain_access(forms, facts, op));
    if (op.code == Opcode::Dot)
      explanation.remarks.push_back({op.location, "a micro-kernel on packed operands, with its sums in registers"});
    if (op.code == Opcode::Call)
      explanation.remarks.push_back({op.location, concat(op.text, " from the host's library, once per element")});
  });
  return explanation;
}

}  // namespace tegula::cpu
