#include "anymetal/resource_ids.h"
#include "binding/values/dlpack.h"
#include "binding/values/reader.h"
#include "binding/values/records.h"

namespace anymetal::python {

ANYMETAL_FIELDS(TextureUsage, read, write, render, other_formats, atomic)
ANYMETAL_FIELDS(TextureDescriptor, type, format, size, layers, levels, samples, storage,
                is_memoryless, usage, swizzles)
ANYMETAL_FIELDS(TextureView, format, type, first_level, levels, first_slice, slices, swizzles)
ANYMETAL_FIELDS(TextureRegion, level, slice, origin, size)
ANYMETAL_FIELDS(TexelRows, row, image, aspect)
ANYMETAL_FIELDS(Sampler, min_filter, mag_filter, mip_filter, address, border, compare,
                is_normalized, min_lod, max_lod, max_anisotropy)

namespace {

constexpr Spellings<FormatInfo::Numbers, 7> kNumbers = {
    "numbers", {"unorm", "snorm", "srgb", "float", "sharedExponent", "uint", "sint"}};

template <typename T>
T from_python(nb::handle from, std::string_view what) {
  return Reader().get<T>(from, what);
}

nb::list formats() {
  nb::list all;
  for (const FormatInfo& format : pixel_formats()) {
    const auto& bits = format.bits;
    all.append(record("PixelFormat", format.name, static_cast<int>(format.format),
                      kNumbers(format.numbers), nb::make_tuple(bits[0], bits[1], bits[2], bits[3]),
                      format.size, format.block, format.has_depth(), format.has_stencil()));
  }
  return all;
}

Texture make_texture(const Device& device, nb::handle fields, nb::handle memory,
                     std::optional<std::size_t> row) {
  const auto descriptor = from_python<TextureDescriptor>(fields, "the texture");
  const Buffer buffer = memory.is_none() ? Buffer() : from_python<Buffer>(memory, "buffer");
  return unlocked([&] {
    return buffer ? device.texture(descriptor, buffer, row) : device.texture(descriptor);
  });
}

/// `place` has the fields of both a region and its rows.
void transfer(const Texture& texture, nb::handle memory, nb::handle place, bool to_host) {
  const ForeignArray array = ForeignArray::expect(memory, "the texels");
  const std::span bytes(static_cast<std::byte*>(array.host().data), array.length());
  const auto region = from_python<TextureRegion>(place, "the region");
  const auto rows = from_python<TexelRows>(place, "the rows");
  order_after_producers();
  unlocked(
      [&] { to_host ? texture.read(bytes, region, rows) : texture.write(bytes, region, rows); });
}

void copy(CommandBuffer& commands, nb::handle from, nb::handle source, nb::handle to,
          nb::handle target) {
  const auto with = [](nb::handle resource, nb::handle place, auto next) {
    if (nb::isinstance<Texture>(resource)) {
      next(nb::cast<Texture>(resource), from_python<TextureRegion>(place, "the region"));
    } else {
      next(from_python<Buffer>(resource, "what is copied, if it is no Texture,"),
           from_python<TexelRows>(place, "the rows"));
    }
  };
  with(from, source, [&](const auto& a, const auto& in_a) {
    with(to, target, [&](const auto& b, const auto& in_b) {
      if constexpr (requires { commands.copy(a, in_a, b, in_b); }) {
        const WithoutGil released;
        commands.copy(a, in_a, b, in_b);
      } else {
        fail<BindingError>("two buffers have no texels to copy; use `copy`");
      }
    });
  });
}

void bind_texture(nb::module_& module) {
  using Self = const Texture&;
  nb::class_<Texture>(module, "Texture")
      .def(nb::init<Self>())
      .def(
          "__eq__", [](Self a, Self b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](Self self) { return reinterpret_cast<Py_ssize_t>(&self.descriptor()); })
      .def_prop_ro("device", &Texture::device)
      .def_prop_ro("type", [](Self self) { return spelling_of(self.descriptor().type); })
      .def_prop_ro("format", [](Self self) { return info_of(self.descriptor().format).name; })
      .def_prop_ro("layers", [](Self self) { return self.descriptor().layers; })
      .def_prop_ro("slices", &Texture::slices)
      .def_prop_ro("levels", [](Self self) { return self.descriptor().levels; })
      .def_prop_ro("samples", [](Self self) { return self.descriptor().samples; })
      .def_prop_ro("storage",
                   [](Self self) {
                     return self.descriptor().is_memoryless ? "memoryless"
                                                            : kStorage(self.descriptor().storage);
                   })
      .def_prop_ro("id", &Texture::id)
      .def_prop_rw("label", &Texture::label, &Texture::set_label)
      .def(
          "size_at",
          [](Self self, nb::handle level) {
            const Size size = self.size(from_python<std::uint32_t>(level, "level"));
            return nb::make_tuple(size.x, size.y, size.z);
          },
          "level"_a)
      .def("_view",
           [](Self self, nb::handle fields) {
             const auto view = from_python<TextureView>(fields, "the view");
             return unlocked([&] { return self.view(view); });
           })
      .def("_transfer", transfer);
}

}  // namespace

void bind_textures(nb::module_& module) {
  bind_texture(module);
  nb::class_<Sampler>(module, "Sampler")
      .def("__init__",
           [](Sampler* self, nb::handle fields) {
             const auto sampler = from_python<Sampler>(fields, "the sampler");
             sampler.id();
             new (self) Sampler(sampler);
           })
      .def_prop_ro("id", &Sampler::id)
      .def(
          "id_on", [](const Sampler& self, const Device& device) { return id_on(device, self); },
          "device"_a);
  module.def("pixel_formats", formats);
  module.def("_texture", make_texture, "device"_a, "fields"_a, "buffer"_a.none(), "row"_a.none());
  module.def("_copy_texels", copy);
  define_in_python<Device>("texture", "anymetal.textures", "make_texture");
  define_in_python<CommandBuffer>("copy_texels", "anymetal.textures", "copy_texels");
}

}  // namespace anymetal::python
