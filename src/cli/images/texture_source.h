#pragma once

#include <string>

#include "cli/launch/array_source.h"

/// \file
/// Textures and samplers as the command line spells them.

namespace anymetal::cli {

/// Whether the text starts with a path that `load_texture` would read.
bool names_texture_file(const std::string& text);

/// A texture for an MSL type, from a .png or an array's file with :FORMAT and :mipmaps after it if
/// wanted, or from zeros|random:FORMAT:SIZE. The array is its first level.
DeviceArray load_texture(const Device& device, const std::string& name, const std::string& text,
                         const Type& type);

/// From words between commas, such as "linear,repeat".
Sampler sampler_from(const std::string& name, const std::string& text);

/// The type of a parameter, or of the part of one that dots lead to; null if there is none.
const Type* type_at(const Signature& signature, const std::string& name);

/// Whether the function may write the parameter's memory, or its texels.
bool is_written(const Parameter& parameter);

}  // namespace anymetal::cli
