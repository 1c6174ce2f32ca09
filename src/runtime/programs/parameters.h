#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/argument.h"
#include "runtime/programs/packing.h"

/// \file
/// Which parameter an argument is for, and how messages speak of it.

namespace anymetal::runtime {

inline bool is_threadgroup(const Parameter& parameter) {
  return parameter.space == AddressSpace::Threadgroup;
}

/// Whether it is at a `[[texture(n)]]` or a `[[sampler(n)]]`.
inline bool takes_ids(const Parameter& parameter) {
  return parameter.kind == Parameter::Kind::Texture || parameter.kind == Parameter::Kind::Sampler;
}

/// How many consecutive indices it takes.
std::size_t indices_of(const Parameter& parameter);

/// The name of the attribute that gives its index, such as "buffer".
std::string_view attribute_of(const Parameter& parameter);

/// The parameter as the source declares it.
std::string declaration(const Parameter& parameter);

inline Place place_of(const Signature& signature, const Parameter& parameter) {
  return {.kernel = signature.name,
          .what = "parameter",
          .name = parameter.name,
          .stage = signature.stage};
}

/// The parameter that an argument is for; null if there is none.
const Parameter* parameter_for(const Signature& signature, const Argument& argument);

/// The same, but throws BindingError if there is none, unless the value is null too.
const Parameter* find_parameter(const Signature& signature, const Argument& argument);

/// The arguments, with those such as "params.rows" turned into the fields of one for each
/// parameter. Empty if there are no such.
std::vector<Argument> gather_fields(const Signature& signature, Arguments arguments);

}  // namespace anymetal::runtime
