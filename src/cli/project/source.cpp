#include "cli/project/source.h"

#include <algorithm>

#include "cli/project/sketch.h"
#include "support/fail.h"

namespace anymetal::cli {

void Source::configure(CompileSettings all) {
  settings = std::move(all);
  if (settings.prelude.empty() || bytes != nullptr) {
    return;
  }
  ComposedText whole;
  for (const std::filesystem::path& header : settings.prelude) {
    // As for any compiler, a header that is not in the working directory is searched for.
    const std::string path = std::filesystem::exists(header) ? full_path(header) : header;
    if (path.find_first_of("\"\n") != std::string::npos) {
      fail("{} cannot be included, since #include cannot spell its name", path);
    }
    whole.append(fmt::format("#include \"{}\"\n", path));
  }
  whole.append(text);
  text = std::move(whole);
  is_plain = false;
}

bool Source::raise_std(const Finding& error) {
  const std::size_t at = error.message.find("-std=metal");
  if (!is_found || (settings.std && !has_inferred_std) || at == std::string::npos) {
    return false;
  }
  const std::string current = settings.options().std;
  const std::string wanted = error.message.substr(error.message.find('=', at) + 1, current.size());
  if (wanted <= current) {
    return false;
  }
  settings.std = wanted;
  has_inferred_std = true;
  return true;
}

bool Source::may_define(const std::vector<Finding>& errors) const {
  return std::ranges::any_of(errors, [&](const Finding& error) {
    // The plain name in a message such as "'ns::f(float)' is declared but never defined".
    std::string_view name = error.message;
    name.remove_prefix(name.find('\'') + 1);
    name = name.substr(0, name.find_first_of("'(<"));
    return error.kind == "undefined-symbol" &&
           cli::may_define(text.text(), name.substr(name.find_last_of(": ") + 1));
  });
}

Program Source::load() const {
  return bytes != nullptr ? Program::load_bytes(*bytes, settings.options(), name)
                          : Program::compile(text.text(), settings.options(), compiled_name());
}

// It lies in the first file's folder, where quoted includes are looked for.
std::string Source::compiled_name() const {
  return pieces.front().file.string() + (is_plain ? "" : "<composed>");
}

SourceLocation Source::relocated(const SourceLocation& location) const {
  if (is_plain) {
    return location;
  }
  if (location.file == compiled_name()) {
    return text.origin_of(location);
  }
  return {location.file.starts_with('/') ? shown_path(location.file).string() : location.file,
          location.line, location.column};
}

std::string Source::relocated(const std::string& message) const {
  return is_plain ? message : text.relocated(message, compiled_name());
}

Finding Source::relocated(Finding finding) const {
  finding.message = relocated(finding.message);
  for (SourceLocation& location : finding.locations) {
    location = relocated(location);
  }
  return finding;
}

}  // namespace anymetal::cli
