#pragma once

#include <optional>

#include "bindings/arrays.h"
#include "support/small_vector.h"

namespace tegula::python {

/// The type that a Python integer gets as an argument: the first of int32, int64 and uint64 that holds it.
frontend::DType natural_type(nb::handle integer);
/// A number's bits as a scalar of `dtype`. Throws if it does not fit.
uint64_t scalar_bits(nb::handle number, frontend::DType dtype);
/// One to three extents.
ir::Grid read_grid(nb::handle grid);

/// What a host tensor descriptor fixes at compile time.
struct DescriptorType {
  frontend::DType element;
  ir::Shape block_shape;
  bool pads_with_nan = false;
  bool rounds_to_tf32 = false;
};

/// The run-time values of one launch as they are gathered from Python objects, and the device that they imply.
class Operands {
 public:
  struct Source {
    PyObject* array = nullptr;  ///< Borrowed; null for a scalar or a bare address.
    int place = nowhere;
    bool read_only = false;
  };

  void add_scalar(uint64_t bits) {
    words.push_back(bits);
    sources.push_back({});
  }
  void add_array(nb::handle object, const Array& array);
  /// Adds the base, the extents and the strides.
  DescriptorType add_descriptor(nb::handle descriptor);

  /// The GPU that holds the arrays, or `on_host`. Without arrays, the current GPU if there is one.
  int place();
  /// The stream that the arrays' library is using there.
  runtime::Stream stream() const { return gpu_array_ ? gpu_array_->current_stream(place_) : default_stream_; }

  SmallVector<uint64_t, 48> words;
  SmallVector<Source, 48> sources;

 private:
  int place_ = nowhere;
  std::optional<Array> gpu_array_;
  runtime::Stream default_stream_ = 0;
  nb::object kept_;  ///< A list of the arrays that the call's own arguments do not keep alive.
};

/// The device of a place.
runtime::Device& device_at(int place);

}  // namespace tegula::python
