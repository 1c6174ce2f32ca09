#include "frontend/msl/target.h"

#include <clang/Basic/Builtins.h>

#include <array>

#include "ir/contract.h"

namespace anymetal::frontend {
namespace {

class MetalTarget final : public clang::TargetInfo {
 public:
  explicit MetalTarget(const clang::TargetInfo& spir) : TargetInfo(spir) {
    HasFloat16 = HasFastHalfType = HalfArgsAndReturns = true;
    HasBFloat16 = HasFullBFloat16 = true;
    BFloat16Width = BFloat16Align = 16;
    BFloat16Format = &llvm::APFloat::BFloat();
    MaxAtomicPromoteWidth = MaxAtomicInlineWidth = 64;
    UseAddrSpaceMapMangling = false;
    DataLayoutString = ir::kDataLayout;
  }

  // With `thread` containing the other spaces, the implicit copy and assignment of a struct work in
  // all of them, while overloads still pick the exact one. The checker rejects what else this
  // admits.
  bool isAddressSpaceSupersetOf(clang::LangAS outer, clang::LangAS inner) const override {
    return outer == inner || outer == clang::LangAS::Default;
  }

  std::optional<clang::LangAS> getConstantAddressSpace() const override {
    return clang::getLangASFromTargetAS(static_cast<unsigned>(AddressSpace::Constant));
  }

  bool useFP16ConversionIntrinsics() const override { return false; }
  bool hasInt128Type() const override { return false; }

  void getTargetDefines(const clang::LangOptions& /*options*/,
                        clang::MacroBuilder& /*builder*/) const override {}
  llvm::SmallVector<clang::Builtin::InfosShard> getTargetBuiltins() const override { return {}; }
  BuiltinVaListKind getBuiltinVaListKind() const override { return VoidPtrBuiltinVaList; }
  bool validateAsmConstraint(const char*& /*name*/, ConstraintInfo& /*info*/) const override {
    return false;
  }
  std::string_view getClobbers() const override { return ""; }
  llvm::ArrayRef<const char*> getGCCRegNames() const override { return {}; }
  llvm::ArrayRef<GCCRegAlias> getGCCRegAliases() const override { return {}; }
};

}  // namespace

llvm::IntrusiveRefCntPtr<clang::TargetInfo> make_target(const clang::TargetInfo& spir) {
  return llvm::makeIntrusiveRefCnt<MetalTarget>(spir);
}

clang::LangAS clang_space(unsigned space) {
  return space == kImageblockSpace ? clang::LangAS::opencl_global
                                   : clang::getLangASFromTargetAS(space);
}

AddressSpace space_of(clang::LangAS space) {
  if (space == clang_space(kImageblockSpace)) {
    return AddressSpace::Device;
  }
  const unsigned number = isTargetAddressSpace(space) ? toTargetAddressSpace(space) : 0;
  return number <= static_cast<unsigned>(AddressSpace::Threadgroup)
             ? static_cast<AddressSpace>(number)
             : AddressSpace::Thread;
}

const char* keyword_of(AddressSpace space) {
  constexpr std::array kKeywords = {"thread", "device", "constant", "threadgroup"};
  return kKeywords[static_cast<unsigned>(space)];
}

}  // namespace anymetal::frontend
