#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>

#include "anymetal/tensor_file.h"
#include "support/tensor_io.h"

namespace anymetal {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLengthBytes = 8;
constexpr std::size_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr int kMaxDepth = 3;
constexpr std::string_view kMetadata = "__metadata__";

struct TypeName {
  std::string_view name;
  DataType type;
};

constexpr auto kTypeNames = std::to_array<TypeName>({
    {"BOOL", DataType::Bool},
    {"I8", DataType::Int8},
    {"U8", DataType::UInt8},
    {"I16", DataType::Int16},
    {"U16", DataType::UInt16},
    {"I32", DataType::Int32},
    {"U32", DataType::UInt32},
    {"I64", DataType::Int64},
    {"U64", DataType::UInt64},
    {"F16", DataType::Float16},
    {"BF16", DataType::BFloat16},
    {"F32", DataType::Float32},
    {"C64", DataType::Float32},
    {"F8_E4M3", DataType::UInt8},
    {"F8_E5M2", DataType::UInt8},
    {"F8_E8M0", DataType::UInt8},
});

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : file_(path) {
    const std::size_t length = file_.integer(0, kLengthBytes, "the header's length");
    if (length > kMaxHeaderBytes) {
      file_.refuse("not a .safetensors file: its header would take {} bytes; the limit is {}",
                   length, kMaxHeaderBytes);
    }
    data_offset_ = kLengthBytes + length;
    const auto limit_depth = [this](int depth, Json::parse_event_t, const Json&) {
      if (depth > kMaxDepth) {
        file_.refuse("the header nests deeper than the format's {} levels", kMaxDepth);
      }
      return true;
    };
    header_ = Json::parse(file_.text(kLengthBytes, length, "the header"), limit_depth, false);
    if (!header_.is_object()) {
      file_.refuse("not a .safetensors file: its header is not a JSON object");
    }
    header_.erase(std::string(kMetadata));
  }

  std::map<std::string, HostTensor> all() {
    std::map<std::string, HostTensor> tensors;
    for (const auto& [name, entry] : header_.items()) {
      tensors[name] = read(name, entry);
    }
    return tensors;
  }

  HostTensor one(const std::optional<std::string>& name) {
    if (!name && header_.size() != 1) {
      file_.refuse("it holds {} tensors; name one{}", header_.size(), some_names());
    }
    const auto found = name ? header_.find(*name) : header_.begin();
    if (found == header_.end()) {
      file_.refuse("no tensor is named '{}'{}", *name, some_names());
    }
    return read(found.key(), *found);
  }

 private:
  std::string some_names() const {
    constexpr std::size_t kShown = 8;
    std::vector<std::string> names;
    for (auto entry = header_.begin(); entry != header_.end() && names.size() < kShown; ++entry) {
      names.push_back(excerpt(entry.key()));
    }
    return names.empty() ? ""
                         : fmt::format(" (it has {}{})", fmt::join(names, ", "),
                                       header_.size() > kShown ? ", ..." : "");
  }

  std::vector<std::size_t> sizes(const std::string& what, const Json& entry, const char* key) {
    const auto found = entry.find(key);
    if (found == entry.end() || !found->is_array() ||
        !std::ranges::all_of(*found, &Json::is_number_unsigned)) {
      file_.refuse("{} needs '{}', a list of whole numbers", what, key);
    }
    return found->get<std::vector<std::size_t>>();
  }

  HostTensor read(const std::string& name, const Json& entry) {
    const std::string what = fmt::format("tensor '{}'", excerpt(name));
    const auto dtype = entry.find("dtype");
    if (dtype == entry.end() || !dtype->is_string()) {
      file_.refuse("{} has no 'dtype'", what);
    }
    const auto& type_name = dtype->get_ref<const std::string&>();
    const auto type = std::ranges::find(kTypeNames, type_name, &TypeName::name);
    if (type == kTypeNames.end()) {
      file_.refuse("{} holds {}, which Metal does not have; convert it before saving", what,
                   excerpt(type_name));
    }
    HostTensor tensor{type->type, sizes(what, entry, "shape")};
    tensor.is_complex = type_name == "C64";
    if (tensor.is_complex) {
      tensor.shape.push_back(2);
    }
    const std::size_t size = file_.byte_size(tensor.type, tensor.shape);
    const std::vector<std::size_t> range = sizes(what, entry, "data_offsets");
    if (range.size() != 2 || range[0] > range[1] || range[1] - range[0] != size) {
      file_.refuse("the 'data_offsets' of {} do not span the {} bytes of its shape", what, size);
    }
    tensor.data = file_.bytes(data_offset_ + std::min(range[0], file_.size()), size, what);
    // Otherwise a small file could fill the memory by listing the same bytes many times.
    bytes_read_ += size;
    if (bytes_read_ > file_.size() - data_offset_) {
      file_.refuse("{} overlaps another tensor", what);
    }
    return tensor;
  }

  TensorInput file_;
  Json header_;
  std::size_t data_offset_ = 0;
  std::size_t bytes_read_ = 0;
};

}  // namespace

std::map<std::string, HostTensor> read_safetensors(const std::filesystem::path& path) {
  return Reader(path).all();
}

HostTensor read_safetensor(const std::filesystem::path& path,
                           const std::optional<std::string>& name) {
  return Reader(path).one(name);
}

void write_safetensors(const std::filesystem::path& path,
                       const std::map<std::string, HostTensor>& tensors) {
  if (tensors.contains(std::string(kMetadata))) {
    fail("cannot write {}: the format reserves the name '{}'", path.string(), kMetadata);
  }
  Json header = Json::object();
  std::vector<std::string_view> parts(2);
  std::size_t offset = 0;
  // The format allows no padding, so wide types go first to keep every tensor aligned.
  for (const std::size_t width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (size_of(tensor.type) * (tensor.is_complex ? 2 : 1) == width) {
        parts.push_back(checked_data(tensor));
        header[name] = {
            {"dtype", tensor.is_complex
                          ? "C64"
                          : std::ranges::find(kTypeNames, tensor.type, &TypeName::type)->name},
            {"shape", shape_in_file(tensor)},
            {"data_offsets", {offset, offset + tensor.data.size()}}};
        offset += tensor.data.size();
      }
    }
  }
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.append(-text.size() % kLengthBytes, ' ');
  const std::uint64_t length = text.size();
  parts[0] = {reinterpret_cast<const char*>(&length), kLengthBytes};
  parts[1] = text;
  replace_file(path, parts);
}

}  // namespace anymetal
