#include "frontend/msl/emit/air_labels.h"

#include <clang/AST/ASTContext.h>
#include <clang/CodeGen/CodeGenABITypes.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "frontend/msl/reflection.h"
#include "frontend/msl/rules/address_rules.h"

namespace anymetal::frontend {
namespace {

// Null for any other type than a vector.
llvm::VectorType* vector_in_memory(clang::CodeGenerator& generator, clang::QualType type) {
  const std::optional<unsigned> length = vector_length(type);
  if (!length) {
    return nullptr;
  }
  const clang::QualType element = instance_of(type, {"vec", "packed_vec"})[0].getAsType();
  return llvm::FixedVectorType::get(clang::CodeGen::convertTypeForMemory(generator.CGM(), element),
                                    *length);
}

llvm::Type* vector_in_air(llvm::VectorType* in_memory, clang::QualType type) {
  const bool holds_bool = instance_of(type, {"vec", "packed_vec"})[0].getAsType()->isBooleanType();
  return holds_bool ? in_memory->getWithNewBitWidth(1) : in_memory;
}

// Gives the function a body, to be inlined, that calls the intrinsic.
void adapt(clang::CodeGenerator& generator, llvm::Function& function,
           const clang::FunctionDecl& decl) {
  llvm::VectorType* returned = vector_in_memory(generator, decl.getReturnType());
  const unsigned first = returned != nullptr ? 1 : 0;
  if (function.isVarArg() || function.arg_size() != first + decl.getNumParams()) {
    return;
  }
  const std::string label = function.getName().str();
  function.setName("label");
  function.setLinkage(llvm::GlobalValue::InternalLinkage);
  function.addFnAttr(llvm::Attribute::AlwaysInline);
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(function.getContext(), "", &function));
  const auto alignment_of = [](llvm::Type* vector) {
    return llvm::Align(vector->getScalarSizeInBits() / 8);
  };
  llvm::SmallVector<llvm::Value*> operands;
  llvm::SmallVector<llvm::Type*> types;
  for (const clang::ParmVarDecl* parameter : decl.parameters()) {
    llvm::Value* operand = function.getArg(first + operands.size());
    if (llvm::VectorType* vector = vector_in_memory(generator, parameter->getType())) {
      operand =
          builder.CreateTrunc(builder.CreateAlignedLoad(vector, operand, alignment_of(vector)),
                              vector_in_air(vector, parameter->getType()));
    }
    operands.push_back(operand);
    types.push_back(operand->getType());
  }
  llvm::Type* result_type = returned != nullptr ? vector_in_air(returned, decl.getReturnType())
                                                : function.getReturnType();
  llvm::Value* result =
      builder.CreateCall(function.getParent()->getOrInsertFunction(
                             label, llvm::FunctionType::get(result_type, types, false)),
                         operands);
  if (returned != nullptr) {
    builder.CreateAlignedStore(builder.CreateZExt(result, returned), function.getArg(0),
                               alignment_of(returned));
  }
  builder.CreateRet(function.getReturnType()->isVoidTy() ? nullptr : result);
}

}  // namespace

bool adapt_air_labels(clang::CodeGenerator& generator) {
  bool found = false;
  for (llvm::Function* function :
       llvm::to_vector(llvm::make_pointer_range(*generator.GetModule()))) {
    if (!function->isDeclaration() || !function->getName().starts_with("air.")) {
      continue;
    }
    const clang::Decl* decl = generator.GetDeclForMangledName(function->getName());
    if (decl != nullptr && decl->getAsFunction() != nullptr && !is_ours(*decl)) {
      adapt(generator, *function, *decl->getAsFunction());
      found = true;
    }
  }
  return found;
}

}  // namespace anymetal::frontend
