#pragma once

#include <functional>

#include "api/call.h"
#include "api/lookup_table.h"
#include "runtime/kernel.h"
#include "support/fork.h"

namespace tegula::api {

/// A kernel's code for one signature, loaded on one device.
class Variant {
 public:
  /// Gives the same kernel without guards. It is called when one first fails.
  using LoadGeneral = std::function<std::unique_ptr<runtime::Kernel>()>;

  Variant(std::vector<Form> forms, const compiler::Artifact& artifact, std::unique_ptr<runtime::Kernel> code,
          LoadGeneral load_general, runtime::LaunchMode mode, std::string identity);

  void launch(const Call& call) const;
  Preparation describe(const Call& call) const;

 private:
  /// Where one of the code's parameters comes from.
  struct Slot {
    uint32_t operand;
    frontend::DType dtype;
    bool read;
    bool written;
  };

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

/// A kernel that has variants. It remembers which one ran for each key, so that a warm launch is one look-up.
class Dispatcher : public Kernel {
 public:
  using Kernel::Kernel;

  void launch(const tegula_launch& launch) const final;
  Preparation prepare(const tegula_launch& launch) const final;

 protected:
  /// The variant for a key that is new. Several threads may ask at once.
  virtual std::shared_ptr<const Variant> choose(const Call& call) const = 0;

 private:
  const Variant& variant_for(const Call& call) const;

  mutable LookupTable<std::shared_ptr<const Variant>> chosen_;
};

}  // namespace tegula::api
