#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/text.h"
#include "ir/verify.h"
#include "support/error.h"

namespace tegula {

inline ir::Function parse_verified(std::string_view text) {
  ir::Function function = ir::parse(text);
  ir::verify(function);
  return function;
}

/// The message of the error that `action` throws; empty if it throws none.
template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

inline uint64_t address_of(const void* data) { return reinterpret_cast<uint64_t>(data); }

}  // namespace tegula
