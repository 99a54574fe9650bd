#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ir/builder.h"
#include "passes/ptx/syntax.h"

namespace tegula::passes::ptx {

/// A value's bits as an integer of its width, or of another.
ir::Value bits_of(ir::Builder& builder, ir::Value value, int width = 0);
/// The low bits of a value, as a `type`.
ir::Value from_bits(ir::Builder& builder, ir::Value value, ir::Scalar type);
/// Values of one type side by side in an integer, the first lowest.
ir::Value join_parts(ir::Builder& builder, const ir::Values& parts);
ir::Value part_of(ir::Builder& builder, ir::Value word, int index, ir::Scalar type);

/// The registers of a piece of PTX. Each is a tile, since the code runs on every element at once.
class Registers {
 public:
  Registers(ir::Builder& builder, ir::Shape shape) : builder_(builder), shape_(std::move(shape)) {}

  /// A register or a literal; none if it is neither.
  ir::Value read(std::string_view name, ir::Scalar type);
  /// Only where `guard` holds, if there is one.
  void write(std::string_view name, ir::Value value, ir::Value guard = {});
  /// From now on, the first name stands for the second.
  void tie(std::string_view name, std::string_view other);
  /// Those that have been written, in an order that depends on their names alone.
  ir::Values all() const;
  void set_all(std::span<const ir::Value> values);

 private:
  std::string key_of(std::string_view name) const;

  ir::Builder& builder_;
  ir::Shape shape_;
  std::map<std::string, ir::Value> values_;
  std::map<std::string, std::string> ties_;
};

}  // namespace tegula::passes::ptx
