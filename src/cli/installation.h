#pragma once

#include <filesystem>

namespace anymetal::cli {

/// The folder of the shared library. Found at run time, since a wheel or an installed tree may lie
/// anywhere.
std::filesystem::path library_folder();

/// Of this program.
std::filesystem::path own_path();

/// Changes our environment so that, in the programs that we start and in theirs, Apple's libraries
/// are ours; see frameworks/exec/. On a Mac it does nothing.
void stand_in_for_apple_libraries();

}  // namespace anymetal::cli
