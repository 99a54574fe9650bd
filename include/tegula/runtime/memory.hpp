// Errors, devices and arrays.
#pragma once

#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "elements.hpp"

namespace tegula::inline v1 {

class Error : public std::runtime_error {
 public:
  Error(tegula_error_kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  tegula_error_kind kind() const { return kind_; }

 private:
  tegula_error_kind kind_;
};

/// Throws and frees what a function of the C API returned, unless that is null.
inline void check(tegula_error* error) {
  if (!error) return;
  std::unique_ptr<tegula_error, void (*)(tegula_error*)> owned(error, tegula_error_free);
  throw Error(tegula_error_get_kind(error), tegula_error_message(error));
}

/// Where a launch or a copy is queued; null is the default stream.
using Stream = tegula_stream;

class Device {
 public:
  explicit Device(tegula_device* handle) : handle_(handle) {}

  static Device cpu() { return Device(tegula_device_at(0)); }
  /// The first GPU, or the CPU if there is none.
  static Device best() { return find(nullptr); }
  /// By a name such as "cpu" or "cuda:1". Null asks for the best.
  static Device find(const char* name) {
    tegula_device* handle = nullptr;
    check(tegula_device_find(name, &handle));
    return Device(handle);
  }
  static std::vector<Device> all() {
    std::vector<Device> devices;
    while (tegula_device* handle = tegula_device_at(devices.size())) devices.emplace_back(handle);
    return devices;
  }

  const char* name() const { return tegula_device_name(handle_); }
  const char* model() const { return tegula_device_model(handle_); }
  const char* target() const { return tegula_device_target(handle_); }
  int processors() const { return tegula_device_processors(handle_); }
  void synchronize() const { check(tegula_device_synchronize(handle_)); }

  tegula_device* get() const { return handle_; }
  friend bool operator==(Device, Device) = default;

 private:
  tegula_device* handle_;
};

/// Elements in a device's memory that someone else owns. A kernel that is given the array must reach no others through
/// it.
template <Element T>
class Array {
 public:
  Array(Device device, T* data, size_t size) : device_(device), data_(data), size_(size) {}

  Device device() const { return device_; }
  T* data() const { return data_; }
  size_t size() const { return size_; }

  Array slice(size_t first, size_t count) const {
    if (first > size_ || count > size_ - first) throw Error(TEGULA_ERROR_ARGUMENT, "the slice does not fit the array");
    return {device_, data_ + first, count};
  }

 private:
  Device device_;
  T* data_;
  size_t size_;
};

/// An array that owns its memory.
template <Element T>
class Buffer {
 public:
  /// Of zeros.
  Buffer(Device device, size_t size) {
    if (size > SIZE_MAX / sizeof(T)) throw Error(TEGULA_ERROR_OUT_OF_RESOURCES, "the buffer is too large");
    tegula_buffer* handle = nullptr;
    check(tegula_buffer_allocate(device.get(), size * sizeof(T), &handle));
    handle_.reset(handle);
    array_ = {device, static_cast<T*>(tegula_buffer_address(handle)), size};
  }
  Buffer(Device device, std::span<const T> elements) : Buffer(device, elements.size()) { write(elements); }
  /// These leave the other one empty.
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    handle_ = std::move(other.handle_);
    array_ = std::exchange(other.array_, {other.device(), nullptr, 0});
    return *this;
  }

  Device device() const { return array_.device(); }
  T* data() const { return array_.data(); }
  size_t size() const { return array_.size(); }
  Array<T> array() const { return array_; }
  Array<T> slice(size_t first, size_t count) const { return array().slice(first, count); }

  /// These run after the stream's earlier work, and return when the copy is complete.
  void write(std::span<const T> from, size_t first = 0, Stream stream = nullptr) {
    check(tegula_buffer_write(get(), offset_of(first), from.data(), from.size_bytes(), stream));
  }
  void read(std::span<T> to, size_t first = 0, Stream stream = nullptr) const {
    check(tegula_buffer_read(get(), offset_of(first), to.data(), to.size_bytes(), stream));
  }
  std::vector<T> read(Stream stream = nullptr) const {
    std::vector<T> elements(size());
    read(elements, 0, stream);
    return elements;
  }

  tegula_buffer* get() const { return handle_.get(); }

 private:
  static size_t offset_of(size_t first) { return std::min(first, SIZE_MAX / sizeof(T)) * sizeof(T); }

  std::unique_ptr<tegula_buffer, void (*)(tegula_buffer*)> handle_{nullptr, tegula_buffer_free};
  Array<T> array_{Device(nullptr), nullptr, 0};
};

template <std::ranges::contiguous_range Range>
Buffer(Device, const Range&) -> Buffer<std::ranges::range_value_t<Range>>;

}  // namespace tegula::inline v1
