#include "simulator/ptx/extras.h"

#include <chrono>

#include "interpreter/host_ops.h"
#include "interpreter/printing.h"
#include "support/bits.h"

namespace tegula::simulator {
namespace {

using ir::Attr;
using ir::Scalar;

uint8_t* find_local(Warp& warp, int lane, uint64_t address, int size) {
  uint32_t bytes = warp.program->local_bytes;
  if (address >= bytes || address % size != 0)
    warp.fault("bad access to local memory: ", size, " bytes at ", address, " of ", bytes);
  return &warp.local_memory[size_t{bytes} * lane + address];
}

std::string text_at(const Warp& warp, int lane, Memory& memory, uint64_t address) {
  std::string text;
  Access access = access_by(warp, only(lane), Use::Read);
  while (uint8_t letter = *memory.read_global(warp, access, address++, 1, 1)) text += static_cast<char>(letter);
  return text;
}

/// As in C, the format alone says how large each value is.
void print(Warp& warp, int lane, Memory& memory) {
  std::string format = text_at(warp, lane, memory, warp.in(0)[lane]);
  SmallVector<Scalar> types;
  SmallVector<uint64_t> values;
  auto address = static_cast<int64_t>(warp.in(1)[lane]);
  for (size_t at = 0; (at = format.find('%', at)) != std::string::npos;) {
    size_t last = format.find_first_not_of("-+ #.0123456789hlzj", at + 1);
    if (last == std::string::npos) break;
    std::string_view conversion = std::string_view(format).substr(at, last + 1 - at);
    at = last + 1;
    if (format[last] == '%') continue;
    bool is_float = conversion.find_first_of("aAeEfFgG") != std::string_view::npos;
    types.push_back(is_float                                                      ? Scalar::F64
                    : conversion.find_first_of("lzjps") != std::string_view::npos ? Scalar::I64
                                                                                  : Scalar::I32);
    int size = byte_width(types.back());
    address = round_up(address, size) + size;
    values.push_back(interpreter::read_scalar(find_local(warp, lane, address - size, size), size));
  }
  interpreter::print_element(format, types, values);
}

/// The text starts with the assert's own place in the source.
[[noreturn]] void report_failure(const Warp& warp, int lane, Memory& memory) {
  std::string text = text_at(warp, lane, memory, warp.in(0)[lane]);
  if (text.empty()) warp.fault("the kernel traps");
  size_t colon = text.find(": ");
  fail(ErrorKind::Fault, text.insert(colon == std::string::npos ? 0 : colon + 2, "assertion failed: "), "\n  in warp ",
       warp.index, " of block (", join(warp.block, ", "), ")");
}

}  // namespace

void run_extra(Warp& warp, Memory& memory, TensorMaps& maps) {
  const Step& step = *warp.step;
  switch (warp.op().get<Extra>(Attr::Id)) {
    case Extra::LoadLocal:
      return for_lanes(warp.active, [&](int lane) {
        int size = byte_width(step.result_type);
        for (size_t i = 0; i < step.out.size(); ++i)
          warp.out(i)[lane] = interpreter::read_scalar(find_local(warp, lane, warp.in(0)[lane] + i * size, size), size);
      });
    case Extra::StoreLocal:
      return for_lanes(warp.active, [&](int lane) {
        int size = byte_width(step.last_operand_type);
        for (size_t i = 1; i < step.in.size(); ++i)
          interpreter::write_scalar(find_local(warp, lane, warp.in(0)[lane] + (i - 1) * size, size), size,
                                    warp.in(i)[lane]);
      });
    case Extra::Print: return for_lanes(warp.active, [&](int lane) { print(warp, lane, memory); });
    case Extra::Fail: report_failure(warp, std::countr_zero(warp.active), memory);
    case Extra::ReplaceMapField:
      return maps.replace(warp, memory, warp.op().get<MapField>(Attr::Kind), warp.op().get<size_t>(Attr::Axis));
    case Extra::ReadTimer: {
      std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
      return for_lanes(warp.active, [&](int lane) { warp.out(0)[lane] = now.count(); });
    }
  }
}

}  // namespace tegula::simulator
