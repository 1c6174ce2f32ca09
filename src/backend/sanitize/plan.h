#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/signature.h"

/// \file
/// Compiled code only computes. Whatever touches memory or other lanes it leaves to the executor,
/// which learns from the kernel's plan what each such site asks for.

namespace anymetal::backend::sanitize {

/// What a site does, with the slots of the thread's frame that it reads. Results start at slot 1.
enum class Op : std::uint8_t {
  Load,             ///< (address)
  Store,            ///< (address, values...)
  Copy,             ///< (to, from, length)
  Fill,             ///< (to, byte, length)
  Update,           ///< (address, operand): an atomic read-modify-write.
  CompareExchange,  ///< (address, expected, desired)
  MatrixLoad,       ///< (address, stride, transpose)
  MatrixStore,      ///< (address, stride, transpose, two elements)
  MatrixMultiply,   ///< (two elements each of A, B and the addend)
  Ballot,           ///< (vote)
  Shuffle,          ///< (value, lane), with `kFillsZeros` perhaps added to the lane.
  Reduce,           ///< (value)
  Scan,             ///< (value)
  Barrier,
  SimdBarrier,
  Fence,         ///< (an Ordering)
  Invoke,        ///< (an Invocation): a run of a vertex or fragment function begins.
  TakeDuty,      ///< (a Duty)
  Remark,        ///< (a Remark, a texel's address)
  Declare,       ///< (address): a variable in memory starts its life.
  Undefined,     ///< Never run: where a variable in registers starts its life.
  Branch,        ///< (condition), which may be undefined.
  CheckFinite,   ///< (result, operands...)
  Overflow,      ///< (a, b): signed arithmetic wraps. The code is the operator's character.
  PartialScope,  ///< A matmul2d lacks some of its threads.
  Uniform,       ///< (value), which the lanes of a cluster must agree on.
  Regroup,       ///< (sum, terms...): fast math may add the terms in another order.
  Count,         ///< Lanes enter the block of the source whose number is the code.
  Trap,
  Latch,  ///< The lanes of a loop meet before they go round again.
  Poll,   ///< The thread has used up its fuel in a loop that involves no other.
};

/// The operator of Op::Update.
enum class Update : std::uint8_t {
  Exchange,
  Add,
  Subtract,
  And,
  Or,
  Xor,
  Min,
  Max,
  UnsignedMin,
  UnsignedMax,
};

enum class ScalarKind : std::uint8_t { Integer, Address, Half, Bfloat, Float };

/// What compiled code tells about the definedness of an operand.
enum class Tracking : std::uint8_t {
  None,   ///< It is always defined.
  Whole,  ///< A nonzero origin makes all of it undefined.
  Bits,   ///< With a nonzero origin, a mask says which bits are.
};

/// The scalar in one slot.
struct Piece {
  std::uint32_t offset = 0;  ///< From the address of a load or store.
  std::uint8_t size = 0;
  ScalarKind kind = ScalarKind::Integer;
  Tracking tracking = Tracking::None;
  std::uint8_t unused = 0;
};

/// Race records have 13 bits for a site. Later sites share the last number, which has no location.
inline constexpr std::uint32_t kUnknownRecord = (1U << 13) - 1;

/// The code of a read through a pointer that is always null, as an argument is that a function
/// constant has turned off. Real kernels drop what they get, so it is only undefined.
inline constexpr std::uint32_t kAbsent = 1;

/// The code of an Op::Undefined that stands for the result of a division by zero.
inline constexpr std::uint32_t kQuotient = ~0U;

/// The most terms of an Op::Regroup.
inline constexpr unsigned kMostTerms = 6;

/// Says that a shuffle would give zeros past the end of its SIMD group, as it does on Apple GPUs
/// from an inactive lane.
inline constexpr std::uint32_t kFillsZeros = 1 << 8;

struct Site {
  Op op = Op::Load;
  /// Whether the thread waits here for the other lanes. If not, it calls the executor.
  bool suspends = false;
  /// Of a scan: it is inclusive. Of a read: an undefined address only makes the result undefined.
  bool variant = false;
  bool is_atomic = false;
  /// One more than the index of the buffer parameter that a plain access goes through, if known.
  std::uint8_t reads_through = 0;
  std::uint8_t writes_through = 0;
  bool is_incoherent = false;    ///< It reads through one that is known not to be `coherent`.
  std::uint8_t vector_size = 0;  ///< Of a store to one component: the bytes of the whole vector.
  std::uint32_t code = 0;        ///< An Update, an ir::Operator, a barrier's flags or a name.
  std::uint32_t size = 0;        ///< Bytes accessed at once, or the lanes of a cluster.
  std::uint32_t alignment = 1;   ///< Of the address in slot 0.
  std::uint32_t source_alignment = 1;
  std::uint32_t first_piece = 0;
  std::uint32_t piece_count = 0;
  std::uint32_t record = kUnknownRecord;  ///< Its index in `Plan::recorded`.
  std::uint32_t place = 0;                ///< In the user's source.
  std::uint32_t caller = 0;               ///< The place in the kernel's own body that leads there.
};

struct Place {
  std::uint32_t file = 0;
  std::uint32_t line = 0;
  std::uint32_t column = 0;
};

/// A variable that stays in memory. The one at index i is object i + 1.
struct Variable {
  AddressSpace space = AddressSpace::Thread;
  std::uint32_t name = 0;
  std::uint32_t size = 0;
  /// A string: the value of a constant, or else a mask of undefined bits that repeats.
  std::uint32_t initial = 0;
};

/// Says that a block of the source has code on a line.
struct LineMark {
  std::uint32_t file = 0;
  std::uint32_t line = 0;
  std::uint32_t function = 0;  ///< Each instance of a template has a number of its own.
  std::uint32_t block = 0;
};

struct Plan {
  std::vector<Site> sites;
  std::vector<Piece> pieces;
  std::vector<Place> places;  ///< Each once; the first is the unknown place.
  std::vector<Variable> variables;
  std::vector<std::string> strings;
  /// The site at each point of suspension, in block order. Point 0 is the start and has none.
  std::vector<std::uint32_t> points;
  std::vector<std::uint32_t> recorded;  ///< The sites that may touch shared memory.
  std::vector<std::uint8_t> written;    ///< For each parameter, whether the kernel may write there.
  std::vector<LineMark> marks;          ///< Sorted. Empty unless the code counts its lines.
  std::uint32_t frame_size = 0;
  std::string object;  ///< The machine code.

  const Piece* pieces_of(const Site& site) const { return pieces.data() + site.first_piece; }
};

std::string serialize(const Plan& plan);

/// Throws InternalError if the bytes end too soon.
Plan deserialize(std::string_view bytes);

}  // namespace anymetal::backend::sanitize
