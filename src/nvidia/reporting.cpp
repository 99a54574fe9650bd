#include <algorithm>
#include <cstddef>

#include "nvidia/instructions.h"
#include "nvidia/ptx.h"
#include "support/text.h"

namespace tegula::nvidia {

using ir::Scalar;

namespace {

/// Has the driver print the message at the next wait, for callers such as PyTorch that never read the record.
void fail_through_driver(Writer& out, Operand text) {
  out.declare(
      ".extern .func __assertfail(.param .b64 text, .param .b64 file, .param .b32 line, .param .b64 function, "
      ".param .b64 letter_bytes) .noreturn;");
  Operand message = out.make(Scalar::Ptr, "cvta.global.u64", {text});
  Operand origin = out.make(Scalar::Ptr, "cvta.global.u64", {out.string_constant("tegula")});
  out.verbatim("{\n\t.param .b64 $text, $origin, $letter_bytes;\n\t.param .b32 $line;");
  out.emit("st.param.b64", {"[$text]", message});
  out.emit("st.param.b64", {"[$origin]", origin});
  out.emit("st.param.b32", {"[$line]", 0});
  out.emit("st.param.b64", {"[$letter_bytes]", 1});
  out.verbatim("call __assertfail, ($text, $origin, $line, $origin, $letter_bytes);\n\t}");
}

}  // namespace

void print_message(Writer& out, const Instruction& print) {
  out.declare(".extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 values);");
  std::span<const Operand> values = print.in.from(1);
  std::string done = out.fresh_label();
  out.emit_unless(print.in[0], "bra", {done});

  out.verbatim(concat("{\n\t.local .align 8 .b8 $values[", 8 * std::max<size_t>(values.size(), 1), "];"));
  out.verbatim(".param .b64 $format;\n\t.param .b64 $buffer;\n\t.param .b32 $status;");
  int64_t offset = 0;
  for (Operand value : values) {
    offset = round_up(offset, ir::byte_width(value.type));
    out.emit(typed("st.local", 'b', value.width()), {concat("[$values+", offset, ']'), value.as_integer()});
    offset += ir::byte_width(value.type);
  }
  Operand format = out.make(Scalar::Ptr, "cvta.global.u64", {out.string_constant(print.op.text)});
  Operand buffer = out.make(Scalar::Ptr, "cvta.local.u64", {"$values"});
  out.emit("st.param.b64", {"[$format]", format});
  out.emit("st.param.b64", {"[$buffer]", buffer});
  out.verbatim("call ($status), vprintf, ($format, $buffer);\n\t}");
  out.place(done);
}

void Asserts::check(Writer& out, const Instruction& assertion) {
  std::string message = concat(assertion.function.describe(assertion.op.location), ": ", assertion.op.text);
  message.resize(std::min(message.size(), sizeof AssertRecord::message - 1));
  auto handler = std::ranges::find(handlers_, message, &Handler::message);
  if (handler == handlers_.end()) handler = handlers_.insert(handler, {out.fresh_label(), message});
  out.emit_unless(assertion.in[0], "bra", {handler->label});
}

void Asserts::write_handlers(Writer& out) const {
  if (handlers_.empty()) return;
  out.declare(concat(".visible .global .align 8 .b64 ", assert_record_symbol, ';'));
  out.declare(".global .align 4 .b32 $assert_claimed;");
  std::string report = out.fresh_label(), next_letter = out.fresh_label(), recorded = out.fresh_label();

  Operand text = out.fresh(Scalar::Ptr);
  for (const Handler& handler : handlers_) {
    out.place(handler.label);
    out.emit("mov.u64", {text, out.string_constant(handler.message)});
    out.emit("bra", {report});
  }

  out.place(report);
  // One thread reports. The others must not trap, which would stop it halfway.
  Operand claimed = out.make(Scalar::I32, "atom.global.exch.b32", {"[$assert_claimed]", 1});
  out.emit_if(out.make(Scalar::I1, "setp.ne.s32", {claimed, 0}), "exit");
  Operand record = out.make(Scalar::Ptr, "ld.global.b64", {concat('[', assert_record_symbol, ']')});
  out.emit_if(out.make(Scalar::I1, "setp.eq.s64", {record, 0}), "bra", {recorded});
  for (int axis = 0; axis < 3; ++axis)
    out.emit("st.global.b32", {out.address(record, offsetof(AssertRecord, program_id) + sizeof(uint32_t) * axis),
                               out.make(Scalar::I32, "mov.u32", {concat("%ctaid.", "xyz"[axis])})});

  Operand cursor = out.copy(record), unread = out.copy(text);
  out.place(next_letter);
  out.verbatim(".pragma \"nounroll\";");
  Operand letter = out.make(Scalar::I16, "ld.global.u8", {out.address(unread)});
  out.emit("st.global.u8", {out.address(cursor, offsetof(AssertRecord, message)), letter});
  out.emit("add.s64", {unread, unread, 1});
  out.emit("add.s64", {cursor, cursor, 1});
  out.emit_if(out.make(Scalar::I1, "setp.ne.s16", {letter, 0}), "bra", {next_letter});

  out.emit("fence.sc.sys");
  out.emit("st.volatile.global.b32", {out.address(record, offsetof(AssertRecord, failed)), 1});
  out.emit("fence.sc.sys");
  out.place(recorded);
  // With a call anywhere in the kernel, ptxas serialises wgmmas and ignores setmaxnreg.
  auto uses = [&](std::string_view instruction) { return out.code().find(instruction) != std::string::npos; };
  if (!uses("wgmma.") && !uses("setmaxnreg.")) fail_through_driver(out, text);
  out.emit("trap");
  // ptxas does not know that a trap is final.
  out.emit("exit");
}

}  // namespace tegula::nvidia
