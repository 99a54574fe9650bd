#pragma once

#include <string>
#include <vector>

#include "ir/function.h"

namespace tegula::ir {

/// Why an op did not take a faster form.
struct Miss {
  std::string form;
  std::string reason;
  std::string advice;  ///< What the user could change; may be empty.

  friend bool operator==(const Miss&, const Miss&) = default;
};

/// What became of one op, in words.
struct Remark {
  Location location;
  std::string outcome;
  std::vector<Miss> misses;
  std::string subject;  ///< Only for work that the back end added; otherwise it is the op at the location.
};

/// A back end's account of one kernel. It tells ops apart by their locations, so no two may share one.
struct Explanation {
  std::vector<std::string> schedule;
  std::vector<std::string> guards;
  std::vector<Remark> remarks;
};

}  // namespace tegula::ir
