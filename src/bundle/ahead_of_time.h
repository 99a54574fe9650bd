#pragma once

#include <tegula/tegula.h>

#include "api/kernel.h"

// Compiling for a signature and a named target; tegula.h describes both.
namespace tegula::bundle {

std::string compile_to(tegula_output output, const api::Kernel& kernel, std::string_view signature,
                       std::string_view target);

struct VariantRequest {
  const api::Kernel* kernel;
  std::string signature;
};

/// The bytes of a bundle that holds each variant for each target.
std::string build_bundle(std::span<const VariantRequest> variants, std::span<const std::string> targets);

}  // namespace tegula::bundle
