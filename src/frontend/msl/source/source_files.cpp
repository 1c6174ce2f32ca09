#include "frontend/msl/source/source_files.h"

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/xxhash.h>

#include <filesystem>

#include "frontend/file_identities.h"
#include "frontend/limits.h"
#include "support/embedded.h"
#include "support/fail.h"
#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::frontend {
namespace {

using llvm::sys::fs::file_type;

llvm::vfs::Status make_status(const std::string& path, llvm::StringRef identity, file_type type,
                              std::size_t size) {
  const llvm::sys::fs::UniqueID id(static_cast<std::uint64_t>(type), llvm::xxh3_64bits(identity));
  return {path, id, {}, 0, 0, size, type, llvm::sys::fs::all_read};
}

std::string normal(const std::string& path) {
  return std::filesystem::path(path).lexically_normal().string();
}

// In a last line without an end, Clang finds each column by scanning back to the line's start.
std::string text_for_clang(std::string_view bytes) {
  std::string text = decode_text(bytes);
  return text.ends_with('\n') ? text : text + '\n';
}

class OpenFile final : public llvm::vfs::File {
 public:
  OpenFile(const std::string& path, const std::string& identity, std::string_view text)
      : status_(make_status(path, identity, file_type::regular_file, text.size())), text_(text) {}

  llvm::ErrorOr<llvm::vfs::Status> status() override { return status_; }
  std::error_code close() override { return {}; }

  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> getBuffer(const llvm::Twine& /*name*/,
                                                               int64_t /*size*/, bool terminated,
                                                               bool /*is_volatile*/) override {
    return llvm::MemoryBuffer::getMemBuffer(text_, status_.getName(), terminated);
  }

 private:
  llvm::vfs::Status status_;
  std::string_view text_;
};

// Devices and pipes count as missing: reading one might never end.
llvm::ErrorOr<std::string> read_regular_file(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    return std::errc::no_such_file_or_directory;
  }
  if (std::filesystem::file_size(path, error) > kMaxFileBytes) {
    return std::errc::file_too_large;
  }
  const auto buffer = llvm::MemoryBuffer::getFile(path, false, false, /*IsVolatile=*/true);
  if (!buffer) {
    return buffer.getError();
  }
  return (*buffer)->getBuffer().str();
}

}  // namespace

SourceFiles::SourceFiles(const Source& source, std::string_view precompiled)
    : main_name_(source.name.empty() ? "<source>" : source.name),
      reads_disk_(!source.files),
      is_archived_(source.is_archived) {
  if (source.text.size() > kMaxFileBytes) {
    fail<LimitError>("{} has {} bytes, and the limit for a source file is {} MiB; split it up",
                     main_name_, source.text.size(), kMaxFileBytes >> 20);
  }
  main_text_ = text_for_clang(source.text);
  ours_[kPrecompiledPath] = precompiled;
  for (const EmbeddedFile& file : stdlib_files()) {
    ours_[fmt::format("{}/{}", ir::kStdlibDir, file.name)] = file.text;
  }
  for (const Dependency& file : source.files.value_or(std::vector<Dependency>())) {
    if (file.exists) {
      includes_[file.path] = {
          {}, file.text, text_for_clang(file.text), fmt::to_string(file.identity)};
    }
  }
}

std::vector<Dependency> SourceFiles::dependencies() const {
  std::vector<Dependency> result;
  result.reserve(includes_.size());
  FileIdentities identities;
  for (const auto& [path, file] : includes_) {
    result.push_back({.path = path,
                      .exists = !file.error,
                      .text = file.bytes,
                      .identity = file.error ? 0 : identities.of(file.identity)});
  }
  return result;
}

std::string_view SourceFiles::text_of(const std::string& path) const {
  if (path == main_name_) {
    return main_text_;
  }
  for (const std::string& key : {path, "./" + path}) {
    if (const auto found = includes_.find(key); found != includes_.end()) {
      return found->second.text;
    }
  }
  return {};
}

const SourceFiles::Include& SourceFiles::include(const std::string& path) {
  const auto [entry, is_new] = includes_.try_emplace(path);
  Include& file = entry->second;
  if (!is_new) {
    return file;
  }
  auto bytes = reads_disk_ ? read_regular_file(path) : std::errc::no_such_file_or_directory;
  file.error = bytes.getError();
  if (bytes) {
    file.identity = real_path(path).string();
    file.text = text_for_clang(*bytes);
    file.bytes = std::move(*bytes);
  }
  return file;
}

// Clang opens an include without asking for its status, but first asks for its folder's. Saying
// that every folder exists brings each path it tries into the dependencies.
llvm::ErrorOr<llvm::vfs::Status> SourceFiles::status(const llvm::Twine& path) {
  const std::string name = path.str();
  if (const auto found = ours_.find(normal(name)); found != ours_.end()) {
    return make_status(name, found->first, file_type::regular_file, found->second.size());
  }
  return make_status(name, name, file_type::directory_file, 0);
}

llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> SourceFiles::openFileForRead(
    const llvm::Twine& path) {
  const std::string name = path.str();
  if (const auto found = ours_.find(normal(name)); found != ours_.end()) {
    return std::make_unique<OpenFile>(name, found->first, found->second);
  }
  if (name.starts_with(ir::kStdlibDir)) {
    return std::errc::no_such_file_or_directory;
  }
  const Include& file = include(name);
  if (file.error) {
    return file.error;
  }
  return std::make_unique<OpenFile>(name, file.identity, file.text);
}

llvm::vfs::directory_iterator SourceFiles::dir_begin(const llvm::Twine& /*path*/,
                                                     std::error_code& error) {
  error = std::make_error_code(std::errc::operation_not_supported);
  return {};
}

std::error_code SourceFiles::setCurrentWorkingDirectory(const llvm::Twine& /*path*/) {
  return std::make_error_code(std::errc::operation_not_supported);
}

llvm::ErrorOr<std::string> SourceFiles::getCurrentWorkingDirectory() const {
  return std::string("/");
}

}  // namespace anymetal::frontend
