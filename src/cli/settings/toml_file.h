#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

namespace anymetal::cli {

/// A TOML file's root table. Throws Error, which quotes the line.
nlohmann::ordered_json read_toml(const std::filesystem::path& path);

/// As a string of TOML, with its quotes.
std::string toml_string(const std::string& text);

}  // namespace anymetal::cli
