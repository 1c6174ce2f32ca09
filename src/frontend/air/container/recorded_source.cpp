#include "frontend/air/container/recorded_source.h"

#include <bzlib.h>
#include <llvm/Support/Allocator.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/StringSaver.h>

#include <filesystem>
#include <map>

#include "frontend/air/container/records.h"
#include "frontend/limits.h"

namespace anymetal::frontend::air {
namespace {

namespace fs = std::filesystem;

using Files = std::map<std::string, std::string>;

std::string decompress(std::string packed, std::string_view library) {
  for (std::size_t room = kMaxFileBytes / 16; room <= kMaxModuleBytes; room *= 4) {
    std::string bytes(room, '\0');
    auto length = static_cast<unsigned>(room);
    const int status =
        BZ2_bzBuffToBuffDecompress(bytes.data(), &length, packed.data(), packed.size(), 0, 0);
    if (status == BZ_OK) {
      bytes.resize(length);
      return bytes;
    }
    if (status != BZ_OUTBUFF_FULL) {
      damaged(library, "its embedded source does not decompress");
    }
  }
  fail<LimitError>("{}: an archive of its embedded source is longer than the limit of {} bytes",
                   library, kMaxModuleBytes);
}

// A tar file, with POSIX's two ways to give a long name.
Files files_in(std::string_view archive, std::string_view library) {
  constexpr std::size_t kBlock = 512;
  Files files;
  std::string long_name;
  for (Records rest(archive, library, "its embedded source"); rest.rest().size() >= kBlock;) {
    const llvm::StringRef header = rest.take(kBlock);
    const auto field = [&](std::size_t start, std::size_t length) {
      return header.substr(start, length).split('\0').first;
    };
    std::uint64_t size = 0;
    if (field(124, 12).trim().getAsInteger(8, size)) {
      break;
    }
    const llvm::StringRef contents = rest.take(size);
    rest.take(-size % kBlock);
    if (header[156] == 'x') {
      long_name = contents.split(" path=").second.split('\n').first;
      continue;
    }
    const fs::path name = fs::path(field(345, 155).str()) / field(0, 100).str();
    files[long_name.empty() ? name.string() : std::exchange(long_name, "")] = contents;
  }
  return files;
}

// Takes from the command line what changes a source's meaning, and returns the source's path.
fs::path read_command(llvm::StringRef command, const fs::path& folder, CompileOptions& options) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(command, saver, words);
  fs::path source;
  for (std::size_t i = 0; i < words.size(); ++i) {
    llvm::StringRef word = words[i];
    const auto value = [&] { return word.empty() && i + 1 < words.size() ? words[++i] : word; };
    if (word.consume_front("-I")) {
      options.include_dirs.push_back((folder / value().str()).lexically_normal());
    } else if (word.consume_front("-D")) {
      const llvm::StringRef definition = value();
      const auto [name, text] = definition.split('=');
      options.defines[name.str()] = definition.contains('=') ? text.str() : "1";
    } else if (word.consume_front("-U")) {
      options.defines.erase(value().str());
    } else if (word == "-ffast-math" || word == "-fno-fast-math") {
      const bool is_fast = word == "-ffast-math";
      options.math_mode = is_fast ? MathMode::Fast : MathMode::Safe;
      options.math_functions = is_fast ? MathFunctions::Fast : MathFunctions::Precise;
    } else if (word.consume_front("-fmetal-math-mode=")) {
      options.math_mode = word == "safe"      ? MathMode::Safe
                          : word == "relaxed" ? MathMode::Relaxed
                                              : MathMode::Fast;
    } else if (word.consume_front("-fmetal-math-fp32-functions=")) {
      options.math_functions = word == "precise" ? MathFunctions::Precise : MathFunctions::Fast;
    } else if (!word.starts_with("-") && word.ends_with(".metal")) {
      source = (folder / word.str()).lexically_normal();
    }
  }
  return source;
}

}  // namespace

std::optional<RecordedSource> recorded_source(const Library& library,
                                              const Library::Function& function) {
  std::string packed = library.source_archive_of(function);
  if (packed.empty()) {
    return std::nullopt;
  }
  Files files = files_in(decompress(std::move(packed), library.name()), library.name());
  const fs::path folder = llvm::StringRef(files["metal-working-dir.txt"]).rtrim('\n').str();
  // Apple's compiler took the source, whatever rules we keep for new ones.
  RecordedSource recorded = {.source = {.files = std::vector<Dependency>(), .is_archived = true},
                             .options = {.std = function.standard}};
  const fs::path main = read_command(files["metal-options.txt"], folder, recorded.options);
  for (auto& [name, text] : files) {
    const fs::path path = (folder / name).lexically_normal();
    if (path == main) {
      recorded.source.name = path.string();
      recorded.source.text = text;
    }
    recorded.source.files->push_back(
        {.path = path.string(), .text = text, .identity = recorded.source.files->size() + 1});
  }
  return recorded.source.name.empty() ? std::nullopt : std::optional(std::move(recorded));
}

}  // namespace anymetal::frontend::air
