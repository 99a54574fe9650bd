// Tensor maps that a kernel makes. They must lie in global memory, so the module has a table of rooms, each with a flag
// after its maps. Blocks of any number of launches claim rooms there, and the launcher need not know. The flag needs
// no ordering of its own: a holder has fenced its writes, and waited for its copies, before it gives the room back.

#include "nvidia/instructions.h"
#include "support/text.h"

namespace tegula::nvidia {
namespace {

using ir::Scalar;

constexpr int map_bytes = 128;
/// With more blocks resident, the last wait for a room. Its holder waits for no other block.
constexpr int rooms = 512;
constexpr int rooms_per_multiprocessor = 3;

int64_t flag_offset(const Instruction& instruction) { return instruction.op.get(ir::Attr::Count) * map_bytes; }

Operand first_choice(Writer& out) {
  return out.make(Scalar::I32, "mul.lo.u32", {out.make(Scalar::I32, "mov.u32", {"%smid"}), rooms_per_multiprocessor});
}

Operand room_at(Writer& out, const Instruction& instruction, Operand number) {
  int64_t room_bytes = flag_offset(instruction) + map_bytes;
  out.declare(concat(".global .align 128 .b8 $map_rooms[", rooms * room_bytes, "];"));
  Operand table = out.make(Scalar::I64, "mov.u64", {"$map_rooms"});
  return out.make(Scalar::I64, "mad.wide.u32",
                  {out.make(Scalar::I32, "and.b32", {number, rooms - 1}), room_bytes, table});
}

}  // namespace

void prefetch_map_room(Writer& out, const Instruction& prefetch) {
  Operand room = room_at(out, prefetch, first_choice(out));
  for (int64_t offset = 0; offset <= flag_offset(prefetch); offset += map_bytes)
    out.emit_if(prefetch.in[0], "prefetch.global.L1", {out.address(room, offset)});
}

Operand claim_tensor_maps(Writer& out, const Instruction& claim) {
  Operand room = out.copy(Operand::constant(Scalar::I64, 0));
  Operand number = first_choice(out);
  std::string again = out.fresh_label(), done = out.fresh_label();
  out.emit_unless(claim.in[0], "bra", {done});
  out.place(again);
  out.move(room, room_at(out, claim, number));
  Operand flag = out.make(Scalar::I32, "atom.relaxed.gpu.global.exch.b32", {out.address(room, flag_offset(claim)), 1});
  out.emit("add.u32", {number, number, 1});
  out.emit_if(out.make(Scalar::I1, "setp.ne.u32", {flag, 0}), "bra", {again});
  out.place(done);
  return room;
}

void rewrite_tensor_map(Writer& out, const Instruction& rewrite) {
  const Operands& in = rewrite.in;
  out.version = "8.5";  // Assemblers before that one count the stride in units of 16 bytes.
  std::string done = out.fresh_label(), room = out.address(in[0]);
  out.emit_unless(in[1], "bra", {done});
  Operand parameter = out.make(Scalar::Ptr, "cvta.to.param.u64", {in[2]});
  for (int offset = 0; offset < map_bytes; offset += 16) {
    std::string words = out.vector(Operands{out.fresh(Scalar::I64), out.fresh(Scalar::I64)});
    out.emit("ld.param.v2.b64", {words, out.address(parameter, offset)});
    out.emit("st.global.v2.b64", {out.address(in[0], offset), words});
  }
  out.emit("tensormap.replace.tile.global_address.global.b1024.b64", {room, out.in_register(in[3])});
  for (int axis : {0, 1})
    out.emit("tensormap.replace.tile.global_dim.global.b1024.b32", {room, axis, out.in_register(in[4 + axis])});
  out.emit("tensormap.replace.tile.global_stride.global.b1024.b64", {room, 0, out.in_register(in[6])});
  out.place(done);
}

void fence_tensor_maps(Writer& out, const Instruction& fence) {
  std::string done = out.fresh_label();
  out.emit_unless(fence.in[0], "bra", {done});
  out.emit("fence.proxy.tensormap::generic.release.gpu");
  for (Operand room : fence.in.from(1))
    out.emit("fence.proxy.tensormap::generic.acquire.gpu", {out.address(room), map_bytes});
  // Some releases of ptxas let the next copy overtake that fence unless a wait follows it.
  out.emit("cp.async.bulk.commit_group");
  out.emit("cp.async.bulk.wait_group.read", {0});
  out.place(done);
}

void return_tensor_maps(Writer& out, const Instruction& giving) {
  out.emit_if(giving.in[1], "st.relaxed.gpu.global.b32", {out.address(giving.in[0], flag_offset(giving)), 0});
}

}  // namespace tegula::nvidia
