#include <algorithm>
#include <cstring>

#include "backend/checked_memory.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/observing/sanitizer_session.h"
#include "runtime/textures/kernels.h"
#include "runtime/textures/native.h"

/// \file
/// The host's reads and writes of texels.

namespace anymetal {
namespace runtime {
namespace {

void rearrange(const std::byte* from, const Lattice& source, std::byte* to, const Lattice& target) {
  const bool are_rows_whole = source.step == source.size && target.step == target.size;
  const std::size_t pieces = are_rows_whole ? 1 : source.count.x;
  const std::size_t length = source.size * source.count.x / pieces;
  for (std::size_t z = 0; z < source.count.z; ++z) {
    for (std::size_t y = 0; y < source.count.y; ++y) {
      for (std::size_t x = 0; x < pieces; ++x) {
        std::memcpy(to + target.at(y, z) + x * target.step,
                    from + source.at(y, z) + x * source.step, length);
      }
    }
  }
}

/// Calls `move` with each stretch of the lattice's bytes, and its place among them all.
template <typename Move>
void for_each_run(const Buffer& buffer, const Lattice& lattice, Move move) {
  if (lattice.is_dense()) {
    move(buffer.view(lattice.offset, lattice.span()), 0);
    return;
  }
  const std::size_t length = lattice.count.x * lattice.size;
  for (std::size_t row = 0; row < lattice.count.y * lattice.count.z; ++row) {
    move(buffer.view(lattice.at(row % lattice.count.y, row / lattice.count.y), length),
         row * length);
  }
}

/// Moves whole texels between the box and memory without gaps.
void transfer(const Box& box, std::span<std::byte> host, bool to_host) {
  const Buffer& texels = box.texture.stored.buffer;
  if (native_of(texels) != nullptr) {
    transfer_native(box, host, to_host);
    return;
  }
  const Lattice lattice = box.stored();
  if (lattice.is_dense() || texels.storage() == Storage::Shared) {
    for_each_run(texels, lattice, [&](const Buffer& run, std::size_t at) {
      const std::span<std::byte> bytes = host.subspan(at, run.length());
      to_host ? run.read(bytes) : run.write(bytes);
    });
    return;
  }
  // Other storage takes a submission for each access, so the rows go together.
  const Device device = texels.device();
  const Buffer staging = device.uninitialized_buffer(host.size(), Storage::Private);
  const Lattice dense = Lattice::dense(lattice.count, lattice.size);
  CommandBuffer commands = device.queue().commands();
  if (to_host) {
    encode_copy(commands, texels, lattice, staging, dense);
    run_now(commands);
    staging.read(host);
  } else {
    staging.write(host);
    encode_copy(commands, staging, dense, texels, lattice);
    run_now(commands.synchronize(texels));
  }
}

void check_not_discarded(const Box& box) {
  const Buffer& texels = box.texture.stored.buffer;
  const auto* memory = dynamic_cast<const backend::CheckedMemory*>(view_of(texels).memory);
  if (memory == nullptr) {
    return;
  }
  std::string cause;
  for_each_run(texels, box.stored(), [&](const Buffer& run, std::size_t /*at*/) {
    if (cause.empty()) {
      cause = memory->discarded_in(view_of(run).offset, run.length());
    }
  });
  if (cause.empty()) {
    return;
  }
  const Finding finding = {
      .kind = "discarded",
      .message = fmt::format("the host reads {}, which was {}", box.texture.describe(), cause)};
  if (!sanitizer_session::takes(finding)) {
    throw KernelFault("discarded: " + finding.message, {finding});
  }
}

/// The box's texels without gaps, and where an aspect of them lies there.
struct Staging {
  std::vector<std::byte> bytes;
  Lattice aspect;

  Staging(const Box& box, TexelRows::Aspect which) {
    const Lattice whole = box.stored();
    const Lattice part = box.stored(which);
    aspect = Lattice::dense(whole.count, whole.size);
    bytes.resize(aspect.span());
    aspect.size = part.size;
    aspect.offset = part.offset - whole.offset;
  }
};

}  // namespace
}  // namespace runtime

using runtime::Box;
using runtime::Lattice;

void Texture::read(std::span<std::byte> to, const TextureRegion& region,
                   const TexelRows& rows) const {
  const Box box = Box::of(*this, region, "read");
  const Lattice target = box.in_memory(rows, to.size());
  if (target.count.volume() == 0) {
    return;
  }
  runtime::check_not_discarded(box);
  if (target.is_dense() && target.size == box.texture.format.size) {
    runtime::transfer(box, to.first(target.span()), true);
    return;
  }
  runtime::Staging staging(box, rows.aspect);
  runtime::transfer(box, staging.bytes, true);
  runtime::rearrange(staging.bytes.data(), staging.aspect, to.data(), target);
}

void Texture::write(std::span<const std::byte> from, const TextureRegion& region,
                    const TexelRows& rows) const {
  const Box box = Box::of(*this, region, "write");
  const Lattice source = box.in_memory(rows, from.size());
  if (!box.texture.stored.buffer.is_writable()) {
    fail<BindingError>("cannot write {}: its buffer is read-only", box.texture.describe());
  }
  if (source.count.volume() == 0) {
    return;
  }
  const bool are_texels_whole = source.size == box.texture.format.size;
  if (source.is_dense() && are_texels_whole) {
    runtime::transfer(box, {const_cast<std::byte*>(from.data()), source.span()}, false);
  } else {
    runtime::Staging staging(box, rows.aspect);
    if (!are_texels_whole) {
      runtime::transfer(box, staging.bytes, true);
    }
    runtime::rearrange(from.data(), source, staging.bytes.data(), staging.aspect);
    runtime::transfer(box, staging.bytes, false);
  }
  if (box.texture.format.block != 1 && !box.texture.native) {
    CommandBuffer commands = device().queue().commands();
    runtime::encode_decompression(commands, box);
    runtime::run_now(commands);
  }
}

}  // namespace anymetal
