#include "ir/compilation.h"

#include "ir/calls.h"
#include "support/files/dump.h"
#include "support/pass_times.h"

namespace anymetal::ir {

Compilation::Compilation(const Kernel& kernel, SharedWork& shared, std::string backend,
                         std::string name)
    : shared_(shared), backend_(std::move(backend)), name_(std::move(name)) {
  time_pass("load", [&] {
    const std::optional<std::string> prepared = shared_.find(backend_);
    is_prepared_ = prepared.has_value();
    code_ = prepared ? load(*prepared, name_) : load(kernel);
  });
  entry_ = &code_.entry();
}

void Compilation::prepare() {
  const Passes passes = common_passes();
  if (passes.empty()) {
    return;
  }
  // Keeping the names of copies apart takes a good part of the time of inlining and unrolling.
  module().getContext().setDiscardValueNames(!dumping());
  if (!std::exchange(is_prepared_, true)) {
    run(passes);
    if (is_common()) {
      time_pass("share", [&] { shared_.keep(backend_, to_bitcode(module())); });
    }
  }
}

void Compilation::finish() {
  prepare();
  run(variant_passes());
}

void Compilation::run(const Passes& passes) {
  for (const Pass& pass : passes) {
    time_pass(pass.name, [&] {
      if (pass.run()) {
        invalidate();
      }
    });
  }
}

std::vector<llvm::Function*> Compilation::functions() const { return callees_first(entry()); }

const Shapes& Compilation::shapes(llvm::Function& function) {
  std::unique_ptr<Shapes>& known = shapes_[&function];
  if (known != nullptr) {
    return *known;
  }
  Execution how = execution();
  for (llvm::CallInst* call : calls_of(function)) {
    const Shapes& caller = shapes(*call->getFunction());
    for (const llvm::Use& argument : call->args()) {
      if (const unsigned index = argument.getOperandNo(); index < how.arguments.size()) {
        how.arguments[index] = meet(how.arguments[index], caller.shape(argument));
      } else {
        how.arguments.push_back(caller.shape(argument));
      }
    }
  }
  time_pass("shapes", [&] { known = std::make_unique<Shapes>(function, std::move(how)); });
  return *known;
}

void Compilation::invalidate(llvm::Function& function) {
  for (const llvm::Function* affected : callees_first(function)) {
    shapes_.erase(affected);
  }
}

void Compilation::visit(llvm::function_ref<bool(llvm::Function&)> work, Order order) {
  std::vector<llvm::Function*> all = functions();
  if (order == Order::CallersFirst) {
    std::ranges::reverse(all);
  }
  for (llvm::Function* function : all) {
    if (work(*function) && !shapes_.empty()) {
      invalidate(*function);
    }
  }
}

Pass Compilation::llvm_passes(std::string_view name, std::string_view pipeline,
                              LlvmOptions options) {
  return pass(name, [=, this] { run_passes(module(), pipeline, options); });
}

Pass Compilation::local_passes(std::string_view name, std::string_view pipeline,
                               LlvmOptions options) {
  return pass(name, [=, this] { run_llvm(module(), pipeline, options); });
}

Pass Compilation::checkpoint(std::string_view stage) {
  return {"verify", [this, stage] {
            verify(module(), stage);
            dump(module(), name_, stage);
            return false;
          }};
}

Passes operator+(Passes first, const Passes& second) {
  llvm::append_range(first, second);
  return first;
}

}  // namespace anymetal::ir
