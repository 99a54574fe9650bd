#pragma once

#include <tegula/runtime.h>

#include <string>

#include "launch/caller.h"

struct tegula_device {
  tegula::runtime::Device& device;
  std::string name;
  std::string target;
  tegula::launch::Place place;

  bool is_host() const { return place == tegula::launch::on_host; }
};

namespace tegula::api {

/// Memory of a device, freed when this ends.
class Allocation {
 public:
  Allocation(runtime::Device& device, size_t size) : device_(device), address_(device.allocate(size)), size_(size) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { device_.release(address_); }

  uint64_t address() const { return address_; }
  size_t size() const { return size_; }

 private:
  runtime::Device& device_;
  uint64_t address_;
  size_t size_;
};

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

}  // namespace tegula::api
