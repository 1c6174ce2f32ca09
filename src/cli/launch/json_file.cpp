#include "cli/launch/json_file.h"

#include <set>

#include "support/fail.h"
#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

constexpr std::size_t kMaxBytes = 1 << 20;
constexpr int kMaxDepth = 64;
constexpr std::size_t kMaxKeys = 4096;

// A pass of its own, which builds nothing: with a callback, building takes quadratic time.
void check_keys_and_depth(std::string_view text) {
  std::vector<std::set<std::string>> keys(kMaxDepth + 2);
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMaxDepth) {
      fail("the JSON nests more than {} deep", kMaxDepth);
    }
    if (event == Json::parse_event_t::object_start) {
      keys[depth + 1].clear();
    } else if (event == Json::parse_event_t::key && !keys[depth].insert(parsed).second) {
      fail("the key {} is given twice", parsed.dump());
    } else if (keys[depth].size() > kMaxKeys) {
      fail("an object has more than the limit of {} keys", kMaxKeys);
    }
    return false;
  };
  std::ignore = Json::parse(text, check, true, true);
}

}  // namespace

Json parse_json(std::string_view text) {
  try {
    check_keys_and_depth(text);
    return Json::parse(text, nullptr, true, true);
  } catch (const Json::exception& error) {
    // Its message starts with a code in brackets.
    const std::string_view message = error.what();
    // Python writes these two, though JSON has neither.
    const bool is_special = message.ends_with("N'") || message.ends_with("I'");
    fail("not valid JSON: {}{}", message.substr(message.find("] ") + 2),
         is_special ? R"(; write NaN and Infinity as "nan" and "inf")" : "");
  }
}

std::string read_json_text(const std::filesystem::path& path) {
  try {
    return decode_text(read_file(path, kMaxBytes));
  } catch (const LimitError& error) {
    fail<LimitError>("{}; put arrays in .npy files", error.what());
  }
}

}  // namespace anymetal::cli
