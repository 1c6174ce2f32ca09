#include "frontend/air/operations/definitions.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Linker/Linker.h>

#include <map>

#include "frontend/msl/unit.h"
#include "support/fail.h"
#include "support/process/mutex.h"

namespace anymetal::frontend::air {
namespace {

/// What came of definitions that were compiled together.
struct Batch {
  std::string bitcode;
  std::string error;
};

class Memo {
 public:
  std::shared_ptr<const Batch> find(const std::string& symbol) {
    const std::lock_guard lock(mutex_);
    const auto found = batches_.find(symbol);
    return found != batches_.end() ? found->second : nullptr;
  }

  void add(llvm::ArrayRef<Definition> definitions, const std::shared_ptr<const Batch>& batch) {
    constexpr std::size_t kMostBytes = std::size_t{32} << 20;
    const std::lock_guard lock(mutex_);
    if (bytes_ > kMostBytes) {
      batches_.clear();
      bytes_ = 0;
    }
    bytes_ += batch->bitcode.size() + batch->error.size();
    for (const Definition& definition : definitions) {
      batches_[definition.symbol] = batch;
    }
  }

 private:
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<const Batch>> batches_;
  std::size_t bytes_ = 0;
};

Memo& memo() {
  // Never destroyed, since other threads may compile while the process exits.
  static auto* const memo = new Memo;
  return *memo;
}

Batch compile(llvm::ArrayRef<Definition> definitions) {
  Source source = {.name = std::string(ir::kStdlibDir) + "/air.metal",
                   .text = "#include <detail/air.h>\n",
                   .files = std::vector<Dependency>()};
  std::vector<std::string> symbols;
  for (const Definition& definition : definitions) {
    source.text += definition.text + "\n";
    symbols.push_back(definition.symbol);
  }
  try {
    // AIR names the fast functions as such.
    MslUnit unit(
        source,
        {.std = "metal4.1", .math_mode = MathMode::Safe, .math_functions = MathFunctions::Precise});
    return {.bitcode = unit.emit_functions(symbols)};
  } catch (const CompileError& error) {
    return {.error = error.what()};
  }
}

using Batches = std::map<std::string, std::shared_ptr<const Batch>>;

// Starting Clang costs more than a definition does, so they are tried together and then in halves.
void compile_into(Batches& batches, llvm::ArrayRef<Definition> definitions) {
  const auto batch = std::make_shared<const Batch>(compile(definitions));
  if (batch->bitcode.empty() && definitions.size() > 1) {
    compile_into(batches, definitions.take_front(definitions.size() / 2));
    compile_into(batches, definitions.drop_front(definitions.size() / 2));
    return;
  }
  memo().add(definitions, batch);
  for (const Definition& definition : definitions) {
    batches[definition.symbol] = batch;
  }
}

}  // namespace

std::vector<std::pair<std::string, std::string>> link_definitions(
    llvm::Module& module, llvm::ArrayRef<Definition> definitions) {
  Batches batches;
  std::vector<Definition> missing;
  for (const Definition& definition : definitions) {
    const auto [entry, is_new] = batches.emplace(definition.symbol, memo().find(definition.symbol));
    if (is_new && entry->second == nullptr) {
      missing.push_back(definition);
    }
  }
  if (!missing.empty()) {
    compile_into(batches, missing);
  }
  std::vector<std::pair<std::string, std::string>> failures;
  llvm::SetVector<const Batch*> needed;
  for (const auto& [symbol, batch] : batches) {
    if (batch->bitcode.empty()) {
      failures.emplace_back(symbol, batch->error);
    } else {
      needed.insert(batch.get());
    }
  }
  for (const Batch* batch : needed) {
    auto part = llvm::cantFail(
        llvm::getLazyBitcodeModule({batch->bitcode, "definitions"}, module.getContext()));
    ensure(!llvm::Linker::linkModules(module, std::move(part), llvm::Linker::LinkOnlyNeeded),
           "the definitions of AIR's operations do not link");
  }
  return failures;
}

}  // namespace anymetal::frontend::air
