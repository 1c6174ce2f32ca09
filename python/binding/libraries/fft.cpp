#include "anymetal/fft.h"

#include "binding/array/array.h"

namespace anymetal::python {
namespace {

using std::optional;

constexpr Spellings<fft::Norm, 3> kNorms{"norm", {"backward", "ortho", "forward"}};

fft::Norm norm_from(const optional<std::string_view>& name) {
  return name ? kNorms(*name) : fft::Norm::Backward;
}

}  // namespace

void bind_fft(nb::module_& /*core*/) {
  auto module = nb::borrow<nb::module_>(PyImport_AddModule("anymetal._fft"));
  for (const auto& [name, function] : {std::pair("fft", &fft::fft),
                                       {"ifft", &fft::ifft},
                                       {"rfft", &fft::rfft},
                                       {"irfft", &fft::irfft},
                                       {"hfft", &fft::hfft},
                                       {"ihfft", &fft::ihfft}}) {
    module.def(
        name,
        [function](const Array& x, optional<std::int64_t> n, int axis,
                   optional<std::string_view> norm) {
          return function(x, {n, axis, norm_from(norm)});
        },
        "x"_a, "n"_a.none(), "axis"_a, "norm"_a.none(), Unlocked());
  }
  for (const auto& [name, function] : {std::pair("fftn", &fft::fftn),
                                       {"ifftn", &fft::ifftn},
                                       {"rfftn", &fft::rfftn},
                                       {"irfftn", &fft::irfftn}}) {
    module.def(
        name,
        [function](const Array& x, const optional<Shape>& s, const optional<Shape>& axes,
                   optional<std::string_view> norm) {
          return function(x, {s, axes, norm_from(norm)});
        },
        "x"_a, "s"_a.none(), "axes"_a.none(), "norm"_a.none(), Unlocked());
  }
  for (const auto& [name, function] :
       {std::pair("fftfreq", &fft::fftfreq), {"rfftfreq", &fft::rfftfreq}}) {
    module.def(
        name,
        [function](std::int64_t n, double d, nb::handle dtype, nb::handle device) {
          const ArrayOptions options{dtype_from(dtype), device_from(device)};
          return unlocked([&] { return function(n, d, options); });
        },
        "n"_a, "d"_a, "dtype"_a.none(), "device"_a.none());
  }
  module.def("fftshift", fft::fftshift, "x"_a, "axes"_a.none(), Unlocked());
  module.def("ifftshift", fft::ifftshift, "x"_a, "axes"_a.none(), Unlocked());
}

}  // namespace anymetal::python
