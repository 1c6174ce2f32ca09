#include "cli/project/file_sources.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <sstream>

#include "cli/project/host_strings.h"
#include "cli/project/sketch.h"
#include "support/apple_magic.h"
#include "support/fail.h"
#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

enum class Kind { Other, Metal, Header, C, Python, Rust, Swift, Unread };

Kind kind_of(std::string_view path) {
  using enum Kind;
  static const std::map<std::string, Kind> kKinds = [] {
    const std::pair<Kind, const char*> rows[] = {
        {Metal, "metal msl"},
        {Header, "h hh hpp hxx cuh inc inl ipp tpp"},
        {C, "c cc cpp cxx cu m mm"},
        {Python, "py pyx"},
        {Rust, "rs"},
        {Swift, "swift"},
        {Unread, "cs dart go ipynb java jl js kt lua mjs nim odin rb ts tsx zig in j2 jinja tmpl"}};
    std::map<std::string, Kind> kinds;
    for (const auto& [kind, extensions] : rows) {
      std::istringstream words(extensions);
      for (std::string word; words >> word;) {
        kinds[word] = kind;
      }
    }
    return kinds;
  }();
  const std::size_t dot = path.rfind('.');
  std::string extension(dot == std::string_view::npos ? "" : path.substr(dot + 1));
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  const auto found = kKinds.find(extension);
  return found != kKinds.end() ? found->second : Other;
}

/// A damaged file counts too, so that the error is about that.
bool is_compiled(std::string_view path, std::string_view bytes) {
  return has_apples_magic(bytes) || bytes.starts_with('\211') || path.ends_with(".amlib") ||
         path.ends_with(".metallib") || path.ends_with(".air");
}

Language language_of(Kind kind) {
  return kind == Kind::Python  ? Language::Python
         : kind == Kind::Rust  ? Language::Rust
         : kind == Kind::Swift ? Language::Swift
                               : Language::C;
}

Source whole_source(const SharedFile& file, bool is_named) {
  Source source = {.name = file->name,
                   .pieces = {{file->name}},
                   .is_file = true,
                   .is_plain = true,
                   .is_found = !is_named};
  source.text.append(file->text, file);
  if (const Sketch sketch = sketch_of(is_named ? "" : file->text);
      sketch.has_code && sketch.is_balanced && sketch.includes.empty() && !sketch.has_entry &&
      !sketch.names_a_stage) {
    source.doubt = Doubt::MissingNames;
    source.reason_to_doubt = "it has no kernel, nothing includes or joins it";
  }
  return source;
}

Source string_source(const SharedFile& file, const HostString& string, const Sketch& sketch) {
  Source source = {.name = fmt::format("{}:{}", file->name, file->location_at(string.offset).line),
                   .pieces = {{file->name, string.name}},
                   .text = string.text,
                   .is_found = true};
  if (string.use.handling == Handling::Altered || sketch.has_placeholders) {
    source.doubt = Doubt::Any;
    source.reason_to_doubt = "the program fills this string in";
  } else if (string.use.is_inspected) {
    source.doubt = Doubt::Any;
    source.reason_to_doubt = "the program only compares or prints this string";
  } else if (!sketch.starts_as_code) {
    source.doubt = Doubt::Any;
    source.reason_to_doubt = "the string has MSL within other text";
  } else if (string.use.handling == Handling::Extended || !sketch.has_entry) {
    source.doubt = sketch.is_balanced ? Doubt::MissingNames : Doubt::Any;
    source.reason_to_doubt = "the string is only part of a source";
  }
  return source;
}

void add_strings(const SharedFile& file, const Tokens& tokens, Language language, FileSources& to) {
  const std::vector<HostString> strings = strings_of(file, tokens, language);
  std::vector<Sketch> sketches(strings.size());
  std::vector<bool> is_taken_in(strings.size());
  for (std::size_t i = 0; i < strings.size(); ++i) {
    if (may_hold_msl(strings[i].text.text())) {
      sketches[i] = sketch_of(strings[i].text.text());
    }
    // A message that quotes a source is none itself.
    if (!strings[i].parts.empty() && (strings[i].use.is_inspected || !sketches[i].starts_as_code)) {
      sketches[i] = {};
    }
    for (const std::size_t part : strings[i].parts) {
      is_taken_in[part] = is_taken_in[part] || (!strings[i].has_holes && sketches[i].is_msl());
    }
  }
  for (std::size_t i = 0; i < strings.size(); ++i) {
    const HostString& string = strings[i];
    const SourceLocation place = file->location_at(string.offset);
    if (!sketches[i].is_msl() || is_taken_in[i]) {
      continue;
    }
    if (string.has_holes) {
      to.skipped.push_back(
          {place, "parts of this string are known only when the program runs", string.name});
      continue;
    }
    to.sources.push_back(string_source(file, string, sketches[i]));
    if (string.use.is_appended_to) {
      to.skipped.push_back({place, "what the program adds to this string", string.name});
    }
  }
}

void add_mlx_bodies(const TextFile& file, const Tokens& tokens, FileSources& to) {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].is_any({"metal_kernel", "metalKernel"}) && tokens[i + 1].is("(") &&
        tokens[i - 1].is_any({".", "::", "="})) {
      to.skipped.push_back({file.location_at(tokens[i].offset),
                            "MLX makes this kernel from its arguments' types; run it under "
                            "pytest --anymetal-mlx or anymetal exec"});
    }
  }
}

ComposedText text_of(const Piece& piece) {
  const std::string path = piece.file.string();
  const std::string bytes = read_file(path);
  if (piece.name.empty()) {
    const std::vector<Source> sources = sources_in(path, bytes, true).sources;
    if (sources.size() != 1 || sources.front().bytes != nullptr) {
      fail("{} has {} strings of MSL; name the one to join, as in {}:NAME", path, sources.size(),
           path);
    }
    return sources.front().text;
  }
  const auto file = std::make_shared<const TextFile>(path, decode_text(bytes));
  const Language language = language_of(kind_of(path));
  std::vector<HostString> strings = strings_of(file, Tokens(file->text, language), language);
  std::erase_if(strings, [&](const HostString& string) { return string.name != piece.name; });
  if (strings.size() != 1) {
    fail("{} gives {} string to the name '{}'", path, strings.empty() ? "no" : "more than one",
         piece.name);
  }
  if (strings.front().has_holes) {
    fail("parts of '{}' in {} are known only when the program runs", piece.name, path);
  }
  return strings.front().text;
}

}  // namespace

std::optional<Language> language_of_host(std::string_view path) {
  const Kind kind = kind_of(path);
  return kind >= Kind::Header && kind <= Kind::Swift ? std::optional(language_of(kind))
                                                     : std::nullopt;
}

bool may_have_sources(std::string_view path) { return kind_of(path) != Kind::Other; }

FileSources sources_in(const std::string& path, std::string bytes, bool is_named) {
  const Kind kind = kind_of(path);
  const bool is_msl =
      kind == Kind::Metal || kind == Kind::Other || (kind == Kind::Unread && is_named);
  if (is_msl && (bytes.size() > kLongestSource || is_compiled(path, bytes))) {
    return {{{.name = path,
              .pieces = {{path}},
              .is_file = true,
              .is_plain = true,
              .bytes = std::make_shared<const std::string>(std::move(bytes))}}};
  }
  // Decoding would take most of the time. It changes these words only in UTF-16, which has zeros.
  if (!is_msl && !is_named && bytes.find('\0') == std::string::npos && !may_hold_msl(bytes)) {
    return {};
  }
  const auto file = std::make_shared<const TextFile>(path, decode_text(bytes));
  if (is_msl) {
    return {{whole_source(file, is_named)}};
  }
  FileSources result;
  if (kind == Kind::Unread) {
    const std::size_t at =
        std::min({file->text.find("<metal_stdlib>"), file->text.find("[[buffer("),
                  file->text.find("[[thread_position_in_")});
    if (at != std::string::npos) {
      result.skipped.push_back({file->location_at(at), "this kind of file is not read"});
    }
    return result;
  }
  if (!is_named && !may_hold_msl(file->text)) {
    return {};
  }
  if (file->text.size() > kLongestSource) {
    return {.skipped = {{{path}, "it is larger than the limit of 16 MiB"}}};
  }
  const Tokens tokens(file->text, language_of(kind));
  add_strings(file, tokens, language_of(kind), result);
  add_mlx_bodies(*file, tokens, result);
  const bool has_nothing = result.sources.empty() && result.skipped.empty();
  if (language_of(kind) == Language::C) {
    result.is_header =
        has_entry(tokens) || (kind == Kind::Header && sketch_of(file->text).is_msl());
  }
  if (is_named && (result.is_header || (has_nothing && language_of(kind) == Language::C))) {
    result.sources.push_back(whole_source(file, true));
    result.is_header = false;
  } else if (is_named && has_nothing) {
    fail("none of the strings in {} is MSL", path);
  }
  return result;
}

Source joined(const std::vector<Piece>& pieces) {
  Source source = {.name = pieces.front().file.string(), .pieces = pieces};
  if (pieces.size() > 1) {
    source.name += fmt::format(" joined with {} more", pieces.size() - 1);
  }
  for (const Piece& piece : pieces) {
    source.text.append(text_of(piece));
    source.text.append("\n");
  }
  return source;
}

}  // namespace anymetal::cli
