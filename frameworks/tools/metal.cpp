#include "metal.h"

#include <iostream>
#include <regex>
#include <sstream>

#include "anymetal/anymetal.h"
#include "support/error_kinds.h"
#include "support/fail.h"
#include "support/files/files.h"

namespace anymetal::tools {
namespace {

namespace fs = std::filesystem;

std::string read(const std::string& input) {
  return input == "-" ? std::string(std::istreambuf_iterator<char>(std::cin), {})
                      : read_file(input);
}

void write(const std::string& output, std::string_view text) {
  if (!output.empty() && output != "-") {
    replace_file(output, std::span(&text, 1));
  } else if (!(std::cout << text << std::flush)) {
    fail("cannot write to standard output");
  }
}

std::string name_of(const std::string& input) { return input == "-" ? "<stdin>" : input; }

// A line marker reads `# 1 "file" FLAG`, where the flag is 1 on entering a file and 2 on leaving.
std::string preprocessed(const Invocation& invocation, const std::string& input) {
  static const std::regex marker(R"re(# \d+ "(.*)"(?: ([12]))?[ 34]*)re");
  std::istringstream lines(preprocess(read(input), invocation.options, name_of(input)));
  std::string text;
  std::size_t depth = 0;
  for (std::string line; std::getline(lines, line);) {
    std::smatch parts;
    const bool is_marker = line.starts_with("# ") && std::regex_match(line, parts, marker);
    if (is_marker && parts[2] == "1") {
      ++depth;
      if (invocation.lists_includes && fs::exists(parts.str(1))) {
        std::cerr << std::string(depth, '.') << ' ' << parts[1] << '\n';
      }
    } else if (is_marker && parts[2] == "2") {
      --depth;
    }
    if (invocation.line_markers || !(is_marker || line.empty())) {
      text += line + '\n';
    }
  }
  return text;
}

// Apple's compiler leaves undefined symbols to the linker, and the size of threadgroup memory to
// whoever builds the pipeline.
void check(const Invocation& invocation, const Program& program, const std::string& kernel) {
  try {
    program.check(kernel, {}, {}, {.threadgroup_memory = SIZE_MAX});
  } catch (const CompileError& error) {
    if (!is_unsupported(error) && !lacks_only_symbols(error)) {
      throw;
    }
    if (is_unsupported(error) && invocation.shows_warnings) {
      std::cerr << fmt::format("warning: '{}' cannot be used here: {}\n", kernel,
                               error.findings().front().message);
    }
  }
}

Program load(const Invocation& invocation, const std::string& input) {
  const std::string bytes = read(input);
  Program program = Program::load_bytes(bytes, invocation.options, name_of(input));
  if (fs::path(input).extension() != ".metal" && invocation.goal == Invocation::Goal::Link) {
    return program;
  }
  if (invocation.shows_warnings) {
    for (const Finding& warning : program.warnings()) {
      std::cerr << warning.message << '\n';
    }
    if (invocation.warnings_are_errors && !program.warnings().empty()) {
      fail("{} has warnings, and -Werror is on", name_of(input));
    }
  }
  if (invocation.checks_kernels) {
    for (const std::string& kernel : program.kernel_names()) {
      check(invocation, program, kernel);
    }
  }
  return program;
}

std::string for_make(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    if (c == ' ' || c == '#' || c == '$') {
      escaped += c == '$' ? '$' : '\\';
    }
    escaped += c;
  }
  return escaped;
}

void save(const Invocation& invocation, const Program& program, std::span<const std::string> inputs,
          const fs::path& output) {
  program.save(output);
  if (!invocation.writes_dependencies && invocation.dependency_file.empty()) {
    return;
  }
  std::string rule = invocation.dependency_target.empty() ? for_make(output.string())
                                                          : invocation.dependency_target;
  rule += ':';
  std::string phony;
  for (const std::string& input : inputs) {
    rule += ' ' + for_make(input);
  }
  for (const fs::path& header : program.dependencies()) {
    rule += " \\\n  " + for_make(header.string());
    phony += invocation.phony_dependencies ? for_make(header.string()) + ":\n" : "";
  }
  write(invocation.dependency_file.empty() ? fs::path(output).replace_extension(".d").string()
                                           : invocation.dependency_file,
        rule + '\n' + phony);
}

}  // namespace

void run_metal(const Invocation& invocation) {
  using enum Invocation::Goal;
  const std::string& output = invocation.output;
  if (invocation.goal == PrintVersion) {
    std::cout << "anymetal " << version() << ", standing in for Apple's Metal compiler\n";
    return;
  }
  if (invocation.goal != Link && invocation.inputs.size() > 1 && !output.empty()) {
    fail<UsageError>("-o names one file, but each of the {} inputs makes its own",
                     invocation.inputs.size());
  }
  std::vector<Program> programs;
  for (const std::string& input : invocation.inputs) {
    if (invocation.goal == Preprocess) {
      write(output, preprocessed(invocation, input));
      continue;
    }
    programs.push_back(load(invocation, input));
    if (invocation.goal == Compile) {
      save(
          invocation, programs.back(), std::span(&input, 1),
          output.empty() ? fs::path(input).filename().replace_extension(".air") : fs::path(output));
    }
  }
  if (invocation.goal == Link) {
    save(invocation, Program::link(programs), invocation.inputs,
         output.empty() ? "default.metallib" : output);
  }
}

}  // namespace anymetal::tools
