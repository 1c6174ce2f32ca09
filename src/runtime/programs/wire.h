#pragma once

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "backend/backend.h"
#include "runtime/programs/module.h"
#include "support/fail.h"

/// \file
/// Values as bytes, for the disk cache and archives; docs/archive-format.md gives the encoding.
/// A struct takes part through `members`. Each binds all fields, so a new field stops the build
/// here instead of going missing from cached kernels.

namespace anymetal::runtime {

#define ANYMETAL_MEMBERS(Struct, ...)  \
  inline auto members(Struct& value) { \
    auto& [__VA_ARGS__] = value;       \
    return std::tie(__VA_ARGS__);      \
  }

// Archives of every release are read with these: changing one needs a new archive format.
ANYMETAL_MEMBERS(CompileOptions, include_dirs, defines, standard, math_mode, math_functions)
inline auto members(frontend::Source& source) {
  // The last two follow from where the bytes lie and what they are.
  [[maybe_unused]] auto& [name, text, files, is_archived, library] = source;
  return std::tie(name, text, files);
}
ANYMETAL_MEMBERS(Size, x, y, z)
ANYMETAL_MEMBERS(backend::Grid, threads, threadgroup)
ANYMETAL_MEMBERS(Request, name, constants, grids)

// Only the build that wrote these reads them.
ANYMETAL_MEMBERS(SourceLocation, file, line, column)
ANYMETAL_MEMBERS(Finding, kind, severity, message, locations)
ANYMETAL_MEMBERS(TextureTraits, type, access, is_depth)
ANYMETAL_MEMBERS(Type, kind, name, size, alignment, scalar, length, columns, fields, texture)
ANYMETAL_MEMBERS(Field, name, offset, type, id)
ANYMETAL_MEMBERS(Parameter, name, space, index, type, is_reference, is_writable, location, kind)
ANYMETAL_MEMBERS(FunctionConstant, name, index, type)
ANYMETAL_MEMBERS(StageVariable, name, role, index, link_name, type, interpolation, sampling,
                 location)
ANYMETAL_MEMBERS(Signature, name, parameters, constants, max_threads, threadgroup_memory, location,
                 stage, inputs, outputs, has_early_fragment_tests, takes_imageblock,
                 imageblock_size)
ANYMETAL_MEMBERS(ir::Kernel, signature, bitcode)
ANYMETAL_MEMBERS(frontend::Symbol, name, spelling, location)
ANYMETAL_MEMBERS(frontend::Symbols, defined, instantiated, visible, declared, used)
ANYMETAL_MEMBERS(frontend::Object, bitcode, constants, needs)
ANYMETAL_MEMBERS(frontend::LinkedFunction, name, symbol, objects, constants)
ANYMETAL_MEMBERS(frontend::Linkage, objects, functions)
ANYMETAL_MEMBERS(Outline, kernel_names, constants, warnings, symbols, stages)
ANYMETAL_MEMBERS(MachineCode, device, target, variant, bytes)
ANYMETAL_MEMBERS(Precompiled, kernel, code)

template <typename T>
concept WireNumber = std::is_integral_v<T> || std::is_enum_v<T>;

template <typename T>
concept WireBytes = std::is_same_v<T, std::string> || std::is_same_v<T, std::vector<std::byte>>;

class Encoder {
 public:
  template <typename T>
  void put(const T& value) {
    if constexpr (WireNumber<T>) {
      const auto number = static_cast<std::uint64_t>(value);
      bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    } else if constexpr (WireBytes<T>) {
      put(value.size());
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size());
    } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
      put(value.string());
    } else if constexpr (std::is_same_v<T, frontend::Dependency>) {
      const auto& [path, exists, text, identity] = value;
      put(path);
      put(exists ? identity + 1 : 0);
      put(text);
    } else if constexpr (requires { value.has_value(); }) {
      put(value.has_value());
      if (value) {
        put(*value);
      }
    } else if constexpr (requires { value.second; }) {
      put(value.first);
      put(value.second);
    } else if constexpr (requires { value.begin(); }) {
      put(value.size());
      for (const auto& item : value) {
        put(item);
      }
    } else {
      std::apply([&](const auto&... member) { (put(member), ...); },
                 members(const_cast<T&>(value)));
    }
  }

  std::string bytes;
};

/// Throws Error when the bytes run out.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <typename T>
  T get() {
    T value{};
    if constexpr (WireNumber<T>) {
      std::uint64_t number = 0;
      std::memcpy(&number, take(sizeof number).data(), sizeof number);
      value = static_cast<T>(number);
    } else if constexpr (WireBytes<T>) {
      const std::string_view bytes = take(get<std::size_t>());
      const auto* first = reinterpret_cast<const typename T::value_type*>(bytes.data());
      value.assign(first, first + bytes.size());
    } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
      value = get<std::string>();
    } else if constexpr (std::is_same_v<T, frontend::Dependency>) {
      value.path = get<std::string>();
      const auto presence = get<std::uint64_t>();
      value.exists = presence != 0;
      value.identity = value.exists ? presence - 1 : 0;
      value.text = get<std::string>();
    } else if constexpr (requires { value.has_value(); }) {
      if (get<bool>()) {
        value = get<typename T::value_type>();
      }
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (auto count = get<std::size_t>(); count != 0; --count) {
        auto key = get<typename T::key_type>();
        value.emplace(std::move(key), get<typename T::mapped_type>());
      }
    } else if constexpr (requires { value.begin(); }) {
      for (auto count = get<std::size_t>(); count != 0; --count) {
        value.push_back(get<typename T::value_type>());
      }
    } else {
      std::apply([&]<typename... M>(M&... member) { ((member = get<M>()), ...); }, members(value));
    }
    return value;
  }

 private:
  std::string_view take(std::size_t length) {
    if (length > rest_.size()) {
      fail("a record needs {} more bytes, and {} are left", length, rest_.size());
    }
    return std::exchange(rest_, rest_.substr(length)).substr(0, length);
  }

  std::string_view rest_;
};

template <typename... T>
std::string encode(const T&... values) {
  Encoder encoder;
  (encoder.put(values), ...);
  return std::move(encoder.bytes);
}

template <typename T>
T decode(std::string_view bytes) {
  return Decoder(bytes).get<T>();
}

}  // namespace anymetal::runtime
