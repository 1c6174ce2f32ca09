#pragma once

#include <string_view>

namespace anymetal {

/// Whether `ANYMETAL_DUMP_DIR` is set. Ask before producing text for `dump`.
bool dumping();

/// Writes `<name>.<extension>` into `ANYMETAL_DUMP_DIR`, if that is set.
void dump(std::string_view name, std::string_view extension, std::string_view text);

}  // namespace anymetal
