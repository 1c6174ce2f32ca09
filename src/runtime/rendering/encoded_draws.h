#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "../../../stdlib/detail/command_layout.h"
#include "anymetal/render.h"
#include "runtime/submission/recording.h"

/// \file
/// Draws that a kernel has encoded name their buffers by address and their pipeline by id.

namespace anymetal::runtime {

/// The buffers that a command buffer has used so far, which are those that Metal calls resident.
class Residents {
 public:
  explicit Residents(std::span<const Use> uses);

  /// From the address to the end of the buffer that has it. Throws BindingError if none does.
  Buffer at(std::uint64_t address, std::string_view what) const;

 private:
  std::vector<Buffer> buffers_;  ///< By address. Each ends after those before it.
};

/// Throws BindingError or LimitError. `inherited` has what the record leaves unset.
Draw draw_of(const layout::DrawRecord& record, const Draw& inherited, const Residents& residents);

}  // namespace anymetal::runtime
