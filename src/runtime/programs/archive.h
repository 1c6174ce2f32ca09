#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/programs/module.h"

namespace anymetal::runtime {

/// Whether a file is meant as an archive, even a damaged one, rather than as source.
bool looks_like_archive(std::string_view bytes, std::string_view path);

/// Throws CompileError, with the reason, for a damaged archive. One from another build is parsed
/// again or, in archive-only mode for a device, refused.
std::vector<std::shared_ptr<Module>> read_archive(std::string_view bytes, std::string_view path,
                                                  std::string_view only_for_device = {});

/// Throws CompileError unless the bytes have this digest, and Error if it is not one.
void require_digest(std::string_view bytes, std::string_view path, std::string_view digest);

/// Throws the CompileError of archive-only mode, which names the command that upgrades the archive.
[[noreturn]] void refuse_to_compile(std::string_view path, std::string_view device,
                                    std::string_view reason, std::string_view kernel = {},
                                    bool with_constants = false);

}  // namespace anymetal::runtime
