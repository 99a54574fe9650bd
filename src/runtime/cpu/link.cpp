#include <elf.h>

#include <cstring>
#include <map>

#include "runtime/cpu/image.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::cpu {
namespace {

template <typename T>
T read_at(std::string_view bytes, size_t offset) {
  TEGULA_ASSERT(offset + sizeof(T) <= bytes.size());
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// Lays an object's sections end to end and resolves what they say of each other. Each function of the host's gets a
/// slot for its address, and a stub that jumps through the slot.
class Linker {
 public:
  explicit Linker(std::string_view object) : object_(object), header_(read_at<Elf64_Ehdr>(object, 0)) {
    for (size_t index = 0; index < header_.e_shnum; ++index) {
      sections_.push_back(read_at<Elf64_Shdr>(object, header_.e_shoff + index * sizeof(Elf64_Shdr)));
      if (sections_.back().sh_type == SHT_SYMTAB) symbols_ = sections_.back();
    }
  }

  Image run() {
    for (size_t index = 0; index < sections_.size(); ++index) place(index);
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA || !places_.contains(section.sh_info)) continue;
      for (size_t offset = 0; offset < section.sh_size; offset += sizeof(Elf64_Rela))
        relocate(read_at<Elf64_Rela>(object_, section.sh_offset + offset), places_[section.sh_info]);
    }
    image_.entry = static_cast<uint32_t>(place_of(abi::entry_symbol));
    image_.description = read_at<abi::Description>(image_.bytes, place_of(abi::description_symbol));
    return std::move(image_);
  }

 private:
  static constexpr int64_t slot_bytes = 8;

  const char* text_at(size_t table, size_t offset) const {
    return object_.data() + sections_[table].sh_offset + offset;
  }
  Elf64_Sym symbol_at(size_t index) const {
    return read_at<Elf64_Sym>(object_, symbols_.sh_offset + index * sizeof(Elf64_Sym));
  }
  std::string_view name_of(const Elf64_Sym& symbol) const { return text_at(symbols_.sh_link, symbol.st_name); }

  int64_t append(std::string_view bytes, int64_t alignment) {
    int64_t start = round_up(std::ssize(image_.bytes), std::max<int64_t>(alignment, 1));
    image_.bytes.resize(start);
    image_.bytes += bytes;
    return start;
  }

  void place(size_t index) {
    const Elf64_Shdr& section = sections_[index];
    // Nothing unwinds through a kernel.
    if (!(section.sh_flags & SHF_ALLOC) ||
        text_at(header_.e_shstrndx, section.sh_name) == std::string_view(".eh_frame"))
      return;
    TEGULA_ASSERT(section.sh_type == SHT_PROGBITS && !(section.sh_flags & SHF_WRITE));
    places_[index] =
        append(object_.substr(section.sh_offset, section.sh_size), static_cast<int64_t>(section.sh_addralign));
  }

  int64_t place_of(const Elf64_Sym& symbol) const {
    return places_.at(symbol.st_shndx) + static_cast<int64_t>(symbol.st_value);
  }
  int64_t place_of(std::string_view name) const {
    size_t index = 0;
    while (name_of(symbol_at(index)) != name) ++index;
    return place_of(symbol_at(index));
  }

  /// The stub follows the slot.
  int64_t slot_of(const Elf64_Sym& symbol) {
    TEGULA_ASSERT(symbol.st_shndx == SHN_UNDEF);
    for (const Image::Import& import : image_.imports)
      if (import.symbol == name_of(symbol)) return import.offset;
    using namespace std::string_view_literals;
    constexpr auto x86_stub = "\xff\x25\xf2\xff\xff\xff"sv;          // jmp [rip - 14]
    constexpr auto arm_stub = "\xd0\xff\xff\x58\x00\x02\x1f\xd6"sv;  // ldr x16, . - 8; br x16
    int64_t slot = append(std::string(slot_bytes, '\0'), slot_bytes);
    append(header_.e_machine == EM_X86_64 ? x86_stub : arm_stub, 1);
    image_.imports.push_back(
        {std::string(name_of(symbol)), static_cast<uint32_t>(slot), ELF64_ST_BIND(symbol.st_info) == STB_WEAK});
    return slot;
  }

  /// Sets `width` bits of the 32-bit word at `where`, from bit `first` on.
  void patch(int64_t where, int64_t value, int first, int width) {
    auto word = read_at<uint32_t>(image_.bytes, where);
    word &= ~static_cast<uint32_t>(low_bits(~uint64_t{0}, width) << first);
    word |= static_cast<uint32_t>(low_bits(value, width) << first);
    std::memcpy(image_.bytes.data() + where, &word, sizeof word);
  }

  void relocate(const Elf64_Rela& relocation, int64_t section_place) {
    Elf64_Sym symbol = symbol_at(ELF64_R_SYM(relocation.r_info));
    int64_t where = section_place + static_cast<int64_t>(relocation.r_offset);
    auto slot = [&] { return slot_of(symbol) + relocation.r_addend; };
    auto target = [&] {
      return symbol.st_shndx == SHN_UNDEF ? slot() + slot_bytes : place_of(symbol) + relocation.r_addend;
    };
    auto page = [&](int64_t place) {
      int64_t pages = (place >> 12) - (where >> 12);
      patch(where, pages, 29, 2);
      patch(where, pages >> 2, 5, 19);
    };
    auto within_page = [&](int64_t place, int scale) { patch(where, (place & 0xFFF) >> scale, 10, 12); };
    // The two machines' numbers do not overlap.
    switch (auto type = ELF64_R_TYPE(relocation.r_info)) {
      case R_X86_64_PC32:
      case R_X86_64_PLT32:
      case R_AARCH64_PREL32: return patch(where, target() - where, 0, 32);
      case R_X86_64_GOTPCREL:
      case R_X86_64_GOTPCRELX:
      case R_X86_64_REX_GOTPCRELX: return patch(where, slot() - where, 0, 32);
      case R_AARCH64_CALL26:
      case R_AARCH64_JUMP26: return patch(where, (target() - where) >> 2, 0, 26);
      case R_AARCH64_ADR_PREL_PG_HI21: return page(target());
      case R_AARCH64_ADR_GOT_PAGE: return page(slot());
      case R_AARCH64_ADD_ABS_LO12_NC:
      case R_AARCH64_LDST8_ABS_LO12_NC: return within_page(target(), 0);
      case R_AARCH64_LDST16_ABS_LO12_NC: return within_page(target(), 1);
      case R_AARCH64_LDST32_ABS_LO12_NC: return within_page(target(), 2);
      case R_AARCH64_LDST64_ABS_LO12_NC: return within_page(target(), 3);
      case R_AARCH64_LDST128_ABS_LO12_NC: return within_page(target(), 4);
      case R_AARCH64_LD64_GOT_LO12_NC: return within_page(slot(), 3);
      default: fail(ErrorKind::Internal, "cannot link a kernel's relocation of type ", type);
    }
  }

  std::string_view object_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> sections_;
  Elf64_Shdr symbols_{};
  std::map<size_t, int64_t> places_;  ///< In the image, by section.
  Image image_;
};

}  // namespace

Image link(std::string_view object) {
  if (object.size() < sizeof(Elf64_Ehdr) || !object.starts_with(ELFMAG))
    fail(ErrorKind::Device, "cannot load a compiled kernel: its code is not an object file");
  return Linker(object).run();
}

Executable::Executable(std::string_view object) : Executable(map_image(link(object))) {}

}  // namespace tegula::cpu
