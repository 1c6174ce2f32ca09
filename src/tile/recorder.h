#pragma once

#include <string_view>
#include <vector>

#include "anymetal/tile/builder.h"
#include "tile/ir/kernel.h"

namespace anymetal::tile {

/// A kernel that is being recorded: where the next statement goes, and what it may refer to.
class Builder::Recorder {
 public:
  Recorder(std::string_view name, const Size& threadgroup, const Where& where);

  ir::Kernel& kernel() { return kernel_; }

  /// Refuses a value that holds a mistake, or a name that is not in scope.
  void check(const Value& value, const Where& where) const;

  /// Checks the statement's operands and appends it.
  void add(ir::Stmt stmt, const Where& where);

  /// Appends a Let and gives its symbol.
  Value name(std::string_view name, ir::Origin origin, const Value& value, const Where& where);

  /// Appends a Let of a call that involves other lanes.
  Value across_lanes(std::string_view name, const char* function, Shape arguments,
                     const Where& where);

  void add_parameter(ir::Parameter parameter, const Where& where);
  Tensor add_tensor(const ir::BufferPtr& tensor);
  void add_loop(ir::Loop kind, std::string_view name, const Value& count, const LoopBody& body,
                const Where& where);

  /// Appends a Break, Continue or Return, unless it would leave what all threads do together.
  void add_jump(ir::Kind kind, const char* what, const Where& where);

  /// The thread input of this name, which is known not to be negative.
  Value builtin(const std::string& name);

  /// Appends a Let of an atomic function on the element.
  Value atomic(const std::string& function, bool takes_float, const Value& target, Shape values,
               const Where& where);

  /// The view of all of a buffer.
  static Tensor whole(const ir::BufferPtr& buffer);

  /// Brings a name into the current scope.
  void introduce(const Value& symbol) { symbols_.push_back(symbol->integer); }
  void introduce(const ir::BufferPtr& buffer) { buffers_.push_back(buffer); }

  /// Records the statement's body in a scope of its own, with the statement's symbols.
  ir::Block record(const ir::Stmt& parent, const Body& body);

  /// Refuses a statement, such as "copy()", that needs all threads, if a parallel loop is open.
  void require_outside_parallel(std::string_view what, const Where& where) const;

  /// Refuses a declaration that does not stand directly in the kernel.
  void require_outermost(std::string_view what, const Where& where) const;

  /// Refuses a value that the host cannot work out, as it must for shapes and the grid.
  void require_from_host(const Value& value, const Where& where) const;

  /// Refuses a depth of pipeline that there is no lowering for.
  static void require_stages(int stages, const Where& where);

  /// Refuses what cannot be stored to.
  void require_assignable(const Value& target, const Where& where) const;

  /// A tile operation over this shape, still without operands or body.
  ir::Stmt operation(ir::Kind kind, std::string_view what, const Shape& shape, const Where& where);

  /// The extents, which must be positive constants.
  std::vector<int> extents(std::string_view what, const Shape& shape, const Where& where);

  bool is_confined() const { return is_confined_; }

  bool has_grid = false;

 private:
  ir::Kernel kernel_;
  ir::Block* block_ = &kernel_.body;
  ir::Threads threads_;
  bool is_confined_ = false;
  std::vector<const ir::Stmt*> parents_;
  std::vector<std::int64_t> symbols_;
  std::vector<ir::BufferPtr> buffers_;
  std::optional<std::size_t> buffers_outside_parallel_;
};

}  // namespace anymetal::tile
