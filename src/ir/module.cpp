#include "ir/module.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Verifier.h>

#include "support/fail.h"
#include "support/files/dump.h"

namespace anymetal::ir {

Module load(const Kernel& kernel) {
  Module result = load(kernel.bitcode, kernel.signature.name);
  ensure(result.module->getFunction(kEntryName) != nullptr, "kernel IR has no entry");
  return result;
}

Module load(std::string_view bitcode, std::string_view name) {
  Module result{.context = std::make_unique<llvm::LLVMContext>()};
  auto parsed = llvm::parseBitcodeFile({bitcode, name}, *result.context);
  if (!parsed) {
    fail<InternalError>("internal error: the IR of kernel '{}' cannot be read: {}", name,
                        llvm::toString(parsed.takeError()));
  }
  result.module = std::move(*parsed);
  return result;
}

std::string to_bitcode(const llvm::Module& module) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::WriteBitcodeToFile(module, stream);
  return bytes;
}

void verify(const llvm::Module& module, std::string_view stage) {
  constexpr std::size_t kLongestReport = 2000;
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module, &stream)) {
    dump(module, "malformed", stage);
    fail<InternalError>("internal error: malformed IR after {}:\n{}", stage,
                        problems.substr(0, kLongestReport));
  }
}

void dump(const llvm::Module& module, std::string_view kernel, std::string_view stage) {
  if (!dumping()) {
    return;
  }
  std::string text;
  llvm::raw_string_ostream(text) << module;
  anymetal::dump(kernel, fmt::format("{}.ll", stage), text);
}

SourceLocation location_of(const llvm::Instruction& instruction) {
  for (const llvm::DILocation* frame = instruction.getDebugLoc().get(); frame != nullptr;
       frame = frame->getInlinedAt()) {
    const bool is_ours = frame->getFilename().starts_with(kStdlibDir) ||
                         frame->getDirectory().starts_with(kStdlibDir);
    if (!is_ours && frame->getLine() != 0) {
      return {frame->getFilename().str(), frame->getLine(), frame->getColumn()};
    }
  }
  return {};
}

}  // namespace anymetal::ir
