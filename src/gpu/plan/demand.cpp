#include "gpu/plan/demand.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "gpu/dots/columns.h"
#include "gpu/plan/pressure.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;
using enum Unit;

// In cycles, from an instruction's start to that of one that uses its result.
constexpr double arithmetic_latency = 5;
constexpr double special_latency = 18;
constexpr double shared_latency = 28;
constexpr double fence_latency = 120;
constexpr double matrix_latency = 30;
constexpr double async_matrix_latency = 80;
/// Only to tell which chain is the longest.
constexpr double typical_trip = 700;

constexpr double outer_iterations = 4;
constexpr int pass_bytes = 128;

/// A point in one warp's time, if nothing but its own dependences held it up.
struct Moment {
  double trips = 0;
  double cycles = 0;

  Moment after(double more) const { return {trips, cycles + more}; }
  Moment after_trip() const { return {trips + 1, cycles}; }
  friend bool operator<(Moment a, Moment b) {
    return a.trips * typical_trip + a.cycles < b.trips * typical_trip + b.cycles;
  }
};

/// About how many instructions an op of arithmetic becomes, and how many of those go to the slower units.
struct Instructions {
  double all = 1;
  double integer = 0;
  double special = 0;
  double in_a_row = all;
};

Instructions instructions_of(const Function& function, const Op& op) {
  using enum Opcode;
  if (op.results.empty() || op.operands.empty()) return {op.code == Constant || op.code == SharedBase ? 0.0 : 1.0};
  double words = bit_width(function.type(op.operands.back()).element) == 64 ? 2 : 1;
  bool is_by_constant = constant_bits(function, op.operands.back()).has_value();
  switch (op.code) {
    case Bitcast:
    case Trunc:
    case AwaitColumns:
    case WgmmaFence: return {0};
    case Pack:
    case Unpack: {
      const Values& pieces = op.code == Pack ? op.operands : op.results;
      double moves = bit_width(function.type(pieces[0]).element) < 32 ? static_cast<double>(pieces.size()) / 4 : 0;
      return {moves, moves};
    }
    case FNeg:
    case FAbs: return {0.2};
    case FAdd:
    case FSub:
    case FMul:
    case Fma: return {1, words - 1};
    case Add:
    case Sub: return {words * 0.7, words * 0.4};
    case Mul: return {words * words * 0.7, words * 0.4};
    case AddPtr: return {words, words * 0.5};
    case SDiv:
    case UDiv:
    case SRem:
    case URem: return is_by_constant ? Instructions{3 * words, 2} : Instructions{12 * words * words, 8, 1};
    case Exp2:
    case Rsqrt:
    case Sqrt:
    case Round:
    case SToF:
    case UToF:
    case FToS:
    case FToU:
    case PopCount:
    case LeadingZeros: return {1, 0, 1};
    case Exp: return {2, 0, 1};
    case FDiv: return op.get(Attr::Precise) || words > 1 ? Instructions{10, 2, 1} : Instructions{3, 1, 1};
    case FRem:
    case Call: return {20, 5, 1, 12};
    case InlineAsm: {
      auto lines = static_cast<double>(std::max<ptrdiff_t>(std::ranges::count(op.text, ';'), 1));
      return {lines, lines / 2, 0, std::sqrt(lines)};
    }
    default: return {words, words};
  }
}

class DemandMeter {
 public:
  DemandMeter(const Program& program, const Target& target, double iterations)
      : program_(program),
        function_(program.function),
        target_(target),
        iterations_(iterations),
        spread_(function_, target.lanes),
        ready_(function_.value_count()) {}

  Demand measure() {
    Demand demand;
    const std::vector<OpId>& body = function_.block(Function::body()).ops;
    int warps = program_.plan.warps();
    if (function_.warps == warps) {
      demand.compute = measure(Function::body(), warps);
      return demand;
    }
    const Op& roles = function_.op(body[body.size() - 2]);
    demand.compute = measure(roles.regions[1], warps);
    for (OpId id : function_.block(roles.regions[0]).ops)
      if (const Op& op = function_.op(id); op.code == Opcode::If && has_op(function_, Opcode::Umma, op.regions[0]))
        issuer_ = &op;
    demand.producer = measure(roles.regions[0], program_.producing_warps);
    if (issuer_) demand.issuer = measure(issuer_->regions[0], 1);
    return demand;
  }

 private:
  Role measure(BlockId block, int warps) {
    role_ = {.warps = warps, .registers = register_pressure(function_, block, spread_)};
    phase_ = {.is_setup = program_.recipe.persistent};
    visit(block);
    end_phase();
    return std::move(role_);
  }

  void use(Unit unit, double amount) { phase_.work[static_cast<size_t>(unit)] += amount; }
  void use_in_each_warp(Unit unit, double amount) { use(unit, amount * role_.warps); }

  /// Nothing after this moves above it.
  void settle() { floor_ = issued_; }

  void end_phase() {
    phase_.trips += issued_.trips - start_.trips;
    phase_.cycles += issued_.cycles - start_.cycles;
    role_.phases.push_back(phase_);
    phase_ = {.times = phase_.times, .is_setup = phase_.is_setup};
    start_ = floor_ = issued_;
    loaded_groups_ = groups_.size();
  }

  Moment start_of(std::span<const Value> operands, Moment earliest) const {
    for (Value operand : operands) earliest = std::max(earliest, ready_[operand.index]);
    return earliest;
  }

  double count_of(const Op& loop) const {
    if (auto count = loop.code == Opcode::For ? constant_integer(function_, loop.operands[0]) : std::nullopt)
      return static_cast<double>(std::max<int64_t>(*count, 0));
    if (has_loop(function_, loop.regions[0])) return outer_iterations;
    // What an unrolled loop has left over.
    if (const Op* rest = function_.definition(loop.operands[0], Opcode::And))
      if (auto most = constant_integer(function_, rest->operands[1]); most > 0)
        return std::min(iterations_, static_cast<double>(*most) / 2);
    return std::ceil(iterations_ / std::max(loop.get<int>(Attr::Unroll), 1));
  }

  void visit_loop(const Op& loop) {
    BlockId body = loop.regions[0];
    bool is_over_programs = phase_.is_setup && has_loop(function_, body);
    issued_ = start_of(loop.operands, issued_);
    // The first slot of a ring is one trip away.
    if (!has_loop(function_, body) && has_op(function_, Opcode::CopyAsyncWait, body)) issued_ = issued_.after_trip();
    end_phase();
    Phase outer = phase_;
    phase_ = {.times = is_over_programs ? 1 : outer.times * count_of(loop),
              .is_setup = outer.is_setup && !is_over_programs};
    ++depth_;
    use_in_each_warp(Issue, 3);
    visit(body);
    // The registers that it carries are moved into place, which waits for what they hold.
    issued_ = start_of(function_.terminator(body).operands, issued_).after(2 * arithmetic_latency);
    --depth_;
    end_phase();
    phase_ = outer;
  }

  /// A side that serves the edge of a tile, or a failed test, is taken never to run.
  BlockId usual_side(const Op& branch) const {
    auto size_of = [&](BlockId side) {
      int ops = -1;
      function_.walk(side, [&](const Op&) { ++ops; });
      return ops;
    };
    BlockId first = branch.regions[0], second = branch.regions[1];
    if (!branch.get(Attr::Uniform)) return branch.results.empty() && size_of(second) == 0 ? first : second;
    if (has_op(function_, Opcode::TensorLoad, first)) return first;
    return has_op(function_, Opcode::RewriteTensorMap, first) || 4 * size_of(first) < size_of(second) ? second : first;
  }

  void visit_branch(const Op& branch) {
    issued_ = start_of(branch.operands, issued_).after(arithmetic_latency);
    settle();
    use_in_each_warp(Issue, 1);
    BlockId side = usual_side(branch);
    visit(side);
    settle();
    for (size_t i = 0; i < branch.results.size(); ++i)
      ready_[branch.results[i].index] = ready_[function_.terminator(side).operands[i].index];
  }

  double bytes_of(std::span<const Value> values) const {
    int bytes = 0;
    for (Value value : values) bytes += byte_width(function_.type(value).element);
    return bytes;
  }

  /// Threads with one address share its bytes.
  void move(Value address, double bytes, bool is_global) {
    uint32_t bits = spread_.thread_bits(address);
    use_in_each_warp(Shared,
                     std::ceil(std::ldexp(bytes, std::popcount(bits % target_.lanes)) / (4 * target_.shared_banks)));
    if (is_global) use(Memory, std::min<double>(1 << std::popcount(bits), role_.warps * target_.lanes) * bytes);
  }

  Moment multiply(const Op& op, Moment start) {
    // Whatever the type, so many bytes along K take as long as so many of halves. Most instructions have 16.
    double products = 16.0 * static_cast<double>(op.results.size()) * target_.lanes;
    if (op.code == Opcode::Mfma) {
      double scale_bytes = op.get(Attr::ScaleBlock) ? 8 : 0;
      double factor_bytes = (bytes_of(op.operands) - bytes_of(op.results) - scale_bytes) / 2 * target_.lanes;
      products = factor_bytes / 2 * std::sqrt(static_cast<double>(op.results.size()) * target_.lanes);
    }
    phase_.has_dots = true;
    if (op.code != Opcode::Wgmma) {
      use_in_each_warp(Matrix, products / target_.rates.synchronous_share);
      return start.after(matrix_latency);
    }
    use_in_each_warp(Matrix, products);
    // The warps of a group share their read of the right operand.
    bool reads_lhs = op.operands.size() == op.results.size() + 3;
    use_in_each_warp(Shared, static_cast<double>(op.results.size()) / 8 + (reads_lhs ? 4 : 0));
    multiplied_ = std::max(multiplied_, start).after(products * target_.schedulers / target_.rates.products);
    return start;
  }

  /// An instruction of 64 rows takes as long as one of 128.
  Moment multiply_in_columns(const Op& op, Moment start) {
    uint64_t description = constant_bits(function_, op.operands[5]).value_or(0);
    double columns = 8.0 * (description >> 17 & 63), rows = 16.0 * (description >> 24 & 31);
    double products = column_lanes * columns * 16;
    phase_.has_dots = true;
    use(Matrix, products);
    use(Issue, 1 - role_.warps);
    use(Shared, (columns + (function_.type(op.operands[3]).element == Scalar::I64 ? rows : 0)) / 8);
    multiplied_ = std::max(multiplied_, start).after(products / target_.rates.products);
    return start;
  }

  /// When its results are ready.
  Moment run(const Op& op, Moment& start) {
    using enum Opcode;
    auto wait_until = [&](Moment moment) { return floor_ = start = std::max(issued_, moment); };
    switch (op.code) {
      case LoadBuffer:
      case LoadGlobal:
        start = std::max(start, op.get(Attr::NonCoherent) ? start : stored_);
        move(op.operands[op.code == LoadBuffer], bytes_of(op.results), true);
        return start.after_trip();
      case StoreBuffer: move(op.operands[1], bytes_of(op.operands.from(3)), true); return stored_ = start;
      case StoreGlobal: move(op.operands[0], bytes_of(op.operands.from(2)), true); return stored_ = start;
      case AddGlobal:
      case Atomic:
      case CompareExchange:
        move(op.operands[0], 2 * bytes_of(op.results), true);
        // Different addresses have different queues.
        if (spread_.is_common(op.operands[0])) phase_.work[static_cast<size_t>(Queue)] = 1;
        return start.after_trip();
      // No read of shared memory passes it, and a warp issues in order.
      case CopyAsync: move(op.operands[1], op.get<int>(Attr::Bytes), true); return floor_ = start;
      case CopyBuffer: move(op.operands[2], op.get<int>(Attr::Bytes), true); return floor_ = start;
      case MbarrierArrive: use(Memory, op.get<int>(Attr::Bytes)); return start;
      case TensorLoad: use(Copies, box_of(op.operands[2]).rows); return start;
      case TensorStore: {
        auto [rows, bytes] = box_of(op.operands[2]);
        use_in_each_warp(Copies, rows);
        use_in_each_warp(Memory, bytes);
        return start;
      }
      case LoadTurned:
      case LoadShared: move(op.operands[0], bytes_of(op.results), false); return start.after(shared_latency);
      case LoadMatrix: use_in_each_warp(Shared, bytes_of(op.results) / 4); return start.after(shared_latency);
      case AddShared:
      case StoreShared: move(op.operands[0], bytes_of(op.operands.from(2)), false); return start;
      case StoreMatrix: use_in_each_warp(Shared, bytes_of(op.operands.from(1)) / 4); return start;
      case ReduceLanes:
      case ShuffleLanes: use_in_each_warp(Shared, 1); return start.after(shared_latency);
      case SyncThreads: phase_.barriers += 1; return wait_until(start);
      case SyncWarp: return wait_until(start);
      case Fence: return wait_until(issued_.after_trip());
      case FenceProxy: return wait_until(issued_.after(fence_latency));
      case CopyAsyncWait:
        if (depth_ != 0) phase_.slots_ahead = op.get<int>(Attr::Count) + 1;
        return wait_until(start);
      case MbarrierWait:
        if (depth_ > program_.recipe.persistent) phase_.slots_ahead = program_.plan.stages() - 1;
        return wait_until(issued_.after(shared_latency));
      case Mma:
      case Mfma:
      case Wmma:
      case Wgmma: return multiply(op, start);
      case Umma: return multiply_in_columns(op, start);
      case AwaitColumns:
        if (op.get(Attr::Stores) || loaded_groups_ == groups_.size()) return wait_until(start.after(shared_latency));
        return wait_until(groups_[loaded_groups_++].after(shared_latency));
      case UmmaCommit:
      case WgmmaCommit: groups_.push_back(multiplied_.after(async_matrix_latency)); return start;
      case WgmmaWait: {
        size_t running = op.get(Attr::Count);
        return wait_until(running < groups_.size() ? groups_[groups_.size() - 1 - running] : start);
      }
      default: break;
    }
    Instructions count = instructions_of(function_, op);
    use_in_each_warp(Issue, count.all - 1);
    use_in_each_warp(Integer, count.integer);
    use_in_each_warp(Special, count.special);
    return start.after(count.in_a_row * arithmetic_latency + count.special * special_latency);
  }

  struct Box {
    double rows = 64;
    double bytes = 0;
  };

  Box box_of(Value map) const {
    if (function_.definition(map)) return {};  // The kernel has remade it.
    const std::vector<TensorMapRecipe>& maps = program_.recipe.tensor_maps;
    const TensorMapRecipe& own = maps[function_.position(map) - (function_.parameters.size() - maps.size())];
    double rows = 1;
    for (int axis = 1; axis < own.rank; ++axis) rows *= own.box[axis];
    // A row that fills half a line of the cache is slower than a whole one.
    double row_bytes = own.box[0] * own.element_bytes;
    return {rows * (row_bytes < pass_bytes ? 2 : 1), rows * row_bytes};
  }

  void visit(BlockId block) {
    for (OpId id : function_.block(block).ops) {
      const Op& op = function_.op(id);
      if (op.code == Opcode::Yield) return;
      if (&op == issuer_) continue;
      if (!op.regions.empty()) {
        op.code == Opcode::If ? visit_branch(op) : visit_loop(op);
        continue;
      }
      use_in_each_warp(Issue, 1);
      Moment start = start_of(op.operands, floor_);
      Moment done = run(op, start);
      for (Value result : op.results) ready_[result.index] = done;
      // Naming the parts of a word does not wait for it.
      if (op.code != Opcode::Unpack && op.code != Opcode::Pack && op.code != Opcode::Bitcast)
        issued_ = std::max(issued_, start);
    }
  }

  const Program& program_;
  const Function& function_;
  const Target& target_;
  double iterations_;
  Spread spread_;
  const Op* issuer_ = nullptr;  ///< Its branch.
  Role role_;
  Phase phase_;
  int depth_ = 0;

  std::vector<Moment> ready_;  ///< By value.
  Moment start_;               ///< Of the phase.
  Moment floor_;               ///< Before which nothing starts.
  Moment issued_;              ///< When all ops so far have started.
  Moment stored_;              ///< When the latest store has, which a load may not pass.
  Moment multiplied_;          ///< When the asynchronous dots so far leave the unit.
  std::vector<Moment> groups_;
  size_t loaded_groups_ = 0;  ///< Those whose sums have been taken out of tensor memory.
};

}  // namespace

Demand measure_demand(const Program& program, const Target& target, double iterations) {
  return DemandMeter(program, target, iterations).measure();
}

}  // namespace tegula::gpu
