#pragma once

#include <string>
#include <string_view>

namespace anymetal::tile::ir {

/// The name as an identifier that is safe to declare in MSL. Other characters than letters and
/// digits become `_`, and a name that MSL or the generated code needs gets a `_` appended.
std::string identifier(std::string_view name);

/// Whether the text is an identifier, or several joined by `::`.
bool is_function_name(std::string_view text);

/// The text as a string literal of MSL.
std::string string_literal(std::string_view text);

}  // namespace anymetal::tile::ir
