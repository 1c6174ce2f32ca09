#pragma once

#include "anymetal/signature.h"
#include "backend/sanitize/passes/lowering.h"

namespace anymetal::backend::sanitize {

/// Finds what the source says of an address beyond its value, for the rules that depend on how an
/// access is spelt.
class Provenance {
 public:
  Provenance(const Lowering& lowering, const Signature& signature);

  /// These fill in what the site of a plain access has to say of its address.
  void describe_read(Site& site, const llvm::Value* address) const;
  void describe_write(Site& site, const llvm::Value* address) const;

 private:
  /// One more than the index of the only buffer parameter that the address may come from; else 0.
  std::uint8_t parameter_behind(const Site& site, const llvm::Value* address) const;

  /// The bytes of the vector, not a packed one, whose component is at the address; else 0.
  std::uint64_t vector_around(const llvm::Value* address) const;

  const Lowering& lowering_;
  const Signature& signature_;
  std::vector<bool> is_incoherent_;  ///< For each parameter.
};

}  // namespace anymetal::backend::sanitize
