#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/files/tensor_io.h"

namespace anymetal::safetensors {

/// A `dtype` of the format.
struct Element {
  std::string_view name;
  std::size_t bits;
  DataType read_as;
};

/// Null for a name that the format does not have, or did not have when this was written.
const Element* element_named(std::string_view name);

const Element& element_for(const HostTensor& tensor);

struct Entry {
  std::string dtype;
  std::vector<std::size_t> shape;
  std::size_t offset = 0;  ///< From the end of the header.
  std::size_t size = 0;
};

struct Header {
  std::map<std::string, Entry> entries;
  std::optional<std::map<std::string, std::string>> metadata;
};

inline constexpr std::string_view kMetadata = "__metadata__";

/// Refuses a file that breaks any rule of the format. `data_offset` receives the header's end.
Header read_header(TensorInput& file, std::size_t& data_offset);

/// All that comes before the data in the file.
std::string encode(const Header& header);

/// "tensor 'name'", for a message.
std::string describe(std::string_view name);

}  // namespace anymetal::safetensors
