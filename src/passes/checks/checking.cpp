#include "passes/checks/checking.h"

#include "passes/checks/sampling.h"
#include "support/bits.h"
#include "support/text.h"

namespace tegula::passes {

using namespace ir;

namespace {

constexpr const char* storage_words[] = {"begin", "size", "history", "shift"};
/// A large tile is tested so many elements at a time, so that rare code does not take a GPU's registers.
constexpr int32_t piece = 128;

Value row_major_places(Builder& builder, const Type& type) {
  Value places = builder.integer(type, 0);
  for (int axis = 0; axis < type.rank(); ++axis)
    places = builder.add(builder.apply_constant(Opcode::Mul, places, type.shape[axis]),
                         builder.coordinate(type.shape, axis));
  return places;
}

}  // namespace

Checking::Checking(const Function& function, size_t own_parameters, std::vector<CheckSite>& sites)
    : Rewriter(function), own_parameters(own_parameters), sites_(sites) {
  if (function.parameters.size() > own_parameters) return;
  target.add_parameter({"check_record", alignof(CheckRecord)}, Scalar::Ptr);
  for (Value parameter : function.block(Function::body()).arguments)
    if (function.type(parameter).element == Scalar::Ptr)
      for (const char* word : storage_words)
        target.add_parameter({concat(function.parameters[function.position(parameter)].name, "_", word)}, Scalar::I64);
}

Checking::Storage Checking::storage_of(uint16_t parameter) const {
  const Values& all = target.block(Function::body()).arguments;
  size_t first = own_parameters + 1;
  for (size_t earlier = 0; earlier < parameter; ++earlier)
    if (target.type(all[earlier]).element == Scalar::Ptr) first += std::size(storage_words);
  return {all[first], all[first + 1], all[first + 2], all[first + 3]};
}

int64_t Checking::add_site(const Op& op, CheckSite site) {
  site.file = op.location.line != 0 ? source.files[op.location.file] : source.name;
  site.line = op.location.line;
  site.column = op.location.column;
  sites_.push_back(std::move(site));
  return std::ssize(sites_);
}

Value Checking::first_place(Value fails) {
  Type places = builder.type(fails).with(Scalar::I32);
  auto place_if = [&](Value holds, Value place) {
    return builder.select(holds, place, builder.integer(builder.type(place), INT32_MAX));
  };
  if (places.elements() <= piece || !can_sample(target, fails))
    return reduced(builder, Opcode::SMin, place_if(fails, row_major_places(builder, places)));
  auto scan_piece = [&](Value index, const Values& least) {
    Value start = builder.splat(builder.apply_constant(Opcode::Mul, index, piece), {piece});
    Value place = builder.apply_constant(Opcode::SMin, builder.add(start, builder.iota(piece)), places.elements() - 1);
    return Values{builder.apply(Opcode::SMin, {least[0], place_if(sample(builder, fails, place), place)})};
  };
  Value none = builder.integer({Scalar::I32, {piece}}, INT32_MAX);
  return reduced(builder, Opcode::SMin,
                 builder.loop(builder.i32(ceil_div(places.elements(), piece)), {none}, scan_piece)[0]);
}

Value Checking::element_at(Value tile, Value place) {
  if (can_sample(target, tile)) return sample(builder, tile, place);
  Value places = row_major_places(builder, builder.type(tile).with(Scalar::I32));
  Value is_there = builder.compare(Compare::Eq, places, spread(place, places));
  return reduced(builder, Opcode::Or, builder.select(is_there, tile, builder.integer(builder.type(tile), 0)));
}

Value Checking::report(int64_t site, CheckRecord::Kind kind, Value fails, Value value, Value other) {
  if (constant_bits(target, fails) == 0) return builder.boolean(true);
  Value first = first_place(fails);
  Value is_faulty = differs(first, INT32_MAX);
  builder.when(is_faulty, [&] {
    Values words{builder.i64(kind)};
    for (int axis = 0; axis < 3; ++axis)
      words.push_back(widened(builder.apply(Opcode::ProgramId, {}, {{Attr::Axis, axis}})));
    words.append(Values{element_at(value, first), element_at(other, first)});
    Value earlier =
        builder.apply(Opcode::CompareExchange, {record(), builder.boolean(true), builder.i64(site), builder.i64(0)});
    Value is_earliest = builder.logical_not(differs(earlier, 0));
    for (size_t i = 0; i < words.size(); ++i)
      builder.emit(Opcode::Store,
                   {builder.add_ptr(record(), builder.i32(1 + i), sizeof(int64_t)), is_earliest, words[i]});
  });
  return builder.logical_not(is_faulty);
}

Value Checking::has_failed() {
  return differs(builder.apply(Opcode::Load, {record(), builder.boolean(true), builder.i64(0)}, {{Attr::Volatile, 1}}),
                 0);
}

Value Checking::widened(Value value) {
  Scalar element = builder.type(value).element;
  return element == Scalar::Ptr ? builder.cast(Opcode::Bitcast, value, Scalar::I64)
                                : builder.resize(value, Scalar::I64, element != Scalar::I1);
}

Value Checking::differs(Value value, int64_t number) {
  return builder.compare(Compare::Ne, value, builder.integer(builder.type(value), number));
}

bool Checking::is_in_combiner(const Op& op) const {
  for (OpId owner = source.block(op.block).owner; owner; owner = source.block(source.op(owner).block).owner)
    if (info(source.op(owner).code).rule == TypeRule::Reduction) return true;
  return false;
}

}  // namespace tegula::passes
