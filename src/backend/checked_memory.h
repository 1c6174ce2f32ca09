#pragma once

#include <cstddef>
#include <string>

namespace anymetal::backend {

/// What the Memory of a device that `finds_hazards` may also be. The names are for its findings.
class CheckedMemory {
 public:
  virtual ~CheckedMemory() = default;

  virtual void set_name(std::string name) = 0;

  /// Until something writes any of these bytes, a kernel that reads them through an address that it
  /// found in memory gets a warning. Only for memory that no command has yet.
  virtual void expect_write(std::size_t offset, std::size_t length, std::string name) = 0;

  /// The cause, if a pass has discarded some of these bytes; else empty.
  virtual std::string discarded_in(std::size_t offset, std::size_t length) const = 0;

  /// Such as "bytes 8 to 11 of buffer 'y'", if among these are `shortest` in a row that nothing has
  /// written; else empty.
  virtual std::string gap_in(std::size_t offset, std::size_t length,
                             std::size_t shortest) const = 0;
};

}  // namespace anymetal::backend
