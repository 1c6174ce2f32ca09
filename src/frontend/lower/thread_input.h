#pragma once

#include <llvm/ADT/StringRef.h>

#include <optional>
#include <utility>

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace anymetal::frontend {

/// The attributes that give a kernel's parameter its value. Those up to GridOrigin have three axes.
enum class ThreadInput {
  PositionInGrid,
  PositionInThreadgroup,
  ThreadgroupPosition,
  ThreadsPerGrid,
  ThreadsPerThreadgroup,
  DispatchThreadsPerThreadgroup,
  ThreadgroupsPerGrid,
  GridOrigin,
  IndexInThreadgroup,
  IndexInSimdgroup,
  IndexInQuadgroup,
  SimdgroupIndex,
  QuadgroupIndex,
  SimdgroupsPerThreadgroup,
  QuadgroupsPerThreadgroup,
  DispatchSimdgroupsPerThreadgroup,
  DispatchQuadgroupsPerThreadgroup,
  ThreadsPerSimdgroup,
  PixelPositionInTile,
  PixelsPerTile,
  TileIndex,
};

constexpr bool has_axes(ThreadInput input) { return input <= ThreadInput::GridOrigin; }

constexpr bool counts_pixels(ThreadInput input) {
  return input == ThreadInput::PixelPositionInTile || input == ThreadInput::PixelsPerTile;
}

inline constexpr std::pair<llvm::StringRef, ThreadInput> kThreadInputs[] = {
    {"thread_position_in_grid", ThreadInput::PositionInGrid},
    {"thread_position_in_threadgroup", ThreadInput::PositionInThreadgroup},
    {"threadgroup_position_in_grid", ThreadInput::ThreadgroupPosition},
    {"threads_per_grid", ThreadInput::ThreadsPerGrid},
    {"grid_size", ThreadInput::ThreadsPerGrid},
    {"threads_per_threadgroup", ThreadInput::ThreadsPerThreadgroup},
    {"dispatch_threads_per_threadgroup", ThreadInput::DispatchThreadsPerThreadgroup},
    {"threadgroups_per_grid", ThreadInput::ThreadgroupsPerGrid},
    {"grid_origin", ThreadInput::GridOrigin},
    {"thread_index_in_threadgroup", ThreadInput::IndexInThreadgroup},
    {"thread_index_in_simdgroup", ThreadInput::IndexInSimdgroup},
    {"thread_index_in_quadgroup", ThreadInput::IndexInQuadgroup},
    {"simdgroup_index_in_threadgroup", ThreadInput::SimdgroupIndex},
    {"quadgroup_index_in_threadgroup", ThreadInput::QuadgroupIndex},
    {"simdgroups_per_threadgroup", ThreadInput::SimdgroupsPerThreadgroup},
    {"quadgroups_per_threadgroup", ThreadInput::QuadgroupsPerThreadgroup},
    {"dispatch_simdgroups_per_threadgroup", ThreadInput::DispatchSimdgroupsPerThreadgroup},
    {"dispatch_quadgroups_per_threadgroup", ThreadInput::DispatchQuadgroupsPerThreadgroup},
    {"threads_per_simdgroup", ThreadInput::ThreadsPerSimdgroup},
    {"thread_execution_width", ThreadInput::ThreadsPerSimdgroup},
    {"pixel_position_in_tile", ThreadInput::PixelPositionInTile},
    {"pixels_per_tile", ThreadInput::PixelsPerTile},
    {"tile_index", ThreadInput::TileIndex}};

inline std::optional<ThreadInput> thread_input_named(llvm::StringRef name) {
  for (const auto& [attribute, input] : kThreadInputs) {
    if (attribute == name) {
      return input;
    }
  }
  return std::nullopt;
}

/// One component of the input, as an i32.
llvm::Value* emit_input(llvm::IRBuilderBase& builder, ThreadInput input, unsigned axis);

}  // namespace anymetal::frontend
