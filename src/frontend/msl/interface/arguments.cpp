// Takes a function's parameters and its result apart, down to single arguments.
#include <fmt/format.h>

#include "anymetal/device_info.h"
#include "frontend/msl/interface/attributes.h"
#include "frontend/msl/interface/bindings.h"
#include "frontend/msl/interface/stage_variables.h"
#include "frontend/msl/reflection.h"

namespace anymetal::frontend {
namespace {

using clang::AnnotateAttr;
using Role = StageVariable::Role;

bool is_for_stage(ThreadInput input, Stage stage) {
  const bool is_of_lanes = input == ThreadInput::IndexInSimdgroup ||
                           input == ThreadInput::IndexInQuadgroup ||
                           input == ThreadInput::ThreadsPerSimdgroup;
  return stage == Stage::Kernel || is_of_lanes ||
         (stage == Stage::Fragment && (counts_pixels(input) || input == ThreadInput::TileIndex));
}

// Whether the type is a struct that gathers other arguments (MSL 2.12.2).
bool gathers_arguments(clang::QualType type) {
  const clang::CXXRecordDecl* record = users_struct(type);
  return record != nullptr && llvm::any_of(record->fields(), [](const clang::FieldDecl* field) {
           return field->hasAttr<AnnotateAttr>() || is_bindable(field->getType()) ||
                  gathers_arguments(field->getType());
         });
}

class Describer {
 public:
  Describer(Session& session, KernelInterface& interface)
      : session_(session), diagnostics_(session.diagnostics()), interface_(interface) {}

  void add_parameter(const clang::ParmVarDecl& parameter) {
    Argument start;
    start.position = parameter.getFunctionScopeIndex();
    add(parameter, start, {port_of(interface_.stage, false), false, interface_.arguments});
  }

  void add_result(const clang::FunctionDecl& function) {
    const Side side = {port_of(interface_.stage, true), true, interface_.results};
    const clang::QualType type = function.getReturnType();
    Argument result = begin(function, {});
    if (users_struct(type) != nullptr) {
      add_members(type, function, result, side);
    } else {
      result.parameter.type = layout_of(session_, type, function);
      imply_role(session_, side.port == kVertexOutput ? Role::Position : Role::Color, result);
      side.list.push_back(std::move(result));
    }
    const auto is_position = [](const Argument& one) {
      return one.variable && one.variable->role == Role::Position;
    };
    if (side.port == kVertexOutput && llvm::none_of(side.list, is_position)) {
      diagnostics_.error(function.getLocation(),
                         fmt::format("a vertex function must return void or a position, and '{}' "
                                     "has no member with [[position]]",
                                     name_of(type)));
    }
  }

 private:
  struct Side {
    Port port;
    bool has_variables;  ///< Whether a member needs no attribute to be a stage variable.
    std::vector<Argument>& list;
  };

  // `outer` has the position, the place and the conditions of what the declaration is a part of.
  Argument begin(const clang::DeclaratorDecl& decl, Argument outer) {
    outer.parameter = {.name = decl.getNameAsString(),
                       .location = diagnostics_.resolve(decl.getLocation())};
    if (const AnnotateAttr* attribute = find_attribute(decl, "function_constant")) {
      clang::VarDecl* condition = variable_in(*attribute);
      if (condition != nullptr && condition->getType()->isIntegralOrEnumerationType()) {
        outer.conditions.push_back(condition);
      } else {
        diagnostics_.error(attribute->getLocation(),
                           "on a parameter, 'function_constant' takes the name of a bool constant");
      }
    }
    return outer;
  }

  void add(const clang::DeclaratorDecl& decl, const Argument& outer, const Side& side) {
    Argument argument = begin(decl, outer);
    const clang::QualType type = decl.getType();
    const AnnotateAttr* role = find_role(session_, decl, side.port);
    const bool is_input = &side.list == &interface_.arguments;
    if (role != nullptr && attribute_name(*role) == "imageblock_data") {
      set_imageblock_size(add_imageblock_data(session_, decl, *role, argument, side.list), decl);
    } else if (is_input && role == nullptr && find_attribute(decl, "stage_in") != nullptr) {
      add_stage_in(decl, argument, side);
    } else if (is_input && describe_thread_input(decl, argument)) {
      side.list.push_back(std::move(argument));
    } else if (role == nullptr &&
               (side.has_variables ? users_struct(type) != nullptr : gathers_arguments(type))) {
      add_members(type, decl, argument, side);
    } else if (role != nullptr || side.has_variables) {
      describe_variable(session_, decl, role, side.port, argument);
      side.list.push_back(std::move(argument));
    } else if (const auto imageblock = instance_of(type, {"imageblock"}); !imageblock.empty()) {
      add_imageblock(decl, imageblock, std::move(argument));
    } else {
      describe_binding(session_, decl, interface_.stage, argument);
      side.list.push_back(std::move(argument));
    }
  }

  void add_members(clang::QualType type, const clang::DeclaratorDecl& decl, const Argument& outer,
                   const Side& side) {
    const clang::CXXRecordDecl& record = *users_struct(type);
    const auto is_index = [](const AnnotateAttr* attribute) {
      return binding_kind(attribute_name(*attribute)).has_value();
    };
    if (record.getNumBases() > 0 || record.isUnion() ||
        llvm::any_of(decl.specific_attrs<AnnotateAttr>(), is_index)) {
      diagnostics_.report(
          Problem::Unsupported, decl.getLocation(),
          "a struct of kernel arguments with an attribute of its own or a base, or a "
          "union of them, is not supported");
      return;
    }
    const clang::ASTContext& context = decl.getASTContext();
    const clang::TypeInfoChars layout = context.getTypeInfoInChars(type);
    const Member whole = outer.member.value_or(
        Member{.struct_size = static_cast<std::uint64_t>(layout.Width.getQuantity()),
               .struct_alignment = layout.Align.getAsAlign().value()});
    for (const clang::FieldDecl* field : record.fields()) {
      if (field->isBitField()) {
        diagnostics_.error(field->getLocation(), "an input or an output cannot be a bit-field");
      }
      Argument part = outer;
      part.member = whole;
      part.member->offset += context.getFieldOffset(field) / context.getCharWidth();
      add(*field, part, side);
    }
  }

  void add_stage_in(const clang::DeclaratorDecl& decl, Argument& argument, const Side& side) {
    if (interface_.stage == Stage::Kernel) {
      diagnostics_.report(Problem::Unsupported, decl.getLocation(),
                          "[[stage_in]] is not supported in a kernel; read the buffers themselves");
      return;
    }
    if (argument.conditions.empty() && std::exchange(has_stage_in_, true)) {
      diagnostics_.error(decl.getLocation(), "a function can have only one [[stage_in]]");
    }
    // A template that is only named here has not been instantiated yet.
    argument.parameter.type = layout_of(session_, decl.getType(), decl);
    if (users_struct(decl.getType()) != nullptr) {
      add_members(decl.getType(), decl, argument, {side.port, true, side.list});
      return;
    }
    if (side.port == kFragmentInput && argument.parameter.type.name == "float4") {
      imply_role(session_, Role::Position, argument);
    } else {
      describe_variable(session_, decl, nullptr, side.port, argument);
    }
    side.list.push_back(std::move(argument));
  }

  bool describe_thread_input(const clang::DeclaratorDecl& decl, Argument& argument) {
    for (const AnnotateAttr* attribute : decl.specific_attrs<AnnotateAttr>()) {
      const llvm::StringRef name = attribute_name(*attribute);
      if (const std::optional<ThreadInput> input = thread_input_named(name)) {
        argument.input = input;
        argument.parameter.type = layout_of(session_, decl.getType(), decl);
        check_thread_input(decl, *input, argument.parameter.type, name);
      }
    }
    if (argument.input == ThreadInput::PixelPositionInTile && interface_.stage == Stage::Fragment) {
      const Type position = {.kind = Type::Kind::Vector,
                             .name = "float4",
                             .size = 16,
                             .alignment = 16,
                             .scalar = DataType::Float32,
                             .length = 4};
      argument.variable = {.name = argument.parameter.name,
                           .role = Role::Position,
                           .type = position,
                           .location = argument.parameter.location};
      set_default_interpolation(*argument.variable);
    }
    interface_.takes_imageblock |=
        argument.input == ThreadInput::PixelsPerTile && interface_.stage == Stage::Kernel;
    return argument.input.has_value();
  }

  void check_thread_input(const clang::DeclaratorDecl& decl, ThreadInput input, const Type& type,
                          llvm::StringRef attribute) {
    const bool is_unsigned = type.scalar == DataType::UInt32 || type.scalar == DataType::UInt16;
    const bool is_vector = type.kind == Type::Kind::Vector;
    const bool fits = counts_pixels(input) ? is_vector && type.length == 2
                                           : type.kind == Type::Kind::Scalar ||
                                                 (is_vector && has_axes(input) && type.length < 4);
    if (!is_for_stage(input, interface_.stage)) {
      diagnostics_.error(decl.getLocation(),
                         fmt::format("the attribute '{}' does not apply to a {}", attribute.str(),
                                     noun_of(interface_.stage)));
    } else if (!is_unsigned || !fits || decl.getType()->isReferenceType()) {
      diagnostics_.error(
          decl.getLocation(),
          fmt::format("'{}' cannot have the type '{}'; use {}{}", attribute.str(),
                      name_of(decl.getType()),
                      counts_pixels(input) ? "uint2 or ushort2" : "uint or ushort",
                      has_axes(input) ? ", or a vector of two or three of them" : ""));
    }
  }

  void add_imageblock(const clang::DeclaratorDecl& decl,
                      llvm::ArrayRef<clang::TemplateArgument> instance, Argument argument) {
    const clang::QualType sample = instance[0].getAsType();
    const std::size_t size = layout_of(session_, sample, decl).size;
    if (interface_.stage != Stage::Kernel || users_struct(sample) == nullptr || has_imageblock_) {
      diagnostics_.error(decl.getLocation(),
                         "only a kernel takes an imageblock, just one, and of a struct; a fragment "
                         "function has [[imageblock_data]] and [[color(n)]]");
      return;
    }
    has_imageblock_ = interface_.takes_imageblock = true;
    if (instance[1].getAsType()->getAsTagDecl()->getName() == "imageblock_layout_explicit") {
      interface_.imageblock_size = size;
    } else {
      add_members(sample, decl, {}, {kFragmentOutput, true, interface_.colors});
      for (const Argument& color : interface_.colors) {
        if (!color.variable || color.variable->role != Role::Color ||
            interface_.colors.size() > kMaxImageblockMembers) {
          diagnostics_.report(Problem::Invalid, color.parameter.location,
                              fmt::format("an implicit imageblock has at most {} members, each a "
                                          "[[color(n)]]",
                                          kMaxImageblockMembers));
        }
      }
    }
    argument.parameter.type = layout_of(session_, decl.getType(), decl);
    argument.word = 0;
    interface_.arguments.push_back(std::move(argument));
  }

  void set_imageblock_size(std::size_t size, const clang::DeclaratorDecl& decl) {
    if (interface_.imageblock_size != 0 && size != 0 && interface_.imageblock_size != size) {
      diagnostics_.error(decl.getLocation(),
                         fmt::format("the imageblock has {} bytes here and {} elsewhere in this "
                                     "function; name one master with [[imageblock_data(Master)]]",
                                     size, interface_.imageblock_size));
    }
    interface_.imageblock_size = size;
  }

  Session& session_;
  Diagnostics& diagnostics_;
  KernelInterface& interface_;
  bool has_stage_in_ = false;
  bool has_imageblock_ = false;
};

void check_axes_agree(const std::vector<Argument>& arguments, Diagnostics& diagnostics) {
  const Parameter* first = nullptr;
  for (const Argument& argument : arguments) {
    if (!argument.input || !has_axes(*argument.input)) {
      continue;
    }
    const Parameter& parameter = argument.parameter;
    first = first != nullptr ? first : &parameter;
    if (parameter.type.length != first->type.length) {
      diagnostics.report(
          Problem::Invalid, parameter.location,
          fmt::format("'{}' is a {} but '{}' is a {}; the positions and sizes that a "
                      "kernel takes must all have the same number of components",
                      parameter.name, parameter.type.name, first->name, first->type.name));
    }
  }
}

std::uint32_t max_threads_of(Session& session, const clang::FunctionDecl& kernel) {
  std::uint32_t threads = 0;
  if (const auto* limit = find_attribute(kernel, "max_total_threads_per_threadgroup")) {
    threads = integer_in(session, *limit, 1, UINT16_MAX);
  }
  if (const auto* size = find_attribute(kernel, "required_threads_per_threadgroup")) {
    threads = 1;
    for (unsigned axis = 0; axis < 3; ++axis) {
      threads *= integer_in(session, *size, 1, Limits().threads_per_threadgroup, axis);
    }
  }
  return threads;
}

void check_stage_attributes(const clang::FunctionDecl& function, Stage stage,
                            Diagnostics& diagnostics) {
  for (const AnnotateAttr* attribute : function.specific_attrs<AnnotateAttr>()) {
    const llvm::StringRef name = attribute_name(*attribute);
    const Stage wanted = name == "early_fragment_tests" ? Stage::Fragment
                         : name.ends_with("threads_per_threadgroup")
                             ? Stage::Kernel
                             : stage_named(name).value_or(stage);
    if (wanted != stage) {
      diagnostics.error(attribute->getLocation(),
                        fmt::format("'{}' does not apply to a {}", name.str(), noun_of(stage)));
    }
  }
}

void check_early_tests(const KernelInterface& interface, const AnnotateAttr* attribute,
                       Diagnostics& diagnostics) {
  for (const Argument& one : llvm::concat<const Argument>(interface.arguments, interface.results)) {
    if (one.variable && one.variable->role == (attribute ? Role::Depth : Role::PostDepthCoverage)) {
      diagnostics.report(Problem::Invalid, one.parameter.location,
                         fmt::format("[[{}]] {} [[early_fragment_tests]]", slot_of(*one.variable),
                                     attribute != nullptr ? "cannot go with" : "needs"));
    }
  }
}

}  // namespace

KernelInterface describe_kernel(Session& session, const clang::FunctionDecl& kernel) {
  KernelInterface interface = {.stage = stage_of(kernel).value_or(Stage::Kernel)};
  Diagnostics& diagnostics = session.diagnostics();
  const bool has_result = !kernel.getReturnType()->isVoidType();
  if ((has_result && interface.stage == Stage::Kernel) || kernel.isVariadic()) {
    diagnostics.error(kernel.getLocation(),
                      "a kernel must return void and have a fixed list of parameters");
  }
  check_stage_attributes(kernel, interface.stage, diagnostics);
  Describer describer(session, interface);
  for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
    describer.add_parameter(*parameter);
  }
  if (has_result && interface.stage != Stage::Kernel) {
    describer.add_result(kernel);
  }
  assign_indices(interface.arguments);
  check_axes_agree(interface.arguments, diagnostics);
  check_indices(
      interface,
      [](const Argument& one) { return one.index_constant == nullptr && one.conditions.empty(); },
      diagnostics);
  interface.max_threads_per_threadgroup = max_threads_of(session, kernel);
  const AnnotateAttr* early = find_attribute(kernel, "early_fragment_tests");
  interface.has_early_fragment_tests = early != nullptr;
  check_early_tests(interface, early, diagnostics);
  return interface;
}

}  // namespace anymetal::frontend
