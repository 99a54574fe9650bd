#pragma once

#include "standalone/python/interpreter.h"

// The functions and modules of Python and its libraries that definitions of kernels use.
namespace tegula::standalone {

using Values = std::span<const Value>;

std::span<const NativeEntry> python_builtins();
std::span<const NativeEntry> container_methods();
std::span<const NativeEntry> text_functions();
std::span<const NativeEntry> library_functions();

/// A function from one of the tables above, with its first arguments bound.
std::optional<Value> find_native(std::string_view name, std::vector<Value> bound = {});
/// A name that needs no import. Throws for one that only Python has.
std::optional<Value> find_python_builtin(std::string_view name);

/// Whether this is a module that can be imported wherever Tegula can.
bool is_known_library(std::string_view path);
/// Throws an `ImportError` if it is known not to exist.
Value import_library(std::string_view path);
/// Nothing if it is known not to exist.
std::optional<Value> library_member(Interpreter& interpreter, const std::string& path, std::string_view name);

int64_t integer_of(const Value& value);
const std::string& text_of(const Value& value);
/// As `str`, `repr` and `format`.
std::string to_text(Interpreter& interpreter, const Value& value);
std::string to_source(Interpreter& interpreter, const Value& value);
std::string format(Interpreter& interpreter, const Value& value, std::string_view specification);
/// One string for each character of UTF-8.
std::vector<Value> characters_of(std::string_view text);
/// As `dict.update`.
void merge_into(Interpreter& interpreter, const Value& dict, const Value& pairs);
Value make_dict(const NamedValues& entries);
/// The entries of a dict whose keys are strings.
NamedValues entries_of(const Value& dict);
/// A `Config`'s constants and options.
NamedValues entries_of(Record& config);

}  // namespace tegula::standalone
