#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <string>
#include <string_view>

namespace anymetal {

/// A new folder that goes when this does.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directory(folder_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::filesystem::path operator/(std::string_view name) const { return folder_ / name; }

  std::filesystem::path write(std::string_view name, std::string_view bytes) const {
    std::filesystem::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
    return folder_ / name;
  }

 private:
  std::filesystem::path folder_ = std::filesystem::temp_directory_path() /
                                  ("anymetal-test-" + std::to_string(std::random_device()()));
};

/// Sets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) {
      old_ = old;
    }
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

/// Expects the expression to throw that type, with a message that has each of the texts in it.
#define EXPECT_REFUSED(expression, Type, ...) \
  EXPECT_THAT([&] { (void)(expression); }, ::anymetal::throws_with<Type>({__VA_ARGS__}))

template <typename E>
auto throws_with(std::initializer_list<std::string> texts) {
  std::vector<testing::Matcher<std::string>> parts;
  for (const std::string& text : texts) {
    parts.emplace_back(testing::HasSubstr(text));
  }
  return testing::ThrowsMessage<E>(testing::AllOfArray(parts));
}

}  // namespace anymetal
