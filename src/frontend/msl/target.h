#pragma once

#include <clang/Basic/TargetInfo.h>

#include "anymetal/signature.h"

namespace anymetal::frontend {

/// A target with Metal's types and address spaces and no instruction set, made from Clang's spir64.
llvm::IntrusiveRefCntPtr<clang::TargetInfo> make_target(const clang::TargetInfo& spir);

AddressSpace space_of(clang::LangAS space);

/// The keyword, such as "device".
const char* keyword_of(AddressSpace space);

/// `threadgroup_imageblock`, after the four spaces of the IR. It is device memory, but overloads
/// tell the two apart. So Clang knows it as OpenCL's global space, which has the same number.
inline constexpr unsigned kImageblockSpace = 4;

clang::LangAS clang_space(unsigned space);

}  // namespace anymetal::frontend
