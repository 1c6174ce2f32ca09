#include "support/files/safetensors_header.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>

namespace anymetal::safetensors {
namespace {

using Json = nlohmann::json;
using Event = Json::parse_event_t;

constexpr std::size_t kLengthBytes = 8;
constexpr std::size_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr int kMaxDepth = 3;

// A tensor is written as the first of these that is read as its type.
constexpr auto kElements = std::to_array<Element>({
    {"BOOL", 8, DataType::Bool},      {"I8", 8, DataType::Int8},
    {"U8", 8, DataType::UInt8},       {"I16", 16, DataType::Int16},
    {"U16", 16, DataType::UInt16},    {"I32", 32, DataType::Int32},
    {"U32", 32, DataType::UInt32},    {"I64", 64, DataType::Int64},
    {"U64", 64, DataType::UInt64},    {"F16", 16, DataType::Float16},
    {"BF16", 16, DataType::BFloat16}, {"F32", 32, DataType::Float32},
    {"C64", 64, DataType::Float32},   {"F64", 64, DataType::Float32},
    {"F8_E4M3", 8, DataType::UInt8},  {"F8_E4M3FNUZ", 8, DataType::UInt8},
    {"F8_E5M2", 8, DataType::UInt8},  {"F8_E5M2FNUZ", 8, DataType::UInt8},
    {"F8_E8M0", 8, DataType::UInt8},  {"F6_E2M3", 6, DataType::UInt8},
    {"F6_E3M2", 6, DataType::UInt8},  {"F4", 4, DataType::UInt8},
});

/// Takes each member of the header out of the JSON parser's hands as soon as it is whole: with a
/// callback, the parser searches all the members that it holds at the end of each.
class Parser {
 public:
  explicit Parser(const TensorInput& file) : file_(file) {}

  Header parse(const std::string& text) {
    if (!text.starts_with('{')) {
      file_.refuse("not a .safetensors file: its header is not a JSON object");
    }
    try {
      std::ignore = Json::parse(
          text, [this](int depth, Event event, Json& json) { return keeps(depth, event, json); });
    } catch (const Json::exception& error) {
      const auto* syntax = dynamic_cast<const Json::parse_error*>(&error);
      file_.refuse("the header is damaged: it is not valid JSON{}",
                   syntax != nullptr ? fmt::format(" at byte {}", syntax->byte) : "");
    }
    return std::move(header_);
  }

 private:
  bool keeps(int depth, Event event, const Json& json) {
    if (depth > kMaxDepth) {
      file_.refuse("the header nests deeper than the format's {} levels", kMaxDepth);
    }
    if (depth != 1 || event == Event::object_start || event == Event::array_start) {
      return true;
    }
    if (event == Event::key) {
      name_ = json;
      if (!names_.insert(name_).second) {
        file_.refuse("the header has the name '{}' twice", excerpt(name_));
      }
      return true;
    }
    if (name_ != kMetadata) {
      header_.entries[name_] = entry(json);
    } else if (json.is_object()) {
      auto& metadata = header_.metadata.emplace();
      for (const auto& [key, value] : json.items()) {
        metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
      }
    }
    return false;
  }

  std::vector<std::size_t> sizes(const Json& json, const char* key) const {
    const auto found = json.find(key);
    if (found == json.end() || !found->is_array() ||
        !std::ranges::all_of(*found, &Json::is_number_unsigned)) {
      file_.refuse("{} needs '{}', a list of whole numbers", describe(name_), key);
    }
    return found->get<std::vector<std::size_t>>();
  }

  Entry entry(const Json& json) const {
    const auto dtype = json.find("dtype");
    if (dtype == json.end() || !dtype->is_string()) {
      file_.refuse("{} has no 'dtype'", describe(name_));
    }
    Entry entry{*dtype, sizes(json, "shape")};
    const std::vector<std::size_t> range = sizes(json, "data_offsets");
    if (range.size() != 2 || range[0] > range[1]) {
      file_.refuse("the 'data_offsets' of {} are not a start and an end", describe(name_));
    }
    entry.offset = range[0];
    entry.size = range[1] - range[0];
    if (const Element* element = element_named(entry.dtype)) {
      const std::size_t bits = file_.size_for(element->bits, entry.shape);
      if (bits % 8 != 0 || bits / 8 != entry.size) {
        file_.refuse("the 'data_offsets' of {} do not span the {} bytes of its shape",
                     describe(name_), static_cast<double>(bits) / 8);
      }
    }
    return entry;
  }

  const TensorInput& file_;
  Header header_;
  std::set<std::string> names_;
  std::string name_;
};

// The tensors must fill the rest of the file, with no byte left out or used twice.
void check_coverage(const TensorInput& file, const Header& header, std::size_t data_offset) {
  std::vector<std::tuple<std::size_t, std::size_t, std::string_view>> ranges;
  ranges.reserve(header.entries.size());
  for (const auto& [name, entry] : header.entries) {
    ranges.emplace_back(entry.offset, entry.size, name);
  }
  std::ranges::sort(ranges);
  std::size_t end = 0;
  for (const auto& [offset, size, name] : ranges) {
    if (offset < end) {
      file.refuse("{} overlaps another tensor", describe(name));
    }
    if (offset > end) {
      file.refuse("the {} bytes before {} belong to no tensor", offset - end, describe(name));
    }
    file.require(data_offset + end, size, describe(name));
    end += size;
  }
  if (const std::size_t extra = file.size() - data_offset - end; extra != 0) {
    file.refuse("{} bytes follow the last tensor; was the file copied as text?", extra);
  }
}

}  // namespace

const Element* element_named(std::string_view name) {
  const auto found = std::ranges::find(kElements, name, &Element::name);
  return found != kElements.end() ? &*found : nullptr;
}

const Element& element_for(const HostTensor& tensor) {
  return tensor.is_complex ? *element_named("C64")
                           : *std::ranges::find(kElements, tensor.type, &Element::read_as);
}

Header read_header(TensorInput& file, std::size_t& data_offset) {
  const std::size_t length = file.integer(0, kLengthBytes, "the header's length");
  if (length > kMaxHeaderBytes) {
    file.refuse(
        "not a .safetensors file: it starts with \"{}\", which would be a header of {} bytes; the "
        "limit is {}",
        excerpt(file.text(0, kLengthBytes, "its start")), length, kMaxHeaderBytes);
  }
  data_offset = kLengthBytes + length;
  Header header = Parser(file).parse(file.text(kLengthBytes, length, "the header"));
  check_coverage(file, header, data_offset);
  return header;
}

std::string encode(const Header& header) {
  Json json = Json::object();
  if (header.metadata) {
    json[kMetadata] = *header.metadata;
  }
  for (const auto& [name, entry] : header.entries) {
    json[name] = {{"dtype", entry.dtype},
                  {"shape", entry.shape},
                  {"data_offsets", {entry.offset, entry.offset + entry.size}}};
  }
  std::string text;
  try {
    text = json.dump();
  } catch (const Json::type_error&) {
    fail("the names of tensors must be UTF-8");
  }
  text.append(-text.size() % kLengthBytes, ' ');
  if (text.size() > kMaxHeaderBytes) {
    fail<LimitError>("the header would take {} bytes, and the format allows {}; use several files",
                     text.size(), kMaxHeaderBytes);
  }
  const std::uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
}

std::string describe(std::string_view name) { return fmt::format("tensor '{}'", excerpt(name)); }

}  // namespace anymetal::safetensors
