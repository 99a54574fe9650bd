#include "ir/attributes.h"

namespace tegula::ir {
namespace {

constexpr AttrInfo table[] = {
#define ATTRIBUTE(name, text, spellings) {text, spellings},
#include "ir/attributes.def"
#undef ATTRIBUTE
};

}  // namespace

const AttrInfo& info(Attr key) { return table[static_cast<int>(key)]; }
std::span<const AttrInfo> all_attributes() { return table; }

Attributes::Attributes(std::initializer_list<Attribute> items) {
  for (const Attribute& item : items) set(item);
}

SmallVector<int32_t, 4> Attributes::list(Attr key) const {
  SmallVector<int32_t, 4> values;
  for (const Attribute& item : items_)
    if (item.key == key) values.push_back(static_cast<int32_t>(item.value));
  return values;
}

size_t Attributes::vacate(Attr key) {
  size_t place = 0;
  while (place < items_.size() && items_[place].key < key) ++place;
  while (place < items_.size() && items_[place].key == key) items_.erase_at(place);
  return place;
}

Attributes& Attributes::set(Attribute item) {
  size_t place = vacate(item.key);
  if (item.value != 0) items_.insert_at(place, item);
  return *this;
}

Attributes& Attributes::set_list(Attr key, std::span<const int32_t> values) {
  size_t place = vacate(key);
  for (int32_t value : values) items_.insert_at(place++, {key, value});
  return *this;
}

}  // namespace tegula::ir
