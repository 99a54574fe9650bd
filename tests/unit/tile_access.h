#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "ir/text.h"
#include "ir/verify.h"

namespace tegula::testing {

/// Copies a 64 x 32 tile of f16 at (64 * program 0, 32 * program 1) of an M x N array. A test replaces the lines that
/// it is about: each change is keyed by the name that its last line defines, or is "store".
inline ir::Function tile_copy(const std::map<std::string, std::string>& changes = {}) {
  static const std::pair<std::string, std::string> lines[] = {
      {"x", "parameter %x: ptr divisibility=16"},
      {"y", "parameter %y: ptr divisibility=16"},
      {"M", "parameter %M: i32"},
      {"N", "parameter %N: i32 divisibility=8"},
      {"pitch", "parameter %pitch: i32 divisibility=8"},
      {"ids", "%p0: i32 = program_id axis=0\n%p1: i32 = program_id axis=1\n%p2: i32 = program_id axis=2"},
      {"iotas", "%i: i32[64] = iota\n%j: i32[32] = iota"},
      {"sizes", "%Ms: i32[64] = splat %M\n%Ns: i32[32] = splat %N\n%pitches: i32[64] = splat %pitch"},
      {"m0", "%m0: i32 = mul %p0, i32 64"},
      {"n0", "%n0: i32 = mul %p1, i32 32"},
      {"m", "%m0s: i32[64] = splat %m0\n%m: i32[64] = add %m0s, %i"},
      {"n", "%n0s: i32[32] = splat %n0\n%n: i32[32] = add %n0s, %j"},
      {"rows", "%rows: i32[64] = mul %m, %pitches"},
      {"at",
       "%down: i32[64,32] = broadcast %rows axes=[0]\n%across: i32[64,32] = broadcast %n axes=[1]\n"
       "%at: i32[64,32] = add %down, %across"},
      {"m_in", "%m_in: i1[64] = icmp %m, %Ms compare=lt"},
      {"n_in", "%n_in: i1[32] = icmp %n, %Ns compare=lt"},
      {"inside",
       "%m_ins: i1[64,32] = broadcast %m_in axes=[0]\n%n_ins: i1[64,32] = broadcast %n_in axes=[1]\n"
       "%inside: i1[64,32] = and %m_ins, %n_ins"},
      {"xs", "%xs: ptr[64,32] = splat %x"},
      {"from", "%from: ptr[64,32] = add_ptr %xs, %at scale=2"},
      {"fill", "%fill: f16[64,32] = splat f16 0"},
      {"tile", "%tile: f16[64,32] = load %from, %inside, %fill"},
      {"to", "%ys: ptr[64,32] = splat %y\n%to: ptr[64,32] = add_ptr %ys, %at scale=2"},
      {"store", "store %to, %inside, %tile"},
  };
  std::string text = "tile function \"copy\" {\n";
  size_t used = 0;
  for (const auto& [name, line] : lines) {
    used += changes.count(name);
    text += (changes.contains(name) ? changes.at(name) : line) + "\n";
  }
  if (used != changes.size()) throw std::invalid_argument("a change names no line");
  ir::Function function = ir::parse(text + "yield\n}\n");
  ir::verify(function);
  return function;
}

inline const std::string wrapped_rows = "%wrapped: i32[64] = srem %m, %Ms\n%rows: i32[64] = mul %wrapped, %pitches";

inline std::vector<const ir::Op*> ops_with(const ir::Function& function, ir::Opcode code) {
  std::vector<const ir::Op*> found;
  function.walk([&](const ir::Op& op) {
    if (op.code == code) found.push_back(&op);
  });
  return found;
}

}  // namespace tegula::testing
