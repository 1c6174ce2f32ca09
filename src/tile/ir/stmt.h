#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/tile/builder.h"
#include "tile/ir/facts.h"
#include "tile/ir/layout.h"

namespace anymetal::tile::ir {

enum class Kind {
  // What MSL has.
  Let,       ///< `symbol` = operand 0.
  Declare,   ///< `buffer`, in registers, set to operand 0 if there is one.
  Assign,    ///< Operand 0 = operand 1.
  Evaluate,  ///< Operand 0, for its effect.
  For,       ///< `body`, with `symbol` from 0 below operand 0.
  If,        ///< `body` if operand 0, else `otherwise`.
  Barrier,
  Break,  ///< Of the innermost For, like the next.
  Continue,
  Return,
  // What the passes lower.
  OnThreads,  ///< `body`, on `threads`.
  Parallel,   ///< `body`, for each point of `axes`.
  Reduce,     ///< Operand 0, a fragment along one of `axes`, = operand 1 reduced along the other.
  Gemm,       ///< Operand 0 += operand 1 * operand 2, with `axes` in the order of GemmAxis.
  Matmul,     ///< The same from device memory, with `symbol` from 0 below operand 3 as the depth.
};

inline constexpr std::size_t kMatmulDepth = 3;

/// The depth has two axes: it runs along the columns of the left operand but the rows of the right.
enum GemmAxis { kRows, kColumns, kLeftDepth, kRightDepth };

enum class Loop {
  Serial,
  Unrolled,
  Pipelined,
  Endless,  ///< Only a jump ends it, whatever its count.
  Run,      ///< Unrolled, over adjacent elements of one thread.
};

struct Stmt;
using Block = std::vector<Stmt>;

struct Stmt {
  Kind kind = Kind::Barrier;
  Where where;
  std::string comment;
  Expr symbol;
  BufferPtr buffer;
  Exprs operands;
  Block body;
  Block otherwise;
  Loop loop = Loop::Serial;
  bool divergent = false;      ///< The threads may not agree on this For or If.
  bool fences_device = false;  ///< This Barrier orders device memory too.
  int limit = 0;               ///< If not 0, this Let's value is known to be from 0 below it,
  int multiple = 1;            ///< and a multiple of this.

  // Of tile operations.
  Threads threads;
  std::vector<Axis> axes;
  Digits replicas;  ///< Threads that differ only in these do the same work.
  bool on_matrices = false;
  Reduction reduction = Reduction::Sum;
  Staging staging;

  bool is_tile_operation() const { return !axes.empty(); }

  bool is_jump() const {
    return kind == Kind::Break || kind == Kind::Continue || kind == Kind::Return;
  }

  /// Whether other threads' work, and so a barrier, can fall between its inner statements.
  bool is_collective_control() const {
    return kind == Kind::OnThreads || ((kind == Kind::For || kind == Kind::If) && !divergent);
  }

  /// The Assign that is the whole body of a Parallel, if there is one.
  const Stmt* sole_assignment() const;
};

Stmt let(const Expr& symbol, const Expr& value);
Stmt declare(const BufferPtr& buffer, Exprs initial = {});
Stmt assign(const Expr& target, const Expr& value);
Stmt evaluate(const Expr& value);
Stmt loop(Loop kind, const Expr& symbol, const Expr& count, Block body);
Stmt branch(const Expr& condition, Block body, Block otherwise = {});

/// Moves the statements to the end of the block.
void append(Block& block, Block statements);

/// Calls the function on the statement and all those inside it, in order.
void visit(const Stmt& stmt, const std::function<void(const Stmt&)>& function);

/// Whether the statement, or one inside it, is of this kind.
bool contains(const Stmt& stmt, Kind kind);

/// Whether the loop has a Break or Continue of its own.
bool is_cut_short(const Stmt& loop);

/// Calls the function on each expression node in or inside the statement.
void visit_nodes(const Stmt& stmt, const std::function<void(const Expr&)>& function);

/// Replaces each operand in or inside the statement.
void transform_operands(Stmt& stmt, const std::function<Expr(const Expr&)>& function);

void substitute(Stmt& stmt, const Substitution& substitution);

struct Access {
  enum Mode { Read, Write, Update };

  Expr element;
  Mode mode = Read;
};

/// The elements that the statement's own operands touch.
std::vector<Access> own_accesses(const Stmt& stmt);

/// The elements that the statement and all those inside it touch.
std::vector<Access> accesses(const Stmt& stmt);

/// The first element of a cooperative tensor that the statement uses, if it is a tile operation.
std::optional<Expr> cooperative_element(const Stmt& stmt);

/// Whether the value could change, or be out of scope, somewhere in the statement.
bool varies_in(const Expr& e, const Stmt& stmt);

/// An index of a fragment: the index of an operation's axis, plus a constant.
struct AxisOffset {
  std::size_t axis = 0;
  int offset = 0;
};

std::optional<AxisOffset> as_axis_offset(const Expr& index, const Stmt& operation);

/// Refuses an element of a fragment whose indices, of the form above, leave the fragment.
void require_inside_fragment(const Stmt& operation, const Expr& element);

/// Tells the facts about the symbols that the statement introduces.
void introduce(const Stmt& stmt, Facts& facts);

/// Walks the block in order, keeping the facts current. A statement for which the function gives a
/// block is replaced by it, and lends it its line; any other is entered.
void rewrite(Block& block, Facts& facts,
             const std::function<std::optional<Block>(Stmt&)>& function);

}  // namespace anymetal::tile::ir
