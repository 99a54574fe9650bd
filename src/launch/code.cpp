#include "launch/code.h"

namespace tegula::launch {

const compiler::Artifact& Code::compile_by(const Compile& compile) const {
  std::lock_guard lock(compiling_);
  if (!is_compiled()) artifact_ = compile();
  is_compiled_.store(true, std::memory_order_release);
  return artifact_;
}

const runtime::Kernel& Code::load(Place place, const Caller& caller) const {
  const uint64_t key[] = {static_cast<uint64_t>(place)};
  if (const Loaded* known = loaded_.find(key)) return *known->kernel;
  std::unique_ptr<runtime::Kernel> kernel;
  caller.stand_by([&] {
    kernel = load_ ? std::make_unique<runtime::Kernel>(artifact(), load_())
                   : std::make_unique<runtime::Kernel>(artifact(), device_at(place));
  });
  const Loaded& loaded = loaded_.add(key, {place, std::move(kernel)});
  latest_.store(&loaded, std::memory_order_release);
  return *loaded.kernel;
}

}  // namespace tegula::launch
