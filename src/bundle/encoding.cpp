// The format is released: a change to what this file writes takes a new number, and the old ones must still be read.

#include <bit>

#include "api/dtypes.h"
#include "bundle/bundle.h"
#include "support/error.h"
#include "support/sha256.h"

namespace tegula::bundle {
namespace {

using api::Form;

constexpr std::string_view magic = "\x89TEGULA\n";
constexpr size_t digest_bytes = 64;
constexpr size_t header_bytes = magic.size() + 4 + 8 + digest_bytes;

static_assert(static_cast<int>(ir::Term::Kind::Below) == 3 && static_cast<int>(ir::Term::Kind::Add) == 5 &&
                  static_cast<int>(ir::Term::Kind::And) == 12 && static_cast<int>(Form::Kind::Descriptor) == 4 &&
                  ir::max_tensor_rank == 5,
              "these numbers are stored");

/// Writes fields or reads them, so that one description of each record serves both.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view input) : is_reading(true), rest(input) {}

  /// Little-endian, in the width of `Stored`.
  template <typename Stored, typename... Fields>
  void numbers(Fields&... fields) {
    ((fields = static_cast<Fields>(static_cast<Stored>(transfer(static_cast<uint64_t>(fields), sizeof(Stored))))), ...);
  }

  void text(std::string& field) {
    size_t size = field.size();
    numbers<uint32_t>(size);
    if (is_reading)
      field = take(size);
    else
      written += field;
  }

  template <typename List, typename Item>
  void list(List& items, const Item& item) {
    constexpr int deepest = 24;
    size_t count = items.size();
    numbers<uint32_t>(count);
    if (++depth_ > deepest) fail(ErrorKind::Argument, "its lists are nested too deeply");
    // Growing one item at a time keeps a false count from asking for more memory than the input accounts for.
    for (size_t index = 0; index < count; ++index) {
      if (is_reading) items.push_back({});
      item(items[index]);
    }
    --depth_;
  }

  const bool is_reading = false;
  uint32_t version = format;
  std::string_view rest;
  std::string written;

 private:
  std::string_view take(size_t count) {
    if (count > rest.size()) fail(ErrorKind::Argument, "a field runs past its end");
    std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  uint64_t transfer(uint64_t number, size_t width) {
    if (!is_reading) {
      for (size_t i = 0; i < width; ++i) written += static_cast<char>(number >> 8 * i);
      return number;
    }
    std::string_view bytes = take(width);
    number = 0;
    for (size_t i = 0; i < width; ++i) number |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
    return number;
  }

  int depth_ = 0;
};

void transfer(Archive& archive, frontend::DType& dtype) {
  constexpr size_t longest = 32;
  std::string spelling = api::spell(dtype);
  archive.text(spelling);
  std::optional<frontend::DType> known = spelling.size() > longest ? std::nullopt : frontend::parse_dtype(spelling);
  if (!known) fail(ErrorKind::Argument, "it names a type that does not exist");
  dtype = *known;
}

void transfer(Archive& archive, api::Constant& constant) {
  tegula_argument value = constant ? *constant : tegula_none();
  archive.numbers<uint8_t>(value.kind, value.dtype);
  if (!api::is_dtype(value.dtype) && (value.dtype != TEGULA_NO_DTYPE || value.kind == TEGULA_DTYPE))
    fail(ErrorKind::Argument, "it names a type that does not exist");
  std::string text;
  std::vector<api::Constant> kept;
  std::vector<tegula_argument> items;
  if (value.kind == TEGULA_BOOL || value.kind == TEGULA_INTEGER || value.kind == TEGULA_FLOAT) {
    auto bits = std::bit_cast<uint64_t>(value.value);
    archive.numbers<uint64_t>(bits);
    value.value = std::bit_cast<decltype(value.value)>(bits);
  } else if (value.kind == TEGULA_STRING) {
    if (constant) text = value.value.string;
    archive.text(text);
    value.value.string = text.c_str();
  } else if (value.kind == TEGULA_TUPLE) {
    for (const tegula_argument& item : api::items_of(value)) kept.push_back(api::own_copy(item));
    archive.list(kept, [&](api::Constant& item) {
      transfer(archive, item);
      items.push_back(*item);
    });
    value.value.items = items.data();
    value.size = items.size();
  } else if (value.kind != TEGULA_NONE && value.kind != TEGULA_DTYPE) {
    fail(ErrorKind::Argument, "it has a constant of no known kind");
  }
  constant = api::own_copy(value);
}

void transfer(Archive& archive, Form& form) {
  archive.numbers<uint8_t>(form.kind);
  switch (form.kind) {
    case Form::Kind::Constexpr: return transfer(archive, form.constant);
    case Form::Kind::Tuple: return archive.list(form.items, [&](Form& item) { transfer(archive, item); });
    case Form::Kind::Descriptor:
      archive.list(form.block_shape, [&](int32_t& extent) { archive.numbers<uint32_t>(extent); });
      archive.numbers<uint8_t>(form.pads_with_nan, form.rounds_to_tf32);
      [[fallthrough]];
    case Form::Kind::Runtime:
    case Form::Kind::One: transfer(archive, form.dtype); return archive.numbers<uint8_t>(form.divisibility);
  }
  fail(ErrorKind::Argument, "it has a parameter of no known kind");
}

void transfer(Archive& archive, api::Options& options) {
  std::vector<std::pair<std::string, int>> given;
  for (api::Option option : launch::number_options())
    if (std::optional<int> value = options.get(option)) given.emplace_back(row_of(option).name, *value);
  archive.list(given, [&](auto& entry) {
    archive.text(entry.first);
    archive.numbers<uint16_t>(entry.second);
    // No launch can name an option that this release does not know.
    if (auto option = launch::find_option(entry.first); option && row_of(*option).is_number())
      options.set(*option, entry.second);
  });
}

void transfer(Archive& archive, ir::LaunchRecipe& recipe) {
  // Naming every field makes a new one an error here.
  auto& [terms, range_guards, disjoint_guards, tensor_maps, persistent, cluster, draws_tickets, merged, pieces] =
      recipe;
  archive.list(terms, [&](ir::Term& term) {
    auto& [kind, bits, lhs, rhs, number] = term;
    archive.numbers<uint8_t>(kind, bits);
    archive.numbers<uint16_t>(lhs, rhs);
    archive.numbers<int64_t>(number);
  });
  archive.list(range_guards, [&](ir::RangeGuard& guard) {
    archive.numbers<uint16_t>(guard.term);
    archive.numbers<int64_t>(guard.least, guard.most);
  });
  archive.list(disjoint_guards,
               [&](ir::DisjointGuard& guard) { archive.numbers<uint16_t>(guard.first, guard.second); });
  archive.list(tensor_maps, [&](ir::TensorMapRecipe& map) {
    auto& [address, extents, strides, box, rank, element_bytes, swizzle_bytes] = map;
    archive.numbers<uint16_t>(address);
    for (uint16_t& term : extents) archive.numbers<uint16_t>(term);
    for (uint16_t& term : strides) archive.numbers<uint16_t>(term);
    for (uint32_t& extent : box) archive.numbers<uint32_t>(extent);
    archive.numbers<uint8_t>(rank, element_bytes, swizzle_bytes);
  });
  archive.numbers<uint8_t>(persistent, cluster);
  if (archive.version < 2) return;
  archive.numbers<uint8_t>(draws_tickets, merged[0], merged[1], merged[2]);
  archive.numbers<uint16_t>(pieces);
}

void transfer(Archive& archive, GpuCode& code) {
  for (std::string* field : {&code.entry, &code.binary, &code.ptx}) archive.text(*field);
  archive.numbers<uint32_t>(code.threads, code.shared_bytes);
  archive.numbers<uint8_t>(code.has_asserts);
  transfer(archive, code.recipe);
}

void transfer(Archive& archive, cpu::Image& image) {
  archive.text(image.bytes);
  archive.numbers<uint32_t>(image.entry);
  archive.list(image.imports, [&](cpu::Image::Import& import) {
    archive.text(import.symbol);
    archive.numbers<uint32_t>(import.offset);
    archive.numbers<uint8_t>(import.is_optional);
  });
  auto& [parameters, arena_bytes, work, communicates, operand_sites] = image.description;
  archive.numbers<uint64_t>(parameters, arena_bytes, work, communicates, operand_sites);
}

void transfer(Archive& archive, Build& build) {
  archive.text(build.target);
  archive.list(build.effects, [&](Build::Effects& each) { archive.numbers<uint8_t>(each.reads, each.writes); });
  if (build.is_for_cpu()) return transfer(archive, build.image);
  archive.list(build.gpu_codes, [&](GpuCode& code) { transfer(archive, code); });
  if (archive.version < 2) return;
  archive.list(build.retilings, [&](RetiledCode& retiled) {
    uint8_t crowd = retiled.scale.crowd;
    auto& [x, y, z] = retiled.scale.most_merged;
    archive.numbers<uint8_t>(crowd, x, y, z);
    retiled.scale.crowd = crowd;
    transfer(archive, retiled.code);
  });
}

void transfer(Archive& archive, Kernel& kernel) {
  archive.text(kernel.name);
  archive.list(kernel.parameters, [&](api::Parameter& parameter) {
    archive.text(parameter.name);
    bool has_default = parameter.default_value != nullptr;
    archive.numbers<uint8_t>(parameter.is_constexpr, has_default);
    if (has_default) transfer(archive, parameter.default_value);
  });
  archive.list(kernel.variants, [&](Variant& variant) {
    archive.list(variant.forms, [&](Form& form) { transfer(archive, form); });
    transfer(archive, variant.options);
    archive.list(variant.builds, [&](Build& build) { transfer(archive, build); });
  });
}

void transfer(Archive& archive, Bundle& bundle) {
  archive.text(bundle.release);
  archive.list(bundle.kernels, [&](Kernel& kernel) { transfer(archive, kernel); });
}

/// What follows the header, once that has vouched for it.
Archive body_of(std::string_view bytes) {
  if (bytes.empty()) fail(ErrorKind::Argument, " is empty");
  if (!bytes.starts_with(magic) && !magic.starts_with(bytes)) fail(ErrorKind::Argument, " is not a Tegula bundle");
  if (bytes.size() < header_bytes) fail(ErrorKind::Argument, " is truncated: it has only ", bytes.size(), " bytes");
  Archive header(bytes.substr(magic.size()));
  uint32_t version = 0;
  uint64_t size = 0;
  header.numbers<uint32_t>(version);
  header.numbers<uint64_t>(size);
  if (version > format)
    fail(ErrorKind::Argument, " has format ", version, ", but Tegula ", tegula_version(), " reads only up to format ",
         format, "; use a newer Tegula, or build the bundle with this one");
  std::string_view body = bytes.substr(header_bytes);
  bool is_intact = body.size() >= size && sha256(body.substr(0, size)) == header.rest.substr(0, digest_bytes);
  if (body.size() < size)
    fail(ErrorKind::Argument, " is truncated: it has ", bytes.size(), " of ", size + header_bytes, " bytes");
  if (version == 0 || !is_intact) fail(ErrorKind::Argument, " is corrupt: its checksum does not match");
  if (body.size() > size) fail(ErrorKind::Argument, " is corrupt: ", body.size() - size, " bytes follow its end");
  Archive archive(body);
  archive.version = version;
  return archive;
}

}  // namespace

std::string encode(Bundle bundle) {
  Archive body, header;
  transfer(body, bundle);
  uint32_t version = format;
  size_t size = body.written.size();
  header.numbers<uint32_t>(version);
  header.numbers<uint64_t>(size);
  return concat(magic, header.written, sha256(body.written), body.written);
}

Bundle decode(std::string_view bytes) {
  Archive archive = body_of(bytes);
  Bundle bundle;
  try {
    transfer(archive, bundle);
    if (!archive.rest.empty()) fail(ErrorKind::Argument, "its records end early");
    check(bundle);
  } catch (const Error& error) {
    fail(ErrorKind::Argument, " is corrupt: ", error.what());
  }
  return bundle;
}

}  // namespace tegula::bundle
