// Which unit computes each dot, and what kept it from a faster one.

#include "gpu/dots/instructions.h"
#include "gpu/dots/square_dots.h"
#include "gpu/explain/survey.h"
#include "support/text.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// Whether a loop goes on to other work before the dot has finished.
bool runs_on(const Survey& survey, const Op& source) {
  bool found = false;
  survey.after.walk([&](const Op& dot) {
    if (dot.code != Opcode::DotAsync || dot.location != source.location) return;
    for (OpId id : survey.after.block(dot.block).ops)
      found |= survey.after.op(id).code == Opcode::DotWait && survey.after.op(id).get(Attr::Count) > 0;
  });
  return found;
}

Miss miss_of(const DotObstacle& obstacle, std::string_view form) {
  return {std::string(form), std::string(obstacle.reason), std::string(obstacle.advice)};
}

}  // namespace

void explain_dots(const Survey& survey, std::vector<Remark>& remarks) {
  bool is_square = survey.target.has_square_dots;
  survey.before.walk([&](const Op& dot) {
    if (dot.code != Opcode::Dot) return;
    Remark remark{.location = dot.location};
    if (const Op* started = survey.became(dot, Opcode::DotAsync)) {
      bool from_registers = survey.after.type(started->operands[0]).storage == Storage::Registers;
      remark.outcome = concat("wgmma, with ", from_registers ? "one operand in registers" : "operands in shared memory",
                              runs_on(survey, dot) ? "; the loop goes on while it runs" : "");
    } else if (auto obstacle = is_square ? obstacle_to_square_dots(survey.before, dot, survey.target)
                                         : obstacle_to_tensor_cores(survey.before, dot)) {
      remark.outcome = "multiply-adds, with operands in shared memory";
      remark.misses.push_back(miss_of(*obstacle, is_square ? "matrix cores" : "tensor cores"));
    } else if (is_square) {
      const Op* placed = survey.became(dot, Opcode::Dot);
      int64_t rows = placed->get(Attr::InstructionRows);
      remark.outcome = concat("mfma ", rows, 'x', rows, 'x',
                              elements_per_lane(survey.after, *placed, survey.target) * survey.team.lanes / rows,
                              " on ", survey.after.type(placed->operands[0]).element);
    } else {
      remark.outcome = "mma.sync";
      auto why_not_groups = obstacle_to_groups(survey.before, dot, survey.team);
      if (survey.target.has_group_dots && why_not_groups) remark.misses.push_back(miss_of(*why_not_groups, "wgmma"));
    }
    remarks.push_back(remark);
  });
}

}  // namespace tegula::gpu
