#pragma once

#include <llvm/ADT/BitVector.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/checked_memory.h"
#include "backend/host/memory.h"
#include "backend/sanitize/device/launch.h"
#include "backend/sanitize/device/written_bytes.h"
#include "backend/sanitize/pointer.h"
#include "backend/touches.h"
#include "support/process/mutex.h"

namespace anymetal::backend::sanitize {

/// A buffer. Its address is a pointer of pointer.h, which any kernel can follow while it lives.
class SanitizeMemory final : public Memory, public CheckedMemory {
 public:
  SanitizeMemory(std::size_t length, Storage storage);
  SanitizeMemory(void* borrowed, std::size_t length);
  SanitizeMemory(const SanitizeMemory&) = delete;
  SanitizeMemory& operator=(const SanitizeMemory&) = delete;
  ~SanitizeMemory() override;

  /// What the host does through the pointer is not seen, so all bytes count as written.
  std::byte* contents() const override;
  std::uint64_t address() const override { return pointer_to(id_); }

  void read(std::size_t offset, std::span<std::byte> to) const override;
  void write(std::size_t offset, std::span<const std::byte> from) override;
  void set_name(std::string name) override;
  void expect_write(std::size_t offset, std::size_t length, std::string name) override;

  std::byte* data() const { return data_; }
  std::size_t length() const { return length_; }

  std::string discarded_in(std::size_t offset, std::size_t length) const override;
  std::string gap_in(std::size_t offset, std::size_t length, std::size_t shortest) const override;

  /// Null once all bytes are written.
  WrittenBytes* written() const { return written_.is_complete() ? nullptr : &written_; }

  /// Says what to call the bytes that are left unwritten.
  void set_writer(std::string binding) const;

  /// Bytes that mean nothing until one of them is written. Undrawn ones count one by one.
  struct Unwritten {
    const std::byte* begin = nullptr;
    const std::byte* end = nullptr;
    std::string name;                ///< Of a new part; else of the attachment that it was.
    std::optional<Loss::Kind> loss;  ///< None for a new part.

    bool is_discarded() const { return loss && *loss != Loss::Kind::Feedback; }
  };

  void lose(Unwritten part) const;
  bool expects_writes() const;
  void note_write(const std::byte* first, std::size_t length) const;

  /// Returns whether these bytes are in a part that may be undrawn.
  bool note_undrawn(const std::byte* first, std::size_t length) const;

  /// The part that has some of these bytes.
  std::optional<Unwritten> unwritten_in(const std::byte* first, std::size_t length) const;

 private:
  struct Part : Unwritten {
    llvm::BitVector undrawn;

    /// Those of the bytes that it has, as offsets from its first.
    std::pair<std::size_t, std::size_t> among(const std::byte* first, std::size_t length) const {
      return {std::clamp(first, begin, end) - begin,
              std::clamp(first + length, begin, end) - begin};
    }
  };

  mutable Mutex mutex_;
  mutable std::vector<Part> unwritten_;
  host::Block block_;
  std::byte* data_;
  std::size_t length_;
  mutable WrittenBytes written_;
  mutable std::string writer_ = "a buffer";
  bool is_private_ = false;
  std::uint32_t id_;
};

/// The first byte of a view on the host.
inline std::byte* data_of(const View& view) {
  return static_cast<const SanitizeMemory*>(view.memory)->data() + view.offset;
}

/// What a pointer belongs to.
struct Object {
  /// Offset 0; of a thread variable, in thread 0.
  std::byte* data = nullptr;
  std::int64_t begin = 0;  ///< The offsets that are in bounds.
  std::int64_t end = 0;
  std::size_t thread_stride = 0;
  std::uint32_t id = 0;
  AddressSpace space = AddressSpace::Device;  ///< Device for every buffer.
  bool is_shadowed = false;                   ///< Whether its bits can be undefined.
  bool is_watched = false;                    ///< Whether accesses to it can conflict.
  bool is_read_only = false;
  bool is_found_by_address = false;
  const SanitizeMemory* unwritten = nullptr;  ///< Its memory, if that expects writes.
  WrittenBytes* written = nullptr;            ///< Of a buffer that is not yet written in full.
  std::string_view undefined_mask;
  std::string name;                ///< Such as "buffer 'x'".
  const Memory* memory = nullptr;  ///< Of a buffer.
  Touch* touched = nullptr;        ///< Where its accesses are noted for the runtime, if anywhere.
};

/// Any buffer of the process, as a kernel that has only its address sees it.
Object find_buffer(std::uint32_t id);

/// The objects that one dispatch can reach, and the memory of its variables.
class Objects {
 public:
  /// `is_alone` says that no other command may overlap this one.
  Objects(const SanitizePipeline& pipeline, std::span<const Argument> arguments,
          std::uint32_t threads, bool is_alone);

  /// From now on the command's accesses to buffers go into the touches, unless that is null.
  void trace(Touches* touches, const std::string& command);

  /// The value of each parameter.
  const Pointer* arguments() const { return arguments_.data(); }

  const Object& find(Pointer pointer) {
    const std::uint32_t id = object_of(pointer);
    if (id < locals_.size()) {
      return locals_[id];
    }
    if (const std::uint32_t view = view_of(pointer);
        view < views_.size() && views_[view].id == id) {
      return views_[view];
    }
    const Object*& recent = recent_[id % recent_.size()];
    if (recent == nullptr || recent->id != id) {
      recent = &buffer(id);
    }
    return *recent;
  }

  /// The undefined bits of, and the reasons for, the bytes of a shadowed object.
  std::byte* undefined(std::byte* data) const { return data + arena_size_; }
  std::uint32_t* origins(const std::byte* data) { return &origins_[data - arena_.data()]; }

  /// Makes a variable of one thread, or a threadgroup variable, undefined.
  void forget(const Object& object, std::uint32_t thread);
  void forget_threadgroup_memory();

 private:
  Object& buffer(std::uint32_t id);
  void trace(Object& object) const;
  Object& add_local(AddressSpace space, std::string name, std::size_t size);
  void add_variables(const Plan& plan);
  Pointer bind(const Parameter& parameter, const Argument& argument);
  Pointer bind_view(const Parameter& parameter, const View& view);
  void lay_out(std::uint32_t threads);
  void skip_read_only(const Plan& plan);

  Touches* touches_ = nullptr;
  std::string command_;
  std::vector<Object> locals_;
  std::vector<Object> views_;
  std::unordered_map<std::uint32_t, Object> buffers_;
  std::array<const Object*, 64> recent_{};
  std::vector<Pointer> arguments_;
  std::deque<std::string> masks_;
  std::vector<std::byte> arena_;  ///< The variables' bytes, then as many of undefined bits.
  std::size_t arena_size_ = 0;
  std::vector<std::uint32_t> origins_;
};

}  // namespace anymetal::backend::sanitize
