#pragma once

#include <llvm/IR/Constants.h>
#include <llvm/IR/Metadata.h>

#include "frontend/air/container/records.h"
#include "frontend/air/interface/reflection.h"
#include "support/text.h"

namespace anymetal::frontend::air {

/// A node of metadata, whose operands are whatever a file says.
class Node {
 public:
  Node(const llvm::Metadata* node, std::string_view library)
      : node_(llvm::dyn_cast_or_null<llvm::MDNode>(node)), library_(library) {
    require(node_ != nullptr);
  }

  void require(bool holds) const {
    if (!holds) {
      damaged(library_, "the description of a function's arguments or constants is malformed");
    }
  }

  unsigned size() const { return node_->getNumOperands(); }
  Node node(unsigned i) const { return {at(i), library_}; }
  bool is_node(unsigned i) const { return llvm::isa_and_nonnull<llvm::MDNode>(at(i)); }

  /// Empty if it is no string.
  llvm::StringRef word(unsigned i) const {
    const auto* string = llvm::dyn_cast_or_null<llvm::MDString>(at(i));
    return string != nullptr ? string->getString() : "";
  }

  std::string text(unsigned i) const { return decode_text(word(i)); }

  template <typename Value>
  Value* optional(unsigned i) const {
    return llvm::mdconst::dyn_extract_or_null<Value>(at(i));
  }

  template <typename Value>
  Value& value(unsigned i) const {
    auto* found = optional<Value>(i);
    require(found != nullptr);
    return *found;
  }

  std::uint32_t integer(unsigned i) const {
    return value<llvm::ConstantInt>(i).getLimitedValue(UINT32_MAX);
  }

  Number number(unsigned i) const {
    auto* variable = optional<llvm::GlobalVariable>(i);
    return variable != nullptr ? Number{.variable = variable} : Number{.value = integer(i)};
  }

  /// The position after the key, or 0.
  unsigned after(llvm::StringRef key) const {
    for (unsigned i = 0; i < size(); ++i) {
      if (word(i) == key) {
        return i + 1;
      }
    }
    return 0;
  }

  std::uint32_t integer_or(llvm::StringRef key, std::uint32_t otherwise) const {
    const unsigned i = after(key);
    return i != 0 ? integer(i) : otherwise;
  }

  std::string text_after(llvm::StringRef key) const {
    const unsigned i = after(key);
    return i != 0 ? text(i) : "";
  }

  bool is_buffer() const { return after("air.buffer") != 0 || after("air.indirect_buffer") != 0; }

 private:
  llvm::Metadata* at(unsigned i) const { return i < size() ? node_->getOperand(i).get() : nullptr; }

  const llvm::MDNode* node_;
  std::string_view library_;
};

}  // namespace anymetal::frontend::air
