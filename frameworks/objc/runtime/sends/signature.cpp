#include "runtime/sends/signature.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "runtime/lock.h"

namespace anymetal::objc {
namespace {

constexpr std::string_view kQualifiers = "rnNoORVA";
constexpr std::string_view kDigits = "0123456789";

bool is_any(char c, std::string_view choices) { return choices.find(c) != std::string_view::npos; }

std::string_view after(std::string_view text, std::string_view skipped) {
  return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
}

// Its qualifiers and pointers, then a letter or a bracketed whole.
std::string_view first_type(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty() && (is_any(rest[0], kQualifiers) || is_any(rest[0], "^j"))) {
    rest.remove_prefix(1);
  }
  rest.remove_prefix(rest.starts_with("@?") ? 1 : 0);
  for (int depth = 0; !rest.empty();) {
    depth += int{is_any(rest[0], "{[(")} - int{is_any(rest[0], "}])")};
    rest.remove_prefix(1);
    if (depth <= 0) {
      break;
    }
  }
  return text.substr(0, text.size() - rest.size());
}

std::vector<std::string> split(std::string_view encoding) {
  std::vector<std::string> types;
  while (!encoding.empty()) {
    types.emplace_back(first_type(encoding));
    encoding = after(encoding.substr(types.back().size()), kDigits);
  }
  return types;
}

}  // namespace

Signature::Signature(std::string_view encoding) : types_(split(encoding)) {
  NS::detail::keep_for_ever(this);
}

Signature& Signature::of(std::string_view encoding) {
  const Lock lock = lock_runtime();
  Signature*& signature = lasting<std::map<std::string, Signature*>>()[std::string(encoding)];
  if (signature == nullptr) {
    signature = new Signature(encoding);
  }
  return *signature;
}

ffi_type* Signature::layout_of(std::string_view type) {
  static constexpr std::pair<std::string_view, ffi_type*> kScalars[] = {
      {"v", &ffi_type_void},        {"c", &ffi_type_sint8},  {"CB", &ffi_type_uint8},
      {"s", &ffi_type_sint16},      {"S", &ffi_type_uint16}, {"il", &ffi_type_sint32},
      {"IL", &ffi_type_uint32},     {"q", &ffi_type_sint64}, {"Q", &ffi_type_uint64},
      {"f", &ffi_type_float},       {"d", &ffi_type_double}, {"D", &ffi_type_longdouble},
      {"@#:*^[", &ffi_type_pointer}};
  type = after(type, kQualifiers);
  for (const auto& [codes, layout] : kScalars) {
    if (!type.empty() && is_any(type[0], codes)) {
      return layout;
    }
  }
  const std::size_t equals = type.find('=');
  if (!type.starts_with('{') || equals == std::string_view::npos) {
    throw std::invalid_argument(fmt::format("an invocation cannot pass the type '{}'", type));
  }
  std::vector<ffi_type*>& fields = lists_.emplace_back();
  for (const std::string& field : split(type.substr(equals + 1, type.size() - equals - 2))) {
    std::size_t count = 1;
    std::string_view element = field;
    while (element.starts_with('[')) {
      count *= std::stoul(std::string(element.substr(1)));
      element = first_type(after(element.substr(1), kDigits));
    }
    fields.insert(fields.end(), count, layout_of(element));
  }
  fields.push_back(nullptr);
  return &structs_.emplace_back(ffi_type{.type = FFI_TYPE_STRUCT, .elements = fields.data()});
}

ffi_cif& Signature::convention() {
  std::call_once(is_prepared_, [&] {
    std::vector<ffi_type*>& all = lists_.emplace_back();
    for (const std::string& type : types_) {
      all.push_back(layout_of(type));
    }
    if (all.size() < 3 ||
        ffi_prep_cif(&convention_, FFI_DEFAULT_ABI, all.size() - 1, all[0], &all[1]) != FFI_OK) {
      throw std::invalid_argument(
          fmt::format("'{}' is not the signature of a method", fmt::join(types_, "")));
    }
  });
  return convention_;
}

}  // namespace anymetal::objc
