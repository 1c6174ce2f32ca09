#pragma once

#include <optional>
#include <string_view>

#include "anymetal/signature.h"

namespace anymetal::frontend::air {

/// The scalar, vector, packed vector or matrix with this name in MSL.
std::optional<Type> type_named(std::string_view name);

/// The scalar or vector with this `MTLDataType`.
std::optional<Type> type_numbered(unsigned number);

Type array_of(Type element, std::size_t length);

/// A texture, a sampler or an `array` of either, by a name such as "texture2d<float, sample>".
std::optional<Type> resource_named(std::string_view name);

}  // namespace anymetal::frontend::air
