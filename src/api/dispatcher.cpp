#include "api/dispatcher.h"

#include "api/devices.h"
#include "support/error.h"

namespace tegula::api {

Variant::Variant(std::vector<Form> forms, const compiler::Artifact& artifact, std::unique_ptr<runtime::Kernel> code,
                 LoadGeneral load_general, runtime::LaunchMode mode, std::string identity)
    : forms_(std::move(forms)),
      code_(std::move(code)),
      load_general_(std::move(load_general)),
      mode_(mode),
      identity_(std::move(identity)) {
  uint32_t operand = 0;
  for (const Form& form : forms_) add_slots(form, operand);
  TEGULA_ASSERT(slots_.size() == artifact.parameters.size());
  for (size_t i = 0; i < slots_.size(); ++i) {
    slots_[i].read = artifact.parameters[i].read;
    slots_[i].written = artifact.parameters[i].written;
  }
}

void Variant::add_slots(const Form& form, uint32_t& operand) {
  switch (form.kind) {
    case Form::Kind::Runtime: slots_.push_back({operand++, form.dtype}); break;
    case Form::Kind::One: ++operand; break;
    case Form::Kind::Constexpr: break;
    case Form::Kind::Tuple:
      for (const Form& item : form.items) add_slots(item, operand);
      break;
    case Form::Kind::Descriptor:
      slots_.push_back({operand++, form.dtype.pointer()});
      for (frontend::DType dtype : {frontend::int32, frontend::int64})
        for (size_t axis = 0; axis < form.block_shape.size(); ++axis) slots_.push_back({operand++, dtype});
      break;
  }
}

std::unique_ptr<Shortcut> Variant::launch(const Call& call, bool wants_shortcut) const {
  SmallVector<uint64_t, 48> words;
  for (const Slot& slot : slots_) {
    if (slot.written) call.check_writable(call.operands[slot.operand]);
    words.push_back(call.word_of(call.operands[slot.operand], slot.dtype));
  }
  runtime::Launch launch{words, {}, call.grid(), address_of(call.launch.stream), mode_};
  if (try_launch(*code_, call, launch)) return wants_shortcut ? Shortcut::make(call, slots_, *code_, launch) : nullptr;
  TEGULA_ASSERT(try_launch(general(), call, launch));
  return nullptr;
}

bool Variant::try_launch(const runtime::Kernel& code, const Call& call, runtime::Launch launch) const {
  if (code.storage_needed().empty()) return code.launch(launch);
  SmallVector<runtime::Storage, 48> storage;
  for (const Slot& slot : slots_)
    storage.push_back(slot.dtype.is_pointer() ? storage_of(*call.operands[slot.operand].source)
                                              : runtime::Storage{0, 0});
  launch.storage = storage;
  return code.launch(launch);
}

const runtime::Kernel& Variant::general() const {
  if (!has_general_) {
    std::lock_guard lock(mutex_);
    if (!general_) general_ = load_general_();
    has_general_ = true;
  }
  return *general_;
}

Preparation Variant::describe(const Call& call) const {
  Preparation preparation{.identity = identity_};
  for (const Slot& slot : slots_)
    if (slot.dtype.is_pointer() && (slot.read || slot.written)) {
      const Operand& operand = call.operands[slot.operand];
      if (slot.written) call.check_writable(operand);
      const char* name = call.kernel.parameters[operand.parameter].name.c_str();
      preparation.accesses.push_back({tegula_named(name, *operand.source), slot.read, slot.written});
    }
  return preparation;
}

const Variant& Dispatcher::variant_for(const Call& call) const {
  const auto* known = chosen_.find(call.key());
  return known ? **known : *chosen_.add(call.key(), choose(call));
}

void Dispatcher::launch(const tegula_launch& launch) const {
  if (!take_shortcut(launch)) launch_in_full(launch);
}

[[gnu::noinline]] void Dispatcher::launch_in_full(const tegula_launch& launch) const {
  Call call(*this, launch);
  std::unique_ptr<Shortcut> shortcut = variant_for(call).launch(call, !shortcuts_.back());
  if (!shortcut) return;
  std::lock_guard lock(shortcuts_mutex_);
  // Another thread may have added the last, or the same.
  if (shortcuts_.back() || std::ranges::any_of(kept_shortcuts_, [&](auto& kept) { return kept->suits(launch); }))
    return;
  kept_shortcuts_.push_back(std::move(shortcut));
  shortcuts_[kept_shortcuts_.size() - 1] = kept_shortcuts_.back().get();
}

Preparation Dispatcher::prepare(const tegula_launch& launch) const {
  Call call(*this, launch);
  return variant_for(call).describe(call);
}

}  // namespace tegula::api
