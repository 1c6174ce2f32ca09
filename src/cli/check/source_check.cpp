#include "cli/check/source_check.h"

#include <algorithm>

#include "anymetal/advice.h"
#include "cli/advice.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "support/error_kinds.h"
#include "support/files/files.h"

namespace anymetal::cli {
namespace {

std::optional<Finding> warning_of_memory(const Signature& signature) {
  const std::size_t most = Limits().threadgroup_memory;
  if (signature.static_threadgroup_memory <= most) {
    return std::nullopt;
  }
  return Finding{
      .kind = "limit",
      .severity = Severity::Warning,
      .message = fmt::format("kernel '{}' compiles, but can have no pipeline: it declares "
                             "{} bytes of threadgroup memory, and the limit is {}",
                             signature.name, signature.static_threadgroup_memory, most),
      .locations = {signature.location}};
}

}  // namespace

SourceCheck::SourceCheck(const Source& source, std::vector<const Source*> others,
                         const CheckOptions& options)
    : source_(source), others_(std::move(others)), options_(options) {}

/// None if the verdict may depend on more than we know of, as on a device's target. The compiler's
/// own cache then still has each kernel.
std::optional<Memo> SourceCheck::memo() const {
  if (options_.wants_types || !options_.devices.empty()) {
    return std::nullopt;
  }
  std::vector<const Source*> all = others_;
  all.push_back(&source_);
  std::vector<std::string_view> inputs;
  Json settings = {std::filesystem::current_path(), options_.patterns, options_.constants,
                   options_.advises, options_.wants_signatures};
  for (const Source* source : all) {
    if (source->has_hidden_includes || source->bytes != nullptr) {
      return std::nullopt;
    }
    const CompileOptions options = source->settings.options();
    settings.push_back({source->name, source->compiled_name(), options.include_dirs,
                        options.defines, options.std, options.math_mode, options.math_functions,
                        source->headers.size()});
    inputs.push_back(source->text.text());
    // A string moves with the text above it.
    for (const SharedFile& file :
         source->is_plain ? std::vector<SharedFile>() : source->text.files()) {
      inputs.insert(inputs.end(), {file->name, file->text});
    }
    for (const auto& [real_path, file] : source->headers) {
      inputs.insert(inputs.end(), {real_path, file->name, file->text});
    }
  }
  std::string bytes;
  Json::to_cbor(settings, bytes);
  inputs.push_back(bytes);
  return Memo(inputs);
}

bool SourceCheck::choose(const std::string& kernel) {
  bool is_chosen = options_.patterns.empty();
  for (const std::string& pattern : options_.patterns) {
    if (matches_name(pattern, kernel)) {
      verdict_.used_patterns.insert(pattern);
      is_chosen = true;
    }
  }
  return is_chosen;
}

/// Those that this program declares; another may want the others.
Json SourceCheck::constants_for(const Program& program) const {
  Json declared = Json::object();
  for (const FunctionConstant& constant : options_.constants.empty()
                                              ? std::vector<FunctionConstant>()
                                              : program.function_constants()) {
    for (const std::string& key : {constant.name, std::to_string(constant.index)}) {
      if (options_.constants.contains(key)) {
        declared[key] = options_.constants[key];
      }
    }
  }
  return declared;
}

Failure SourceCheck::failure_of(const std::exception& error) const {
  Failure failure = relocated(Failure::of(error), source_);
  for (const Source* other : others_) {
    failure = relocated(std::move(failure), *other);
  }
  return failure;
}

bool SourceCheck::recall() {
  memo_ = memo();
  if (const std::optional<std::string> bytes = memo_ ? memo_->recall() : std::nullopt) {
    verdict_ = decoded_verdict(*bytes);
    is_recalled_ = true;
  }
  return is_recalled_;
}

void SourceCheck::prepare(Parse& parse) const try {
  parse.own = source_.load();
} catch (const std::exception&) {
  // Ignored: `begin` meets the same error, or else `check_kernel` tries again.
}

std::size_t SourceCheck::begin(Parse& parse) {
  crash_note() = fmt::format("It was parsing {}.\n", source_.name);
  try {
    parse.own = source_.load();
  } catch (const std::exception& error) {
    verdict_.refusal = {failure_of(error)};
    return 0;
  }
  for (const Finding& warning : parse.own.warnings()) {
    verdict_.warnings.push_back(source_.relocated(warning));
  }
  for (const std::filesystem::path& header : parse.own.dependencies()) {
    verdict_.included.insert(real_path(header));
  }
  const Json constants = constants_for(parse.own);
  for (const auto& [key, value] : constants.items()) {
    verdict_.used_constants.insert(key);
  }
  for (const std::string& kernel : parse.own.kernel_names()) {
    if (choose(kernel)) {
      results_.push_back({kernel});
    }
  }
  return results_.size();
}

void SourceCheck::compile(const Program& program, Result& result) const {
  const Constants values = arguments_from(constants_for(program));
  if (options_.devices.empty()) {
    result.signature = program.check(result.kernel, values, "", kSourceLimits);
  }
  for (const std::string& device : options_.devices) {
    result.signature = program.check(result.kernel, values, device);
  }
  if (options_.advises) {
    result.advice = advise(program, result.kernel, values);
  }
}

void SourceCheck::check_kernel(std::size_t index, Parse& parse) try {
  Result& result = results_[index];
  crash_note() = fmt::format("It was compiling '{}' of {}.\n", result.kernel, source_.name);
  parse.own = parse.own ? parse.own : source_.load();
  try {
    compile(parse.own, result);
    return;
  } catch (const CompileError& error) {
    // The files need to link with each other only if a kernel wants something of another.
    if (others_.empty() || !lacks_only_symbols(error)) {
      throw;
    }
  }
  if (!parse.linked) {
    std::vector<Program> all = {parse.own};
    std::ranges::transform(others_, std::back_inserter(all), &Source::load);
    parse.linked = Program::link(all);
  }
  compile(parse.linked, result);
} catch (const std::exception& error) {
  results_[index].failure = failure_of(error);
}

void SourceCheck::add(Result result, std::set<std::string>& advised, Json& signatures) {
  if (result.failure) {
    verdict_.failures.push_back({result.kernel, std::move(*result.failure)});
    return;
  }
  ++verdict_.compiled;
  result.signature.location = source_.relocated(result.signature.location);
  if (std::optional<Finding> warning = warning_of_memory(result.signature)) {
    verdict_.warnings.push_back(std::move(*warning));
  }
  for (const Finding& advice : result.advice) {
    if (advised.insert(Adviser::identity_of(advice)).second) {
      verdict_.advice.push_back(source_.relocated(advice));
    }
  }
  if (options_.wants_signatures) {
    signatures.push_back(to_json(result.signature));
  }
  if (options_.wants_types) {
    std::ranges::transform(result.signature.parameters, std::back_inserter(types_),
                           &Parameter::type);
  }
}

void SourceCheck::finish() {
  crash_note().clear();
  if (is_recalled_) {
    return;
  }
  std::set<std::string> advised;
  Json signatures = Json::array();
  for (Result& result : std::exchange(results_, {})) {
    add(std::move(result), advised, signatures);
  }
  verdict_.signatures = signatures.dump(-1, ' ', false, Json::error_handler_t::replace);
  const auto is_known = [&](const std::string& path) {
    return std::ranges::any_of(source_.headers, [&](const auto& one) { return one.first == path; });
  };
  // Other errors, such as a lack of memory, may not come again.
  const auto is_lasting = [](const Failure* failure) { return failure->type == "CompileError"; };
  if (memo_ && std::ranges::all_of(verdict_.included, is_known) &&
      std::ranges::all_of(verdict_.all_failures(), is_lasting)) {
    memo_->remember(encoded(verdict_));
  }
}

}  // namespace anymetal::cli
