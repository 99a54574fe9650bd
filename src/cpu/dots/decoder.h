#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "cpu/dots/blocking.h"
#include "cpu/runs.h"

namespace tegula::cpu {

/// Computes the words of a `dot`'s right operand in registers, from the loads and stored tiles that it is made of.
///
/// Vectors run along N. A source whose elements are adjacent along K is first transposed as it is, 32 bits at a time
/// and a panel at a time. Only then is it decoded, so narrow weights move few bytes. Integers may be summed in any
/// order, so for them a vector can instead hold one column's successive steps, and nothing is transposed.
class Decoder {
 public:
  /// A matrix that the operand is computed from. Axis 0 of its lattice is K.
  struct Source {
    ir::Value tile;
    int k_axis;          ///< In the tile.
    const ir::Op* load;  ///< Null if it lies in the arena.
    Lattice lattice;
    int64_t row_bytes = 0;  ///< Along K, if it is transposed.
    Buffer words;           ///< The panel, if so.
  };

  /// Builds scalar code that finds the sources.
  Decoder(Frame& frame, const ir::Op& dot, const Blocking& blocking);

  bool is_possible() const { return is_possible_; }
  /// Whether the sources lie as they must, this time.
  Reg holds() const;
  const std::vector<Source>& sources() const { return sources_; }
  /// The element-wise ops for each element.
  int cost() const { return cost_; }
  int panel_vectors() const { return panel_vectors_; }
  /// The elements along K that one step decodes.
  int step_depth() const { return step_depth_; }

  /// How far apart along K the elements of a word are. Integers may be summed in any order, so where a byte of the
  /// weights holds several elements, a word takes the like ones of neighbouring bytes.
  int spread() const { return spread_; }
  /// Where in its step the first element of a word is.
  int start_of_word(int index) const;

  /// Transposes the sources' part of a panel. That takes a loop, which calls `meanwhile` with each number below
  /// `parts`.
  void open_panel(Reg column, int64_t parts, const std::function<void(Reg)>& meanwhile);
  /// Computes all that does not change along K, for so many vectors of the panel from `first` on.
  void open_vectors(Reg first, int count);
  /// Whether `open_columns` may be used.
  bool runs_along_k() const { return runs_along_k_; }
  /// Whether it then needs nothing from the `dot`'s block but the place of its one source.
  bool is_same_in_all_iterations() const { return is_same_in_all_iterations_; }
  /// Makes each vector one column, from `first` on. Its lanes are then steps, from the open one on. The source
  /// is taken to start at `base`, with so many bytes from one column to the next.
  void open_columns(Reg first, Reg base, Reg pitch);
  void open_step(Reg step);
  /// A word of the step, for one of the open vectors.
  Reg word(int index, int vector);

 private:
  /// Some elements of a tile: those at `k` in the step, in the columns of a vector.
  struct Part {
    ir::Value tile;
    int k_axis, k, vector;
    Part of(ir::Value other) const { return {other, k_axis, k, vector}; }
    Part at(int other) const { return {tile, k_axis, other, vector}; }
  };
  struct Node {
    int packing = 1;  ///< How many elements along K it is best computed with in each 32 bits.
    bool varies_along_k = false;
    int source = -1;
    bool is_cut_from_words = false;  ///< Integers that come from 32-bit ones, as packed weights do.
  };

  void survey_along_k(ir::BlockId block);
  Node survey(ir::Value tile, int k_axis);
  Node survey_op(const ir::Op& op, int k_axis);
  Node add_source(ir::Value tile, int k_axis, const ir::Op* load, std::optional<Lattice> lattice);
  const Node& node(const Part& part) const { return nodes_.at({part.tile, part.k_axis}); }
  /// Of the squares of words in which a source is transposed.
  int side_of(const Source& source) const;
  void transpose(const Source& source, const std::function<void(Reg)>& in_each_round) const;

  /// With `packing` elements along K in each 32 bits. A packing of 0 asks for floats as f32.
  Reg elements(Part part, int packing);
  Reg compute(const Part& part);
  Reg compute_wide(const Part& part);
  Reg nibbles(const Part& part);
  Reg looked_up_pair(const Part& part);
  Reg pack(const Part& part, int packing);
  Reg low_bytes(const Part& part);
  Reg read(const Source& source, const Part& part, int packing) const;
  Reg read_in_place(const Source& source, const Part& part) const;
  Reg column_in_panel(const Part& part) const { return (first_vector_ + part.vector) * blocking_.lanes; }
  bool holds_integers(ir::Value tile) const { return is_integer(frame_.function.type(tile).element); }
  bool is_exact(const ir::Op& conversion) const;

  Frame& frame_;
  Emitter& emitter_;
  const Blocking& blocking_;
  ir::Value operand_;
  bool is_possible_;
  bool runs_along_k_ = false, is_same_in_all_iterations_ = false;
  int cost_ = 0;
  int panel_vectors_;
  int step_depth_ = 4;
  int spread_ = 1;
  std::map<std::pair<ir::Value, int>, Node> nodes_;
  std::vector<Source> sources_;

  Reg column_, step_, base_, pitch_;
  Reg first_vector_;  ///< Absent while vectors run along K.
  std::map<std::tuple<ir::Value, int, int, int, int>, Reg> known_;
};

}  // namespace tegula::cpu
