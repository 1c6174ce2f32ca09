#include "cli/launch/expectation.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "anymetal/parity.h"
#include "cli/images/conversion.h"
#include "cli/images/prepared_draw.h"
#include "cli/images/texture_source.h"
#include "support/fail.h"
#include "support/png/png_file.h"

namespace anymetal::cli {
namespace {

std::size_t count_in(const HostTensor& tensor) { return tensor.data.size() / size_of(tensor.type); }

template <typename Number>
std::vector<Number> numbers_of(const HostTensor& tensor, Number (*at)(DataType, const std::byte*)) {
  std::vector<Number> numbers(count_in(tensor));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = at(tensor.type, &tensor.data[i * size_of(tensor.type)]);
  }
  return numbers;
}

void append_numbers(const Json& value, HostTensor& to) {
  if (value.is_array()) {
    std::ranges::for_each(value, [&](const Json& item) { append_numbers(item, to); });
    return;
  }
  const Json number = value.is_boolean() ? Json(value.get<bool>() ? 1 : 0) : value;
  if (!number.is_number()) {
    fail("{} is no number", value.dump());
  }
  const auto append = [&](auto one) {
    const auto bytes = std::as_bytes(std::span(&one, 1));
    to.data.insert(to.data.end(), bytes.begin(), bytes.end());
  };
  if (to.type == DataType::Float32) {
    append(number.get<float>());
  } else if (number.is_number_integer()) {
    append(number.get<std::int64_t>());
  } else {
    fail("it holds integers, and {} is expected", number.dump());
  }
}

HostTensor spelled_out(const Json& value, const HostTensor& like) {
  HostTensor tensor = {is_floating_point(like.type) ? DataType::Float32 : DataType::Int64};
  for (std::size_t i = 0; i < (value.is_array() ? 1 : count_in(like)); ++i) {
    append_numbers(value, tensor);
  }
  return tensor;
}

void check_alike(const HostTensor& actual, const HostTensor& expected) {
  const auto axes = [](std::vector<std::size_t> shape) {
    std::erase(shape, 1);
    return shape;
  };
  if (count_in(actual) != count_in(expected)) {
    fail("it has {}, and {} are expected", count_of(count_in(actual), "element"),
         count_in(expected));
  }
  if (axes(actual.shape).size() > 1 && axes(expected.shape).size() > 1 &&
      axes(actual.shape) != axes(expected.shape)) {
    fail("its shape is {}, and {} is expected", fmt::join(actual.shape, "x"),
         fmt::join(expected.shape, "x"));
  }
  if (!is_floating_point(actual.type) && is_floating_point(expected.type)) {
    fail("it holds {}, and {} is expected", name_of(actual.type), name_of(expected.type));
  }
}

/// A fixed absolute tolerance would pass zeros for an array of tiny values, and one from the
/// largest value would pass anything beside one huge value.
double typical_size(std::vector<float> values) {
  std::erase_if(values, [](float value) { return value == 0 || !std::isfinite(value); });
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::ranges::nth_element(values, middle, {}, [](float value) { return std::abs(value); });
  return values.empty() ? 0 : std::abs(*middle);
}

template <typename Number>
Comparison compare_all(const std::vector<Number>& actual, const std::vector<Number>& expected,
                       const Tolerance& tolerance) {
  return compare(HostArray::of(std::span(actual)), HostArray::of(std::span(expected)), tolerance);
}

}  // namespace

std::optional<std::string> Expectation::difference_in(const PreparedLaunch& launch) const try {
  const auto found = launch.arrays().find(
      name == "image" && !launch.arrays().contains(name) ? kTargetName : launch.name_of(name));
  if (found == launch.arrays().end()) {
    std::vector<std::string> names;
    for (const auto& [each, array] : launch.arrays()) {
      names.push_back(each);
    }
    fail("no array has that name; the arrays are: {}", fmt::join(names, ", "));
  }
  const DeviceArray& array = found->second;
  const bool is_image = value.is_string() && extension_of(value.get<std::string>()) == ".png";
  if (is_image && !array.texture) {
    fail("it is no texture, and an image is expected");
  }
  if (is_image) {
    check_is_image(array.texture, name);
  }
  HostTensor actual = is_image ? image_of(array.texture) : array.read();
  // Raw bytes take the parameter's type, or else that of the other side.
  std::optional<DataType> type = array.buffer.type();
  if (const Type* declared = type_at(launch.kernel().signature(), found->first);
      !type && declared != nullptr &&
      (declared->kind == Type::Kind::Scalar || declared->kind == Type::Kind::Vector)) {
    type = actual.type = declared->scalar;
  }
  HostTensor expected;
  if (is_image) {
    expected = read_png(value.get<std::string>());
  } else if (value.is_string()) {
    const DeviceArray stored = load_array(launch.kernel().device(), name, value);
    expected = stored.read();
    expected.type = stored.buffer.type().value_or(actual.type);
    actual.type = type.value_or(expected.type);
  } else {
    expected = spelled_out(value, actual);
  }
  check_alike(actual, expected);
  Comparison comparison;
  if (is_floating_point(actual.type) || (array.texture && size_of(actual.type) <= 2)) {
    const std::vector<float> wanted = numbers_of(expected, float_at);
    const double usual = actual.type == DataType::Float32    ? 1e-5
                         : actual.type == DataType::Float16  ? 2e-3
                         : actual.type == DataType::BFloat16 ? 1.6e-2
                                                             : 0;
    const double relative = rtol.value_or(usual);
    comparison =
        compare_all(numbers_of(actual, float_at), wanted,
                    {atol.value_or(is_image ? 1 : relative * typical_size(wanted)), relative});
  } else {
    comparison = compare_all(numbers_of(actual, integer_at), numbers_of(expected, integer_at), {});
  }
  comparison.name = found->first;
  comparison.device = launch.kernel().device().name();
  return comparison.mismatches == 0 ? std::nullopt : std::optional(comparison.report());
} catch (const Error& error) {
  fail("'{}' cannot be compared: {}", name, error.what());
}

}  // namespace anymetal::cli
