#include "runtime/cpu/image.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "support/error.h"

namespace tegula::cpu {
namespace {

class Mapping : public Code {
 public:
  explicit Mapping(const std::string& bytes)
      : size_(bytes.size()),
        start_(static_cast<char*>(mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    if (start_ == MAP_FAILED) fail(ErrorKind::Device, "no memory for a kernel's code: ", std::strerror(errno));
    std::memcpy(start_, bytes.data(), size_);
  }
  ~Mapping() override { munmap(start_, size_); }

  char* at(size_t offset) const { return start_ + offset; }

  void make_executable() const {
    __builtin___clear_cache(start_, start_ + size_);
    if (mprotect(start_, size_, PROT_READ | PROT_EXEC) != 0)
      fail(ErrorKind::Device, "the system does not let a kernel's code run: ", std::strerror(errno));
  }

 private:
  size_t size_;
  char* start_;
};

}  // namespace

std::unique_ptr<Code> map_image(const Image& image) {
  auto mapping = std::make_unique<Mapping>(image.bytes);
  for (const Image::Import& import : image.imports) {
    void* address = find_symbol(import.symbol);
    if (!address && !import.is_optional)
      fail(ErrorKind::Unsupported, "the kernel calls ", import.symbol, ", which this machine's libraries lack");
    std::memcpy(mapping->at(import.offset), static_cast<void*>(&address), sizeof address);
  }
  mapping->make_executable();
  mapping->entry = reinterpret_cast<abi::Entry>(mapping->at(image.entry));
  mapping->description = image.description;
  return mapping;
}

}  // namespace tegula::cpu
