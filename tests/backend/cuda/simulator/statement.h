#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "machine.h"

namespace anymetal::simulator {

/// An instruction being decoded. A decoder takes the modifiers that it gives a meaning to; if any
/// is left over, or no decoder has chosen what runs, the instruction is unknown.
class Statement {
 public:
  using Names = std::initializer_list<std::string_view>;

  /// `widths` has the number of elements of each operand as it is written.
  Statement(std::string_view opcode, Instruction& instruction, std::vector<unsigned> widths);

  bool take(std::string_view modifier);

  /// The position among `modifiers` of the first that is there.
  std::optional<unsigned> take_one_of(Names modifiers);

  /// The first modifier that starts with `prefix`, or nothing.
  std::string_view take_starting(std::string_view prefix);

  Space take_space();

  /// These do nothing unless there are that many operands, with vectors spelled out.
  void runs(Step step, std::size_t operands);
  void meets(Meeting meeting, std::size_t operands);

  /// For an instruction whose last operand names the lanes that meet.
  void meets_members(Meeting meeting, std::size_t operands);

  bool is_decoded() const { return instruction.step != nullptr && modifiers_.empty(); }

  std::string_view name;
  std::vector<Type> types;
  std::vector<unsigned> widths;
  Instruction& instruction;

 private:
  std::vector<std::string_view> modifiers_;
};

void decode_integer(Statement& statement);
void decode_float(Statement& statement);
void decode_access(Statement& statement);
void decode_control(Statement& statement);
void decode_warp(Statement& statement);
void decode_matrix(Statement& statement);
void decode_bulk_copy(Statement& statement);
void decode_copy(Statement& statement);
void decode_wgmma(Statement& statement);

}  // namespace anymetal::simulator
