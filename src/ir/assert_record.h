#pragma once

#include <cstdint>
#include <string_view>

namespace tegula::ir {

/// What a failing assert writes on a GPU. The device may be lost afterwards, so the record lies in mapped host memory.
struct AssertRecord {
  uint32_t failed;  ///< Set last, to 1.
  uint32_t program_id[3];
  char message[1008];  ///< "file:line:column: text", ended by a zero.
};

/// A module that holds asserts has a 64-bit global of this name. The runtime stores the device address of an
/// `AssertRecord` there after loading the module; while it is null, an assert writes no record.
inline constexpr std::string_view assert_record_symbol = "tegula_assert_record";

}  // namespace tegula::ir
