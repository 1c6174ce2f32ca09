#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "anymetal/tile/value.h"

namespace anymetal::tile::ir {

using Expr = Value;
using Exprs = std::vector<Expr>;

enum class Space {
  Device,
  Threadgroup,
  Fragment,  ///< Indexed as a whole tile, until `distribute` turns it into Thread.
  Thread,
};

/// Who chose a name.
enum class Origin { User, Compiler, Metal };

/// Storage. A variable is a Thread buffer without axes.
struct Buffer {
  std::string name;
  Origin origin = Origin::User;
  Where where;
  DataType type = DataType::Float32;
  Space space = Space::Thread;
  Exprs shape;
  bool writable = true;

  // In memory.
  Exprs strides;
  int alignment = 16;
  bool wide = false;
  std::optional<std::int64_t> pool_offset;  ///< In bytes, when tiles share threadgroup memory.
  bool transient = false;                   ///< Holds nothing from one loop step to the next.

  // In registers.
  std::shared_ptr<Buffer> registers;  ///< One thread's part of a fragment.
  bool matrices = false;              ///< Each item is a simdgroup_matrix.
  int lanes = 1;                      ///< Or a packet of this many elements.
  int shared_by = 0;         ///< If not 0, an item holds a run, with this many positions to a lane.
  bool cooperative = false;  ///< This fragment is the destination of a `matmul2d`.
  std::string object_type;   ///< If not empty, this is an object of a class, declared so.

  bool in_memory() const { return space == Space::Device || space == Space::Threadgroup; }
};

using BufferPtr = std::shared_ptr<Buffer>;

enum class Op {
  Invalid,  ///< A mistake made with an operator, which knows no line; `text` says which.
  Constant,
  Symbol,
  Text,  ///< MSL that stands as it is: a string literal or an enumerator.
  Add,
  Subtract,
  Multiply,
  Divide,
  Remainder,
  FloorDivide,  ///< Rounds down.
  Modulo,       ///< Has the sign of the divisor.
  Min,
  Max,
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft,
  ShiftRight,
  Less,
  LessEqual,
  Equal,
  NotEqual,
  And,
  Or,
  Not,
  Negate,
  Within,  ///< (index, limit): 0 <= index < limit. The edge of a tensor.
  Select,
  Cast,
  AsType,
  Call,       ///< Of the function `text`, on this thread's values.
  Method,     ///< (object, arguments...): a call of the member function `text`.
  CrossLane,  ///< A call that involves other lanes.
  Element,    ///< (guard, indices...) of `buffer`: zero, or not stored to, unless guard holds.
  Lane,       ///< (packet or matrix, position).
  Address,    ///< (element).
  Atomic,     ///< (element, values...), by the function `text`.
};

struct Node {
  Op op = Op::Constant;
  DataType type = DataType::Int32;
  Exprs operands;
  std::int64_t integer = 0;  ///< An integer constant, or a symbol's serial number.
  double real = 0;
  std::string text;
  Origin origin = Origin::Compiler;
  BufferPtr buffer;
  int lanes = 1;         ///< Above 1, a packet: this many adjacent elements, moved as one vector.
  bool aligned = false;  ///< An enclosing test has shown that this element's runs are aligned.

  // Set by `make`.
  std::size_t size = 1;
  std::int64_t newest = 0;  ///< The highest serial number of a symbol inside.
};

/// Finishes a node. An invalid operand takes its place.
Expr make(Node node);

/// The node with other operands; constants are folded.
Expr with_operands(const Expr& e, Exprs operands);

Expr invalid(std::string message);
Expr constant(DataType type, std::int64_t value);
Expr symbol(std::string name, Origin origin = Origin::Compiler, DataType type = DataType::Int32,
            int lanes = 1);
Expr call(std::string function, DataType type, Exprs arguments, Op op = Op::Call);
Expr verbatim(std::string text);
Expr within(const Expr& index, const Expr& limit);

/// An element that is known to exist.
Expr element(const BufferPtr& buffer, const Exprs& indices = {});

Expr lane(const Expr& packet, const Expr& position);
Expr address_of(const Expr& element);

/// The value where the condition holds and zero elsewhere. An element stays an element.
Expr guarded(const Expr& condition, const Expr& value);

/// The value as an `int`, if it is an integer.
Expr as_index(const Expr& value);

/// The type that arithmetic on this type computes in.
DataType promoted(DataType type);

/// `a op b` for signed integers, unless it has no defined value.
std::optional<std::int64_t> fold(Op op, std::int64_t a, std::int64_t b);

/// The value of an integer or bool constant.
std::optional<std::int64_t> as_integer(const Expr& e);

inline bool is_true(const Expr& e) { return as_integer(e).value_or(0) != 0; }
inline bool is_false(const Expr& e) { return as_integer(e) == 0; }
inline bool is_memory(const Expr& e) { return e->op == Op::Element && e->buffer->in_memory(); }
inline bool is_fragment(const Expr& e) {
  return e->op == Op::Element && e->buffer->space == Space::Fragment;
}
inline bool is_cooperative(const Expr& e) { return is_fragment(e) && e->buffer->cooperative; }

inline const Expr& guard_of(const Expr& element) { return element->operands[0]; }
inline Exprs indices_of(const Expr& element) {
  return {element->operands.begin() + 1, element->operands.end()};
}
Expr with_guard(const Expr& element, const Expr& guard);

/// The element that a value chiefly comes from, if it reads any.
std::optional<Expr> source_element(const Expr& value);

/// The name of that element's tensor, for comments and messages.
std::string source_of(const Expr& value);

/// The operands of a chain of `&&`.
Exprs conjuncts(const Expr& condition);

/// Whether two expressions are written alike.
bool same(const Expr& a, const Expr& b);

/// Whether any node passes the test.
bool any_of(const Expr& e, const std::function<bool(const Expr&)>& test);

/// Whether `part` occurs in `e`.
bool mentions(const Expr& e, const Expr& part);

/// Whether the value is the same wherever it is evaluated.
bool is_stable(const Expr& e);

/// Calls the function on each node, operands first.
void visit(const Expr& e, const std::function<void(const Expr&)>& function);

/// The node with the function applied to each operand.
Expr map_operands(const Expr& e, const std::function<Expr(const Expr&)>& function);

/// Replaces each node, operands first.
Expr transform(const Expr& e, const std::function<Expr(const Expr&)>& function);

using Substitution = std::vector<std::pair<Expr, Expr>>;

/// Replaces symbols, all at once.
Expr substitute(const Expr& e, const Substitution& substitution);

}  // namespace anymetal::tile::ir
