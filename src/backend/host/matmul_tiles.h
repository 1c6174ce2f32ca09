#pragma once

#include <utility>
#include <vector>

#include "anymetal/device_info.h"
#include "backend/host/codegen.h"

namespace anymetal::backend::host {

/// Each SIMD group packs its own operands, which costs least for the largest square it can hold.
/// The others are for results that would leave most of that empty.
inline std::vector<MatmulTile> matmul_tiles() {
  std::vector<MatmulTile> tiles;
  for (const DataType type : {DataType::Float16, DataType::BFloat16, DataType::Float32}) {
    for (const auto& [rows, columns] : {std::pair(128, 128), {64, 64}, {128, 32}, {32, 128}}) {
      tiles.push_back({.type = type, .rows = rows, .columns = columns, .simdgroups = 1});
    }
  }
  return tiles;
}

/// Whether the vector registers hold 16 floats for each of 32 lanes.
inline bool has_many_registers(const Processor& processor) {
  return CodeGenerator(processor, llvm::CodeGenOptLevel::None).has("+avx512bw");
}

}  // namespace anymetal::backend::host
