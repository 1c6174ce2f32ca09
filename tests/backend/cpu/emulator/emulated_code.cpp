#include "emulated_code.h"

#include <ffi.h>

#include <cstring>

#include "support/fail.h"

namespace anymetal::emulator {

/// A function of the host that calls one of the guest.
struct EmulatedCode::Gate {
  Gate(Emulator& emulator, void* function) : emulator(emulator), function(function) {
    types.fill(&ffi_type_uint64);
    ensure(closure != nullptr &&
               ffi_prep_cif(&convention, FFI_DEFAULT_ABI, types.size(), &ffi_type_uint64,
                            types.data()) == FFI_OK &&
               ffi_prep_closure_loc(closure.get(), &convention, pass, this, entry) == FFI_OK,
           "libffi cannot make a closure");
  }

  static void pass(ffi_cif* /*convention*/, void* result, void** arguments, void* self) {
    const Gate& gate = *static_cast<Gate*>(self);
    Call call = {gate.function};
    for (std::size_t i = 0; i < call.words.size(); ++i) {
      std::memcpy(&call.words[i], arguments[i], sizeof call.words[i]);
    }
    *static_cast<std::uint64_t*>(result) = gate.emulator.run(call);
  }

  Emulator& emulator;
  void* function;
  std::array<ffi_type*, Call().words.size()> types{};
  ffi_cif convention = {.abi = FFI_DEFAULT_ABI};
  void* entry = nullptr;
  std::unique_ptr<ffi_closure, void (*)(void*)> closure{
      static_cast<ffi_closure*>(ffi_closure_alloc(sizeof(ffi_closure), &entry)), ffi_closure_free};
};

EmulatedCode::EmulatedCode(Emulator& emulator, std::span<const std::string> objects,
                           std::span<const backend::host::Import> imports)
    : LoadedCode(objects, emulator.with_own(imports)), emulator_(emulator) {
  for (const std::span<std::byte> code : instructions()) {
    emulator.admit(code);
  }
}

EmulatedCode::~EmulatedCode() = default;

void* EmulatedCode::find(std::string_view name) const {
  void* function = LoadedCode::find(name);
  return function != nullptr
             ? gates_.emplace_back(std::make_unique<Gate>(emulator_, function))->entry
             : nullptr;
}

}  // namespace anymetal::emulator
