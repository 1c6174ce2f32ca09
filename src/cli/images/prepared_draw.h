#pragma once

#include <map>
#include <string>
#include <vector>

#include "anymetal/device.h"
#include "anymetal/render.h"
#include "cli/launch/array_source.h"
#include "cli/launch/launch_description.h"

namespace anymetal::cli {

/// The name of a draw's target among the arrays and the outputs.
inline constexpr const char* kTargetName = "color(0)";

/// A vertex function that covers the target with three vertices, and gives each varying of the
/// fragment function the texture coordinates. Throws UsageError for one that has not two floats.
Kernel covering_vertex_function(const Kernel& fragment);

/// A pass of one draw. Each argument goes to the functions that have its name. The target is added
/// to the arrays.
RenderPass pass_of(const DrawDescription& description, const Kernel& vertex, const Kernel& fragment,
                   const std::vector<Argument>& arguments,
                   std::map<std::string, DeviceArray>& arrays);

}  // namespace anymetal::cli
