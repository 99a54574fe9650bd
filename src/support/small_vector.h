#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <new>
#include <span>
#include <type_traits>

namespace tegula {

/// A vector of plain values whose first `N` need no allocation.
template <typename T, size_t N = 4>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  SmallVector() {
    if constexpr (is_short) std::memset(inline_, 0, sizeof inline_);
  }
  explicit SmallVector(size_t count, const T& item = T()) : SmallVector() { resize(count, item); }
  SmallVector(std::initializer_list<T> items) : SmallVector() { append({items.begin(), items.size()}); }
  SmallVector(std::span<const T> items) : SmallVector() { append(items); }
  SmallVector(const SmallVector& other) : SmallVector() { append(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take(other);
    }
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return heap_ ? heap_ : reinterpret_cast<T*>(inline_); }
  const T* data() const { return heap_ ? heap_ : reinterpret_cast<const T*>(inline_); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](size_t index) { return data()[index]; }
  const T& operator[](size_t index) const { return data()[index]; }
  T& back() { return data()[size_ - 1]; }
  const T& back() const { return data()[size_ - 1]; }
  /// The items from `first` on.
  std::span<const T> from(size_t first) const { return {data() + first, size_ - first}; }

  void clear() { size_ = 0; }
  void pop_back() { --size_; }
  void push_back(T item) {
    reserve(size_ + 1);
    data()[size_++] = item;
  }
  /// `items` must not lie in this vector.
  void append(std::span<const T> items) {
    reserve(size_ + items.size());
    for (const T& item : items) data()[size_++] = item;
  }
  void resize(size_t count, T item = T()) {
    reserve(count);
    while (size_ < count) data()[size_++] = item;
    size_ = static_cast<uint32_t>(count);
  }
  void insert_at(size_t index, T item) {
    push_back(item);
    for (size_t i = size_ - 1; i > index; --i) data()[i] = data()[i - 1];
    data()[index] = item;
  }
  void erase_at(size_t index) {
    for (size_t i = index + 1; i < size_; ++i) data()[i - 1] = data()[i];
    --size_;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (size_t i = 0; i < a.size_; ++i)
      if (!(a[i] == b[i])) return false;
    return true;
  }

 private:
  /// Short ones are cleared and moved whole. For the long ones of a launch, that would take a twentieth of its time.
  static constexpr bool is_short = N * sizeof(T) <= 256;

  void reserve(size_t count) {
    if (count > capacity_) grow(2 * count);
  }
  [[gnu::noinline]] void grow(size_t capacity) {
    T* grown = static_cast<T*>(::operator new(capacity * sizeof(T)));
    std::memcpy(static_cast<void*>(grown), data(), size_ * sizeof(T));
    release();
    heap_ = grown;
    capacity_ = static_cast<uint32_t>(capacity);
  }
  void release() {
    if (heap_) ::operator delete(heap_);
  }
  void take(SmallVector& other) {
    heap_ = other.heap_;
    size_ = other.size_;
    capacity_ = other.capacity_;
    if (is_short || !heap_) std::memcpy(inline_, other.inline_, is_short ? sizeof inline_ : size_ * sizeof(T));
    other.heap_ = nullptr;
    other.size_ = 0;
    other.capacity_ = N;
  }

  T* heap_ = nullptr;
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  alignas(T) std::byte inline_[N * sizeof(T)];
};

}  // namespace tegula
