#pragma once

#include <array>

#include "launch/code.h"
#include "launch/slots.h"

namespace tegula::launch {

class Compilation;
class Variant;

using Words = SmallVector<uint64_t, 48>;
using Storages = SmallVector<runtime::Storage, 48>;

/// One launch, with its arguments read.
struct Request {
  const Operands& operands;
  const Caller& caller;
  Place place;
  ir::Grid grid{};
  runtime::Stream stream = 0;
};

/// Of the card, or of the one that the simulator stands for.
uint32_t multiprocessors_at(Place place);

/// While one is in force on a thread, that thread's launches of one kernel go to it instead. The tuner's trials reach
/// the kernel through whatever decorates it, and are taken aside here, where all languages meet.
class Diversion {
 public:
  class Scope {
   public:
    Scope(Diversion& diversion, const void* kernel);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    friend Diversion;
    Diversion& diversion_;
    const void* kernel_;
    const Scope* outer_;
  };

  virtual ~Diversion() = default;
  virtual void prepare(const Variant& variant, const Request& request) = 0;
  virtual void launch(const Variant& variant, const Request& request) = 0;

  /// On any thread.
  static bool is_any() { return scopes_.load(std::memory_order_relaxed) != 0; }
  static Diversion* of(const void* kernel) { return is_any() ? find(kernel) : nullptr; }

 private:
  static Diversion* find(const void* kernel);
  static std::atomic<int> scopes_;
};

/// What the grid of a warm-up says of the launches to come. One program is what people write where they do not know.
inline ir::Grid telling(ir::Grid grid) { return grid == ir::Grid{1, 1, 1} && !Diversion::is_any() ? ir::Grid{} : grid; }

/// A kernel for one key: its types, constants, options and classes of arguments. That fixes every bit of its results.
///
/// It may have several codes, which differ only in speed. One is general. Each other rests on the finer alignment of
/// the launch that asked for it and on its recipe's guards, and is planned for that launch's scale. Only the first is
/// waited for: the rest are compiled in the background, and until one is there a launch runs the best that is.
class Variant : public std::enable_shared_from_this<Variant> {
 public:
  /// From a bundle, for the launches that the scale extends to.
  struct Retiled {
    gpu::Scale scale;
    std::shared_ptr<const Code> code;
  };
  struct Outline {
    std::string name;
    Slots slots;
    runtime::LaunchMode mode;
    std::string identity;          ///< Equal for two variants of the same code, in any process.
    const void* kernel = nullptr;  ///< What a `Diversion` knows it by.
    /// For trials of code that was compiled ahead of time and has kept its IR.
    std::function<std::shared_ptr<const Compilation>()> revive;
    /// Gives the variant that runs a part of a grid; see passes/shift_programs.cpp. Null if there can be none.
    std::function<std::shared_ptr<const Variant>(Slots, const Request&)> shift;
    std::vector<Retiled> retilings;  ///< The last that suits a launch runs, or else the first code.
  };
  /// Gives the code for another occasion.
  using Refine = std::function<Code::Compile(const Occasion&)>;

  /// `first` is for `occasion`. `general` is used only if that assumes something, or if `first` has guards.
  Variant(Outline outline, std::shared_ptr<const Code> first, Occasion occasion, std::shared_ptr<const Code> general,
          Refine refine = nullptr, std::shared_ptr<const Compilation> compilation = nullptr);

  /// Returns the code that ran, if launches of the same occasion will get no better one.
  const runtime::Kernel* launch(const Request& request) const;
  /// The code that such launches will settle on, which may be yet to compile. Null if a diversion took the request.
  const Code* prepare(const Request& request) const;

  /// Sizes that vary freely would otherwise ask for a code for each mixture of their alignments and scales.
  static constexpr size_t most_refinements = 32;
  struct Refinement {
    Occasion occasion;
    std::shared_ptr<const Code> code;
  };
  /// In the order in which launches asked for them.
  std::span<const Refinement> refinements() const {
    return {refinements_.data(), count_.load(std::memory_order_acquire)};
  }
  /// Null if no such launch has been given one. Any scale serves a request without a grid.
  const Refinement* find(const Request& request) const;
  /// Null if no code is planned for a scale.
  const gpu::Gauge* gauge() const;
  const Code& first() const { return *refinements_[0].code; }
  /// Waits for the first.
  const Code& general() const;
  const Code& fastest(const Request& request) const;
  bool was_compiled_ahead() const { return !compilation || outline.revive; }
  /// Whether the grid is too long for one launch on a GPU.
  bool needs_parts(const ir::Grid& grid) const { return (grid[1] | grid[2]) > ir::longest_later_axis && outline.shift; }
  /// The general one comes last, even if it is never needed.
  std::vector<const Code*> codes() const;

  /// These throw an `Error` for an argument that does not fit its parameter, and for an array that the code must not
  /// use.
  Words words_of(const Operands& operands) const;
  void check_arrays(const Request& request, const compiler::Artifact& artifact) const;

  const Outline outline;
  const std::shared_ptr<const Compilation> compilation;  ///< Null if all its code was compiled ahead of time.

 private:
  /// Null if there is none, and no room for one. `is_new` says whether it was added just now.
  const Refinement* refinement_for(const Request& request, bool& is_new) const;
  const Refinement* find(const Request& request, const Words& words) const;
  const Code& best_compiled(const Request& request) const;
  const Code& code_meanwhile(const Request& request) const;
  /// Of each slot. It is unknown where the code does not look at it.
  Storages storage_for(const runtime::Kernel& code, const Request& request) const;
  bool run(const runtime::Kernel& code, const Request& request, const Words& words) const;
  /// Null if none suits it.
  const runtime::Kernel* launch_retiled(const Request& request, const Words& words) const;
  void launch_in_parts(const Request& request) const;
  void prepare_general() const;
  template <typename... Parts>
  [[noreturn]] void refuse(const Slot& slot, const Parts&... why) const;

  std::shared_ptr<const Code> general_;
  Refine refine_;
  mutable std::atomic<bool> is_general_asked_for_ = false;
  mutable ForkSafeMutex adding_;
  mutable std::atomic<size_t> count_ = 1;
  mutable std::array<Refinement, most_refinements> refinements_;
  mutable std::shared_ptr<const Variant> for_parts_;  ///< Made by the first launch that needs it.
};

}  // namespace tegula::launch
