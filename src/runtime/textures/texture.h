#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "anymetal/texture.h"
#include "runtime/textures/shape.h"
#include "support/process/mutex.h"

namespace anymetal::runtime {

/// One copy of a texture's texels. A view has the same buffer as its texture, and other levels.
struct Texels {
  Buffer buffer;
  std::vector<LevelLayout> levels;
  bool is_own = false;  ///< Whether the buffer was made for this very texture.
};

class TextureState {
 public:
  /// `whole` is null unless this is a view.
  TextureState(std::shared_ptr<DeviceState> device, const TextureDescriptor& descriptor,
               Texels stored, Texels decoded, Buffer native,
               std::shared_ptr<const TextureState> whole = nullptr);

  const std::shared_ptr<DeviceState> device;
  const TextureDescriptor descriptor;
  const FormatInfo& format;
  const Texels stored;   ///< Without a buffer if it is memoryless.
  const Texels decoded;  ///< What kernels read. The same unless the format is compressed.
  const std::shared_ptr<const TextureState> whole;
  const std::uint64_t traits;  ///< As the record has them.
  const Buffer native;  ///< Stands for the device's own texture, if it has such; see native.h.
  const Buffer record;  ///< Its address is the id. Empty if it is memoryless.
  /// The parts of the decoded buffer that belong to it.
  const std::vector<Buffer> reach;

  std::string label() const;
  void set_label(std::string label);

  /// For messages, such as "the texture 'albedo' (2D, 64x64, rgba8Unorm)".
  std::string describe() const;

 private:
  mutable Mutex mutex_;
  std::string label_;
};

/// Rows of texels, or of compressed blocks. The strides are in bytes.
struct Surface {
  Buffer texels;
  std::size_t row = 0;
  std::size_t image = 0;
};

/// The texels from the first of that slice, or of that plane of a 3D texture, to the end of the
/// level. Each sample is an image. `texels` is empty if the texture is memoryless.
Surface surface_of(const Texture& texture, std::uint32_t level, std::uint32_t slice);

}  // namespace anymetal::runtime
