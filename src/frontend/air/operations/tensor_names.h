#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <optional>

/// \file
/// What the names of Apple's tensor functions say, and what their arguments mean.

namespace anymetal::frontend::air {

/// A function's arguments, one letter for each:
///
///   .  passed on              _  ignored               *  any number of ignored ones
///   D  a descriptor's fields  d  the same by reference X  a second descriptor, ignored
///   t  threads in the scope   o  left, right or result x  0 for rows and 1 for columns
///   k  a tensor's rank        h  its kind              s  the size of its indices
///   l, r, e  the types of the left, right and destination elements
///   c  the type of coordinates
struct TensorForm {
  llvm::StringRef verb;
  llvm::StringRef roles;
};

/// A name taken apart. The words are what follows the verb: address spaces and types.
struct TensorName {
  llvm::ArrayRef<TensorForm> forms;
  llvm::StringRef verb;
  llvm::SmallVector<llvm::StringRef> words;
  bool is_operation = false;
  bool is_of_handle = false;
  bool is_convolution = false;
};

/// A descriptor that is passed by reference. Its fields must take that argument's place.
struct DescriptorArgument {
  struct Field {
    unsigned offset;
    unsigned bits;
  };
  unsigned position;
  llvm::SmallVector<Field> fields;
};

/// Nothing for an operation of a family that is not known.
std::optional<TensorName> parse_tensor_name(llvm::StringRef text);

llvm::SmallVector<DescriptorArgument::Field> descriptor_fields(bool is_convolution);

bool is_tensor_function(llvm::StringRef name);

std::optional<DescriptorArgument> descriptor_argument(llvm::StringRef text);

}  // namespace anymetal::frontend::air
