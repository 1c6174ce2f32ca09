#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace anymetal::cli {

/// Markup. Strings enter it only as arguments of `add`, which escapes them, so that they stay text
/// both between tags and within quoted attributes.
class Html {
 public:
  template <typename... Args>
  void add(const char* markup, const Args&... args) {
    text_ += fmt::format(fmt::runtime(markup), safe(args)...);
  }

  const std::string& text() const { return text_; }

 private:
  template <typename T>
  static auto safe(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else if constexpr (std::is_same_v<T, Html>) {
      return value.text_;
    } else {
      return escaped(value);
    }
  }

  static std::string escaped(std::string_view text) {
    std::string result;
    for (const char c : text) {
      if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
        result += fmt::format("&#{};", static_cast<int>(c));
      } else {
        result += c;
      }
    }
    return result;
  }

  std::string text_;
};

struct Page;

Html timeline_of(const Page& page);

/// The id of the row that shows each location of each finding; empty where there is none.
using Anchors = std::vector<std::vector<std::string>>;

/// The sources, with their costs and findings.
Html listings_of(const Page& page, Anchors& anchors);

}  // namespace anymetal::cli
