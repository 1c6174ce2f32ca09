#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/argument.h"
#include "anymetal/compile_options.h"
#include "anymetal/device_info.h"
#include "anymetal/export.h"
#include "anymetal/finding.h"
#include "anymetal/handle.h"
#include "anymetal/signature.h"

namespace anymetal {

/// What diagnostics call a source that was given as text.
inline constexpr std::string_view kUnnamedSource = "source.metal";

/// A kernel for which an archive holds machine code.
struct ArchivedKernel {
  std::string name;
  Constants constants;
  /// Shapes to hold specialised code for, beside the code that runs any shape.
  std::vector<Launch> launches;
};

struct ArchiveOptions {
  /// They need not be present. With none, the archive holds source and options only.
  std::vector<std::string> devices;
  /// They add to those of an archive that the program came from. With none at all, every kernel.
  std::vector<ArchivedKernel> kernels;
};

/// MSL that has been parsed, tied to no device. Its kernels are compiled when they are asked for.
class ANYMETAL_API Program : public runtime::Handle<runtime::ProgramState> {
 public:
  /// Throws CompileError. Quoted includes are looked for beside `name`.
  static Program compile(std::string_view source, const CompileOptions& options = {},
                         std::string_view name = kUnnamedSource);

  /// Reads a `.metal` file, or an archive, which brings its own options.
  static Program load(const std::filesystem::path& path, const CompileOptions& options = {});

  /// The same from a file's bytes.
  static Program load_bytes(std::string_view bytes, const CompileOptions& options = {},
                            std::string_view name = kUnnamedSource);

  /// The kernels of all these programs, each with what it calls in the others. Throws CompileError
  /// if two define the same kernel or symbol, or if one needs a symbol that none defines.
  static Program link(std::span<const Program> programs);

  /// Host names, in source order.
  const std::vector<std::string>& kernel_names() const;

  /// Those names are also the vertex and fragment functions'. Throws CompileError for another.
  Stage stage_of(std::string_view kernel) const;

  /// The host names of the `[[visible]]` functions.
  std::vector<std::string> visible_function_names() const;

  std::vector<FunctionConstant> function_constants() const;
  std::vector<Finding> warnings() const;

  /// The files that were included, without our own headers.
  std::vector<std::filesystem::path> dependencies() const;

  /// Compiles a kernel without running it, and to machine code too if a kind of device is named,
  /// which need not be present. Function constants that are not given stay unknown values.
  /// Throws LimitError if the kernel's declarations exceed `limits`.
  Signature check(std::string_view kernel, const Constants& constants = {},
                  std::string_view device = {}, const Limits& limits = {}) const;

  /// Writes an archive, whole or not at all. Returns the kernels that got no machine code because
  /// they were not listed and need function constants.
  std::vector<std::string> save(const std::filesystem::path& path,
                                const ArchiveOptions& options = {}) const;
};

/// A `[[visible]]` function to link to a kernel.
struct LinkedFunction {
  std::string name;
  Program program;      ///< That defines it; by default the kernel's own.
  Constants constants;  ///< It does not see the kernel's.
  std::string alias;    ///< If set, its name in the kernel and in tables.
};

/// The source after preprocessing, as `metal -E` prints it.
ANYMETAL_API std::string preprocess(std::string_view source, const CompileOptions& options = {},
                                    std::string_view name = kUnnamedSource);

}  // namespace anymetal
