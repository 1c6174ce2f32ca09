#pragma once

#include <optional>
#include <string>
#include <vector>

#include "memory.h"
#include "numbers.h"

/// \file
/// A kernel and the functions that it calls, decoded.

namespace anymetal::simulator {

struct Instruction;
struct Thread;
struct Warp;

/// The registers that every thread has; each function's own follow. Triples are x, y and z.
enum Register : std::uint32_t {
  kZero,
  kSink,
  kCarry,
  kLane,
  kFrame,  // Where the running function's local memory starts.
  kThreadId,
  kBlockSize = kThreadId + 3,
  kBlockId = kBlockSize + 3,
  kGridSize = kBlockId + 3,
  kFirstDeclared = kGridSize + 3,
};

/// A register plus a constant. That covers immediates, addresses, labels and, since only the lowest
/// bit of a predicate counts, negated predicates.
struct Operand {
  std::uint32_t slot = kZero;
  Bits constant = 0;
};

/// Of what PTX calls `.param`, `Parameter` is the kernel's and `Argument` a caller's side of a
/// call. The callee's side is local memory.
enum class Space : std::uint8_t { Generic, Global, Constant, Shared, Local, Parameter, Argument };

/// What one thread does alone.
using Step = void (*)(Thread&, const Instruction&);

/// What the threads in `lanes` do together once all have arrived.
using Meeting = void (*)(Warp&, std::uint32_t lanes, const Instruction&);

struct Instruction {
  const Operand& operator[](std::size_t index) const { return operands[index]; }

  Step step = nullptr;
  std::vector<Operand> operands;  // Vectors are spelled out.
  std::uint32_t guard = kZero;
  bool is_guard_negated = true;
  Type type;    // The first that the opcode names.
  Type source;  // The second, or else the same.
  Space space = Space::Generic;
  Rounding rounding = Rounding::Nearest;
  bool flushes = false;
  bool saturates = false;
  bool is_aligned = false;  // The whole warp must meet at this very instruction.
  std::uint8_t mode = 0;    // Each kind of instruction has its own meaning for it.
  Meeting meeting = nullptr;
  Operand members{.constant = 0xffffffff};
  std::uint32_t line = 0;
};

/// The hardware keeps the start of a block's shared memory for itself.
inline constexpr std::size_t kSharedStart = 1024;

struct Extent {
  bool operator==(const Extent&) const = default;

  std::size_t offset = 0;
  std::size_t size = 0;
};

/// No function is recursive, so each has registers that no other uses. Its frame, on a stack in
/// local memory, holds its results, its inputs and its `.local` variables.
struct Function {
  std::string name;
  std::optional<std::size_t> entry;  // None if it is only declared.
  std::vector<Extent> results;
  std::vector<Extent> inputs;
  std::vector<std::size_t> calls;  // The instructions with which it calls others.
  Extent registers;
  std::size_t frame_bytes = 0;
  std::size_t frame_alignment = 1;
  bool returns = true;
};

/// The kernel's place among the functions.
inline constexpr std::size_t kKernel = 0;

struct Program {
  std::string text;
  std::string name;
  std::vector<Instruction> code;
  std::vector<Function> functions = {Function{}};
  std::vector<Extent> parameters;
  std::vector<Allocation> variables;
  std::uint32_t registers = kFirstDeclared;
  std::size_t parameter_bytes = 0;
  std::size_t argument_bytes = 0;
  std::size_t local_bytes = 0;  // In the deepest call.
  std::size_t static_shared_bytes = 0;
  std::size_t most_threads = 1024;
  bool uses_async_proxy = false;
  bool may_start_early = false;
};

/// Reads a module with one kernel. Throws a Fault that quotes what it does not know.
Program parse(std::string text, Memory& memory);

/// Such as "line 12: ret;".
std::string quote(const Program& program, std::uint32_t line);

}  // namespace anymetal::simulator
