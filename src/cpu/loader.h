#pragma once

#include <string_view>

#include "cpu/abi.h"

struct LLVMOrcOpaqueJITDylib;

namespace tegula::cpu {

/// An object linked into this process, and unloaded when this ends.
class LoadedObject {
 public:
  explicit LoadedObject(std::string_view object);
  LoadedObject(const LoadedObject&) = delete;
  LoadedObject& operator=(const LoadedObject&) = delete;
  ~LoadedObject();

  abi::Entry entry = nullptr;
  abi::Description description{};

 private:
  LLVMOrcOpaqueJITDylib* library_;
};

}  // namespace tegula::cpu
