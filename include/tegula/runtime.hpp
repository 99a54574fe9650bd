// Tegula's C++20 API for running kernels, over runtime.h. A failure throws `tegula::Error`.
#pragma once

#include <array>

#include "runtime/arguments.hpp"

namespace tegula::inline v1 {

/// Copies are cheap and share what has been compiled. Any thread may use one.
class Kernel {
 public:
  /// Takes over the handle.
  explicit Kernel(tegula_kernel* handle) : handle_(handle, tegula_kernel_free) {}

  const char* name() const { return tegula_kernel_name(get()); }
  std::vector<std::string> parameter_names() const {
    std::vector<std::string> names;
    while (const char* name = tegula_kernel_parameter_name(get(), names.size())) names.emplace_back(name);
    return names;
  }

  /// Launches. On the CPU it returns when the kernel has ended, and on a GPU when it is queued.
  template <std::convertible_to<Argument>... Values>
  void operator()(const Grid& grid, Values&&... values) const {
    launch(grid, pack(values...));
  }
  template <std::convertible_to<Argument>... Values>
  void operator()(On on, const Grid& grid, Values&&... values) const {
    launch(grid, pack(values...), on);
  }
  /// The same for a list of arguments.
  void launch(const Grid& grid, std::span<const Argument> arguments, On on = {}) const {
    submit(grid, arguments, on, [&](const tegula_launch* launch) { return tegula_kernel_launch(get(), launch); });
  }

  /// The median seconds of a launch; see `tegula_kernel_time`.
  template <std::convertible_to<Argument>... Values>
  double time(const Grid& grid, Values&&... values) const {
    return time_launch(grid, pack(values...));
  }
  double time_launch(const Grid& grid, std::span<const Argument> arguments, On on = {}, int repeats = 0) const {
    double seconds = 0;
    submit(grid, arguments, on,
           [&](const tegula_launch* launch) { return tegula_kernel_time(get(), launch, repeats, &seconds); });
    return seconds;
  }

  /// Compiles and loads what a launch would, but runs nothing.
  void prepare(std::span<const Argument> arguments, On on = {}) const {
    submit(1, arguments, on, [&](const tegula_launch* launch) { return tegula_kernel_prepare(get(), launch); });
  }

  tegula_kernel* get() const { return handle_.get(); }

 private:
  /// Carries an exception of the grid's function past the library.
  struct GridCall {
    const Grid& grid;
    std::exception_ptr failure;
  };

  template <typename... Values>
  static std::array<Argument, sizeof...(Values)> pack(Values&... values) {
    return {Argument(values)...};
  }

  static tegula_error* evaluate_grid(void* context, const tegula_argument* arguments, size_t count, uint32_t* extents) {
    auto& [grid, failure] = *static_cast<GridCall*>(context);
    try {
      std::ranges::copy(grid.function_(Arguments({arguments, count})).extents_, extents);
      return nullptr;
    } catch (...) {
      failure = std::current_exception();
      return tegula_error_create(TEGULA_ERROR_ARGUMENT, "the grid's function failed");
    }
  }

  template <typename Use>
  static void submit(const Grid& grid, std::span<const Argument> arguments, On on, const Use& use) {
    GridCall call{grid, nullptr};
    auto [x, y, z] = grid.extents_;
    tegula_launch launch{internal::first_of(arguments),
                         arguments.size(),
                         {x, y, z},
                         grid.function_ ? evaluate_grid : nullptr,
                         &call,
                         on.device.get(),
                         on.stream};
    tegula_error* error = use(&launch);
    if (!call.failure) return check(error);
    tegula_error_free(error);
    std::rethrow_exception(call.failure);
  }

  std::shared_ptr<tegula_kernel> handle_;
};

/// The kernels of a bundle or a source file. They outlive it.
class Module {
 public:
  /// Takes over the handle.
  explicit Module(tegula_module* handle) : handle_(handle, tegula_module_free) {}

  std::vector<std::string> kernel_names() const {
    std::vector<std::string> names;
    while (const char* name = tegula_module_kernel_name(get(), names.size())) names.emplace_back(name);
    return names;
  }
  Kernel kernel(const std::string& name) const {
    tegula_kernel* kernel = nullptr;
    check(tegula_module_kernel(get(), name.c_str(), &kernel));
    return Kernel(kernel);
  }

  tegula_module* get() const { return handle_.get(); }

 private:
  std::shared_ptr<tegula_module> handle_;
};

/// A bundle holds machine code: load only those that you would trust as a shared library.
inline Module load_bundle(const std::string& path) {
  tegula_module* module = nullptr;
  check(tegula_bundle_load(path.c_str(), &module));
  return Module(module);
}

inline Module bundle_from_bytes(std::string_view bytes) {
  tegula_module* module = nullptr;
  check(tegula_bundle_from_bytes(bytes.data(), bytes.size(), &module));
  return Module(module);
}

}  // namespace tegula::inline v1
