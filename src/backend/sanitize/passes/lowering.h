#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/IRBuilder.h>

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "backend/sanitize/frame.h"
#include "backend/sanitize/plan.h"

namespace anymetal::backend::sanitize {

/// A load or store of the value in one of the frame's slots.
struct Transfer {
  llvm::Instruction* instruction = nullptr;
  unsigned slot = 0;
  std::uint32_t piece = 0;  ///< Of a store: its index in the plan.
};

/// What the passes share while they turn a kernel into a `Step` function and its plan.
class Lowering {
 public:
  /// Moves the kernel's body into a function of the type `Step`.
  explicit Lowering(llvm::Function& kernel);

  std::uint32_t intern(llvm::StringRef text);

  /// The address of a byte of the frame.
  llvm::Value* frame_at(llvm::IRBuilderBase& builder, std::uint64_t offset) const;

  /// The address of a field of a slot.
  llvm::Value* slot_at(llvm::IRBuilderBase& builder, unsigned slot, std::size_t field);

  /// Makes room in the frame for the operands of sites that are added once it is laid out.
  void reserve_slots(unsigned count) { slot_count_ = std::max(slot_count_, count); }

  /// Adds a site at the builder's source location, and returns its index.
  std::uint32_t add_site(const llvm::IRBuilderBase& builder, Site site);

  /// Adds a site and emits the code that hands it these scalars.
  std::uint32_t operate(llvm::IRBuilderBase& builder, Site site,
                        llvm::ArrayRef<llvm::Value*> operands = {});

  /// Describes one more slot of the latest site.
  Piece& add_piece(llvm::Type* type);

  /// Emits the load of a result of the latest site.
  llvm::Value* receive(llvm::IRBuilderBase& builder, unsigned index, llvm::Type* type,
                       bool may_be_undefined);

  /// A function `T(i32 name)` that stands for the first value of a variable.
  llvm::Function* undefined_marker(llvm::Type* type);
  bool is_undefined_marker(const llvm::Value* value) const;

  /// The site that the instruction runs, if it is the call that `operate` made for one.
  const Site* site_of(const llvm::Instruction& instruction) const;

  /// The bytes of the frame that the header and the slots take.
  std::uint64_t frame_prefix() const { return sizeof(Frame) + slot_count_ * sizeof(Slot); }

  llvm::Function& function;
  Plan plan;
  /// The loads that stand for the kernel's parameters, with their indices.
  llvm::DenseMap<const llvm::Value*, unsigned> parameters;
  llvm::DenseMap<const llvm::Instruction*, std::uint32_t> calls;  ///< Each with its site.
  std::vector<Transfer> operands;
  std::vector<Transfer> doubtful_results;  ///< Those that may be undefined.

 private:
  std::uint32_t place_of(const llvm::DILocation* location);

  llvm::StringMap<std::uint32_t> strings_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, std::uint32_t> places_;
  llvm::DenseMap<llvm::Type*, llvm::Function*> markers_;
  unsigned slot_count_ = 0;
};

/// The name of a variable as the source spells it; empty for a temporary.
std::string source_name(const llvm::Value& variable);

/// Whether the instruction is the start of a variable's life.
bool starts_scope(const llvm::Instruction& instruction);

/// Whether Clang gives an access through the pointer the alignment that it can prove, in place of
/// the one that the accessed type needs. It does so for casts of an array variable.
bool hides_alignment(const llvm::Value* pointer);

/// Whether the location is in our own headers.
bool is_in_stdlib(const llvm::DIScope* scope);
bool is_in_stdlib(const llvm::Instruction& instruction);

}  // namespace anymetal::backend::sanitize
