#include "api/arguments.h"

#include <bit>

#include "api/devices.h"
#include "api/dtypes.h"
#include "api/errors.h"

namespace tegula::api {
namespace {

constexpr int deepest_tuple = 32;

/// What a copy points to.
struct Owner {
  tegula_argument argument;
  std::string text;
  tegula_descriptor descriptor;
  std::vector<tegula_argument> items;
  std::vector<std::shared_ptr<const void>> kept;
};

Constant copy_at_depth(const tegula_argument& argument, int depth) {
  auto owner = std::make_shared<Owner>(Owner{argument});
  owner->argument.name = nullptr;
  auto& value = owner->argument.value;
  if (argument.kind == TEGULA_STRING) {
    value.string = (owner->text = required(value.string, "the string")).c_str();
  } else if (argument.kind == TEGULA_DESCRIPTOR) {
    value.descriptor = &(owner->descriptor = *required(value.descriptor, "the descriptor"));
  } else if (argument.kind == TEGULA_TUPLE) {
    for (const tegula_argument& item : items_of(argument, depth)) {
      Constant copy = copy_at_depth(item, depth + 1);
      owner->items.push_back(*copy);
      owner->kept.push_back(std::move(copy));
    }
    value.items = owner->items.data();
  } else if (argument.kind == foreign_kind) {
    owner->kept.push_back(static_cast<const Foreign*>(value.address)->shared_from_this());
  }
  return {owner, &owner->argument};
}

[[noreturn]] void refuse_kind(tegula_argument_kind kind) {
  fail(ErrorKind::Argument, kind, " is not a kind of argument, such as TEGULA_INTEGER");
}

}  // namespace

std::span<const tegula_argument> items_of(const tegula_argument& tuple, int depth) {
  if (depth >= deepest_tuple) fail(ErrorKind::Argument, "tuples may be nested at most ", deepest_tuple, " deep");
  return list_of(tuple.value.items, tuple.size, "the list of a tuple's items");
}

uint64_t base_of(const tegula_argument& array) {
  return address_of(array.kind == TEGULA_POINTER ? array.value.address
                                                 : required(array.value.descriptor, "the descriptor")->base);
}

Constant own_copy(const tegula_argument& argument) { return copy_at_depth(argument, 0); }

void append_value(Key& key, const tegula_argument& argument, int depth) {
  auto start = [&](uint64_t detail) { key.push_back(detail << 8 | static_cast<uint8_t>(argument.kind + 1)); };
  switch (argument.kind) {
    case TEGULA_NONE: return start(0);
    case TEGULA_BOOL: return start(argument.value.integer != 0);
    case TEGULA_INTEGER: start(exceeds_int64(argument)); return key.push_back(argument.value.integer);
    case TEGULA_FLOAT: start(0); return key.push_back(std::bit_cast<uint64_t>(argument.value.real));
    case TEGULA_POINTER:
    case TEGULA_DESCRIPTOR:
    case TEGULA_DTYPE: return start(static_cast<uint32_t>(argument.dtype));
    case TEGULA_STRING: start(0); return launch::append_letters(key, required(argument.value.string, "the string"));
    case TEGULA_TUPLE:
      start(argument.size);
      for (const tegula_argument& item : items_of(argument, depth)) append_value(key, item, depth + 1);
      return;
    case foreign_kind: key.push_back(launch::first_launch_tag - 1); return key.push_back(argument.size);
    default: refuse_kind(argument.kind);
  }
}

bool same_value(const tegula_argument& a, const tegula_argument& b) {
  Key first, second;
  append_value(first, a);
  append_value(second, b);
  return first == second;
}

std::string spell(const tegula_argument& argument, int depth) {
  switch (argument.kind) {
    case TEGULA_NONE: return "None";
    case TEGULA_BOOL: return argument.value.integer ? "True" : "False";
    case TEGULA_INTEGER:
      return exceeds_int64(argument) ? concat(static_cast<uint64_t>(argument.value.integer))
                                     : concat(argument.value.integer);
    case TEGULA_FLOAT: return launch::spell_real(argument.value.real);
    case TEGULA_POINTER: return spell(dtype_of(argument.dtype).pointer());
    case TEGULA_DESCRIPTOR: return concat("tensordesc<", spell(dtype_of(argument.dtype)), ">");
    case TEGULA_DTYPE: return spell(dtype_of(argument.dtype));
    case TEGULA_STRING: return concat("'", required(argument.value.string, "the string"), "'");
    case TEGULA_TUPLE: {
      std::vector<std::string> items;
      for (const tegula_argument& item : items_of(argument, depth)) items.push_back(spell(item, depth + 1));
      return concat("(", join(items, ", "), ")");
    }
    case foreign_kind: return "<object>";
    default: refuse_kind(argument.kind);
  }
}

}  // namespace tegula::api
