// Gives the Arm processor that ANYMETAL_ARM names to `cpu`, or to the device that
// ANYMETAL_ARM_DEVICE names. The other device stays on this machine, to be compared with.
#include "backend/host/machine.h"

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/TargetSelect.h>

#include <cstdlib>

#include "emulated_code.h"
#include "support/fail.h"

namespace anymetal::emulator {
namespace {

namespace host = backend::host;

struct Model {
  std::string_view name;  ///< LLVM's.
  std::string_view triple;
  std::string_view emulated;  ///< The least of QEMU's that has all its instructions.
};

constexpr std::string_view kLinux = "aarch64-unknown-linux-gnu";
constexpr std::string_view kMac = "arm64-apple-darwin23.0.0";
constexpr auto kModels = std::to_array<Model>({
    {"cortex-a72", kLinux, "cortex-a72"},
    {"neoverse-n1", kLinux, "neoverse-n1"},
    {"neoverse-n2", kLinux, "max,sve128=on,sme=off"},
    {"apple-m1", kMac, "max,sve=off,sme=off"},
    {"apple-m2", kMac, "max,sve=off,sme=off"},
});

const Model& model() {
  static const Model chosen = [] {
    const char* name = std::getenv("ANYMETAL_ARM");
    const auto found = std::ranges::find(kModels, name != nullptr ? name : "", &Model::name);
    if (found == kModels.end()) {
      fail("set ANYMETAL_ARM to one of {}",
           fmt::join(llvm::map_range(kModels, [](const Model& m) { return m.name; }), ", "));
    }
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    return *found;
  }();
  return chosen;
}

Emulator& qemu() {
  static auto* const instance = new Emulator(std::string(model().emulated));
  return *instance;
}

class Arm final : public host::Machine {
 public:
  host::Processor processor() const override {
    return {.triple = std::string(model().triple), .name = std::string(model().name)};
  }

  std::unique_ptr<host::LoadedCode> load(std::span<const std::string> objects,
                                         std::span<const host::Import> imports) const override {
    return std::make_unique<EmulatedCode>(qemu(), objects, imports);
  }
};

}  // namespace
}  // namespace anymetal::emulator

namespace anymetal::backend::host {

const Machine& Machine::of(std::string_view device) {
  static const Machine* const native = new Machine;
  static const Machine* const arm = new emulator::Arm;
  const char* chosen = std::getenv("ANYMETAL_ARM_DEVICE");
  return device == (chosen != nullptr ? chosen : "cpu") ? *arm : *native;
}

}  // namespace anymetal::backend::host
