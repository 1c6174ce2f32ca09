#include "runtime/programs/parameters.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "support/near_names.h"

namespace anymetal::runtime {
namespace {

using Kind = Parameter::Kind;

Kind kind_of(const Parameter& parameter) {
  return is_threadgroup(parameter) ? Kind::Threadgroup : parameter.kind;
}

/// Whose indices the value goes by.
Kind kind_of(const Value& value) {
  if (std::holds_alternative<Texture>(value.held)) {
    return Kind::Texture;
  }
  if (std::holds_alternative<Sampler>(value.held)) {
    return Kind::Sampler;
  }
  return std::holds_alternative<ThreadgroupMemory>(value.held) ? Kind::Threadgroup : Kind::Buffer;
}

std::string_view attribute_of(Kind kind) {
  constexpr std::array kAttributes = {"buffer", "threadgroup", "texture", "sampler"};
  return kAttributes.at(static_cast<std::size_t>(kind));
}

bool is_null(const Value& value) {
  const auto* texture = std::get_if<Texture>(&value.held);
  return texture != nullptr ? !*texture : std::holds_alternative<std::nullptr_t>(value.held);
}

/// A list of textures or samplers is for an array of them if one starts at its index. Otherwise it
/// is the fields of an argument buffer.
const Parameter* array_for_list(const Signature& signature, std::int64_t index, const List& list) {
  const auto first = std::ranges::find_if(list.items, [](const Value& item) {
    return !std::holds_alternative<std::nullptr_t>(item.held);
  });
  const auto found = std::ranges::find_if(signature.parameters, [&](const Parameter& parameter) {
    return takes_ids(parameter) && parameter.type.kind == Type::Kind::Array &&
           parameter.index == index && first != list.items.end() &&
           parameter.kind == kind_of(*first);
  });
  return found != signature.parameters.end() ? &*found : nullptr;
}

}  // namespace

std::size_t indices_of(const Parameter& parameter) {
  return takes_ids(parameter) ? parameter.type.size / sizeof(std::uint64_t) : 1;
}

std::string_view attribute_of(const Parameter& parameter) {
  return attribute_of(kind_of(parameter));
}

std::string declaration(const Parameter& parameter) {
  std::string type = parameter.type.name;
  if (!takes_ids(parameter)) {
    std::string_view space = parameter.is_writable ? "device" : "const device";
    if (parameter.space != AddressSpace::Device) {
      space = is_threadgroup(parameter) ? "threadgroup" : "constant";
    }
    type = fmt::format("{} {}{}", space, type, parameter.is_reference ? "&" : "*");
  }
  return fmt::format("{} {} [[{}({})]]", type, parameter.name, attribute_of(parameter),
                     parameter.index);
}

const Parameter* parameter_for(const Signature& signature, const Argument& argument) {
  const Key& key = argument.key;
  if (const auto* list = key.name.empty() ? std::get_if<List>(&argument.value.held) : nullptr) {
    if (const Parameter* array = array_for_list(signature, key.index, *list)) {
      return array;
    }
  }
  const Kind kind = kind_of(argument.value);
  for (const Parameter& parameter : signature.parameters) {
    if (key.name.empty() ? kind_of(parameter) == kind && key.index >= parameter.index &&
                               std::cmp_less(key.index - parameter.index, indices_of(parameter))
                         : parameter.name == key.name) {
      return &parameter;
    }
  }
  return nullptr;
}

const Parameter* find_parameter(const Signature& signature, const Argument& argument) {
  if (const Parameter* found = parameter_for(signature, argument);
      found != nullptr || is_null(argument.value)) {
    return found;
  }
  const Key& key = argument.key;
  const Kind kind = kind_of(argument.value);
  std::vector<std::string> names;
  std::vector<std::string> places;
  for (const Parameter& parameter : signature.parameters) {
    names.push_back(parameter.name);
    if (kind_of(parameter) == kind) {
      places.push_back(fmt::format("'{}' at {}", parameter.name, parameter.index));
    }
  }
  if (!key.name.empty()) {
    fail<BindingError>("{} has no parameter '{}'{}", describe_function(signature), key.name,
                       suggest_names(key.name, names, "parameters"));
  }
  fail<BindingError>("{} has no parameter at [[{}({})]]; it has {}", describe_function(signature),
                     attribute_of(kind), key.index,
                     places.empty() ? "none" : fmt::to_string(fmt::join(places, ", ")));
}

std::vector<Argument> gather_fields(const Signature& signature, Arguments arguments) {
  // A resource in a struct that is passed by value is a parameter with a dot in its name.
  const auto is_field = [&](const Argument& argument) {
    return argument.key.name.find('.') != std::string::npos &&
           parameter_for(signature, argument) == nullptr;
  };
  std::vector<Argument> gathered;
  if (std::ranges::none_of(arguments, is_field)) {
    return gathered;
  }
  std::map<std::string, Fields> structs;
  for (const Argument& argument : arguments) {
    if (is_field(argument)) {
      const std::string& name = argument.key.name;
      const std::size_t dot = name.find('.');
      structs[name.substr(0, dot)].items.push_back({name.substr(dot + 1), argument.value});
    } else {
      gathered.push_back(argument);
    }
  }
  for (auto& [name, fields] : structs) {
    gathered.push_back({name, std::move(fields)});
  }
  return gathered;
}

}  // namespace anymetal::runtime
