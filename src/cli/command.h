#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "cli/output.h"

/// \file
/// A command is one file with one `define_` function, listed in main.cpp.

namespace anymetal::cli {

/// Runs a command whose options have been parsed. It fails by throwing or through `Output::error`.
using Action = std::function<void(Output&)>;

/// The words after the name of the program, as they were typed.
std::vector<std::string>& typed_words();

/// A line that is printed if this thread crashes.
std::string& crash_note();

Action define_devices(CLI::App& command);
Action define_check(CLI::App& command);
Action define_init(CLI::App& command);
Action define_test(CLI::App& command);
Action define_run(CLI::App& command);
Action define_compile(CLI::App& command);
Action define_bench(CLI::App& command);
Action define_exec(CLI::App& command);
Action define_profile(CLI::App& command);
Action define_sanitize(CLI::App& command);
Action define_capture(CLI::App& command);
Action define_debug(CLI::App& command);
Action define_config(CLI::App& command);

}  // namespace anymetal::cli
