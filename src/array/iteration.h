#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "array/fusion.h"

namespace anymetal::array {

/// An axis of an iteration, with each operand's stride. Operand 0 is the output.
struct Axis {
  std::int64_t extent = 1;
  std::array<std::int64_t, kMaxOperands> strides{};
};

/// How a kernel shares out an iteration. iteration.metal explains the names.
struct Schedule {
  std::string_view kernel;  ///< Its name, and its file's.
  int threads = 256;
  int lanes = 1;
  int width = 1;
  int ahead = 1;
  int team = 1;
  int tile = 1;
  OperandSet turned;        ///< The operands that go through a tile.
  bool is_general = false;  ///< Assume nothing about strides, so that one kernel serves them all.
  std::int64_t span = 1;
  std::int64_t splits = 1;
  std::int64_t share = 1;
  std::int64_t split_stride = 0;
  std::int64_t items = 0;
};

/// The operator of a reduction or a scan.
struct Fold {
  const OperatorDefinition* op = nullptr;
  DType accumulator;
  std::uint64_t identity = 0;
};

/// The loops of a kernel: a fusion's axes, ordered by stride and merged where all operands allow.
/// A schedule picks one as the line that threads run along.
class Iteration {
 public:
  /// The output has a stride for each axis of the fusion. Without folded axes its strides decide
  /// the order; with them, those of the largest input do.
  Iteration(const Fusion& fusion, const Shape& out_strides, std::int64_t out_offset,
            AxisSet folded = 0);

  std::vector<Axis> kept;    ///< The fastest first.
  std::vector<Axis> folded;  ///< Likewise.
  Axis line;

  /// Makes the fastest of these axes the line, if there is one.
  void take_line(std::vector<Axis>& axes);

  /// Whether the largest input is laid out along a folded axis before any kept one.
  bool is_fastest_folded() const;

  /// Gives the output one element for each row, and for each of the line's if that is kept.
  void fold_output(bool is_line_kept);

  std::int64_t rows() const;
  std::int64_t depth() const;

  /// Whether specialised code would save less time than it takes to compile.
  bool is_small() const;

  /// Elements that a thread should take at once, if it also moves elements of this size.
  int width_for(std::size_t element_size) const;

  /// Encodes the kernel. `carries` is for scans.
  void launch(const Schedule& schedule, DType out_type, const Buffer& out, bool is_out_aligned,
              const Fold& fold = {}, const Buffer* carries = nullptr) const;

 private:
  enum class Step : char { Zero, Unit, Any };

  Step step_of(int operand, const Schedule& schedule, bool is_aligned) const;

  /// The axes that the kernel's arguments have room for. Few iterations need all that can be.
  int axis_slots() const {
    return kept.size() + folded.size() <= kMaxRank / 2 ? kMaxRank / 2 : kMaxRank;
  }

  template <typename Index>
  std::size_t pack_arguments(std::span<std::byte> bytes, const Schedule& schedule,
                             const Fold& fold) const;

  const Fusion& fusion_;
  int operands_;
  int lead_ = 0;
  bool is_wide_ = false;
  std::array<std::int64_t, kMaxOperands> start_{};
};

}  // namespace anymetal::array
