#include "nn/kernels.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "array/store.h"
#include "kernels/cache.h"
#include "support/fail.h"

namespace anymetal::nn {
namespace {

std::string text_of(std::string_view stem) {
  return kernels::embedded_text(nn_files(), "nn/", stem);
}

std::string source_of(std::initializer_list<std::string_view> files,
                      const std::vector<Setting>& settings) {
  std::string source = "#include <metal_stdlib>\nusing namespace metal;\n";
  for (const auto& [name, value] : settings) {
    if (const auto* type = std::get_if<DType>(&value)) {
      source += fmt::format("using {} = {};\n", name, msl_name_of(type->scalar));
    } else {
      source += fmt::format("constant constexpr uint {} = {};\n", name, std::get<1>(value));
    }
  }
  source += text_of("common");
  for (const std::string_view file : files) {
    source += text_of(file);
  }
  return source;
}

Size extent(std::int64_t x, std::int64_t y, std::int64_t z) {
  return {static_cast<std::uint64_t>(x), static_cast<std::uint64_t>(y),
          static_cast<std::uint64_t>(z)};
}

}  // namespace

Kernel kernel_for(const Device& device, std::initializer_list<std::string_view> files,
                  std::string_view name, const std::vector<Setting>& settings) {
  std::string key = "nn ";
  key += name;
  for (const std::string_view file : files) {
    key.append(" ").append(file);
  }
  for (const auto& [setting, value] : settings) {
    const auto* type = std::get_if<DType>(&value);
    key.append(" ").append(setting).append("=");
    key += type != nullptr ? std::string(name_of(*type)) : std::to_string(std::get<1>(value));
  }
  return kernels::Cache::of(device).kernel(key, name, [&] {
    // Masks are infinities, which the fast mode assumes away.
    return kernels::Source{source_of(files, settings), {.math_mode = MathMode::Relaxed}};
  });
}

bool suits_matrix_units(const Array& x) {
  const DeviceInfo& info = x.device().info();
  return !info.vector_lanes && size_of(x.dtype()) == 2 &&
         std::ranges::count(info.matmul_tiles, x.dtype().scalar, &MatmulTile::type) > 0;
}

Launch groups(std::int64_t threads, std::int64_t x, std::int64_t y, std::int64_t z) {
  return {.groups = extent(x, y, z), .threadgroup = extent(threads, 1, 1)};
}

Launch grid(std::int64_t x, std::int64_t y, std::int64_t z) {
  return {.grid = extent(x, y, z), .threadgroup = {128}};
}

std::int64_t run_length(const Array& x, std::int64_t width) {
  // A GPU wants 16 bytes from each thread, and a CPU wants its lanes side by side.
  const auto widest = static_cast<std::int64_t>(16 / size_of(x.dtype()));
  return x.device().info().vector_lanes ? 1 : std::gcd(width, widest);
}

std::int64_t sums_in_registers(const Device& device) {
  return device.info().many_registers ? 8 : 2;
}

Array empty_like(const Array& like, const Shape& shape, std::optional<DType> dtype) {
  return empty(shape, {.dtype = dtype.value_or(like.dtype()), .device = like.device()});
}

Array aligned(const Array& x) {
  const Array dense = contiguous(x);
  const bool is_aligned =
      array::store_of(dense).is_aligned && dense.offset() * size_of(dense.dtype()) % 16 == 0;
  return is_aligned ? dense : copy(dense);
}

Value input_or_null(const OptionalArray& x) { return x ? Value(x->input()) : Value(nullptr); }

}  // namespace anymetal::nn
