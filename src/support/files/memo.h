#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "anymetal/export.h"

namespace anymetal {

/// An entry of the disk cache for a face's own result. It is known by all that went into the
/// result, and holds only for this build.
class ANYMETAL_API Memo {
 public:
  explicit Memo(std::span<const std::string_view> inputs);

  std::optional<std::string> recall() const;
  void remember(std::string_view bytes) const;

 private:
  std::string key_;
};

}  // namespace anymetal
