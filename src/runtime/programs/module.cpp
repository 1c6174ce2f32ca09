#include "runtime/programs/module.h"

#include <algorithm>

#include "frontend/air/container/recorded_source.h"
#include "frontend/air/unit.h"
#include "frontend/file_identities.h"
#include "frontend/msl/unit.h"
#include "ir/log_parameter.h"
#include "ir/stage.h"
#include "ir/stages/calls.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/trace.h"
#include "runtime/programs/wire.h"
#include "support/apple_magic.h"
#include "support/build_id.h"
#include "support/debug_session.h"
#include "support/files/disk_cache.h"
#include "support/files/dump.h"
#include "support/files/files.h"
#include "support/pass_times.h"

namespace anymetal::runtime {
namespace {

/// The outline of a source, which holds while the files that it asked for are as they were.
struct CachedOutline {
  std::filesystem::path working_directory;
  std::vector<frontend::Dependency> files;  ///< With the hash of each text in its place.
  Outline outline;
};

ANYMETAL_MEMBERS(CachedOutline, working_directory, files, outline)

std::optional<std::string> look_up(const Digest& key) {
  // A dump is a side effect of compiling, so whoever asks for one wants the compiler to run.
  return dumping() ? std::nullopt : DiskCache::from_environment().load(key);
}

template <typename Make>
std::string cached(const Digest& key, Make make) {
  if (std::optional<std::string> bytes = look_up(key)) {
    count(&Counters::cache_hits);
    return std::move(*bytes);
  }
  const Busy busy;
  std::string bytes = make();
  DiskCache::from_environment().store(key, bytes);
  return bytes;
}

std::filesystem::path working_directory() {
  std::error_code ignored;
  return std::filesystem::current_path(ignored);
}

/// Swaps each hash for the text of its file. False if one has changed, appeared or gone, or if
/// other paths than before lead to one file.
bool refresh(CachedOutline& cached) {
  if (!cached.files.empty() && cached.working_directory != working_directory()) {
    return false;
  }
  frontend::FileIdentities identities;
  return std::ranges::all_of(cached.files, [&](frontend::Dependency& file) {
    std::optional<std::string> text = try_read_file(file.path);
    const bool is_same = file.exists ? text && hash(*text).bytes() == file.text &&
                                           identities.of(real_path(file.path)) == file.identity
                                     : !text;
    file.text = std::move(text).value_or("");
    return is_same;
  });
}

}  // namespace

std::string Specialization::compile(std::string_view device, const backend::Compiler& compiler,
                                    backend::Variant variant) const {
  return cached(hash_parts({"code", key.bytes(), device, compiler.target(), encode(variant)}), [&] {
    ir::require_kernel(program.kernel.signature);
    ir::require_linked(program.kernel);
    const Timed timed(
        {.kind = Activity::Kind::Compile, .name = program.kernel.signature.name, .device = device});
    count(&Counters::compilations);
    const PassObserver observer([&](std::string_view pass, PassObserver::Clock::time_point start) {
      if (trace::is_on()) {
        trace::ran_pass(std::chrono::duration<double>(start.time_since_epoch()).count(), pass,
                        device);
      }
    });
    return compiler.compile(program, variant);
  });
}

Specialization Specialization::knowing(const KnownWords& known) const {
  const Digest derived = hash_parts({"known", key.bytes(), encode(known)});
  auto kernel = decode<ir::Kernel>(
      cached(derived, [&] { return encode(ir::with_known_resources(program.kernel, known)); }));
  return {.program = {program.source, program.options, program.constants, std::move(kernel)},
          .key = derived,
          .linked_functions = linked_functions};
}

Module::Module(frontend::Source source, CompileOptions options, std::optional<Outline> outline,
               std::shared_ptr<const Archived> archived)
    : options_(std::move(options)), archived_(std::move(archived)) {
  trace::begin();
  if (source.library != nullptr) {
    unit_ = std::make_unique<frontend::AirUnit>(source.library);
    outline_ = {
        unit_->kernel_names(), unit_->function_constants(), {}, unit_->symbols(), unit_->stages()};
  } else if (outline) {
    outline_ = std::move(*outline);
  } else {
    find_outline(source);
  }
  digest_ = hash_parts({build_id(), encode(source, source.is_archived, options_),
                        debug_session() != nullptr ? debug_session()->kernel : ""});
  source_ = std::make_shared<const frontend::Source>(std::move(source));
}

/// Also pins the included files in `source`, so that a later parse sees what this one saw.
void Module::find_outline(frontend::Source& source) {
  const Digest key =
      hash_parts({"outline", build_id(), encode(source, source.is_archived, options_)});
  if (const std::optional<std::string> bytes = look_up(key)) {
    auto cached = decode<CachedOutline>(*bytes);
    if (source.files || refresh(cached)) {
      count(&Counters::cache_hits);
      outline_ = std::move(cached.outline);
      if (!source.files) {
        source.files = std::move(cached.files);
      }
      return;
    }
  }
  const frontend::Unit& parsed = unit(source);
  outline_ = {parsed.kernel_names(), parsed.function_constants(), parsed.warnings(),
              parsed.symbols(), parsed.stages()};
  CachedOutline cached = {.working_directory = working_directory(), .outline = outline_};
  if (!source.files) {
    source.files = parsed.dependencies();
    for (const frontend::Dependency& file : *source.files) {
      cached.files.push_back(
          {file.path, file.exists, std::string(hash(file.text).bytes()), file.identity});
    }
  }
  DiskCache::from_environment().store(key, encode(cached));
}

frontend::Unit& Module::unit(const frontend::Source& source) {
  const std::lock_guard lock(mutex_);
  if (unit_ == nullptr) {
    const Timed timed({.kind = Activity::Kind::Parse, .name = source.name});
    count(&Counters::parses);
    unit_ = std::make_unique<frontend::MslUnit>(source, options_);
  }
  return *unit_;
}

const std::vector<FunctionConstant>& Module::constants_of(std::string_view kernel) const {
  return source_->library != nullptr ? *source_->library->function(kernel).constants
                                     : outline_.constants;
}

std::shared_ptr<const Precompiled> Module::precompiled(
    std::string_view name, const frontend::ConstantValues& constants) const {
  for (std::size_t i = 0; archived_ != nullptr && i < archived_->kernels.size(); ++i) {
    if (archived_->requests[i].name == name && archived_->requests[i].constants == constants) {
      return {archived_, &archived_->kernels[i]};
    }
  }
  return nullptr;
}

frontend::Object Module::object(std::string_view name) {
  // The digest does not cover a library's code.
  if (source_->library != nullptr) {
    return unit_->object(name);
  }
  return decode<frontend::Object>(cached(hash_parts({"object", digest_.bytes(), name}),
                                         [&] { return encode(unit(*source_).object(name)); }));
}

Specialization Module::specialize(std::string_view name, const frontend::ConstantValues& constants,
                                  frontend::MissingConstants missing,
                                  const frontend::Linkage& linkage) {
  const frontend::air::Library* library = source_->library.get();
  const std::string code = library != nullptr ? library->module_of(library->function(name)) : "";
  Specialization result = {
      .program = {.source = source_, .options = options_, .constants = constants},
      .key =
          hash_parts({"kernel", digest_.bytes(), code, name, encode(constants, missing, linkage)})};
  // An archive's IR does not describe variables.
  if (missing == frontend::MissingConstants::Undefined && linkage.functions.empty() &&
      debug_session() == nullptr) {
    result.precompiled = precompiled(name, constants);
  }
  if (result.precompiled != nullptr) {
    result.program.kernel = result.precompiled->kernel;
    return result;
  }
  result.program.kernel = decode<ir::Kernel>(cached(result.key, [&] {
    frontend::Unit& parsed = unit(*source_);
    const Timed timed({.kind = Activity::Kind::Compile, .name = name});
    return encode(parsed.emit(name, constants, missing, linkage));
  }));
  return result;
}

std::shared_ptr<Module> Module::recorded_source_of(std::string_view kernel) {
  const frontend::air::Library::Function& function = source_->library->function(kernel);
  const std::lock_guard lock(mutex_);
  if (!recorded_.contains(function.source)) {
    auto recorded = frontend::air::recorded_source(*source_->library, function);
    std::shared_ptr<Module>& module = recorded_[function.source];
    try {
      module = recorded ? std::make_shared<Module>(recorded->source,
                                                   frontend::with_feature_macros(recorded->options))
                        : nullptr;
    } catch (const CompileError&) {
      return nullptr;
    }
  }
  return recorded_[function.source];
}

Specialization Module::specialize_unoptimized(std::string_view name,
                                              const frontend::ConstantValues& constants) {
  constexpr auto kMissing = frontend::MissingConstants::Undefined;
  Specialization compiled = specialize(name, constants, kMissing, {});
  const std::shared_ptr<Module> recorded =
      source_->library != nullptr && compiled.precompiled == nullptr ? recorded_source_of(name)
                                                                     : nullptr;
  if (recorded == nullptr) {
    return compiled;
  }
  const auto bindings_of = [](const Specialization& kernel) {
    std::string all;
    const Signature signature = ir::without_log_buffer(kernel.program.kernel.signature);
    for (const Parameter& parameter : signature.parameters) {
      all += encode(parameter.name, parameter.space, parameter.index, parameter.type.size);
    }
    return all;
  };
  try {
    Specialization original = recorded->specialize(name, constants, kMissing, {});
    return bindings_of(original) == bindings_of(compiled) ? original : compiled;
  } catch (const CompileError&) {
    return compiled;
  }
}

frontend::Source source_of(std::string name, std::string bytes) {
  if (!has_apples_magic(bytes)) {
    return {std::move(name), std::move(bytes)};
  }
  return {.name = name,
          .files = std::vector<frontend::Dependency>(),
          .library = std::make_shared<frontend::air::Library>(name, std::move(bytes))};
}

}  // namespace anymetal::runtime
