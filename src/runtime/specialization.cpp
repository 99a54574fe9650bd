#include "runtime/specialization.h"

namespace tegula::runtime {

Assumption Variants::weaken(size_t argument, Assumption known, Detail detail) const {
  if (detail == Detail::Fine || (!has_varied_[argument] && known == variants_[0][argument])) return known;
  return detail == Detail::Coarse && known >= Assumption::MultipleOf16 ? known : Assumption::Nothing;
}

std::optional<size_t> Variants::find(std::span<const Assumption> known) const {
  auto search = [&](Detail detail) -> std::optional<size_t> {
    for (size_t variant = 0; variant < variants_.size(); ++variant) {
      size_t same = 0;
      while (same < known.size() && variants_[variant][same] == weaken(same, known[same], detail)) ++same;
      if (same == known.size()) return variant;
    }
    return std::nullopt;
  };
  std::optional<size_t> found = search(Detail::Fine);
  if (!found && variants_.size() >= fine_bound) found = search(Detail::Coarse);
  if (!found && variants_.size() >= coarse_bound) found = search(Detail::None);
  return found;
}

Assumptions Variants::propose(std::span<const Assumption> known) const {
  Detail detail = variants_.size() < fine_bound     ? Detail::Fine
                  : variants_.size() < coarse_bound ? Detail::Coarse
                                                    : Detail::None;
  Assumptions assumed;
  for (size_t i = 0; i < known.size(); ++i) assumed.push_back(weaken(i, known[i], detail));
  return assumed;
}

void Variants::add(Assumptions assumed, std::span<const Assumption> known) {
  variants_.push_back(std::move(assumed));
  has_varied_.resize(known.size());
  for (size_t i = 0; i < known.size(); ++i)
    if (known[i] != variants_[0][i]) has_varied_[i] = true;
}

}  // namespace tegula::runtime
