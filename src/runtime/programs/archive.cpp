#include "runtime/programs/archive.h"

#include <algorithm>
#include <array>

#include "anymetal/program.h"
#include "frontend/air/container/library.h"
#include "ir/stages/calls.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/programs/binding.h"
#include "runtime/programs/compile_apart.h"
#include "runtime/programs/linking.h"
#include "runtime/programs/wire.h"
#include "support/apple_magic.h"
#include "support/build_id.h"
#include "support/error_kinds.h"
#include "support/files/files.h"
#include "support/sha256.h"

namespace anymetal {
namespace runtime {
namespace {

// Not text in any encoding, and changed by a transfer that translates line ends.
constexpr std::string_view kMagic = "\211AMLIB\r\n";
constexpr std::uint64_t kFormat = 1;
constexpr std::size_t kHeaderSize = kMagic.size() + 2 * sizeof(std::uint64_t) + sizeof(Digest);

struct Compiled {
  Outline outline;
  std::vector<Precompiled> kernels;
};

struct Entry {
  frontend::Source source;
  CompileOptions options;
  std::vector<Request> requests;
  std::string compiled;  ///< Encoded apart, so that other builds can pass over it.
};

struct Body {
  std::string release;
  std::string build;
  std::vector<Entry> entries;
};

ANYMETAL_MEMBERS(Compiled, outline, kernels)
ANYMETAL_MEMBERS(Entry, source, options, requests, compiled)
ANYMETAL_MEMBERS(Body, release, build, entries)

std::string_view checked_body(std::string_view bytes, std::string_view path) {
  const auto refuse = [&](const std::string& reason) {
    fail<CompileError>("{}: {}; write it again with `anymetal compile`", path, reason);
  };
  if (!bytes.starts_with(kMagic.substr(0, bytes.size()))) {
    refuse("this is not an anymetal archive, or its first bytes were altered");
  }
  if (bytes.size() < kHeaderSize) {
    refuse(fmt::format("the archive is truncated: it has {} bytes, and its header alone takes {}",
                       bytes.size(), kHeaderSize));
  }
  Decoder header(bytes.substr(kMagic.size()));
  if (const auto format = header.get<std::uint64_t>(); format != kFormat) {
    refuse(fmt::format("the archive has format version {}, and anymetal {} reads version {}",
                       format, release(), kFormat));
  }
  const std::string_view body = bytes.substr(kHeaderSize);
  if (const auto length = header.get<std::uint64_t>(); length != body.size()) {
    refuse(fmt::format("the archive {}: its header promises {} bytes of contents, and it has {}",
                       body.size() < length ? "is truncated" : "was altered", length, body.size()));
  }
  if (hash(body).bytes() != bytes.substr(kHeaderSize - sizeof(Digest), sizeof(Digest))) {
    refuse("the archive was altered: its contents do not match their hash");
  }
  return body;
}

/// Whether `whole` is what `part` could come to once it is made absolute.
bool ends_in(const std::filesystem::path& whole, const std::filesystem::path& part) {
  std::string_view tail = part.native();
  while (tail.starts_with("../")) {
    tail.remove_prefix(3);
  }
  return whole.is_absolute() && part.is_relative() &&
         whole.native().ends_with("/" + std::string(tail));
}

/// An archive need not say which paths lead to one file. Their texts and spellings tell then.
void identify(std::vector<frontend::Dependency>& files) {
  std::map<std::string_view, std::vector<const frontend::Dependency*>> by_text;
  for (frontend::Dependency& file : files) {
    if (!file.exists || file.identity != 0) {
      continue;
    }
    const auto path = std::filesystem::path(file.path).lexically_normal();
    auto& alike = by_text[file.text];
    const auto same = std::ranges::find_if(alike, [&](const frontend::Dependency* earlier) {
      const auto other = std::filesystem::path(earlier->path).lexically_normal();
      return path == other || ends_in(path, other) || ends_in(other, path);
    });
    file.identity = same != alike.end() ? (*same)->identity : &file - files.data() + 1;
    alike.push_back(&file);
  }
}

/// Quotes a word for a shell, if it needs that.
std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("/._-+").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char c : word) {
    quoted += c == '\'' ? "'\\''" : std::string(1, c);
  }
  return quoted + "'";
}

/// What the archive that the module came from held, with the kernels that are asked for now.
std::vector<Request> requests_for(const ProgramState& program, const Module& module,
                                  const ArchiveOptions& options) {
  std::vector<Request> requests;
  if (module.archived() != nullptr) {
    requests = module.archived()->requests;
  }
  for (const ArchivedKernel& kernel : options.kernels) {
    if (&program.module_of(kernel.name) != &module) {
      continue;
    }
    const frontend::ConstantValues constants = program.resolve(kernel.name, kernel.constants);
    auto request = std::ranges::find_if(requests, [&](const Request& other) {
      return other.name == kernel.name && other.constants == constants;
    });
    if (request == requests.end()) {
      request = requests.insert(request, {kernel.name, constants});
    }
    for (const Launch& launch : kernel.launches) {
      if (const auto grid = grid_of(launch, kernel.name); grid && !launch.indirect) {
        request->grids.push_back(*grid);
      }
    }
  }
  return requests;
}

/// Whether the kernel is sound only once its function constants are set, or is not supported.
bool stays_source(const ProgramState& program, std::string_view name) {
  try {
    specialize(program, name, {}, frontend::MissingConstants::Undefined);
    return false;
  } catch (const CompileError& error) {
    if (!is_unsupported(error)) {
      specialize(program, name, {}, frontend::MissingConstants::Unknown);
    }
    return true;
  }
}

using Compilers = std::map<std::string, std::shared_ptr<const backend::Compiler>>;

Precompiled precompile(const ProgramState& program, const Request& request,
                       const Compilers& compilers) {
  const Specialization kernel =
      specialize(program, request.name, request.constants, frontend::MissingConstants::Undefined);
  Precompiled result = {.kernel = kernel.program.kernel};
  if (kernel.precompiled != nullptr) {
    result.code = kernel.precompiled->code;
  }
  if (ir::needs_render_pass(result.kernel.signature)) {
    return result;
  }
  for (const auto& [device, compiler] : compilers) {
    std::vector<backend::Variant> variants = {backend::kGeneric};
    for (const backend::Grid& grid : request.grids) {
      variants.push_back(compiler->variant_for(grid));
    }
    const std::string target = compiler->target();
    for (const backend::Variant variant : variants) {
      if (result.find(device, target, variant) == nullptr) {
        result.code.push_back(
            {device, target, variant, kernel.compile(device, *compiler, variant)});
      }
    }
  }
  return result;
}

}  // namespace

const MachineCode* Precompiled::find(std::string_view device, std::string_view target,
                                     backend::Variant variant) const {
  const auto found = std::ranges::find_if(code, [&](const MachineCode& other) {
    return other.device == device && other.target == target && other.variant == variant;
  });
  return found != code.end() ? &*found : nullptr;
}

bool looks_like_archive(std::string_view bytes, std::string_view path) {
  return path.ends_with(".amlib") || bytes.starts_with(kMagic[0]) ||
         (!bytes.empty() && bytes.substr(1).starts_with(kMagic.substr(1)));
}

void require_digest(std::string_view bytes, std::string_view path, std::string_view digest) {
  constexpr std::string_view kPrefix = "sha256:";
  std::string wanted(digest.substr(digest.starts_with(kPrefix) ? kPrefix.size() : 0));
  std::ranges::transform(wanted, wanted.begin(), [](unsigned char c) { return std::tolower(c); });
  const std::string actual = sha256(bytes);
  if (wanted.size() != actual.size() ||
      wanted.find_first_not_of("0123456789abcdef") != std::string::npos) {
    fail("'{}' is not a digest; give the {} digits that `anymetal compile` or `sha256sum` prints",
         digest, actual.size());
  }
  if (wanted != actual) {
    fail<CompileError>(
        "{0}: the archive has the digest {1}{2}, and {1}{3} is demanded; restore the file that was "
        "released, or demand the new digest",
        path, kPrefix, actual, wanted);
  }
}

void refuse_to_compile(std::string_view path, std::string_view device, std::string_view reason,
                       std::string_view kernel, bool with_constants) {
  fail<CompileError>(
      "{}: {}, and archive-only mode compiles nothing; upgrade it with `anymetal compile {} "
      "--device {}{}{} -o {}`",
      path, reason, shell_word(path), device,
      kernel.empty() ? "" : " --kernel " + shell_word(kernel),
      with_constants ? " --constant NAME=VALUE" : "", shell_word(path));
}

std::vector<std::shared_ptr<Module>> read_archive(std::string_view bytes, std::string_view path,
                                                  std::string_view only_for_device) {
  auto body = decode<Body>(checked_body(bytes, path));
  const bool is_ours = body.build == build_id();
  if (!is_ours && !only_for_device.empty()) {
    refuse_to_compile(path, only_for_device,
                      fmt::format("the archive is from anymetal {} ({}), this is {} ({})",
                                  body.release, body.build, release(), build_id()));
  }
  std::vector<std::shared_ptr<Module>> modules;
  for (Entry& entry : body.entries) {
    Archived archived = {.path = std::string(path),
                         .requests = std::move(entry.requests),
                         .is_of_this_build = is_ours};
    std::optional<Outline> outline;
    if (is_ours) {
      auto compiled = decode<Compiled>(entry.compiled);
      outline = std::move(compiled.outline);
      archived.kernels = std::move(compiled.kernels);
    }
    if (!entry.source.files || archived.kernels.size() > archived.requests.size()) {
      fail<CompileError>("{}: the archive contradicts itself", path);
    }
    identify(*entry.source.files);
    if (has_apples_magic(entry.source.text)) {
      entry.source = source_of(entry.source.name, std::move(entry.source.text));
    }
    entry.source.is_archived = true;
    modules.push_back(std::make_shared<Module>(std::move(entry.source), std::move(entry.options),
                                               std::move(outline),
                                               std::make_shared<Archived>(std::move(archived))));
  }
  return modules;
}

}  // namespace runtime

std::vector<std::string> Program::save(const std::filesystem::path& path,
                                       const ArchiveOptions& options) const {
  const runtime::ProgramState& program = runtime::state_of(*this);
  runtime::Compilers compilers;
  for (const std::string& device : options.devices) {
    compilers[device] = backend::named(device).compiler();
  }
  std::vector<std::string> left_out;
  runtime::Body body = {std::string(release()), build_id()};
  for (const auto& module : program.modules) {
    std::vector<runtime::Request> requests = runtime::requests_for(program, *module, options);
    if (requests.empty() && options.kernels.empty() && !compilers.empty()) {
      for (const std::string& name : module->outline().kernel_names) {
        if (runtime::compile_apart([owner = *this, name] {
              return runtime::stays_source(runtime::state_of(owner), name);
            })) {
          left_out.push_back(name);
        } else {
          requests.push_back({name});
        }
      }
    }
    runtime::Compiled compiled = {module->outline()};
    for (const runtime::Request& request : requests) {
      compiled.kernels.push_back(runtime::compile_apart([owner = *this, request, compilers] {
        return runtime::precompile(runtime::state_of(owner), request, compilers);
      }));
    }
    body.entries.push_back(
        {module->source(), module->options(), std::move(requests), runtime::encode(compiled)});
    if (const auto& library = module->source().library) {
      body.entries.back().source.text = library->bytes();
    } else if (!module->source().is_archived) {
      body.entries.back().options = frontend::with_feature_macros(module->options());
    }
  }
  const std::string contents = runtime::encode(body);
  const std::string sizes = runtime::encode(runtime::kFormat, contents.size());
  const Digest digest = hash(contents);
  replace_file(path,
               std::array<std::string_view, 4>{runtime::kMagic, sizes, digest.bytes(), contents});
  return left_out;
}

}  // namespace anymetal
