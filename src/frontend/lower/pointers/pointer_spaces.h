#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <optional>
#include <vector>

namespace anymetal::frontend {

/// A set of address spaces, with a bit for each.
using Spaces = unsigned;

constexpr Spaces only(unsigned space) { return 1U << space; }
constexpr bool is_mixed(Spaces spaces) { return (spaces & (spaces - 1)) != 0; }

/// Whether it is a pointer in space 0, which stands for both thread and generic pointers.
bool is_generic(const llvm::Type* type);

/// The space that a function such as `am.is_device_pointer` asks about. Nothing for another name.
std::optional<unsigned> space_asked_by(llvm::StringRef name);

/// Finds the address spaces that each generic pointer may lie in.
///
/// Spaces flow forward from casts and variables, through calls and memory. Memory is divided into
/// *cells* by unification, as in Steensgaard's analysis: all that one pointer may point to is one
/// cell, whatever the offset. One cell, the open one, stands for all that cannot be followed:
/// memory that is not the thread's own, integers and aggregates. The host may have put a device
/// pointer there.
class PointerSpaces {
 public:
  /// No constant expression may yield a generic pointer, and no call be indirect.
  explicit PointerSpaces(llvm::Module& module);

  /// Whether all of them are thread pointers.
  bool is_all_thread() const { return is_all_thread_; }

  /// Empty for one that can only be null.
  Spaces of(const llvm::Value* pointer) const;
  Spaces returned_by(const llvm::Function& function) const { return of(&function); }

  /// Those of the generic pointers that lie in the memory at an address.
  Spaces held_at(const llvm::Value* address) const;
  Spaces held_openly() const { return nodes_[leader(kOpen)].spaces; }

  /// Whether a pointer of several spaces is read from what the address leads to.
  bool leads_to_mixed(const llvm::Value* address) const;

 private:
  using Id = unsigned;
  static constexpr Id kOpen = 0;

  /// A value or a cell.
  struct Node {
    Id leader = 0;
    std::optional<Id> target;  ///< The cell that it, or what it holds, points to.
    Spaces spaces = 0;
    bool is_read = false;
  };

  Id leader(Id id) const;
  Id new_node();
  Id node_of(const llvm::Value* value);
  Id target_of(Id id);
  Id cell_at(const llvm::Value* address);
  std::optional<Id> known_cell_at(const llvm::Value* address) const;
  void unify(Id a, Id b);
  void flow(Id from, Id to);

  void visit(const llvm::Instruction& instruction);
  void visit_call(const llvm::CallBase& call);
  void visit_disguise(const llvm::Instruction& instruction);
  void propagate();

  mutable std::vector<Node> nodes_;
  llvm::DenseMap<const llvm::Value*, Id> values_;  ///< A function stands for its result.
  std::vector<std::pair<Id, Id>> flows_;
  bool is_all_thread_ = true;
};

}  // namespace anymetal::frontend
