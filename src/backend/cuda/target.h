#pragma once

#include <memory>
#include <string>

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace anymetal::backend::cuda {

/// The generation of GPU that code is made for.
struct Target {
  unsigned capability = 90;
  bool has_wgmma = false;  ///< Such code, for "sm_90a", runs on no later generation.

  /// The one that `ANYMETAL_CUDA_ARCH` names, else the GPU that is present, else Hopper.
  static Target choose();

  bool operator==(const Target&) const = default;

  /// Such as "sm_90".
  std::string name() const;

  /// `mma.m16n8k8` on halves, `ldmatrix` and `movmatrix`.
  bool has_turing_features() const { return capability >= 75; }

  /// The other matrix shapes and types, integer reductions and asynchronous copies.
  bool has_ampere_features() const { return capability >= 80; }

  /// A kernel can start while the one before it winds down, and wait for it on the GPU.
  bool has_dependent_launch() const { return capability >= 90; }
  /// Whether one instruction takes an integer to a bfloat.
  bool converts_to_bfloat() const { return capability >= 90; }

  /// The bytes of threadgroup memory that the blocks on a multiprocessor share.
  unsigned shared_memory() const;

  std::unique_ptr<llvm::TargetMachine> machine() const;
};

/// Runs the code generator on a module that has no intrinsics of ours left.
std::string emit_ptx(llvm::Module& module, llvm::TargetMachine& machine);

/// Machine code for the GPU that is present; empty if there is none that can run the target's.
std::string assemble(const std::string& ptx, const Target& target);

}  // namespace anymetal::backend::cuda
