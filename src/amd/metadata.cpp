#include "amd/metadata.h"

#include <elf.h>

#include <cstring>

#include "support/bits.h"
#include "support/error.h"

namespace tegula::amd {
namespace {

constexpr uint32_t metadata_note = 32;

[[noreturn]] void fail_damaged() { fail(ErrorKind::Assembler, "the code object is damaged, or has no metadata"); }

std::string_view part(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) fail_damaged();
  return bytes.substr(offset, size);
}

template <typename Record>
Record record_at(std::string_view bytes, uint64_t offset) {
  Record record;
  std::memcpy(&record, part(bytes, offset, sizeof record).data(), sizeof record);
  return record;
}

/// Reads as much of MessagePack as the note uses: maps, arrays, strings, truth values and natural numbers.
class NoteReader {
 public:
  explicit NoteReader(std::string_view note) : rest_(note) {}

  Metadata run() {
    read({}, 0);
    return std::move(metadata_);
  }

 private:
  std::string_view take(uint64_t size) {
    std::string_view taken = part(rest_, 0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  uint64_t take_number(int size) {
    uint64_t number = 0;
    for (char byte : take(size)) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }

  /// Reads the value of `key`, or an item of it. Returns it if it is a string.
  std::string_view read(std::string_view key, int depth) {
    constexpr int deepest = 8;
    int tag = static_cast<int>(take_number(1));
    if (depth > deepest) fail_damaged();
    if ((tag & 0xE0) == 0xA0 || (tag >= 0xD9 && tag <= 0xDB))
      return note_text(key, take(tag < 0xD9 ? tag & 0x1F : take_number(1 << (tag - 0xD9))));
    if (tag < 0x80 || (tag >= 0xCC && tag <= 0xCF)) {
      note_number(key, static_cast<int>(tag < 0x80 ? tag : take_number(1 << (tag - 0xCC))));
    } else if (tag < 0xA0 || (tag >= 0xDC && tag <= 0xDF)) {
      bool is_map = tag < 0x90 || tag >= 0xDE;
      if (is_map && key == ".args") metadata_.arguments.emplace_back();
      for (uint64_t left = tag < 0xA0 ? tag & 0xF : take_number(2 << tag % 2); left > 0; --left)
        read(is_map ? read({}, depth + 1) : key, depth + 1);
    } else if (tag != 0xC2 && tag != 0xC3) {
      fail_damaged();
    }
    return {};
  }

  Metadata::Argument& argument() {
    if (metadata_.arguments.empty()) fail_damaged();
    return metadata_.arguments.back();
  }

  std::string_view note_text(std::string_view key, std::string_view text) {
    if (key == ".symbol") metadata_.symbol = text;
    if (key == "amdhsa.target") metadata_.target = text;
    if (key == ".value_kind") argument().hidden = text.starts_with("hidden_");
    return text;
  }

  void note_number(std::string_view key, int number) {
    if (key == ".offset") argument().offset = number;
    if (key == ".size") argument().size = number;
    if (key == ".group_segment_fixed_size") metadata_.static_shared_bytes = number;
    if (key == ".max_flat_workgroup_size") metadata_.max_threads = number;
    if (key == ".wavefront_size") metadata_.lanes = number;
    if (key == ".vgpr_count") metadata_.registers = number;
    if (key == ".private_segment_fixed_size") metadata_.spill_bytes = number;
  }

  std::string_view rest_;
  Metadata metadata_;
};

}  // namespace

std::string_view find_section(std::string_view code_object, std::string_view name) {
  auto header = record_at<Elf64_Ehdr>(code_object, 0);
  auto section = [&](size_t index) {
    return record_at<Elf64_Shdr>(code_object, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  auto contents = [&](const Elf64_Shdr& of) { return part(code_object, of.sh_offset, of.sh_size); };
  std::string_view names = contents(section(header.e_shstrndx));
  for (size_t index = 0; index < header.e_shnum; ++index) {
    std::string_view own = part(names, section(index).sh_name, names.size() - section(index).sh_name);
    if (own.substr(0, own.find('\0')) == name) return contents(section(index));
  }
  return {};
}

Metadata read_metadata(std::string_view code_object) {
  std::string_view notes = find_section(code_object, ".note");
  for (uint64_t offset = 0;;) {
    auto note = record_at<Elf64_Nhdr>(notes, offset);
    offset += sizeof note + round_up(note.n_namesz, 4);
    if (note.n_type == metadata_note) return NoteReader(part(notes, offset, note.n_descsz)).run();
    offset += round_up(note.n_descsz, 4);
  }
}

}  // namespace tegula::amd
