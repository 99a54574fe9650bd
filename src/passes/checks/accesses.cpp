#include "passes/checks/accesses.h"

#include "analysis/dependences.h"
#include "passes/checks/addresses.h"
#include "passes/checks/checking.h"

namespace tegula::passes {
namespace {

using namespace ir;

class AccessChecker : public Checking {
 public:
  AccessChecker(const Function& function, size_t own_parameters, CheckStyle style, std::vector<CheckSite>& sites)
      : Checking(function, own_parameters, sites), style_(style), facts_(function), dependences_(function) {}

 private:
  /// Whether the `bytes` at each address from `least` to `most` lie in one of the storages.
  Value is_inside(const CheckSite& site, Value least, Value most) {
    auto is_in = [&](Value begin, Value size) {
      Value room = builder.apply_constant(Opcode::SMax, builder.apply_constant(Opcode::Add, size, 1 - site.bytes), 0);
      auto holds = [&](Value address) {
        return builder.compare(Compare::ULt, builder.sub(address, spread(begin, address)), spread(room, address));
      };
      return both(holds(least), holds(most));
    };
    if (site.roots.empty()) return is_in(builder.i64(least_address), builder.i64(most_address - least_address));
    Value inside = spread(builder.boolean(false), least);
    for (uint16_t root : site.roots) inside = either(inside, is_in(storage_of(root).begin, storage_of(root).size));
    return inside;
  }

  /// Returns whether the access may happen.
  Value check_addresses(const Op& access, const CheckSite& site, int64_t number) {
    Value pointers = access.operands[0];
    Addresses addresses(source, facts_, builder, [&](Value value) { return widened(mapped(value)); });
    Addresses::Span span = addresses.span(pointers, access.operands[1], site.bytes);
    auto check_each = [&] {
      Value address = widened(mapped(pointers)), meant = addresses.unwrapped(pointers);
      Value fails =
          either(builder.logical_not(is_inside(site, address, address)), builder.compare(Compare::Ne, address, meant));
      if (facts_.of(pointers).divisibility < site.bytes)
        fails = either(fails, differs(builder.apply_constant(Opcode::And, address, site.bytes - 1), 0));
      return Values{report(number, CheckRecord::Address, both(fails, mapped(access.operands[1])), address, meant)};
    };
    Value is_proved = both(span.holds, is_inside(site, span.least, span.most));
    return builder.branch(is_proved, [&] { return Values{builder.boolean(true)}; }, check_each)[0];
  }

  /// From 1, so that 0 can stand for nobody.
  Value program_number() {
    Value number = builder.i32(0);
    for (int axis : {2, 1, 0})
      number = builder.add(builder.mul(number, builder.apply(Opcode::NumPrograms, {}, {{Attr::Axis, axis}})),
                           builder.apply(Opcode::ProgramId, {}, {{Attr::Axis, axis}}));
    return builder.apply_constant(Opcode::Add, number, 1);
  }

  /// 32 bits that differ for nearly all different values.
  Value digest(Value value) {
    Scalar element = builder.type(value).element;
    Value bits =
        widened(is_float(element) ? builder.cast(Opcode::Bitcast, value, integer_of_width(bit_width(element))) : value);
    constexpr auto golden_ratio = static_cast<int64_t>(0x9e3779b97f4a7c15);
    Value high = builder.apply_constant(Opcode::LShr, bits, 32);
    Value mixed = builder.add(bits, builder.apply_constant(Opcode::Mul, high, golden_ratio));
    return builder.apply_constant(Opcode::And, mixed, UINT32_MAX);
  }

  /// An address's history is an i64 with its last writer above the value's digest, an i32 with its highest reader, and
  /// one with the complement of its lowest. Each program leaves its mark before it looks for others', so of two that
  /// run at once at least one finds the other. Atomics count as reads: they race only with stores.
  void check_races(const Op& access, Value mask, Storage storage, int64_t site) {
    builder.when(differs(storage.history, 0), [&] {
      Value address = widened(mapped(access.operands[0]));
      Value cell = builder.apply(Opcode::LShr, {address, spread(storage.shift, address)});
      cell = builder.add(spread(storage.history, cell), builder.apply_constant(Opcode::Mul, cell, history_bytes));
      auto word = [&](int offset) {
        return builder.cast(Opcode::Bitcast, builder.apply_constant(Opcode::Add, cell, offset), Scalar::Ptr);
      };
      auto read = [&](int offset, Scalar type) {
        Value nothing = builder.integer(builder.type(cell).with(type), 0);
        return builder.apply(Opcode::Load, {word(offset), mask, nothing}, {{Attr::Volatile, 1}});
      };
      auto mark = [&](int offset, Combine how, Value value) {
        return builder.apply(Opcode::Atomic, {word(offset), mask, value},
                             {{Attr::Combine, how}, {Attr::Ordering, Ordering::AcqRel}});
      };
      auto complement = [&](Value value) { return builder.apply_constant(Opcode::Xor, value, -1); };
      Value self = spread(program_number(), cell);
      auto is_other = [&](Value program) {
        return both(both(mask, differs(program, 0)), builder.compare(Compare::Ne, program, self));
      };
      auto writer_in = [&](Value entry) {
        return builder.resize(builder.apply_constant(Opcode::LShr, entry, 32), Scalar::I32);
      };

      if (access.code != Opcode::Store) {
        mark(8, Combine::UMax, self);
        mark(12, Combine::UMax, complement(self));
        Value writer = writer_in(read(0, Scalar::I64));
        report(site, CheckRecord::RaceWithWrite, is_other(writer), address, widened(writer));
        return;
      }
      Value entry = either(builder.apply_constant(Opcode::Shl, widened(self), 32), digest(mapped(access.operands[2])));
      Value earlier = mark(0, Combine::Exchange, entry);
      Value changes = differs(builder.resize(builder.sub(earlier, entry), Scalar::I32), 0);
      report(site, CheckRecord::RaceWithWrite, both(changes, is_other(writer_in(earlier))), address,
             widened(writer_in(earlier)));
      Value highest = read(8, Scalar::I32), lowest = read(12, Scalar::I32);
      Value reader = builder.select(either(is_other(highest), builder.logical_not(differs(lowest, 0))), highest,
                                    complement(lowest));
      report(site, CheckRecord::RaceWithRead, is_other(reader), address, widened(reader));
    });
  }

  void check(const Op& access, const analysis::Roots& roots) {
    using enum CheckSite::Action;
    CheckSite site{.action = access.code == Opcode::Load    ? Load
                             : access.code == Opcode::Store ? Store
                                                            : Atomic,
                   .bytes = byte_width(source.type(access.operands[2]).element)};
    if (!roots.unknown) site.roots.assign(roots.parameters.begin(), roots.parameters.end());
    int64_t number = add_site(access, site);
    Op guarded{.code = access.code, .operands = mapped(access.operands), .attributes = access.attributes};
    Value& mask = guarded.operands[1];
    mask = both(mask, spread(check_addresses(access, site, number), mask));
    if (style_ == CheckStyle::Racing)
      for (uint16_t root : site.roots) {
        Value is_there = mask;
        if (site.roots.size() > 1) {
          Value address = widened(mapped(access.operands[0]));
          is_there = both(mask, is_inside({.bytes = site.bytes, .roots = {root}}, address, address));
        }
        check_races(access, is_there, storage_of(root), number);
      }
    if (style_ != CheckStyle::Rehearsal || access.code == Opcode::Load)
      map(access.results, builder.create(guarded, source_types(access.results)));
    else if (!access.results.empty())
      map(access.result(), guarded.operands[2]);  // Nothing uses it.
  }

  /// A program may be waiting for an access that did not happen.
  void end_after_fault(const Op& loop) {
    Op twin{.code = loop.code, .operands = mapped(loop.operands), .attributes = loop.attributes};
    twin.regions.push_back(builder.region(source_types(loop.results), [&](const Values& carried) {
      Values next = inline_block(loop.regions[0], carried);
      next[0] = both(next[0], builder.logical_not(has_failed()));
      return next;
    }));
    map(loop.results, builder.create(twin, source_types(loop.results)));
  }

  void rewrite(const Op& op) override {
    bool only_tells = op.code == Opcode::Print || op.code == Opcode::Assert || op.code == Opcode::Barrier;
    if (style_ == CheckStyle::Rehearsal && only_tells) return;
    if (is_in_combiner(op)) return copy(op);
    if (op.code == Opcode::While) return end_after_fault(op);
    if (info(op.code).rule != TypeRule::Memory) return copy(op);
    analysis::Roots roots = dependences_.roots(op.operands[0]);
    bool is_report = !roots.parameters.empty() && roots.parameters.back() == own_parameters;
    is_report ? copy(op) : check(op, roots);
  }

  CheckStyle style_;
  analysis::Facts facts_;
  analysis::Dependences dependences_;
};

}  // namespace

Function check_accesses(const Function& function, size_t own_parameters, CheckStyle style,
                        std::vector<CheckSite>& sites) {
  return AccessChecker(function, own_parameters, style, sites).run();
}

}  // namespace tegula::passes
