#pragma once

#include <ffi.h>
#include <objc/objc.h>

#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "Foundation/detail/object.hpp"

namespace anymetal::objc {

/// A method's type encoding, taken apart. To programs it is an NSMethodSignature.
class Signature final : public NS::Object {
 public:
  /// There is one for each encoding, and it lasts.
  static Signature& of(std::string_view encoding);

  /// Without offsets: the result, the receiver, the selector, then each argument.
  /// "v32@0:8{?=QQ}16" has "v", "@", ":" and "{?=QQ}".
  const std::vector<std::string>& types() const { return types_; }

  /// How such a method is called. Throws std::invalid_argument for a union or a bit-field by value.
  ffi_cif& convention();

 private:
  explicit Signature(std::string_view encoding);
  ffi_type* layout_of(std::string_view type);

  std::vector<std::string> types_;
  std::once_flag is_prepared_;
  ffi_cif convention_{.abi = FFI_DEFAULT_ABI};
  std::deque<ffi_type> structs_;
  std::deque<std::vector<ffi_type*>> lists_;
};

}  // namespace anymetal::objc
