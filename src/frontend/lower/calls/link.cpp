#include "frontend/lower/calls/link.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/Regex.h>

#include "frontend/lower/neutral_ir.h"
#include "ir/module.h"
#include "support/fail.h"

namespace anymetal::frontend {
namespace {

constexpr const char* kSpelling = "am.spelling";

// Files may give one name to different function constants, and different names to one.
std::string symbol_of(const FunctionConstant& constant) {
  return fmt::format("am.constant.{}.{}", constant.index, constant.type.name);
}

SourceLocation place_of_use(const llvm::Value& value) {
  for (const llvm::User* user : value.users()) {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(user);
    if (instruction == nullptr && llvm::isa<llvm::GlobalValue>(user)) {
      continue;
    }
    SourceLocation place =
        instruction != nullptr ? ir::location_of(*instruction) : place_of_use(*user);
    if (place.line != 0) {
      return place;
    }
  }
  return {};
}

std::unique_ptr<llvm::Module> read(const Object& object, llvm::LLVMContext& context) {
  auto module = llvm::parseBitcodeFile({object.bitcode, "object"}, context);
  if (!module) {
    fail<InternalError>("internal error: the IR of a linked function cannot be read: {}",
                        llvm::toString(module.takeError()));
  }
  return std::move(*module);
}

void link(llvm::Module& module, std::unique_ptr<llvm::Module> source, unsigned flags) {
  // LLVM's own handler would end the process.
  std::string problems;
  module.getContext().setDiagnosticHandlerCallBack(
      [](const llvm::DiagnosticInfo* problem, void* text) {
        llvm::raw_string_ostream stream(*static_cast<std::string*>(text));
        llvm::DiagnosticPrinterRawOStream printer(stream);
        problem->print(printer);
      },
      &problems);
  const bool failed = llvm::Linker::linkModules(module, std::move(source), flags);
  module.getContext().setDiagnosticHandlerCallBack(nullptr);
  if (failed) {
    fail<CompileError>("the files cannot be linked: {}", problems);
  }
}

void add_constants(llvm::Module& module, const Object& object, Specializer::Constants& constants) {
  for (const FunctionConstant& constant : object.constants) {
    if (llvm::GlobalVariable* variable = module.getGlobalVariable(symbol_of(constant))) {
      constants.emplace(variable, &constant);
    }
  }
}

// IR that is only checked can do without what the host will link.
void stand_in_for_visible_functions(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration() && function.getName().starts_with(kVisiblePrefix)) {
      llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "", &function));
      llvm::Type* result = function.getReturnType();
      builder.CreateRet(result->isVoidTy() ? nullptr : llvm::Constant::getNullValue(result));
    }
  }
}

}  // namespace

void set_spelling(llvm::GlobalObject& declaration, llvm::StringRef spelling) {
  llvm::LLVMContext& context = declaration.getContext();
  declaration.setMetadata(kSpelling,
                          llvm::MDNode::get(context, llvm::MDString::get(context, spelling)));
}

std::string spelling_of(const llvm::GlobalValue& value) {
  const auto* object = llvm::dyn_cast<llvm::GlobalObject>(&value);
  if (const llvm::MDNode* given = object != nullptr ? object->getMetadata(kSpelling) : nullptr) {
    return llvm::cast<llvm::MDString>(given->getOperand(0))->getString().str();
  }
  std::string name = llvm::demangle(value.getName());
  for (const auto& [mangled, keyword] : {std::pair{" (AS1|MTLdevice)", " device"},
                                         {" (AS2|MTLconstant)", " constant"},
                                         {" (AS3|MTLthreadgroup)", " threadgroup"}}) {
    for (const llvm::Regex pattern(mangled); pattern.match(name);) {
      name = pattern.sub(keyword, name);
    }
  }
  return name;
}

bool is_import(const llvm::GlobalValue& value) {
  return value.isDeclaration() &&
         llvm::none_of(std::array{"llvm.", "am.", "__am_", "air.", "___metal_", "__air_"},
                       [&](const char* prefix) { return value.getName().starts_with(prefix); });
}

Object make_object(llvm::Module& module, const Specializer::Constants& constants) {
  Object object;
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (const auto constant = constants.find(&variable); constant != constants.end()) {
      variable.setName(symbol_of(*constant->second));
      variable.setInitializer(nullptr);
      variable.setLinkage(llvm::GlobalValue::ExternalLinkage);
      object.constants.push_back(*constant->second);
    }
  }
  for (llvm::GlobalValue& value : module.global_values()) {
    value.removeDeadConstantUsers();
    if (is_import(value) && !value.use_empty()) {
      object.needs.push_back({value.getName().str(), spelling_of(value), place_of_use(value)});
    }
  }
  object.bitcode = ir::to_bitcode(module);
  return object;
}

void link_needed(llvm::Module& module, std::unique_ptr<llvm::Module> source) {
  link(module, std::move(source), llvm::Linker::LinkOnlyNeeded);
}

void link_objects(llvm::Module& module, std::span<const Object> objects,
                  Specializer::Constants& constants) {
  for (const Object& object : objects) {
    link_needed(module, read(object, module.getContext()));
    add_constants(module, object, constants);
  }
}

std::vector<FunctionConstant> constants_read(const Specializer::Constants& used,
                                             std::span<const FunctionConstant> own) {
  std::map<std::uint32_t, const FunctionConstant*> by_index;
  for (const FunctionConstant* constant : llvm::make_second_range(used)) {
    by_index.emplace(constant->index, constant);
  }
  std::vector<FunctionConstant> constants;
  for (const FunctionConstant& constant : own) {
    if (by_index.erase(constant.index) != 0) {
      constants.push_back(constant);
    }
  }
  for (const FunctionConstant* constant : llvm::make_second_range(by_index)) {
    constants.push_back(*constant);
  }
  return constants;
}

std::vector<llvm::Function*> link_functions(llvm::Module& module,
                                            std::span<const LinkedFunction> functions,
                                            MissingConstants missing, Reporter& reporter) {
  const auto symbol_of = [](const LinkedFunction& function) {
    return fmt::format("{}{}", kVisiblePrefix, function.name);
  };
  for (const LinkedFunction& function : functions) {
    std::unique_ptr<llvm::Module> own = read(function.objects.front(), module.getContext());
    Specializer::Constants constants;
    add_constants(*own, function.objects.front(), constants);
    link_objects(*own, std::span(function.objects).subspan(1), constants);
    llvm::Function* root = own->getFunction(function.symbol);
    // It may call itself by way of another file.
    if (llvm::Function* declared = own->getFunction(symbol_of(function))) {
      declared->replaceAllUsesWith(root);
      declared->eraseFromParent();
    }
    Specializer specializer(*own, constants, function.constants, missing, reporter);
    internalize(*own);
    root->setName(symbol_of(function));
    root->setLinkage(llvm::GlobalValue::ExternalLinkage);
    specializer.finish();
    link(module, std::move(own), llvm::Linker::None);
  }
  if (missing == MissingConstants::Unknown) {
    stand_in_for_visible_functions(module);
  }
  std::vector<llvm::Function*> linked;
  for (const LinkedFunction& function : functions) {
    linked.push_back(module.getFunction(symbol_of(function)));
  }
  return linked;
}

}  // namespace anymetal::frontend
