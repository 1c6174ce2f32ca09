#include "frontend/air/container/read_apart.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>
#include <sys/resource.h>

#include <array>
#include <iostream>

#include "frontend/air/container/bitcode.h"
#include "frontend/air/container/records.h"
#include "support/build_id.h"
#include "support/files/files.h"

namespace anymetal::frontend::air {
namespace {

using namespace std::string_view_literals;

// The output is the module or a message, and then one of these. A host that ignores SIGCHLD would
// not learn an exit status.
constexpr std::string_view kRead = "\0read\0"sv;
constexpr std::string_view kRefused = "\0refused\0"sv;

class TemporaryFile {
 public:
  TemporaryFile() {
    if (const std::error_code error =
            llvm::sys::fs::createTemporaryFile("anymetal", "air", path_)) {
      fail("cannot make a temporary file: {}", error.message());
    }
    remover_.setFile(path_);
  }

  std::string path() const { return path_.str().str(); }

 private:
  llvm::SmallString<128> path_;
  llvm::FileRemover remover_;
};

void limit(int resource, rlim_t most) {
  const rlimit limits = {most, most};
  setrlimit(resource, &limits);
}

}  // namespace

std::string read_apart(std::string_view bytes, const std::string& library) {
  const std::string program = own_file().replace_filename("anymetal-read-air").string();
  const TemporaryFile input;
  const TemporaryFile output;
  replace_file(input.path(), std::array{bytes});
  const std::array<std::string, 2> paths = {input.path(), output.path()};
  std::string problem;
  bool has_not_started = false;
  llvm::sys::ExecuteAndWait(program, {program, library}, std::nullopt,
                            {paths[0], paths[1], llvm::StringRef()}, 0, 0, &problem,
                            &has_not_started);
  if (has_not_started) {
    fail("cannot read {}, because {} does not start: {}", library, program, problem);
  }
  const std::string result = read_file(output.path());
  if (result.ends_with(kRefused)) {
    throw CompileError(result.substr(0, result.size() - kRefused.size()));
  }
  if (!result.ends_with(kRead)) {
    damaged(library, "its code cannot be read: LLVM's reader failed on it{}{}",
            problem.empty() ? "" : " with: ", problem);
  }
  return result.substr(0, result.size() - kRead.size());
}

int rewrite_standard_input(const char* library) {
  constexpr rlim_t kSeconds = 60;
  constexpr rlim_t kBytes = rlim_t{4} << 30;
  limit(RLIMIT_CORE, 0);
  limit(RLIMIT_CPU, kSeconds);
  limit(RLIMIT_DATA, kBytes);
  try {
    const ir::Module parsed = read_bitcode(read_file("/dev/stdin"), library);
    parsed.module->setTargetTriple(llvm::Triple("air64"));
    const std::string bitcode = ir::to_bitcode(*parsed.module);
    // The verifier passes some modules that LLVM does not write as it reads them.
    read_bitcode(bitcode, library);
    std::cout << bitcode << kRead;
    return 0;
  } catch (const Error& error) {
    std::cout << error.what() << kRefused;
    return 1;
  }
}

}  // namespace anymetal::frontend::air
