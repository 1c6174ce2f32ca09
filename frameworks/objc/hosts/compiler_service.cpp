// MTLCompiler's private service, which hosts such as tinygrad call to make a library of a source.
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <string>
#include <vector>

#include "../../tools/invocation.h"
#include "anymetal/program.h"
#include "objc/objc.h"
#include "runtime/block.h"
#include "support/fail.h"
#include "support/files/files.h"

namespace anymetal::objc {
namespace {

constexpr int kCompileRequest = 13;

struct Request {
  std::string_view source;
  std::string_view flags;
};

/// Two 64-bit lengths, then the source and a line of flags, each padded with zeros.
Request read_request(std::string_view bytes) {
  std::array<std::uint64_t, 2> lengths{};
  if (bytes.size() < sizeof lengths) {
    fail("a request to compile has at least {} bytes, not {}", sizeof lengths, bytes.size());
  }
  std::memcpy(lengths.data(), bytes.data(), sizeof lengths);
  bytes.remove_prefix(sizeof lengths);
  if (lengths[0] > bytes.size() || lengths[1] > bytes.size() - lengths[0]) {
    fail("the request promises {} bytes of source and {} of flags, and has {} in all", lengths[0],
         lengths[1], bytes.size());
  }
  const auto unpadded = [](std::string_view text) {
    return text.substr(0, text.find_last_not_of('\0') + 1);
  };
  return {unpadded(bytes.substr(0, lengths[0])), unpadded(bytes.substr(lengths[0], lengths[1]))};
}

/// Splits at spaces outside double quotes, and drops the quotes.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words(1);
  bool is_quoted = false;
  for (const char c : line) {
    if (c == '"') {
      is_quoted = !is_quoted;
    } else if (c == ' ' && !is_quoted) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  if (is_quoted) {
    fail("a quotation mark is not closed in the flags: {}", line);
  }
  std::erase(words, "");
  return words;
}

/// The flags are those of `metal`, and two that only its driver takes.
tools::Invocation read_flags(std::string_view line) {
  std::vector<std::string> words = words_of(line);
  std::erase(words, "--driver-mode=metal");
  std::erase(words, "-fno-caret-diagnostics");
  words.insert(words.begin(), "-");
  tools::Invocation invocation = tools::Invocation::parse(words);
  if (invocation.inputs.size() > 1) {
    fail("the compiler service reads no files, but its flags name '{}'", invocation.inputs[1]);
  }
  using enum tools::Invocation::Goal;
  if ((invocation.goal != Link && invocation.goal != Compile) || !invocation.output.empty() ||
      invocation.writes_dependencies || !invocation.dependency_file.empty()) {
    fail("the compiler service gives only a library, but its flags ask for other output: {}", line);
  }
  return invocation;
}

class TemporaryFile {
 public:
  TemporaryFile() : path_(std::filesystem::temp_directory_path() / "anymetal-library-XXXXXX") {
    const int file = mkstemp(path_.data());
    if (file < 0) {
      fail("cannot create '{}': {}", path_, std::strerror(errno));
    }
    close(file);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// An archive between the marks that begin and end Apple's libraries, which callers check.
std::string library_of(const Request& request) {
  const tools::Invocation flags = read_flags(request.flags);
  const Program program = Program::compile(request.source, flags.options, "program_source");
  if (flags.warnings_are_errors && flags.shows_warnings && !program.warnings().empty()) {
    fail("{}\n-Werror is on", program.warnings().front().message);
  }
  // Either way, errors in a kernel's body show now. A listed kernel is archived as IR too, so that
  // whoever loads the library does not parse the source again.
  ArchiveOptions archive;
  const bool has_constants = !program.function_constants().empty();
  for (const std::string& kernel : program.kernel_names()) {
    if (has_constants) {
      program.check(kernel, {}, {}, {.threadgroup_memory = SIZE_MAX});
    } else {
      archive.kernels.push_back({kernel});
    }
  }
  const TemporaryFile file;
  program.save(file.path(), archive);
  return "MTLB" + read_file(file.path()) + "ENDT";
}

/// A header, whose third and fourth words are its own size and that of the warnings, and a library.
std::string reply_to(int type, std::string_view request) {
  if (type != kCompileRequest) {
    fail("the compiler service supports only requests of type {}, not {}", kCompileRequest, type);
  }
  constexpr std::array<std::uint32_t, 4> kHeader = {0, 0, 16, 0};
  return std::string(reinterpret_cast<const char*>(kHeader.data()), sizeof kHeader) +
         library_of(read_request(request));
}

}  // namespace
}  // namespace anymetal::objc

// A service has no state, so all callers get the same one.
ANYMETAL_OBJC_API void* MTLCodeGenServiceCreate(const char* /*name*/) {
  static char service;
  return &service;
}

ANYMETAL_OBJC_API void MTLCodeGenServiceDestroy(void* /*service*/) {}

/// Calls `handler` before it returns. Callers forge that block, with nothing but its function.
ANYMETAL_OBJC_API void MTLCodeGenServiceBuildRequest(void* /*service*/, void* /*plugin*/, int type,
                                                     const char* request, std::uint32_t length,
                                                     void* handler) {
  using Handler = void(std::int32_t, const void*, std::size_t, const char*);
  std::string reply;
  try {
    reply = anymetal::objc::reply_to(type, {request, length});
  } catch (const std::exception& error) {
    anymetal::objc::call_block<Handler>(handler, 1, nullptr, 0, error.what());
    return;
  }
  anymetal::objc::call_block<Handler>(handler, 0, reply.data(), reply.size(), nullptr);
}
