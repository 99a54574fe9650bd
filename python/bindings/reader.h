#pragma once

#include "bindings/arrays.h"
#include "bindings/constants.h"
#include "bindings/numbers.h"
#include "launch/call.h"
#include "launch/variant.h"

namespace tegula::python {

using Interface = launch::InterfaceOf<nb::object>;
/// That of a `JITFunction`.
Interface interface_of(nb::handle function);

/// Python's values as the launch layer reads them (see launch/call.h), and the device and stream that they imply.
class Reader final : public launch::Caller {
 public:
  using Value = PyObject*;
  using Constant = nb::object;

  /// Without a table it reads no constants and no tuples.
  explicit Reader(ConstantTable* constants = nullptr) : constants_(constants) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() override {
    for (PyObject* object : kept_) Py_DECREF(object);
  }

  static launch::ValueKind kind_of(Value value);
  static launch::Number number(Value value);
  launch::Array array(Value value);
  launch::Descriptor descriptor(Value value);
  static std::span<const Value> items(Value tuple, int depth);
  void add_constant(launch::Key& key, Value value, int depth = 0);
  uint64_t tuple_class(Value tuple) { return constants_->number_of(nb::handle(tuple).type()); }
  static Constant keep(Value value) { return nb::borrow(value); }
  static Constant keep_tuple_class(Value tuple);
  static Value value_of(const Constant& constant) { return constant.ptr(); }
  static bool is_integer(Value value) { return PyLong_Check(value); }
  static void read_option(launch::Option option, Value value, launch::Options& options);

  runtime::Storage storage_of(const void* array) const override;
  runtime::Storage view_of(const void* array) const override;
  void stand_by(const std::function<void()>& work) const override;
  launch::Scratch borrow(launch::Place place, size_t bytes) const override;

  bool has_arrays() const { return place_ != launch::nowhere; }
  /// The GPU that holds the arrays, or the host. Without arrays, the current GPU if there is one.
  launch::Place place();
  /// PyTorch's current one if a tensor is on the GPU, else that of the first array that names one.
  runtime::Stream stream(launch::Place place) const;
  /// Launches after the work that the arrays' other streams have, and before what they get later.
  void launch(const launch::Variant& variant, const launch::Request& request) const;

 private:
  ConstantTable* constants_;
  launch::Place place_ = launch::nowhere;
  const dlpack::ExchangeApi* exchange_ = nullptr;  ///< Of the first array on a GPU that has one.
  SmallVector<runtime::Stream, 2> streams_;        ///< Of the other arrays there.
  SmallVector<PyObject*, 4> kept_;                 ///< What the call's own arguments do not keep alive.
};

}  // namespace tegula::python
