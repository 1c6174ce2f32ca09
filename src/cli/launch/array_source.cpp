#include "cli/launch/array_source.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "cli/flags.h"
#include "support/fail.h"
#include "support/files/files.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSafetensors = ".safetensors";
constexpr std::string_view kNamedTensor = ".safetensors:";

DeviceArray upload(const Device& device, HostTensor tensor) {
  const HostArray array{
      .data = tensor.data.data(), .length = tensor.data.size(), .type = tensor.type};
  return {device.buffer(array, fastest_storage(device)), tensor.shape};
}

DeviceArray upload_raw(const Device& device, const fs::path& path) {
  std::string bytes = read_file(path, device.info().memory);
  const HostArray array{.data = bytes.data(), .length = bytes.size()};
  return {device.buffer(array, fastest_storage(device)), {bytes.size()}};
}

/// The values that `ones` or `random` draws from, which every type holds exactly.
std::vector<std::byte> palette(bool is_random, DataType type) {
  const Type scalar{.kind = Type::Kind::Scalar,
                    .name = std::string(msl_name_of(type)),
                    .size = size_of(type),
                    .alignment = size_of(type),
                    .scalar = type};
  std::vector<std::byte> values;
  for (int i = 0; i < 256; ++i) {
    const int whole = is_random ? i % (type == DataType::Bool ? 2 : 128) : 1;
    const Value value = is_random && is_floating_point(type) ? Value(i / 128.0 - 1) : Value(whole);
    std::ranges::copy(pack(value, scalar), std::back_inserter(values));
  }
  return values;
}

DeviceArray generate(const Device& device, const std::string& name, const std::string& text) {
  const std::vector<std::string> parts = CLI::detail::split(text, ':');
  if (parts.size() != 3) {
    fail<UsageError>("'{}' needs a type and a shape, as in {}:float32:64x32", text, parts[0]);
  }
  const std::optional<DataType> type = data_type_named(parts[1]);
  if (!type) {
    fail<UsageError>(
        "'{}' is not a Metal type; use float32, float16, bfloat16, bool, or int8 to uint64",
        parts[1]);
  }
  if (grouped_number(parts[2])) {
    refuse_as_ambiguous(parts[2], "a shape");
  }
  const std::vector<std::size_t> shape = extents_from(parts[2], "a shape");
  const std::size_t width = size_of(*type);
  std::size_t length = width;
  for (const std::size_t extent : shape) {
    if (__builtin_mul_overflow(length, extent, &length)) {
      fail<LimitError>("'{}' is too large for any machine", text);
    }
  }
  const Buffer buffer = device.buffer(length, fastest_storage(device)).as(type);
  if (parts[0] != "zeros") {
    const std::vector<std::byte> values = palette(parts[0] == "random", *type);
    std::seed_seq seed(name.begin(), name.end());
    std::mt19937 random(seed);
    std::vector<std::byte> data(length);
    for (std::size_t offset = 0; offset < length; offset += width) {
      std::memcpy(&data[offset], &values[random() % 256 * width], width);
    }
    buffer.write(data);
  }
  return {buffer, shape};
}

float half_value(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<float>(bits & 1023);
  float magnitude = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) {
    magnitude = fraction == 0 ? INFINITY : NAN;
  }
  return (bits >> 15) != 0 ? -magnitude : magnitude;
}

std::string format_element(DataType type, const std::byte* element) {
  if (is_floating_point(type)) {
    return fmt::format("{:g}", float_at(type, element));
  }
  const std::int64_t integer = integer_at(type, element);
  return is_signed(type) ? std::to_string(integer)
                         : std::to_string(static_cast<std::uint64_t>(integer));
}

template <typename Copy>
void copy_slices(const DeviceArray& array, Copy copy) {
  if (!array.texture) {
    return;
  }
  CommandBuffer commands = array.texture.device().queue().commands();
  const std::size_t length = array.buffer.length() / array.texture.slices();
  for (std::uint32_t slice = 0; slice < array.texture.slices(); ++slice) {
    copy(commands, array.buffer.view(slice * length, length), slice);
  }
  commands.commit().wait();
}

}  // namespace

void DeviceArray::store() const {
  copy_slices(*this, [&](CommandBuffer& commands, const Buffer& bytes, std::uint32_t slice) {
    commands.copy(bytes, {}, texture, {.slice = slice});
  });
}

const Buffer& DeviceArray::fetch() const {
  copy_slices(*this, [&](CommandBuffer& commands, const Buffer& bytes, std::uint32_t slice) {
    commands.copy(texture, {.slice = slice}, bytes, {});
  });
  return buffer;
}

HostTensor DeviceArray::read() const {
  return {buffer.type().value_or(DataType::UInt8), shape, fetch().read<std::byte>()};
}

Storage fastest_storage(const Device& device) {
  return device.info().unified_memory ? Storage::Shared : Storage::Private;
}

std::string extension_of(const fs::path& path) {
  return CLI::detail::to_lower(path.extension().string());
}

std::pair<fs::path, std::optional<std::string>> split_tensor_name(const std::string& text) {
  const std::size_t found = CLI::detail::to_lower(text).rfind(kNamedTensor);
  if (found == std::string::npos) {
    return {text, std::nullopt};
  }
  return {text.substr(0, found + kSafetensors.size()), text.substr(found + kNamedTensor.size())};
}

std::optional<FileView> file_view_from(const std::string& text) {
  const std::size_t at = text.rfind('@');
  if (at == std::string::npos || extension_of(text.substr(0, at)) != ".bin" ||
      text.find_first_not_of("0123456789:", at + 1) != std::string::npos) {
    return std::nullopt;
  }
  std::vector<std::size_t> numbers;
  for (const std::string& part : CLI::detail::split(text.substr(at + 1), ':')) {
    numbers.push_back(extents_from(part, "an offset").front());
  }
  if (numbers.size() != 1 && numbers.size() != 3) {
    fail<UsageError>("'{}' needs @OFFSET or @BEGIN:OFFSET:END after the file", text);
  }
  return numbers.size() == 1 ? FileView{.file = text.substr(0, at), .offset = numbers[0]}
                             : FileView{text.substr(0, at), numbers[0], numbers[1], numbers[2]};
}

bool names_array_file(const std::string& text) {
  const std::string extension = extension_of(text);
  return extension == ".npy" || extension == ".npz" || extension == ".bin" ||
         extension == kSafetensors || split_tensor_name(text).second || file_view_from(text);
}

DeviceArray load_array(const Device& device, const std::string& name, const std::string& text) {
  if (const auto [file, tensor] = split_tensor_name(text); tensor) {
    return upload(device, read_safetensor(file, tensor));
  }
  if (extension_of(text) == ".bin") {
    return upload_raw(device, text);
  }
  if (names_array_file(text)) {
    return upload(device,
                  extension_of(text) == kSafetensors ? read_safetensor(text) : read_npy(text));
  }
  const std::string head = text.substr(0, text.find(':'));
  if (head != "zeros" && head != "ones" && head != "random") {
    fail<UsageError>(
        "'{}' cannot be '{}'; give a number, a list such as 1,2,3, a .npy, .safetensors or .bin "
        "file, or zeros:TYPE:SHAPE",
        name, text);
  }
  return generate(device, name, text);
}

std::int64_t integer_at(DataType type, const std::byte* element) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, element, size_of(type));
  const std::size_t unused = is_signed(type) ? 64 - 8 * size_of(type) : 0;
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

float float_at(DataType type, const std::byte* element) {
  const std::int64_t bits = integer_at(type, element);
  if (!is_floating_point(type)) {
    return static_cast<float>(bits);
  }
  return type == DataType::Float16
             ? half_value(bits & 0xFFFF)
             : std::bit_cast<float>(static_cast<std::uint32_t>(bits) << (32 - 8 * size_of(type)));
}

std::string preview(const DeviceArray& array) {
  constexpr std::size_t kShown = 8;
  const DataType type = array.buffer.type().value_or(DataType::UInt8);
  std::vector<std::byte> start(std::min(array.buffer.length(), kShown * size_of(type)));
  array.fetch().read(start);
  std::string text = fmt::format("{}[{}]", name_of(type), fmt::join(array.shape, ", "));
  for (std::size_t offset = 0; offset < start.size(); offset += size_of(type)) {
    text += " " + format_element(type, &start[offset]);
  }
  return start.size() < array.buffer.length() ? text + " ..." : text;
}

}  // namespace anymetal::cli
