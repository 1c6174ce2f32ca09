#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <memory>
#include <optional>

#include "anymetal/tensor_file.h"
#include "support/files/tensor_io.h"

namespace anymetal {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMaxHeaderBytes = 1 << 20;

struct TypeCode {
  std::string_view code;
  DataType type;
  bool is_complex = false;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"b1", DataType::Bool},
    {"i1", DataType::Int8},
    {"u1", DataType::UInt8},
    {"i2", DataType::Int16},
    {"u2", DataType::UInt16},
    {"i4", DataType::Int32},
    {"u4", DataType::UInt32},
    {"i8", DataType::Int64},
    {"u8", DataType::UInt64},
    {"f2", DataType::Float16},
    {"V2", DataType::BFloat16},
    {"f4", DataType::Float32},
    {"c8", DataType::Float32, true},
});

struct Header {
  std::string_view descr;
  bool fortran_order = false;
  std::vector<std::size_t> shape;
};

/// Reads the header, a Python dict literal with three keys in any order.
class HeaderParser {
 public:
  HeaderParser(const TensorInput& file, std::string_view text) : file_(file), rest_(text) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<std::size_t>> shape;
    expect("{");
    list("}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        descr = type();
      } else if (key == "fortran_order") {
        fortran_order = boolean();
      } else if (key == "shape") {
        shape = tuple();
      } else {
        file_.refuse("the header has the unknown key '{}'", excerpt(key));
      }
    });
    if (!descr || !fortran_order || !shape) {
      file_.refuse("the header needs 'descr', 'fortran_order' and 'shape'");
    }
    return {*descr, *fortran_order, std::move(*shape)};
  }

 private:
  [[noreturn]] void damaged(std::string_view expected) const {
    file_.refuse("the header is damaged: expected {} at \"{}\"", expected, excerpt(rest_));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    const bool found = rest_.starts_with(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) {
      damaged(fmt::format("'{}'", token));
    }
  }

  template <typename Item>
  void list(std::string_view close, const Item& item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) {
        expect(close);
        return;
      }
    }
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : (accept("\"") ? '"' : '\0');
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) {
      damaged("a string");
    }
    const std::string_view value = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return value;
  }

  std::string_view type() {
    if (accept("[")) {
      file_.refuse("it holds a structured array; save its bytes with array.view(numpy.uint8)");
    }
    return string();
  }

  bool boolean() {
    const bool value = accept("True");
    if (!value && !accept("False")) {
      damaged("True or False");
    }
    return value;
  }

  std::vector<std::size_t> tuple() {
    std::vector<std::size_t> values;
    expect("(");
    list(")", [&] {
      const char* begin = rest_.data();
      const auto [end, error] = std::from_chars(begin, begin + rest_.size(), values.emplace_back());
      if (error != std::errc()) {
        damaged("an extent");
      }
      rest_.remove_prefix(end - begin);
      accept("L");  // Python 2 marked long integers.
    });
    return values;
  }

  const TensorInput& file_;
  std::string_view rest_;
};

const TypeCode& type_code(const TensorInput& file, std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  // ml_dtypes and MLX give bfloat16 a byte order, which NumPy's own raw bytes never have.
  if (descr == "|V2") {
    file.refuse(
        "it holds raw pairs of bytes ('|V2'), of no known type; save "
        "array.view(ml_dtypes.bfloat16) if that is what they are, else array.view(numpy.uint16)");
  }
  const auto found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (found != kTypeCodes.end()) {
    return *found;
  }
  if (code == "f8" || code == "c16") {
    const bool is_real = code == "f8";
    file.refuse("it holds {}, which Metal does not have; save array.astype(numpy.{})",
                is_real ? "float64" : "complex128", is_real ? "float32" : "complex64");
  }
  file.refuse("its dtype '{}' is not a Metal type; save booleans, integers or floats",
              excerpt(descr));
}

void swap_bytes(std::span<std::byte> data, std::size_t width) {
  for (std::size_t offset = 0; offset < data.size(); offset += width) {
    std::ranges::reverse(data.subspan(offset, width));
  }
}

std::vector<std::byte> to_row_major(std::span<const std::byte> data,
                                    std::span<const std::size_t> shape, std::size_t width) {
  std::vector<std::size_t> strides(shape.size(), width);
  for (std::size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  std::vector<std::byte> result(data.size());
  std::vector<std::size_t> index(shape.size());
  std::size_t from = 0;
  for (std::size_t to = 0; to < result.size(); to += width) {
    std::memcpy(&result[to], &data[from], width);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) {
        break;
      }
      from -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return result;
}

void check_magic(TensorInput& file) {
  const std::string start = file.text(0, std::min(file.size(), kMagic.size()), "the signature");
  if (start.starts_with("PK")) {
    file.refuse("this is an .npz archive, not an .npy file; unzip it and name one of its arrays");
  }
  if (start != kMagic) {
    file.refuse("not an .npy file ({}); write one with numpy.save",
                start.empty() ? "it is empty" : "it does not start with \\x93NUMPY");
  }
}

}  // namespace

StoredTensor open_npy(const std::filesystem::path& path) {
  const auto input = std::make_shared<TensorInput>(path);
  TensorInput& file = *input;
  check_magic(file);
  const std::size_t version = file.integer(kMagic.size(), 1, "the version");
  if (version < 1 || version > 3) {
    file.refuse("unknown .npy version {}; versions 1 to 3 can be read", version);
  }
  const std::size_t length_offset = kMagic.size() + 2;
  const std::size_t length_width = version == 1 ? 2 : 4;
  const std::size_t length = file.integer(length_offset, length_width, "the header's length");
  if (length > kMaxHeaderBytes) {
    file.refuse("the header claims {} bytes; the limit is {}", length, kMaxHeaderBytes);
  }
  const std::string text = file.text(length_offset + length_width, length, "the header");
  const Header header = HeaderParser(file, text).parse();
  const TypeCode& code = type_code(file, header.descr);

  StoredTensor tensor{{.type = code.type, .shape = header.shape, .is_complex = code.is_complex}};
  if (code.is_complex) {
    tensor.form.shape.push_back(2);
  }
  const std::size_t width = size_of(code.type);
  const std::size_t start = length_offset + length_width + length;
  tensor.size = file.size_for(width, tensor.form.shape);
  file.require(start, tensor.size, "the array");
  if (const std::size_t extra = file.size() - start - tensor.size; extra != 0) {
    file.refuse("{} bytes follow the array; save one array in each file", extra);
  }
  tensor.read = [input, start, width, is_swapped = header.descr.starts_with('>')](
                    std::size_t offset, std::span<std::byte> into) {
    input->read(start + offset, into, "the array");
    if (is_swapped) {
      swap_bytes(into, width);
    }
  };
  if (header.fortran_order) {
    tensor.read = [data = to_row_major(tensor.whole().data, header.shape,
                                       code.is_complex ? 2 * width : width)](
                      std::size_t offset, std::span<std::byte> into) {
      std::ranges::copy(std::span(data).subspan(offset, into.size()), into.begin());
    };
  }
  return tensor;
}

HostTensor read_npy(const std::filesystem::path& path) { return open_npy(path).whole(); }

void write_npy(const std::filesystem::path& path, const HostTensor& tensor) {
  const std::string_view data = checked_data(tensor);
  const std::vector<std::size_t> shape = shape_in_file(tensor);
  std::string header = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
      size_of(tensor.type) == 1 ? '|' : '<',
      tensor.is_complex ? "c8" : std::ranges::find(kTypeCodes, tensor.type, &TypeCode::type)->code,
      fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  std::string prefix = std::string(kMagic) + std::string("\x01\x00\x00\x00", 4);
  // The format asks for data that starts on a multiple of 64 bytes.
  header.append(63 - (prefix.size() + header.size()) % 64, ' ').push_back('\n');
  prefix[8] = static_cast<char>(header.size() & 0xff);
  prefix[9] = static_cast<char>(header.size() >> 8);
  replace_file(path, std::to_array<std::string_view>({prefix, header, data}));
}

}  // namespace anymetal
