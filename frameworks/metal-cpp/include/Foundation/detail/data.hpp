#pragma once

#include <functional>
#include <vector>

#include "Foundation/detail/allocating.hpp"
#include "Foundation/detail/types.hpp"

namespace NS {

using DataReadingOptions = NS::UInteger;
enum : NS::UInteger {
  DataReadingMappedIfSafe = 1,
  DataReadingUncached = 2,
  DataReadingMappedAlways = 8,
};

using DataWritingOptions = NS::UInteger;
enum : NS::UInteger {
  DataWritingAtomic = 1,
  DataWritingWithoutOverwriting = 2,
};

/// Bytes in one piece. A subclass gives its own to `init` or `initWithBytesNoCopy`.
class ANYMETAL_NS_API Data : public Copying<Data> {
 public:
  using Deallocator = std::function<void(void* bytes, UInteger length)>;

  Data() = default;
  Data(const Data& other);

  static Data* data(const void* bytes, UInteger length) {
    return alloc()->init(bytes, length)->autorelease();
  }

  using Copying::init;
  Data* init(const void* bytes, UInteger length);
  Data* init(const Data* other) { return init(other->bytes(), other->length()); }
  /// The deallocator, which may be empty, is called when the bytes are no longer needed. Mutable
  /// data copies them at once.
  Data* initWithBytesNoCopy(void* bytes, UInteger length, const Deallocator& deallocator);
  Data* initWithAllocation(void* bytes, UInteger length, bool freeWhenDone);
  Data* initWithContentsOfFile(const String* path, DataReadingOptions options = 0,
                               Error** error = nullptr);
  Data* initWithContentsOfURL(const URL* url, DataReadingOptions options = 0,
                              Error** error = nullptr);

  MutableData* mutableCopy() const;

  const void* bytes() const;
  /// metal-cpp has it here, though only mutable data may be written.
  void* mutableBytes() const { return const_cast<void*>(bytes()); }
  UInteger length() const;
  /// Whether the bytes are the program's own, which may well go on past the length.
  bool isBorrowed() const { return borrowed_ != nullptr && !deallocator_; }

  /// At most `length` bytes.
  void getBytes(void* buffer, UInteger length) const;
  void getBytes(void* buffer, Range range) const;
  Data* subdata(Range range) const;
  bool isEqualToData(const Data* other) const { return isEqual(other); }

  bool writeToFile(const String* path, DataWritingOptions options, Error** error) const;
  bool writeToURL(const URL* url, DataWritingOptions options, Error** error) const;

 protected:
  ~Data() override;

 private:
  friend class MutableData;

  UInteger hash_value() const override;
  bool equals(const Object& other) const override;
  String* describe() const override;

  std::vector<char> owned_;
  void* borrowed_ = nullptr;
  UInteger borrowed_length_ = 0;
  Deallocator deallocator_;
};

/// New bytes are zero.
class ANYMETAL_NS_API MutableData : public Allocating<MutableData, Data> {
 public:
  MutableData* initWithLength(UInteger length);
  /// Up to this length the bytes stay where they are.
  MutableData* initWithCapacity(UInteger capacity);

  void setLength(UInteger length);
  void increaseLengthBy(UInteger more);
  /// The range may run past the end, though not start there. Null stands for zeros.
  void replaceBytesInRange(Range range, const void* bytes, UInteger length);
  void resetBytesInRange(Range range) { replaceBytesInRange(range, nullptr, range.length); }
  void appendBytes(const void* bytes, UInteger length) {
    replaceBytesInRange({this->length(), 0}, bytes, length);
  }
  void appendData(const Data* other) { appendBytes(other->bytes(), other->length()); }
  void setData(const Data* other) {
    replaceBytesInRange({0, length()}, other->bytes(), other->length());
  }
};

}  // namespace NS
