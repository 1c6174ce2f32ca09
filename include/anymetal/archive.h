#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "anymetal/device.h"
#include "anymetal/export.h"

namespace anymetal {

/// "sha256:" and the 64 digits that `sha256sum` prints for the file.
ANYMETAL_API std::string archive_digest(const std::filesystem::path& path);

/// `Device::load_archive_only`, but of a file with this digest alone, whose "sha256:" may be left
/// out. Any other is a CompileError, and none of it is decoded.
ANYMETAL_API Library load_archive_only(const Device& device, const std::filesystem::path& path,
                                       std::string_view digest);

}  // namespace anymetal
