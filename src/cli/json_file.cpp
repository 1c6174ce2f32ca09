#include "cli/json_file.h"

#include <fstream>
#include <set>
#include <system_error>

#include "support/fail.h"

namespace anymetal::cli {
namespace {

constexpr std::size_t kMaxBytes = 1 << 20;
constexpr int kMaxDepth = 64;

std::string read_text(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string text(kMaxBytes + 1, '\0');
  stream.read(text.data(), std::ssize(text));
  if (stream.gcount() == 0 && !stream.eof()) {
    fail("{}", std::generic_category().message(errno));
  }
  text.resize(stream.gcount());
  if (text.size() > kMaxBytes) {
    fail("the file is over the limit of {} bytes; put arrays in .npy files", kMaxBytes);
  }
  return text;
}

/// JSON starts with an ASCII character, so UTF-16 shows by its mark or by a zero byte.
std::optional<std::u16string> as_utf16(std::string_view text) {
  const bool is_big = text.starts_with("\xfe\xff") || text.starts_with('\0');
  if (text.size() < 2 || !(is_big || text.starts_with("\xff\xfe") || text[1] == '\0')) {
    return std::nullopt;
  }
  std::u16string units;
  for (std::size_t i = 0; i + 1 < text.size(); i += 2) {
    units += static_cast<char16_t>(static_cast<unsigned char>(text[is_big ? i : i + 1]) << 8 |
                                   static_cast<unsigned char>(text[is_big ? i + 1 : i]));
  }
  return units;
}

}  // namespace

Json read_json(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMaxDepth) {
      fail("the JSON nests more than {} deep", kMaxDepth);
    }
    if (event == Json::parse_event_t::object_start) {
      keys.emplace_back();
    } else if (event == Json::parse_event_t::object_end) {
      keys.pop_back();
    } else if (event == Json::parse_event_t::key && !keys.back().insert(parsed).second) {
      fail("the key {} is given twice", parsed.dump());
    }
    return true;
  };
  try {
    const std::optional<std::u16string> wide = as_utf16(text);
    return wide ? Json::parse(*wide, check, true, true) : Json::parse(text, check, true, true);
  } catch (const Json::exception& error) {
    // Its message starts with a code in brackets.
    const std::string_view message = error.what();
    fail("not valid JSON: {}", message.substr(message.find("] ") + 2));
  }
}

}  // namespace anymetal::cli
