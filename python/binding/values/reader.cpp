#include "binding/values/reader.h"

namespace anymetal::python {

nb::object Reader::field_of(nb::handle from, std::string_view name) const {
  const nb::str key(name.data(), name.size());
  if (nb::isinstance<nb::dict>(from)) {
    return from.attr("get")(key);
  }
  if (!nb::hasattr(from, "__dataclass_fields__")) {
    refuse(from, "one of anymetal's classes for it");
  }
  return nb::getattr(from, key, nb::none());
}

std::string_view Reader::text_of(nb::handle from) const {
  std::string_view text;
  if (!nb::try_cast(from, text)) {
    refuse(from, "a str");
  }
  return text;
}

void Reader::refuse(nb::handle from, std::string_view wanted) const {
  fail<BindingError>("{} must be {}, not {}", what_, wanted, nb::repr(from).c_str());
}

template <>
void Reader::read(nb::handle from, PixelFormat& to) {
  to = static_cast<PixelFormat>(nb::cast<int>(
      nb::module_::import_("anymetal.textures").attr("format_named")(from).attr("value")));
}

template <>
void Reader::read(nb::handle from, Storage& to) {
  to = kStorage(text_of(from));
}

template <>
void Reader::read(nb::handle from, Buffer& to) {
  if (!nb::isinstance<ShapedBuffer>(from)) {
    refuse(from, "a Buffer");
  }
  to = nb::cast<const ShapedBuffer&>(from).buffer;
}

template <>
void Reader::read(nb::handle from, Size& to) {
  to = size_from(from, what_);
}

template <>
void Reader::read(nb::handle from, std::vector<Argument>& to) {
  to = converter_.bindings(from[0], from[1]);
}

}  // namespace anymetal::python
