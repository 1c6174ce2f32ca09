#include <bit>
#include <stdexcept>

#include "support.h"

namespace NS {
namespace {

using anymetal::metal_cpp::is_nil;
using anymetal::metal_cpp::pooled;
using anymetal::metal_cpp::string_of;

std::string to_utf8(std::string_view bytes, StringEncoding encoding) {
  if (encoding != ISOLatin1StringEncoding) {
    return std::string(bytes);
  }
  std::string text;
  for (const unsigned char c : bytes) {
    if (c >= 0x80) {
      text += static_cast<char>(0xc0 | c >> 6);
    }
    text += static_cast<char>(c >= 0x80 ? 0x80 | (c & 0x3f) : c);
  }
  return text;
}

std::u16string to_utf16(std::string_view utf8) {
  std::u16string units;
  for (std::size_t i = 0; i < utf8.size();) {
    const auto lead = static_cast<unsigned char>(utf8[i++]);
    const int ones = std::countl_one(lead);
    char32_t point = lead & (0x7f >> ones);
    for (int left = ones - 1; left > 0 && i < utf8.size(); --left) {
      point = point << 6 | (utf8[i++] & 0x3f);
    }
    if (point >= 0x10000) {
      units += static_cast<char16_t>(0xd7c0 + (point >> 10));
      point = 0xdc00 + (point & 0x3ff);
    }
    units += static_cast<char16_t>(point);
  }
  return units;
}

}  // namespace

String* String::init(const char* text, StringEncoding encoding) {
  utf8_ = to_utf8(text != nullptr ? text : "", encoding);
  return this;
}

String* String::init(void* bytes, UInteger length, StringEncoding encoding, bool freeBuffer) {
  utf8_ = to_utf8({static_cast<const char*>(bytes), length}, encoding);
  if (freeBuffer) {
    std::free(bytes);
  }
  return this;
}

UInteger String::length() const { return is_nil(this) ? 0 : to_utf16(utf8_).size(); }

unichar String::character(UInteger index) const { return to_utf16(utf8_).at(index); }

const char* String::utf8String() const { return is_nil(this) ? nullptr : utf8_.c_str(); }

String* String::stringByAppendingString(const String* other) const {
  return pooled(string_of(utf8_ + other->utf8_));
}

UInteger String::hash_value() const { return std::hash<std::string>()(utf8_); }

bool String::equals(const Object& other) const {
  const auto* string = dynamic_cast<const String*>(&other);
  return string != nullptr && string->utf8_ == utf8_;
}

String* String::describe() const { return const_cast<String*>(this); }

}  // namespace NS

NS::SharedPtr<NS::String> anymetal::metal_cpp::string_of(std::string_view text) {
  return NS::TransferPtr(NS::String::alloc()->init(const_cast<char*>(text.data()), text.size(),
                                                   NS::UTF8StringEncoding, false));
}
