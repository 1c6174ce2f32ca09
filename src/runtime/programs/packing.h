#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "anymetal/argument.h"
#include "support/fail.h"

namespace anymetal::runtime {

/// Such as "kernel 'scale'" or "fragment function 'shade'".
std::string describe_function(std::string_view name, Stage stage);

inline std::string describe_function(const Signature& signature) {
  return describe_function(signature.name, signature.stage);
}

/// Where a value is going. It is put into words only for an error.
struct Place {
  std::string_view kernel;  ///< Empty if there is none.
  std::string_view what;    ///< Such as "parameter"; with `kernel`, read from the outermost place.
  std::string_view name;    ///< Empty for an element.
  std::size_t index = 0;
  const Place* parent = nullptr;
  Stage stage = Stage::Kernel;

  /// Such as "parameter 'p.lights[2]' of kernel 'shade'".
  std::string describe() const;

  /// Throws BindingError with the place before the message.
  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail<BindingError>("{}: {}", describe(), fmt::format(format, std::forward<Args>(args)...));
  }
};

/// Hears of each buffer whose address is packed, and of each texture whose id is.
struct Sink {
  std::function<void(const Buffer&, const Place&)> buffer;
  std::function<void(const Texture&, const Type&, const Place&)> texture;
  const DeviceState* device = nullptr;  ///< That the bytes are for, if it is known.
};

/// What stands for the sampler on that device.
std::uint64_t id_on(const DeviceState& device, const Sampler& sampler);

/// Writes the value, in the layout of the type, over zeroed bytes. Throws BindingError.
void pack(const Value& value, const Type& type, const Place& place, std::span<std::byte> out,
          const Sink& sink = {});

/// The array that a list stands for when it is given to a pointer.
Type array_for(const List& list, const Type& element);

/// The type without its arrays.
const Type& element_of(const Type& type);

}  // namespace anymetal::runtime
