#include "frontend/air/operations/intrinsics.h"

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/Regex.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <array>

#include "frontend/air/operations/definitions.h"
#include "frontend/air/operations/textures.h"
#include "frontend/lower/neutral_ir.h"
#include "frontend/msl/emit/transparent.h"
#include "ir/module.h"
#include "ir/stages/hand_down.h"
#include "support/hash.h"
#include "support/text.h"

namespace anymetal::frontend::air {
namespace {

constexpr llvm::StringRef kPrefix = "air.";

// In an `.air` file a few functions are calls into a library of Apple's, which its linker adds.
constexpr llvm::StringRef kRuntimePrefix = "___metal_";

/// What a name says. `air.atomic.global.max.u.i32` is "atomic_global_max" on unsigned integers. The
/// suffixes that name types are passed over, since the declaration has them.
struct Operation {
  std::string name;
  bool is_unsigned = false;
  bool has_unsigned_result = false;  ///< Differs only in a conversion, which has two signs.
};

std::optional<Operation> operation_named(llvm::StringRef name) {
  if (name.consume_front(kRuntimePrefix)) {
    name = name.split('_').first;
  } else if (!name.consume_front(kPrefix)) {
    return std::nullopt;
  }
  const llvm::Regex is_type("^(p[0-9])?(v[0-9]+)?(i1|i8|i16|i32|i64|f16|bf16|f32)$|^p[0-9]$");
  std::vector<llvm::StringRef> words;
  std::vector<llvm::StringRef> signs;
  for (const llvm::StringRef part : llvm::split(name, '.')) {
    if (part == "s" || part == "u" || part == "f") {
      signs.push_back(part);
    } else if (!is_type.match(part)) {
      words.push_back(part);
    }
  }
  Operation operation = {.name = llvm::join(words, "_"),
                         .is_unsigned = !signs.empty() && signs.back() == "u",
                         .has_unsigned_result = !signs.empty() && signs.front() == "u"};
  return llvm::Regex("^[a-z][a-z0-9_]*$").match(operation.name) ? std::optional(operation)
                                                                : std::nullopt;
}

// Empty if MSL has no such type.
std::string scalar_name(const llvm::Type& type, bool is_unsigned) {
  if (type.isPointerTy()) {
    constexpr std::array kSpaces = {"thread", "device", "constant", "threadgroup"};
    const unsigned space = type.getPointerAddressSpace();
    return space < kSpaces.size() ? fmt::format("{} void*", kSpaces.at(space)) : "";
  }
  for (const auto& [bits, name] :
       {std::pair(8, "char"), {16, "short"}, {32, "int"}, {64, "long"}}) {
    if (type.isIntegerTy(bits)) {
      return (is_unsigned ? "u" : "") + std::string(name);
    }
  }
  for (const auto& [holds, name] : {std::pair(type.isIntegerTy(1), "bool"),
                                    {type.isHalfTy(), "half"},
                                    {type.isBFloatTy(), "bfloat"},
                                    {type.isFloatTy(), "float"},
                                    {type.isVoidTy(), "void"}}) {
    if (holds) {
      return name;
    }
  }
  return "";
}

// Clang passes its own vectors as AIR does, except those of `bool`, which cross as bytes.
llvm::Type* passed_as(llvm::Type* type) {
  return type->isVectorTy() && type->getScalarSizeInBits() == 1 ? type->getWithNewBitWidth(8)
                                                                : type;
}

std::string type_name(llvm::Type* type, bool is_unsigned) {
  const std::string scalar = scalar_name(*passed_as(type)->getScalarType(), is_unsigned);
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector == nullptr || scalar.empty()
             ? scalar
             : fmt::format("__am::air::raw<{}, {}>", scalar, vector->getNumElements());
}

// Beside a texel comes a byte that says whether a sparse texture has it.
llvm::Type* result_of(const llvm::Function& declared) {
  llvm::Type* type = declared.getReturnType();
  const bool has_residency = type->isStructTy() && type->getStructNumElements() == 2 &&
                             type->getStructElementType(1)->isIntegerTy(8);
  return has_residency ? type->getStructElementType(0) : type;
}

bool asks_for_residency(const llvm::User* user) {
  const auto* part = llvm::dyn_cast<llvm::ExtractValueInst>(user);
  return part != nullptr && part->getIndices().front() != 0;
}

// `air.fast_exp.v2f32` becomes, with its namespaces,
//
//     raw<float, 2> __air_1f0e(raw<float, 2> x0) { return out<float>(fast::exp(in<float>(x0))); }
std::optional<Definition> definition_of(const llvm::Function& declared) {
  std::optional<Operation> operation = operation_named(declared.getName());
  if (!operation || declared.isVarArg()) {
    return std::nullopt;
  }
  llvm::Type* returned = result_of(declared);
  const std::string result = type_name(returned, operation->has_unsigned_result);
  const std::string element =
      scalar_name(*returned->getScalarType(), operation->has_unsigned_result);
  // These cannot tell the type of their result from their operands.
  const bool is_typed = operation->name.starts_with("simdgroup_matrix_") ||
                        llvm::any_of(declared.getFunctionType()->params(),
                                     [](const llvm::Type* type) { return type->isPointerTy(); });
  // As in source, the library computes on `bfloat` in `float`.
  const bool widens = !is_typed && operation->name != "convert" && operation->name != "nextafter";

  std::vector<std::string> parameters;
  std::vector<std::string> operands;
  for (const llvm::Argument& argument : declared.args()) {
    const std::string type = type_name(argument.getType(), operation->is_unsigned);
    const std::string scalar =
        scalar_name(*argument.getType()->getScalarType(), operation->is_unsigned);
    if (type.empty() || result.empty()) {
      return std::nullopt;
    }
    parameters.push_back(fmt::format("{} x{}", type, argument.getArgNo()));
    operands.push_back(fmt::format("__am::air::in<{}>(x{})",
                                   widens && scalar == "bfloat" ? "float" : scalar,
                                   argument.getArgNo()));
  }
  if (operation->name.starts_with("fast_")) {
    // Only `float` has fast variants.
    operation->name.replace(0, 5, element == "float" ? "fast::" : "");
  }
  std::string call = fmt::format("__am::air::{}{}({})", operation->name,
                                 is_typed ? "<" + element + ">" : "", fmt::join(operands, ", "));
  call = texture_expression(operation->name, operation->is_unsigned, *declared.getFunctionType())
             .value_or(call);
  if (!returned->isVoidTy()) {
    call = fmt::format("__am::air::out<{}>({})", element, call);
  }
  const std::string rest = fmt::format("({}) {{ return {}; }}", fmt::join(parameters, ", "), call);
  const std::string symbol = "__air_" + hash_parts({result, rest}).hex().substr(0, 24);
  return Definition{symbol,
                    fmt::format("extern \"C\" __AM_TRANSPARENT {} {}{}", result, symbol, rest)};
}

llvm::Function* declare(const Definition& definition, llvm::Function& declared) {
  llvm::SmallVector<llvm::Type*> types;
  llvm::transform(declared.getFunctionType()->params(), std::back_inserter(types), passed_as);
  return llvm::cast<llvm::Function>(
      declared.getParent()
          ->getOrInsertFunction(
              definition.symbol,
              llvm::FunctionType::get(passed_as(result_of(declared)), types, false))
          .getCallee());
}

// In source the library's operators take the math mode of the code around them.
class MathModes {
 public:
  llvm::Function* body_for(llvm::Function& body, const llvm::CallInst& call) {
    if (!llvm::isa<llvm::FPMathOperator>(call) || call.getFastMathFlags().none()) {
      return &body;
    }
    llvm::Function*& copy = copies_[{&body, call.getRawSubclassOptionalData()}];
    if (copy == nullptr) {
      llvm::ValueToValueMapTy values;
      copy = llvm::CloneFunction(&body, values);
      for (llvm::Instruction& instruction : llvm::instructions(*copy)) {
        if (takes_math_flags(instruction)) {
          instruction.copyFastMathFlags(&call);
        }
      }
    }
    return copy;
  }

 private:
  llvm::DenseMap<std::pair<llvm::Function*, unsigned>, llvm::Function*> copies_;
};

void redirect(llvm::CallInst& call, llvm::Function& body) {
  llvm::IRBuilder<> builder(&call);
  llvm::SmallVector<llvm::Value*> operands;
  for (llvm::Value* operand : call.args()) {
    operands.push_back(builder.CreateZExt(operand, passed_as(operand->getType())));
  }
  llvm::Value* result = builder.CreateCall(&body, operands);
  call.replaceAllUsesWith(
      call.getType()->isStructTy()
          ? builder.CreateInsertValue(llvm::Constant::getNullValue(call.getType()), result, 0)
          : builder.CreateTrunc(result, call.getType()));
  call.eraseFromParent();
}

}  // namespace

void define_intrinsics(llvm::Module& module) {
  if (llvm::Function* is_defined = module.getFunction("air.is_function_constant_defined")) {
    is_defined->setName("__am_is_defined");
  }
  std::vector<llvm::Function*> declared;
  std::vector<Definition> definitions;
  for (llvm::Function& function : module) {
    if (function.isDeclaration() && !function.use_empty()) {
      if (std::optional<Definition> definition = definition_of(function)) {
        declared.push_back(&function);
        definitions.push_back(std::move(*definition));
      }
    }
  }
  if (definitions.empty()) {
    return;
  }
  std::vector<llvm::FunctionType*> types;
  for (const auto& [function, definition] : llvm::zip(declared, definitions)) {
    types.push_back(declare(definition, *function)->getFunctionType());
  }
  link_definitions(module, definitions);

  MathModes modes;
  for (const auto& [function, definition, type] : llvm::zip(declared, definitions, types)) {
    llvm::Function& body = *module.getFunction(definition.symbol);
    if (!body.isDeclaration() && body.getFunctionType() == type) {
      for (llvm::CallInst* call : ir::direct_calls_of(*function)) {
        if (call->getFunctionType() == function->getFunctionType() &&
            llvm::none_of(call->users(), asks_for_residency)) {
          redirect(*call, *modes.body_for(body, *call));
        }
      }
    }
  }
  inline_transparent_functions(module);
}

void refuse_other_intrinsics(const llvm::Module& module, Reporter& reporter) {
  for (const llvm::Function& function : module) {
    if (function.isDeclaration() && function.getName().starts_with(kPrefix) &&
        !function.use_empty()) {
      const auto* call = llvm::dyn_cast<llvm::Instruction>(function.user_back());
      reporter.report(Problem::Unsupported, call ? ir::location_of(*call) : SourceLocation(),
                      fmt::format("the operation '{}' is not supported",
                                  decode_text(function.getName().split(".v2i1").first)));
    }
  }
}

}  // namespace anymetal::frontend::air
