#include <elf.h>

#include <algorithm>
#include <cstring>

#include "bundle/bundle.h"
#include "runtime/kernel.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::bundle {
namespace {

using api::Form;

void expect(bool holds, const char* what) {
  if (!holds) fail(ErrorKind::Argument, what, " makes no sense");
}

/// Returns how many of the code's parameters it accounts for.
size_t check_form(const Form& form) {
  expect(is_power_of_two(form.divisibility) && form.divisibility <= 16, "a divisibility");
  switch (form.kind) {
    case Form::Kind::Runtime: return 1;
    case Form::Kind::One:
    case Form::Kind::Constexpr: return 0;
    case Form::Kind::Descriptor:
      expect(!form.block_shape.empty() && form.block_shape.size() <= ir::max_tensor_rank, "a descriptor's rank");
      return 1 + 2 * form.block_shape.size();
    case Form::Kind::Tuple: break;
  }
  size_t count = 0;
  for (const Form& item : form.items) count += check_form(item);
  return count;
}

void check_term(const ir::Term& term, size_t position, size_t parameters) {
  using enum ir::Term::Kind;
  expect(term.kind <= And && term.bits >= 1 && term.bits <= 64, "a term");
  if (term.kind == Argument || term.kind == GridExtent)
    expect(term.number >= 0 && term.number < (term.kind == Argument ? parameters : 3), "a term's argument or axis");
  else if (term.kind != Constant)
    expect(term.lhs < position && term.rhs < position, "a term's operand");
}

void check_recipe(const ir::LaunchRecipe& recipe, size_t parameters) {
  auto is_term = [&](uint16_t term) { return term < recipe.terms.size(); };
  expect(recipe.pieces >= 1 && std::ranges::min(recipe.merged) >= 1, "a re-tiling");
  size_t arguments = parameters + (recipe.merges() ? recipe.merged.size() : 0);
  for (size_t i = 0; i < recipe.terms.size(); ++i) check_term(recipe.terms[i], i, arguments);
  for (const ir::RangeGuard& guard : recipe.range_guards) expect(is_term(guard.term), "a guard's term");
  for (ir::DisjointGuard guard : recipe.disjoint_guards)
    expect(guard.first < parameters && guard.second < parameters, "a guard's argument");
  for (const ir::TensorMapRecipe& map : recipe.tensor_maps) {
    expect(map.rank >= 1 && map.rank <= ir::max_tensor_rank, "a tensor map's rank");
    expect(is_term(map.address) && std::ranges::all_of(std::span(map.extents).first(map.rank), is_term) &&
               std::ranges::all_of(std::span(map.strides).first(map.rank - 1), is_term),
           "a tensor map's term");
  }
  expect(recipe.cluster >= 1, "a cluster's size");
  expect(!recipe.draws_tickets || (recipe.persistent && !recipe.tensor_maps.empty()), "the drawing of tickets");
}

/// Drivers take a binary without its size, and believe its header.
void check_binary(std::string_view binary) {
  Elf64_Ehdr header{};
  expect(binary.starts_with(ELFMAG) && binary.size() >= sizeof header, "a binary");
  std::memcpy(&header, binary.data(), sizeof header);
  auto fits = [&](uint64_t offset, uint64_t size) { return offset <= binary.size() && size <= binary.size() - offset; };
  expect(fits(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize) &&
             fits(header.e_phoff, uint64_t{header.e_phnum} * header.e_phentsize),
         "a binary's header");
}

void check_gpu_code(const GpuCode& code, size_t parameters) {
  expect(code.threads >= 1 && code.threads <= 1024 && code.shared_bytes >= 0, "a block's size");
  if (!code.binary.empty() || code.ptx.empty()) check_binary(code.binary);
  check_recipe(code.recipe, parameters);
}

void check_gpu_codes(const Build& build, size_t parameters) {
  expect(build.gpu_codes.size() == 1 || build.gpu_codes.size() == 2, "the number of a target's binaries");
  expect(!runtime::has_guards(build.gpu_codes.back().recipe), "a guard with nothing to fall back on");
  for (const GpuCode& code : build.gpu_codes) check_gpu_code(code, parameters);
  for (const RetiledCode& retiled : build.retilings) check_gpu_code(retiled.code, parameters);
}

void check_image(const cpu::Image& image, size_t parameters) {
  constexpr uint64_t largest_arena = uint64_t{1} << 40;
  expect(image.entry < image.bytes.size(), "an entry point");
  for (const cpu::Image::Import& import : image.imports)
    expect(uint64_t{import.offset} + sizeof(uint64_t) <= image.bytes.size(), "an import's offset");
  const cpu::abi::Description& description = image.description;
  expect(description.parameters == parameters && description.arena_bytes <= largest_arena &&
             description.operand_sites <= cpu::abi::most_operand_sites,
         "a program's description");
}

void check_variant(const Kernel& kernel, const Variant& variant) {
  expect(variant.forms.size() == kernel.parameters.size(), "a signature's length");
  size_t parameters = 0;
  for (size_t i = 0; i < variant.forms.size(); ++i) {
    expect(!kernel.parameters[i].is_constexpr || variant.forms[i].kind == Form::Kind::Constexpr, "a constant");
    parameters += check_form(variant.forms[i]);
  }
  for (const Build& build : variant.builds) {
    expect(build.effects.size() == parameters && parameters <= UINT16_MAX, "the number of parameters");
    if (build.is_for_cpu())
      check_image(build.image, parameters);
    else
      check_gpu_codes(build, parameters);
  }
}

}  // namespace

void check(const Bundle& bundle) {
  for (const Kernel& kernel : bundle.kernels)
    for (const Variant& variant : kernel.variants) check_variant(kernel, variant);
}

}  // namespace tegula::bundle
