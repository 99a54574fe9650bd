#pragma once

#include <functional>

#include "api/lookup_table.h"
#include "api/shortcut.h"
#include "support/fork.h"

namespace tegula::api {

/// A kernel's code for one signature, loaded on one device.
class Variant {
 public:
  /// Gives the same kernel without guards. It is called when one first fails.
  using LoadGeneral = std::function<std::unique_ptr<runtime::Kernel>()>;

  Variant(std::vector<Form> forms, const compiler::Artifact& artifact, std::unique_ptr<runtime::Kernel> code,
          LoadGeneral load_general, runtime::LaunchMode mode, std::string identity);

  /// If asked to, it gives a shortcut for such launches, where there can be one.
  std::unique_ptr<Shortcut> launch(const Call& call, bool wants_shortcut) const;
  Preparation describe(const Call& call) const;

 private:
  void add_slots(const Form& form, uint32_t& operand);
  bool try_launch(const runtime::Kernel& code, const Call& call, runtime::Launch launch) const;
  const runtime::Kernel& general() const;

  std::vector<Form> forms_;  ///< Keeps alive the objects that keys name by address.
  std::vector<Slot> slots_;
  std::unique_ptr<runtime::Kernel> code_;
  LoadGeneral load_general_;
  runtime::LaunchMode mode_;
  std::string identity_;
  mutable ForkSafeMutex mutex_;  ///< Guards the making of the two below.
  mutable std::unique_ptr<runtime::Kernel> general_;
  mutable std::atomic<bool> has_general_ = false;
};

/// A kernel that has variants. It remembers which one ran for each key, so that a warm launch is one look-up,
/// and keeps shortcuts for the first few forms of launch.
class Dispatcher : public Kernel {
 public:
  using Kernel::Kernel;

  void launch(const tegula_launch& launch) const final;
  Preparation prepare(const tegula_launch& launch) const final;

  /// Returns whether it was launched.
  bool take_shortcut(const tegula_launch& launch) const {
    for (const std::atomic<const Shortcut*>& place : shortcuts_) {
      const Shortcut* shortcut = place.load(std::memory_order_acquire);
      if (!shortcut) break;
      if (shortcut->launch(launch)) return true;
    }
    return false;
  }

 protected:
  /// The variant for a key that is new. Several threads may ask at once.
  virtual std::shared_ptr<const Variant> choose(const Call& call) const = 0;

 private:
  const Variant& variant_for(const Call& call) const;
  void launch_in_full(const tegula_launch& launch) const;

  mutable std::array<std::atomic<const Shortcut*>, 8> shortcuts_{};
  mutable ForkSafeMutex shortcuts_mutex_;  ///< Guards adding one.
  mutable std::vector<std::unique_ptr<Shortcut>> kept_shortcuts_;
  mutable LookupTable<std::shared_ptr<const Variant>> chosen_;
};

}  // namespace tegula::api
