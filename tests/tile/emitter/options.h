#pragma once

#include <anymetal/tile.h>

#include <map>
#include <string>

namespace anymetal::tile {

inline constexpr DataType kHalf = DataType::Float16;
inline constexpr DataType kFloat = DataType::Float32;
inline constexpr DataType kInt = DataType::Int32;

/// The `name=value` words that choose a variant of a test kernel.
struct Options {
  std::map<std::string, std::string> words;

  int operator()(const std::string& name, int otherwise = 0) const {
    return words.contains(name) ? std::stoi(words.at(name)) : otherwise;
  }

  Target target() const { return (*this)("metal") == 4 ? Target::Metal4 : Target::Metal3; }

  DataType type() const {
    return words.contains("type") ? data_type_named(words.at("type")).value() : kFloat;
  }
};

}  // namespace anymetal::tile
