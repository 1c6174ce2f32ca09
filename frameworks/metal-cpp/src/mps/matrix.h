#pragma once

#include <initializer_list>

#include "mps/elements.h"

namespace anymetal::mps {

using MPS::detail::Matrices;

/// All of them that lie in the buffer, as [matrices, rows, columns].
Elements elements_of(const Matrices* matrices);

/// The parts of its operands that one encoding of a kernel works on.
class Blocks {
 public:
  /// The batch ends where the kernel says, or with the shortest operand.
  Blocks(Encoding& encoding, const MPS::detail::BatchKernel& kernel,
         std::initializer_list<const Matrices*> operands);

  /// [batch, rows, columns], from the origin on.
  Array operator()(std::string_view what, const Matrices* operand, MTL::Origin origin,
                   NS::UInteger rows, NS::UInteger columns) const;

  /// The same of a matrix that lies transposed, if it does. The sizes are the result's.
  Array operator()(std::string_view what, const Matrices* operand, MTL::Origin origin,
                   NS::UInteger rows, NS::UInteger columns, bool is_transposed) const;

 private:
  Encoding& encoding_;
  std::int64_t first_;
  std::int64_t end_ = 0;
};

/// A block of each of the matrices. Refuses one that runs past their edge.
Array block_of(const Array& matrices, std::string_view what, MTL::Origin origin, NS::UInteger rows,
               NS::UInteger columns);

/// Refuses an operand of any other type.
void require_type(std::string_view what, const Array& x, std::initializer_list<DType> types);

}  // namespace anymetal::mps
