#include "support/build_id.h"

#include <elf.h>

#include <cstring>
#include <span>
#include <string>

#include "support/bits.h"
#include "support/error.h"

/// The linker puts this name on the ELF header of the object being linked.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[];

namespace tegula {
namespace {

std::string hexadecimal(std::span<const char> bytes) {
  std::string text;
  for (unsigned char byte : bytes)
    for (int digit : {byte >> 4, byte & 15}) text += "0123456789abcdef"[digit];
  return text;
}

std::string read_build_id() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(__ehdr_start);
  std::span segments(reinterpret_cast<const Elf64_Phdr*>(__ehdr_start + header->e_phoff), header->e_phnum);
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const char* next = __ehdr_start + segment.p_vaddr;
    for (const char* end = next + segment.p_memsz; next < end;) {
      const auto* note = reinterpret_cast<const Elf64_Nhdr*>(next);
      const char* owner = next + sizeof *note;
      const char* contents = owner + round_up(note->n_namesz, 4);
      if (note->n_type == NT_GNU_BUILD_ID && std::strcmp(owner, ELF_NOTE_GNU) == 0)
        return hexadecimal({contents, note->n_descsz});
      next = contents + round_up(note->n_descsz, 4);
    }
  }
  fail(ErrorKind::Internal, "libtegula was linked without --build-id");
}

}  // namespace

std::string_view build_id() {
  static const std::string id = read_build_id();
  return id;
}

}  // namespace tegula
