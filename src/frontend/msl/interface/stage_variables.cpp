#include "frontend/msl/interface/stage_variables.h"

#include <fmt/format.h>
#include <llvm/ADT/StringSet.h>

#include "frontend/msl/interface/attributes.h"
#include "frontend/msl/reflection.h"

namespace anymetal::frontend {
namespace {

using clang::AnnotateAttr;
using Role = StageVariable::Role;

const char* phrase_of(Port port) {
  switch (port) {
    case kVertexInput:
      return "the input of a vertex function";
    case kVertexOutput:
      return "the output of a vertex function";
    case kFragmentInput:
      return "the input of a fragment function";
    case kFragmentOutput:
      return "the output of a fragment function";
    default:
      return "the parameter of a kernel";
  }
}

bool is_for_rasterizer(const clang::Decl& decl) {
  return find_attribute(decl, "point_size") != nullptr ||
         find_attribute(decl, "clip_distance") != nullptr;
}

void start_variable(Role role, Argument& argument) {
  const Parameter& declared = argument.parameter;
  argument.variable = {.name = declared.name,
                       .role = role,
                       .link_name = declared.name,
                       .type = declared.type,
                       .location = declared.location};
  set_default_interpolation(*argument.variable);
}

void check_type(Session& session, const StageVariable& variable) {
  if (const std::optional<std::string> wanted = wanted_type(variable)) {
    const std::string what = variable.role == Role::Varying
                                 ? "passes between the stages"
                                 : fmt::format("is [[{}]]", slot_of(variable));
    session.diagnostics().report(Problem::Invalid, variable.location,
                                 fmt::format("'{}' {} and cannot have the type '{}'; use {}",
                                             variable.name, what, variable.type.name, *wanted));
  }
}

std::uint32_t depth_promise(Session& session, const AnnotateAttr& attribute) {
  constexpr std::array<std::string_view, 3> kPromises = {"any", "greater", "less"};
  const auto* found = std::ranges::find(kPromises, text_in(session, attribute));
  if (found == kPromises.end()) {
    session.diagnostics().error(attribute.getLocation(),
                                "the attribute 'depth' takes 'any', 'greater' or 'less'");
    return 0;
  }
  return found - kPromises.begin();
}

// The attributes that stand beside a role.
void qualify(Session& session, const AnnotateAttr& attribute, Port port, StageVariable& variable) {
  const llvm::StringRef name = attribute_name(attribute);
  const auto require = [&](bool holds, const char* what) {
    if (!holds) {
      session.diagnostics().error(
          attribute.getLocation(),
          fmt::format("the attribute '{}' is only for {}", name.str(), what));
    }
  };
  if (name == "user") {
    variable.link_name = text_in(session, attribute);
  } else if (name == "invariant") {
    require(variable.role == Role::Position, "a [[position]]");
  } else if (name == "post_depth_coverage") {
    require(variable.role == Role::SampleMask && port == kFragmentInput, "a [[sample_mask]] input");
    variable.role = Role::PostDepthCoverage;
  } else if (name == "index") {
    require(variable.role == Role::Color, "a [[color(n)]]");
    if (integer_in(session, attribute, 0, 1) == 1) {
      require(port == kFragmentOutput, "an output");
      variable.role = Role::SecondColor;
    }
  } else if (set_interpolation(variable, name) && port == kFragmentInput) {
    require(name == "flat" || is_floating_point(variable.type.scalar),
            "float and half; integers are always 'flat'");
  }
}

std::string matching_name(Session& session, const clang::FieldDecl& field) {
  const AnnotateAttr* user = find_attribute(field, "user");
  return user != nullptr ? text_in(session, *user) : field.getNameAsString();
}

// Matches the members of a view with those of its master. `part` stands for the whole view.
void add_view(Session& session, const clang::CXXRecordDecl& view,
              const clang::CXXRecordDecl& master, const Argument& part,
              std::vector<Argument>& arguments) {
  const clang::ASTContext& context = view.getASTContext();
  for (const clang::FieldDecl* field : view.fields()) {
    const std::string name = matching_name(session, *field);
    const auto match = llvm::find_if(master.fields(), [&](const clang::FieldDecl* other) {
      return matching_name(session, *other) == name;
    });
    const bool is_found = match != master.field_end();
    const bool is_same =
        is_found && context.hasSameUnqualifiedType(field->getType(), match->getType());
    const clang::CXXRecordDecl* inner = users_struct(field->getType());
    if (!is_same && (!is_found || inner == nullptr || users_struct(match->getType()) == nullptr)) {
      session.diagnostics().error(
          field->getLocation(),
          fmt::format("the imageblock '{}' has no member '{}' of the type '{}'",
                      master.getNameAsString(), name, name_of(field->getType())));
      continue;
    }
    Argument piece = part;
    piece.parameter.name = field->getNameAsString();
    piece.parameter.type = layout_of(session, field->getType(), *field);
    piece.member->offset += context.getFieldOffset(field) / context.getCharWidth();
    start_variable(Role::ImageblockData, piece);
    piece.index() = part.variable->index + context.getFieldOffset(*match) / context.getCharWidth();
    if (is_same) {
      arguments.push_back(std::move(piece));
    } else {
      add_view(session, *inner, *users_struct(match->getType()), piece, arguments);
    }
  }
}

}  // namespace

const AnnotateAttr* find_role(Session& session, const clang::DeclaratorDecl& decl, Port port) {
  const AnnotateAttr* found = nullptr;
  for (const AnnotateAttr* attribute : decl.specific_attrs<AnnotateAttr>()) {
    const llvm::StringRef name = attribute_name(*attribute);
    const RoleAttribute* role = role_named(name);
    if (role == nullptr) {
      continue;
    }
    if ((role->ports & port) != 0) {
      if (found != nullptr && attribute_name(*found) != name) {
        session.diagnostics().error(
            attribute->getLocation(),
            fmt::format("'{}' cannot be both '{}' and '{}'", decl.getNameAsString(),
                        attribute_name(*found).str(), name.str()));
      }
      found = attribute;
    } else if (!llvm::isa<clang::FieldDecl>(decl) ||
               (find_attribute(decl, "attribute") == nullptr &&
                !(port == kFragmentInput && is_for_rasterizer(decl)))) {
      session.diagnostics().report(
          port == kKernelInput && role->role == Role::Layer ? Problem::Unsupported
                                                            : Problem::Invalid,
          attribute->getLocation(),
          fmt::format("the attribute '{}' does not apply to {}", name.str(), phrase_of(port)));
    }
  }
  return found;
}

void describe_variable(Session& session, const clang::DeclaratorDecl& decl,
                       const AnnotateAttr* role, Port port, Argument& argument) {
  if (role == nullptr && (port == kVertexInput || port == kFragmentOutput)) {
    session.diagnostics().error(
        decl.getLocation(), fmt::format("'{}' is in {}, and needs an attribute such as [[{}(0)]]",
                                        decl.getNameAsString(), phrase_of(port),
                                        port == kVertexInput ? "attribute" : "color"));
  }
  const RoleAttribute* known = role != nullptr ? role_named(attribute_name(*role)) : nullptr;
  argument.parameter.type = layout_of(session, decl.getType(), decl);
  start_variable(known != nullptr ? known->role : Role::Varying, argument);
  StageVariable& variable = *argument.variable;
  if (known != nullptr && known->indices != 0) {
    read_index(session, *role, known->indices, argument);
  } else if (variable.role == Role::Depth) {
    variable.index = depth_promise(session, *role);
  }
  llvm::StringSet<> seen;
  for (const AnnotateAttr* attribute : decl.specific_attrs<AnnotateAttr>()) {
    // An instance has its template's attributes as well as its own.
    if (seen.insert(attribute_name(*attribute)).second) {
      qualify(session, *attribute, port, variable);
    }
  }
  if (variable.role == Role::Color && !instance_of(decl.getType(), {"pixel"}).empty()) {
    session.diagnostics().report(Problem::Unsupported, decl.getLocation(),
                                 "a [[color(n)]] of a pixel type is not supported; use the vector "
                                 "that the type converts to");
    return;
  }
  check_type(session, variable);
  // The rasteriser has used these up.
  argument.is_enabled = port != kFragmentInput || !is_for_rasterizer(decl);
}

void imply_role(Session& session, Role role, Argument& argument) {
  start_variable(role, argument);
  check_type(session, *argument.variable);
}

std::size_t add_imageblock_data(Session& session, const clang::DeclaratorDecl& decl,
                                const AnnotateAttr& attribute, const Argument& whole,
                                std::vector<Argument>& arguments) {
  const clang::Expr* named = argument_of(attribute);
  const clang::QualType master =
      named != nullptr ? named->getType()->getPointeeType() : decl.getType();
  Argument argument = whole;
  argument.parameter.type = layout_of(session, decl.getType(), decl);
  const Type layout = layout_of(session, master, decl);
  if (users_struct(decl.getType()) == nullptr || users_struct(master) == nullptr) {
    session.diagnostics().error(
        attribute.getLocation(),
        fmt::format("'{}' is [[imageblock_data]], so its type and its master must be structs",
                    decl.getNameAsString()));
    return 0;
  }
  start_variable(Role::ImageblockData, argument);
  if (named == nullptr) {
    arguments.push_back(std::move(argument));
  } else {
    const Type& view = argument.parameter.type;
    argument.member = whole.member.value_or(Member{0, view.size, view.alignment});
    add_view(session, *users_struct(decl.getType()), *users_struct(master), argument, arguments);
  }
  return layout.size;
}

}  // namespace anymetal::frontend
