#include "frontend/air/interface/stage_variables.h"

#include <fmt/format.h>

#include "frontend/air/interface/types.h"

namespace anymetal::frontend::air {
namespace {

using Role = StageVariable::Role;

// Most have the names of MSL's attributes.
std::optional<Role> role_of(llvm::StringRef name, Port port) {
  if (name == (port == kVertexOutput ? "vertex_output" : "fragment_input")) {
    return (port & (kVertexOutput | kFragmentInput)) != 0 ? std::optional(Role::Varying)
                                                          : std::nullopt;
  }
  const RoleAttribute* known = role_named(name == "vertex_input"     ? "attribute"
                                          : name == "render_target"  ? "color"
                                          : name == "sample_mask_in" ? "sample_mask"
                                                                     : name);
  return known != nullptr && (known->ports & port) != 0 && known->role != Role::ImageblockData
             ? std::optional(known->role)
             : std::nullopt;
}

// The value says all but the sign, and the name may be an enum's.
std::optional<Type> type_of(const llvm::Type& passed, llvm::StringRef name) {
  if (passed.isArrayTy()) {
    return passed.getArrayElementType()->isFloatTy()
               ? std::optional(
                     array_of(type_named("float").value_or(Type()), passed.getArrayNumElements()))
               : std::nullopt;
  }
  const llvm::Type& element = *passed.getScalarType();
  const char* integer = element.isIntegerTy(8)    ? "char"
                        : element.isIntegerTy(16) ? "short"
                        : element.isIntegerTy(32) ? "int"
                                                  : "?";
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(&passed);
  return type_named(fmt::format("{}{}",
                                element.isFloatTy()  ? "float"
                                : element.isHalfTy() ? "half"
                                : element.isIntegerTy(1)
                                    ? "bool"
                                    : (name.starts_with("u") ? "u" : "") + std::string(integer),
                                vector != nullptr ? std::to_string(vector->getNumElements()) : ""));
}

void read_interpolation(StageVariable& variable, const Node& node) {
  const auto has = [&](llvm::StringRef key) { return node.after(key) != 0; };
  set_default_interpolation(variable);
  if (has("air.flat")) {
    set_interpolation(variable, "flat");
  } else if (has("air.perspective") || has("air.no_perspective")) {
    set_interpolation(variable, fmt::format("{}_{}perspective",
                                            has("air.centroid") ? "centroid"
                                            : has("air.sample") ? "sample"
                                                                : "center",
                                            has("air.perspective") ? "" : "no_"));
  }
}

}  // namespace

bool describe_variable(DeclaredArgument& argument, const Node& node, unsigned kind, Port port,
                       const llvm::Type& passed) {
  const std::optional<Role> role = role_of(node.word(kind).drop_front(4), port);
  // The latter is an `interpolant`.
  if (!role || node.after("air.interpolation_function") != 0) {
    return false;
  }
  Parameter& declared = argument.entry.parameter;
  const std::optional<Type> type = type_of(passed, node.text_after("air.arg_type_name"));
  node.require(type.has_value());
  declared.type = type.value_or(Type());
  StageVariable variable = {.name = declared.name,
                            .role = *role,
                            .link_name = declared.name,
                            .type = declared.type,
                            .location = declared.location};
  if (llvm::StringRef key = node.word(kind + 1);
      key.consume_front("user(") && key.consume_back(")")) {
    variable.link_name = decode_text(key);
  }
  if (role == Role::Attribute) {
    argument.index = node.number(node.after("air.location_index"));
  } else if (role == Role::Color) {
    argument.index = node.number(kind + 1);
    if (const auto* source = node.optional<llvm::ConstantInt>(kind + 2);
        source && source->isOne()) {
      variable.role = Role::SecondColor;
    }
  } else if (role == Role::Depth) {
    argument.index.value = node.after("air.greater") != 0 ? 1 : node.after("air.less") != 0 ? 2 : 0;
  } else if (role == Role::SampleMask && node.after("air.post_depth_coverage") != 0) {
    variable.role = Role::PostDepthCoverage;
  }
  read_interpolation(variable, node);
  node.require(!wanted_type(variable));
  argument.entry.variable = std::move(variable);
  return true;
}

}  // namespace anymetal::frontend::air
