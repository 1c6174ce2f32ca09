#include "backend/cuda/device/merge.h"

#include <algorithm>
#include <array>
#include <vector>

#include "backend/cuda/compiler.h"
#include "backend/cuda/device/pipeline.h"
#include "frontend/msl/unit.h"
#include "support/rounding.h"

namespace anymetal::backend::cuda {
namespace {

constexpr const char* kSource = R"(
  #include <metal_stdlib>
  using namespace metal;

  struct Merge { ulong from, agreed, to, length, unit; };
  struct Table { Merge merges[64]; };

  // The mask lets an access be one instruction, and so one message on the bus.
  device uint4* at(ulong start, ulong index) { return (device uint4*)(start & ~15ul) + index; }

  template <typename Unit>
  void store_changed(device uint4* to, uint4 now, uint4 changes) {
    constexpr uint bits = 8 * sizeof(Unit), each = 32 / bits;
    for (uint i = 0; i < 4 * each; ++i) {
      if (Unit(changes[i / each] >> i % each * bits) != 0) {
        ((device Unit*)to)[i] = Unit(now[i / each] >> i % each * bits);
      }
    }
  }

  kernel void merge(constant Table& table, uint2 id [[thread_position_in_grid]],
                    uint2 threads [[threads_per_grid]]) {
    const Merge m = table.merges[id.y];
    // The lowest and the highest bit of each unit in a word.
    const uint low = m.unit == 1 ? 0x01010101 : m.unit == 2 ? 0x00010001 : 1;
    const uint high = low << (8 * m.unit - 1);
    for (ulong i = id.x; i < m.length / 16; i += threads.x) {
      device uint4* const to = at(m.to, i);
      const uint4 now = *at(m.from, i);
      if (m.agreed == 0) {
        *to = now;
        continue;
      }
      const uint4 changes = now ^ *at(m.agreed, i);
      if (all(changes == 0)) continue;
      *at(m.agreed, i) = now;
      if (all(((changes - low) & ~changes & high) == 0)) *to = now;
      else if (m.unit == 1) store_changed<uchar>(to, now, changes);
      else if (m.unit == 2) store_changed<ushort>(to, now, changes);
      else store_changed<uint>(to, now, changes);
    }
  })";

using Table = std::array<Merge, 64>;

constexpr std::uint64_t kThreadgroup = 256;
constexpr std::uint64_t kWidestGrid = 2048 * kThreadgroup;

Grid grid_for(std::span<const Merge> merges) {
  const std::uint64_t longest = std::ranges::max(merges, {}, &Merge::length).length;
  const std::uint64_t threads = std::min(longest / kMergeAlignment, kWidestGrid);
  return {{round_up(threads, kThreadgroup), merges.size()}, {kThreadgroup}};
}

std::array<Argument, 1> arguments_for(const Table& table) {
  return {InlineBytes(std::as_bytes(std::span(table)))};
}

// Never destroyed, as buffers are used from the destructors of static objects.
const Pipeline& pipeline() {
  static const Pipeline* const loaded = [] {
    frontend::MslUnit unit({"merge.metal", kSource}, {});
    const Program program{.kernel = unit.emit("merge", {})};
    const Signature& signature = program.kernel.signature;
    const auto compiler = make_compiler();
    const Variant variant = compiler->variant_for_arguments(signature, arguments_for({}));
    return new Pipeline(signature, Image::from_bytes(compiler->compile(program, variant)));
  }();
  return *loaded;
}

}  // namespace

void encode_merges(std::span<const Merge> merges, StreamHandle stream) {
  // Each merge of a launch gets the threads of its longest, so like lengths go together.
  constexpr std::uint64_t kMostIdleThreads = 16 * kThreadgroup;
  std::vector<Merge> sorted(merges.begin(), merges.end());
  std::ranges::sort(sorted, std::greater(), &Merge::length);
  for (std::span<const Merge> rest = sorted; !rest.empty();) {
    Table table{};
    const std::uint64_t longest = rest[0].length;
    std::size_t count = 0;
    while (count < std::min(rest.size(), table.size()) &&
           longest <= 4 * rest[count].length + kMostIdleThreads * kMergeAlignment) {
      table[count] = rest[count];
      ++count;
    }
    pipeline().launch(stream, grid_for(rest.first(count)), arguments_for(table), 0, false);
    rest = rest.subspan(count);
  }
}

}  // namespace anymetal::backend::cuda
