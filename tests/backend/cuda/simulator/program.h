#pragma once

#include <string>
#include <vector>

#include "memory.h"
#include "numbers.h"

/// \file
/// A kernel, decoded.

namespace anymetal::simulator {

struct Instruction;
struct Thread;
struct Warp;

/// The registers that every thread has; the kernel's own follow. Triples are x, y and z.
enum Register : std::uint32_t {
  kZero,
  kSink,
  kCarry,
  kLane,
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

enum class Space : std::uint8_t { Generic, Global, Constant, Shared, Local, Parameter };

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

struct Program {
  struct Parameter {
    std::size_t offset;
    std::size_t size;
  };

  std::string text;
  std::string name;
  std::vector<Instruction> code;
  std::vector<Parameter> parameters;
  std::vector<Allocation> variables;
  std::uint32_t registers = kFirstDeclared;
  std::size_t parameter_bytes = 0;
  std::size_t local_bytes = 0;
  std::size_t static_shared_bytes = 0;
  std::size_t most_threads = 1024;
  bool uses_async_proxy = false;
};

/// Reads a module with one kernel and no calls. Throws a Fault that quotes what it does not know.
Program parse(std::string text, Memory& memory);

/// Such as "line 12: ret;".
std::string quote(const Program& program, std::uint32_t line);

}  // namespace anymetal::simulator
