#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/function.h"

namespace tegula::nvidia {

/// What a failing assert writes before it traps. A trap ends the CUDA context, so the record lies in mapped host
/// memory.
struct AssertRecord {
  uint32_t failed;  ///< Set last, to 1.
  uint32_t program_id[3];
  char message[1008];  ///< "file:line:column: text", ended by a zero.
};

/// A module that holds asserts has a 64-bit global of this name. The runtime stores the device address of an
/// `AssertRecord` there after loading the module; while it is null, an assert writes no record.
inline constexpr std::string_view assert_record_symbol = "tegula_assert_record";

struct PtxOptions {
  int capability = 90;    ///< 90 prints for sm_90a, which runs on that generation alone; others run on later ones too.
  int max_registers = 0;  ///< `.maxnreg`; 0 for none.
  bool fp_fusion = true;
};

/// The name of a kernel's entry in its module: its own, unless PTX does not allow that.
std::string entry_name(std::string_view kernel_name);

/// "sm_80", "sm_90a".
std::string architecture_name(int capability);

/// A whole PTX module for a function of the thread level. Its shared memory is dynamic, and its parameters are the
/// function's, each of its type's size (an i1 takes a byte, a tensor map 128).
std::string print_ptx(const ir::Function& function, const PtxOptions& options);

}  // namespace tegula::nvidia
