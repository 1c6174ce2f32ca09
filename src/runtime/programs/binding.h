#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "anymetal/argument.h"
#include "backend/backend.h"
#include "runtime/programs/parameters.h"
#include "runtime/submission/recording.h"

/// \file
/// The checks that stand between the user's dispatch and a back end.

namespace anymetal::runtime {

/// Throws LimitError if the kernel cannot run within these limits, whatever the launch.
void check_limits(const Signature& signature, const Limits& limits);

/// Nothing if the launch has no threads. Throws for one that is malformed or too large.
std::optional<backend::Grid> grid_of(const Launch& launch, std::string_view kernel);

/// The pipeline for a launch. Throws LimitError if its threadgroups are too large.
const backend::Pipeline& pipeline_for(KernelState& kernel, const Launch& launch,
                                      const backend::Grid& grid, backend::Variant of_arguments);

/// Throws BindingError unless the array's elements and access suit the parameter.
void check_array(const Signature& signature, const Parameter& parameter, const HostArray& array);

/// One checked argument for each parameter of the full signature, in the recording's arena. The
/// recording also gets their uses, of which some remain if it throws.
std::span<const backend::Argument> bind_arguments(const KernelState& kernel, Arguments arguments,
                                                  Recording& recording);

/// What `ir::with_known_resources` takes, for arguments that `bind_arguments` has accepted.
std::vector<std::optional<std::uint64_t>> known_resources(const KernelState& kernel,
                                                          Arguments arguments);

/// The command for a dispatch, whose arguments the recording then holds; nothing if it has no
/// threads. If it throws, the recording is as it was.
std::optional<backend::Dispatch> bind(KernelState& kernel, const Launch& launch,
                                      Arguments arguments, Recording& recording);

}  // namespace anymetal::runtime
