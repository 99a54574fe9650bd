#pragma once

#include "api/shortcut.h"
#include "launch/lookup_table.h"
#include "support/fork.h"

namespace tegula::api {

/// A kernel that has variants. It remembers which one ran for each key, so that a warm launch is one look-up,
/// and keeps shortcuts for the first few forms of launch.
class Dispatcher : public Kernel {
 public:
  /// A bundle's signatures may speak of multiples below 16.
  explicit Dispatcher(InterfaceOf interface, bool chooses_by_finer_alignment = false)
      : Kernel(std::move(interface)), chooses_by_finer_alignment_(chooses_by_finer_alignment) {}

  void launch(const tegula_launch& launch) const final;
  void prepare(const tegula_launch& launch) const final;

  /// Returns whether it was launched.
  bool take_shortcut(const tegula_launch& launch) const {
    if (launch::Diversion::is_any()) return false;
    for (const std::atomic<const Shortcut*>& place : shortcuts_) {
      const Shortcut* shortcut = place.load(std::memory_order_acquire);
      if (!shortcut) break;
      if (shortcut->launch(launch)) return true;
    }
    return false;
  }

 protected:
  /// The variant for a key that is new. Several threads may ask at once.
  virtual std::shared_ptr<const launch::Variant> choose(const Call& call) const = 0;

 private:
  const launch::Variant& variant_for(Call& call) const;
  void launch_in_full(const tegula_launch& launch) const;

  mutable std::array<std::atomic<const Shortcut*>, 8> shortcuts_{};
  mutable ForkSafeMutex shortcuts_mutex_;  ///< Guards adding one.
  mutable std::vector<std::unique_ptr<Shortcut>> kept_shortcuts_;
  mutable launch::LookupTable<std::shared_ptr<const launch::Variant>> chosen_;
  bool chooses_by_finer_alignment_;
};

}  // namespace tegula::api
