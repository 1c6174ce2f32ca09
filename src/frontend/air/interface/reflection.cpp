#include "frontend/air/interface/reflection.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include <array>
#include <bit>

#include "frontend/air/interface/node.h"
#include "frontend/air/interface/stage_variables.h"
#include "frontend/air/interface/tensor_argument.h"
#include "frontend/air/interface/types.h"
#include "frontend/limits.h"
#include "ir/kernel.h"
#include "support/text.h"

namespace anymetal::frontend::air {
namespace {

constexpr std::array<llvm::StringRef, 6> kStages = {"kernel", "vertex", "fragment",
                                                    "mesh",   "object", "intersection"};

Stage stage_called(llvm::StringRef name) {
  return name == "vertex" ? Stage::Vertex : name == "fragment" ? Stage::Fragment : Stage::Kernel;
}

std::vector<Node> nodes_named(const llvm::Module& module, const llvm::Twine& name,
                              std::string_view library) {
  std::vector<Node> nodes;
  if (const llvm::NamedMDNode* list = module.getNamedMetadata(name.str())) {
    for (const llvm::MDNode* node : list->operands()) {
      nodes.emplace_back(node, library);
    }
  }
  return nodes;
}

// AIR gives only the name of a type that is no struct. An enum is the one kind that MSL lets a user
// name; other names, such as `decltype(f(x))`, stay bytes of no known type.
Type leaf_type(const std::string& name, std::size_t size, bool may_be_enum) {
  if (const std::optional<Type> known = resource_named(name); known && known->size == size) {
    return *known;
  }
  if (const std::optional<Type> known = type_named(name); known && known->size == size) {
    return *known;
  }
  Type type = {.name = name, .size = size};
  if (may_be_enum && std::has_single_bit(size) && size <= sizeof(std::int64_t) &&
      name.find_first_of("(<") == std::string::npos) {
    constexpr std::array kIntegers = {DataType::UInt8, DataType::UInt16, DataType::Int32,
                                      DataType::Int64};
    type.kind = Type::Kind::Scalar;
    type.scalar = kIntegers.at(std::countr_zero(size));
    type.alignment = size;
  }
  return type;
}

class Layouts {
 public:
  /// A list of members has, for each: perhaps `air.struct_type_info` and the member's own list; its
  /// offset, size, array length, type and name; and perhaps `air.indirect_argument` and its index.
  Type struct_type(const std::string& name, std::size_t size, const Node& members,
                   unsigned depth = 0) {
    Type type = {.kind = Type::Kind::Struct, .name = name, .size = size};
    for (unsigned i = 0; i < members.size();) {
      members.require(++fields_ <= kMaxReflectedFields && depth < kMaxBracketDepth);
      Field field = member(members, i, depth);
      members.require(field.offset + field.type.size <= size);
      type.alignment = std::max(type.alignment, field.type.alignment);
      type.fields.push_back(std::move(field));
    }
    // As in the source's signature, an `array` is an array and an `atomic` is its value.
    if (type.fields.size() == 1 && type.fields[0].type.size == size &&
        llvm::is_contained({"metal::array", "metal::_atomic", "metal::atomic"},
                           llvm::StringRef(name).split('<').first)) {
      return std::move(type.fields[0].type);
    }
    return type;
  }

 private:
  Field member(const Node& members, unsigned& i, unsigned depth) {
    const unsigned nested = members.word(i) == "air.struct_type_info" ? i + 1 : 0;
    i += nested != 0 ? 2 : 0;
    Field field = {.name = members.text(i + 4), .offset = members.integer(i)};
    const std::size_t size = members.integer(i + 1);
    const std::size_t length = members.integer(i + 2);
    const std::string name = members.text(i + 3);
    field.type = nested != 0 ? struct_type(name, size, members.node(nested), depth + 1)
                             : leaf_type(name, size, true);
    for (i += 5; members.word(i).starts_with("air.") && members.word(i) != "air.struct_type_info";
         i += 2) {
      if (members.word(i) == "air.indirect_argument") {
        describe_indirect(field, members, i + 1);
      }
    }
    if (length != 0) {
      field.type = array_of(std::move(field.type), length);
    }
    return field;
  }

  static void describe_indirect(Field& field, const Node& members, unsigned i) {
    if (!members.is_node(i)) {
      field.id = members.integer(i);
      return;
    }
    const Node argument = members.node(i);
    field.id = argument.integer_or("air.location_index", 0);
    const bool is_table = argument.after("air.visible_function_table") != 0;
    if (argument.is_buffer() || is_table) {
      members.require(field.type.size == sizeof(std::uint64_t));
      field.type = {.kind = Type::Kind::Pointer,
                    .name = argument.text_after("air.arg_type_name") + (is_table ? "" : "*"),
                    .size = sizeof(std::uint64_t),
                    .alignment = sizeof(std::uint64_t),
                    .scalar = DataType::UInt64};
    }
  }

  unsigned fields_ = 0;
};

void describe_buffer(DeclaredArgument& argument, const Node& node, const llvm::Type& passed) {
  Parameter& parameter = argument.entry.parameter;
  node.require(passed.isPointerTy() && passed.getPointerAddressSpace() != ir::kThreadSpace &&
               passed.getPointerAddressSpace() <= ir::kThreadgroupSpace &&
               node.after("air.location_index") != 0);
  parameter.space = static_cast<AddressSpace>(passed.getPointerAddressSpace());
  if (parameter.space == AddressSpace::Threadgroup) {
    parameter.kind = Parameter::Kind::Threadgroup;
  }
  argument.index = node.number(node.after("air.location_index"));
  parameter.is_writable = node.after("air.read") == 0 && parameter.space != AddressSpace::Constant;

  const std::string name = node.text_after("air.arg_type_name");
  const std::size_t size = node.integer_or("air.arg_type_size", 0);
  // A parameter that is written as an array has a size too, which is that of all its elements.
  parameter.is_reference = size != 0 && node.integer_or("air.buffer_size", 0) == size;
  const unsigned members = node.after("air.struct_type_info");
  parameter.type = members != 0 ? Layouts().struct_type(name, size, node.node(members))
                                : leaf_type(name, size, parameter.is_reference);
  parameter.type.alignment = node.integer_or("air.arg_type_align_size", parameter.type.alignment);
  node.require(std::has_single_bit(parameter.type.alignment));
}

void describe_input(EntryArgument& argument, const Node& node, const llvm::Type& passed) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(&passed);
  const unsigned length = vector != nullptr ? vector->getNumElements() : 1;
  const llvm::Type* element = passed.getScalarType();
  node.require((element->isIntegerTy(16) || element->isIntegerTy(32)) &&
               length <= (has_axes(*argument.input) ? 3 : 1));
  const std::optional<Type> type = type_named(fmt::format(
      "{}{}", element->isIntegerTy(16) ? "ushort" : "uint", vector ? std::to_string(length) : ""));
  node.require(type.has_value());
  argument.parameter.type = type.value_or(Type());
}

void describe_resource(DeclaredArgument& argument, const Node& node, const Type& type,
                       const llvm::Type& passed) {
  const bool is_array = type.kind == Type::Kind::Array;
  node.require(passed.isPointerTy() && passed.getPointerAddressSpace() <= ir::kThreadgroupSpace &&
               is_array == (passed.getPointerAddressSpace() == ir::kThreadSpace) &&
               type.length <= kMaxTextures && node.after("air.location_index") != 0);
  argument.index = node.number(node.after("air.location_index"));
  pass_by_id(argument.entry, type);
}

// Fills in what arguments and results have alike, and returns the position of the word for its
// kind.
unsigned begin_argument(DeclaredArgument& argument, const Node& node, unsigned start,
                        const DeclaredKernel& kernel) {
  argument.entry.parameter = {.name = node.text_after("air.arg_name"), .location = kernel.location};
  if (node.word(start) == "air.function_constant") {
    argument.condition = &node.node(start + 1).value<llvm::GlobalVariable>(0);
    start += 2;
  }
  node.require(node.word(start).starts_with("air."));
  return start;
}

void describe_results(DeclaredKernel& kernel, const Node& results, Reporter& reporter) {
  const llvm::Type& whole = *kernel.function->getReturnType();
  const unsigned count = whole.isStructTy() ? whole.getStructNumElements()
                         : whole.isVoidTy() ? 0
                                            : 1;
  results.require(results.size() == count);
  for (unsigned i = 0; i < count; ++i) {
    DeclaredArgument& result = kernel.results.emplace_back();
    result.entry.position = i;
    const Node node = results.node(i);
    const unsigned kind = begin_argument(result, node, 0, kernel);
    if (!describe_variable(result, node, kind, port_of(kernel.stage, true),
                           whole.isStructTy() ? *whole.getStructElementType(i) : whole)) {
      reporter.report(
          Problem::Unsupported, kernel.location,
          fmt::format("its result '{}' is a [[{}]], which is not supported",
                      result.entry.parameter.name, decode_text(node.word(kind).drop_front(4))));
    }
  }
}

DeclaredArgument describe_argument(const Node& node, const DeclaredKernel& kernel,
                                   Reporter& reporter) {
  DeclaredArgument argument;
  EntryArgument& entry = argument.entry;
  entry.position = node.integer(0);
  node.require(entry.position == kernel.arguments.size() &&
               entry.position < kernel.function->arg_size());
  const unsigned kind = begin_argument(argument, node, 1, kernel);
  const llvm::StringRef attribute = node.word(kind).drop_front(4);
  const llvm::Type& passed = *kernel.function->getArg(entry.position)->getType();
  if (const auto input = thread_input_named(attribute); input && !counts_pixels(*input)) {
    entry.input = input;
  }
  if (entry.input) {
    describe_input(entry, node, passed);
  } else if (node.is_buffer()) {
    describe_buffer(argument, node, passed);
  } else if (attribute == "visible_function_table") {
    describe_buffer(argument, node, passed);
    entry.parameter.type = leaf_type("ulong", sizeof(std::uint64_t), false);
    entry.parameter.type.name = attribute;
  } else if (const auto tensor = bound_tensor_type(node.text_after("air.arg_type_name"));
             tensor && attribute == "tensor") {
    describe_buffer(argument, node, passed);
    entry.parameter.type = *tensor;
    entry.parameter.is_reference = true;
    entry.parameter.is_writable = false;
  } else if (const auto resource = resource_named(node.text_after("air.arg_type_name"));
             resource && (attribute == "texture" || attribute == "sampler")) {
    describe_resource(argument, node, *resource, passed);
  } else if (!describe_variable(argument, node, kind, port_of(kernel.stage, false), passed)) {
    reporter.report(Problem::Unsupported, kernel.location,
                    fmt::format("its argument '{}' is a [[{}]], which is not supported",
                                entry.parameter.name, decode_text(attribute)));
  }
  return argument;
}

}  // namespace

std::vector<llvm::GlobalVariable*> DeclaredKernel::variables() const {
  std::vector<llvm::GlobalVariable*> all = {max_threads.variable};
  for (const DeclaredArgument& argument :
       llvm::concat<const DeclaredArgument>(arguments, results)) {
    all.insert(all.end(), {argument.condition, argument.index.variable});
  }
  std::erase(all, nullptr);
  return all;
}

std::vector<std::pair<std::string, Stage>> entry_points(const llvm::Module& module,
                                                        std::string_view library) {
  std::vector<std::pair<std::string, Stage>> names;
  for (const llvm::StringRef stage : kStages) {
    for (const Node& node : nodes_named(module, "air." + stage, library)) {
      names.emplace_back(decode_text(node.value<llvm::Function>(0).getName()), stage_called(stage));
    }
  }
  return names;
}

std::vector<llvm::Function*> declared_visible(const llvm::Module& module,
                                              std::string_view library) {
  std::vector<llvm::Function*> functions;
  for (const Node& node : nodes_named(module, "air.visible", library)) {
    functions.push_back(&node.value<llvm::Function>(0));
    node.require(!functions.back()->isDeclaration());
  }
  return functions;
}

std::vector<DeclaredConstant> declared_constants(const llvm::Module& module,
                                                 std::string_view library) {
  std::vector<DeclaredConstant> constants;
  for (const Node& node : nodes_named(module, "air.function_constants", library)) {
    // Apple's linker leaves the node of a constant that it has removed.
    auto* variable = node.optional<llvm::GlobalVariable>(0);
    const std::optional<Type> type = type_named(node.word(1));
    node.require(type.has_value());
    if (type && variable != nullptr) {
      node.require(variable->getValueType()->isSized() &&
                   module.getDataLayout().getTypeAllocSize(variable->getValueType()) == type->size);
      constants.push_back({{node.text(2), node.integer(3), *type}, variable});
    }
  }
  return constants;
}

DeclaredKernel declared_kernel(const llvm::Module& module, std::string_view name,
                               std::string_view library, Reporter& reporter) {
  for (const llvm::StringRef stage : kStages) {
    for (const Node& node : nodes_named(module, "air." + stage, library)) {
      DeclaredKernel kernel = {.function = &node.value<llvm::Function>(0),
                               .location = {std::string(library)},
                               .stage = stage_called(stage)};
      if (kernel.function->getName() != llvm::StringRef(name)) {
        continue;
      }
      if (const llvm::DISubprogram* source = kernel.function->getSubprogram()) {
        kernel.location = {decode_text(source->getFilename()), source->getLine(), 1};
      }
      if (stage != "kernel" && kernel.stage == Stage::Kernel) {
        reporter.report(Problem::Unsupported, kernel.location,
                        fmt::format("{} functions are not supported", stage.str()));
        return kernel;
      }
      const Node arguments = node.node(2);
      node.require(!kernel.function->isDeclaration() && !kernel.function->isVarArg() &&
                   arguments.size() == kernel.function->arg_size());
      for (unsigned i = 0; i < arguments.size(); ++i) {
        kernel.arguments.push_back(describe_argument(arguments.node(i), kernel, reporter));
      }
      if (kernel.stage != Stage::Kernel) {
        describe_results(kernel, node.node(1), reporter);
      }
      for (unsigned i = 3; i < node.size(); ++i) {
        kernel.has_early_fragment_tests |= node.word(i).ends_with("early_fragment_tests");
        if (node.is_node(i) && node.node(i).word(0) == "air.patch") {
          reporter.report(Problem::Unsupported, kernel.location, "tessellation is not supported");
        }
        if (node.is_node(i) && node.node(i).word(0) == "air.max_work_group_size") {
          kernel.max_threads = node.node(i).number(1);
        }
      }
      return kernel;
    }
  }
  damaged(library, "the code that it lists as '{}' defines no such function", name);
}

}  // namespace anymetal::frontend::air
