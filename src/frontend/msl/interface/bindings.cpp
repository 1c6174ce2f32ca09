#include "frontend/msl/interface/bindings.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "anymetal/device_info.h"
#include "frontend/limits.h"
#include "frontend/lower/stage_roles.h"
#include "frontend/msl/interface/attributes.h"
#include "frontend/msl/reflection.h"
#include "frontend/msl/target.h"

namespace anymetal::frontend {
namespace {

using clang::AnnotateAttr;
using Kind = Parameter::Kind;

// In the order of the enumeration.
constexpr std::array<llvm::StringRef, 4> kAttributes = {"buffer", "threadgroup", "texture",
                                                        "sampler"};

llvm::StringRef attribute_of(Kind kind) { return kAttributes.at(static_cast<std::size_t>(kind)); }

bool is_by_id(Kind kind) { return kind == Kind::Texture || kind == Kind::Sampler; }

std::uint32_t slots_for(Kind kind) {
  return kind == Kind::Texture   ? kMaxTextures
         : kind == Kind::Sampler ? kMaxSamplers
                                 : Limits().buffers;
}

std::uint64_t slots_taken(const Parameter& parameter) {
  return is_by_id(parameter.kind) ? parameter.type.size / sizeof(std::uint64_t) : 1;
}

// Before an array decays.
clang::QualType written_type(const clang::DeclaratorDecl& decl) {
  const auto* parameter = llvm::dyn_cast<clang::ParmVarDecl>(&decl);
  return parameter != nullptr ? parameter->getOriginalType() : decl.getType();
}

bool is_resource(clang::QualType type) {
  const clang::QualType element = innermost_element(type);
  return !type->isIncompleteArrayType() && (texture_traits(element) || is_sampler(element));
}

void describe_buffer(Session& session, const clang::DeclaratorDecl& decl, Stage stage,
                     Argument& argument) {
  Parameter& parameter = argument.parameter;
  clang::QualType type = decl.getType();
  if (const std::optional<clang::QualType> element = element_of_bound_tensor(type)) {
    const AddressSpace space = space_of(element->getAddressSpace());
    if (space != AddressSpace::Device && space != AddressSpace::Constant) {
      session.diagnostics().error(
          decl.getLocation(),
          fmt::format("the elements of the tensor '{}' must be in device or constant memory",
                      parameter.name));
    }
    const clang::ASTContext& context = decl.getASTContext();
    type = context.getLValueReferenceType(context.getAddrSpaceQualType(
        type.withConst(), clang::getLangASFromTargetAS(ir::kConstantSpace)));
    argument.is_copied = true;
  } else if (is_function_table(type)) {
    type = type->getAsCXXRecordDecl()->field_begin()->getType();
    // A table is a struct whose one member is the pointer that is bound.
    argument.member = argument.member.value_or(Member{.struct_size = 8, .struct_alignment = 8});
  }
  if (type->isPointerOrReferenceType()) {
    parameter.space = space_of(type->getPointeeType().getAddressSpace());
  }
  if (!type->isPointerOrReferenceType() || parameter.space == AddressSpace::Thread) {
    session.diagnostics().error(
        decl.getLocation(),
        fmt::format("the {} parameter '{}' has the type '{}'; it must be a pointer or reference "
                    "to device, constant or threadgroup memory, or have an attribute such as "
                    "[[{}]]",
                    noun_of(stage), parameter.name, name_of(type),
                    stage == Stage::Kernel ? "thread_position_in_grid" : "stage_in"));
    return;
  }
  const clang::QualType pointee = type->getPointeeType();
  parameter.type = layout_of(session, pointee, decl);
  if (is_function_table(decl.getType())) {
    parameter.type.name = layout_of(session, decl.getType(), decl).name;
  }
  parameter.is_reference = type->isReferenceType();
  parameter.is_writable = !pointee.isConstant(decl.getASTContext());
  if (parameter.space == AddressSpace::Threadgroup) {
    parameter.kind = Kind::Threadgroup;
    if (stage == Stage::Vertex) {
      session.diagnostics().error(decl.getLocation(),
                                  "a vertex function has no threadgroup memory");
    }
  }
}

std::vector<std::string> slots_of(const Argument& argument) {
  if (argument.variable && !argument.input) {
    return {slot_of(*argument.variable)};
  }
  std::vector<std::string> slots;
  const Parameter& parameter = argument.parameter;
  for (std::uint32_t i = 0;
       argument.is_bindable() && i < std::min<std::uint64_t>(slots_taken(parameter), kMaxTextures);
       ++i) {
    slots.push_back(fmt::format("{}({})", attribute_of(parameter.kind).str(), parameter.index + i));
  }
  return slots;
}

// The runtime has the last word on buffers, whose limit a host may set.
void check_range(const Argument& argument, Diagnostics& diagnostics) {
  const Parameter& parameter = argument.parameter;
  if (argument.variable && !is_in_range(*argument.variable)) {
    diagnostics.report(Problem::Invalid, parameter.location,
                       fmt::format("a function constant makes '{}' [[{}]], which is out of range",
                                   parameter.name, slot_of(*argument.variable)));
  }
  const std::uint64_t end = std::uint64_t{parameter.index} + slots_taken(parameter);
  if (is_by_id(parameter.kind) && end > slots_for(parameter.kind)) {
    diagnostics.report(
        Problem::Invalid, parameter.location,
        fmt::format("'{}' reaches [[{}({})]], and the last index is {}", parameter.name,
                    attribute_of(parameter.kind).str(), end - 1, slots_for(parameter.kind) - 1));
  }
}

}  // namespace

std::optional<Kind> binding_kind(llvm::StringRef attribute) {
  const auto* found = llvm::find(kAttributes, attribute);
  return found != kAttributes.end() ? std::optional(static_cast<Kind>(found - kAttributes.begin()))
                                    : std::nullopt;
}

bool is_bindable(clang::QualType type) {
  return type->isPointerOrReferenceType() || element_of_bound_tensor(type) ||
         is_function_table(type) || is_resource(type);
}

void describe_binding(Session& session, const clang::DeclaratorDecl& decl, Stage stage,
                      Argument& argument) {
  if (is_resource(written_type(decl))) {
    pass_by_id(argument, layout_of(session, written_type(decl), decl));
  } else {
    describe_buffer(session, decl, stage, argument);
  }
  const Parameter& parameter = argument.parameter;
  for (const AnnotateAttr* attribute : decl.specific_attrs<AnnotateAttr>()) {
    const std::optional<Kind> kind = binding_kind(attribute_name(*attribute));
    if (kind == parameter.kind) {
      read_index(session, *attribute, slots_for(*kind), argument);
    } else if (kind) {
      session.diagnostics().error(
          attribute->getLocation(),
          fmt::format("the attribute '{}' does not apply to {}", attribute_name(*attribute).str(),
                      is_by_id(parameter.kind)
                          ? "a " + attribute_of(parameter.kind).str()
                          : fmt::format("{} memory", keyword_of(parameter.space))));
    }
  }
}

void assign_indices(std::vector<Argument>& arguments) {
  std::set<std::string> taken;
  const auto is_taken = [&](const std::string& slot) { return taken.contains(slot); };
  for (const bool is_written : {true, false}) {
    for (Argument& argument : arguments) {
      if (!argument.is_bindable() || argument.index_constant != nullptr ||
          argument.has_index != is_written) {
        continue;
      }
      while (!is_written && llvm::any_of(slots_of(argument), is_taken)) {
        ++argument.parameter.index;
      }
      for (std::string& slot : slots_of(argument)) {
        taken.insert(std::move(slot));
      }
    }
  }
}

void check_indices(const KernelInterface& interface, bool (*counts)(const Argument&),
                   Diagnostics& diagnostics) {
  for (const std::vector<Argument>* list :
       {&interface.arguments, &interface.results, &interface.colors}) {
    std::map<std::string, std::string> owners;
    for (const Argument& argument : llvm::make_filter_range(*list, counts)) {
      if (!argument.is_enabled) {
        continue;
      }
      check_range(argument, diagnostics);
      for (const std::string& slot : slots_of(argument)) {
        if (const auto [owner, is_new] = owners.emplace(slot, argument.parameter.name); !is_new) {
          diagnostics.report(
              Problem::Invalid, argument.parameter.location,
              fmt::format("'{}' and '{}' are both {}[[{}]]", owner->second, argument.parameter.name,
                          argument.variable ? "" : "bound to ", slot));
          break;
        }
      }
    }
  }
}

}  // namespace anymetal::frontend
