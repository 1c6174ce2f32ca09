#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "tile/ir/stmt.h"

namespace anymetal::tile::ir {

/// A tensor, or a scalar if there is no buffer.
struct Parameter {
  std::string name;
  BufferPtr buffer;
  Expr scalar;
  int multiple_of = 0;  ///< Above 0 for a size.
};

/// A number that depends on the thread alone, computed once at the top of the kernel.
struct ThreadConstant {
  Expr symbol;
  Expr value;
  int limit = 0;
};

/// One of Metal's thread inputs, as an `int`, such as "thread_position_in_threadgroup.x".
Expr thread_input(std::string name);

struct Kernel {
  std::string name;
  Where where;
  Size threadgroup;
  int threads = 0;
  CompileOptions options;
  bool packs_sizes = false;
  Target target = Target::Metal3;
  std::vector<Parameter> parameters;
  std::array<Expr, 3> grid = {1, 1, 1};
  std::vector<BufferPtr> tiles;  ///< In threadgroup memory.
  std::size_t threadgroup_memory = 0;
  std::vector<ThreadConstant> thread_constants;
  Block body;
  Facts facts;

  Expr thread_index = thread_input("thread_position_in_threadgroup.x");
  Expr simdgroup_index = thread_input("simdgroup_index_in_threadgroup");
  Expr lane_index = thread_input("thread_index_in_simdgroup");

  std::map<std::string, Expr, std::less<>> builtins;  ///< The thread inputs in use, by name.

  /// The sum of a thread's digits. The name is used unless the same sum has one already.
  Expr digit_sum(const Digits& digits, const Threads& range, const std::string& suggested_name);

  /// The first coordinate that a thread gets on an axis of an operation. Without `lanes`, the first
  /// that its SIMD group gets on an axis of matrices.
  Expr first_coordinate(const Stmt& operation, const Axis& axis, bool lanes = true);

  /// Whether this thread is the one among its replicas that writes to memory.
  Expr is_primary(const Stmt& operation);
};

/// A new tile in threadgroup memory, row-major.
BufferPtr add_tile(Kernel& kernel, Buffer tile);

/// Row-major strides.
Exprs dense_strides(const Exprs& shape, DataType type = DataType::Int32);

}  // namespace anymetal::tile::ir
