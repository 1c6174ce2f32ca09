// The matrix instructions of one warp: mma, ldmatrix, stmatrix and movmatrix.

#include <cstring>

#include "fragments.h"
#include "statement.h"

namespace anymetal::simulator {
namespace {

constexpr unsigned kColumns = 8;

// The operands are the result, A, B and the addend; `mode` is the depth. The sum is rounded once,
// which is more exact than the hardware.
void multiply(Warp& warp, std::uint32_t lanes, const Instruction& in) {
  require_whole_warp(lanes);
  const unsigned depth = in.mode;
  const unsigned run = 32 / in.source.width;
  const unsigned first_left = in.type.width / 8;
  const unsigned first_right = first_left + depth / 2 / run;
  const unsigned first_addend = first_right + depth / 4 / run;
  std::array<std::array<double, kDepth>, kRows> left;
  std::array<std::array<double, kDepth>, kColumns> right;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Thread& thread = warp.threads[lane];
    for (unsigned i = 0; i < depth / 2; ++i) {
      const Cell cell = cell_of(lane, i, run);
      left[cell.row][cell.column] = element_of(thread, in, first_left, in.source, i);
    }
    for (unsigned i = 0; i < depth / 4; ++i) {
      right[lane / 4][(i / run * 4 + lane % 4) * run + i % run] =
          element_of(thread, in, first_right, in.source, i);
    }
  }
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Thread& thread = warp.threads[lane];
    std::array<Bits, 4> results{};
    for (unsigned i = 0; i < 4; ++i) {
      const Cell cell = cell_of(lane, i, 2);
      double sum = element_of(thread, in, first_addend, in.type, i);
      for (unsigned k = 0; k < depth; ++k) {
        sum += left[cell.row][k] * right[cell.column][k];
      }
      results[i * in.type.width / 32] |= encode(in.type, sum) << i * in.type.width % 32;
    }
    for (unsigned i = 0; i < first_left; ++i) {
      thread.set(in[i], results[i]);
    }
  }
}

// Eight by eight, of 16 bits.
struct Tile {
  using Row = std::array<std::uint16_t, 8>;

  std::uint16_t& at(unsigned lane, unsigned half, bool is_transposed) {
    const auto [row, column] = cell_of(lane, half, 2);
    return is_transposed ? rows[column][row] : rows[row][column];
  }

  void gather(const Warp& warp, const Operand& from, bool is_transposed) {
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      at(lane, 0, is_transposed) = warp.threads[lane].get(from);
      at(lane, 1, is_transposed) = warp.threads[lane].get(from) >> 16;
    }
  }

  void scatter(const Warp& warp, const Operand& to, bool is_transposed) {
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      warp.threads[lane].set(to,
                             at(lane, 0, is_transposed) | Bits{at(lane, 1, is_transposed)} << 16);
    }
  }

  std::array<Row, 8> rows;
};

// Each lane names one row: the first eight lanes those of the first tile, and so on.
std::byte* row_of(const Thread& thread, const Instruction& in, const Operand& address,
                  Access access) {
  const Bits offset =
      thread.get(address) - (in.space == Space::Shared ? 0 : window_of(Space::Shared));
  if (in.space != Space::Shared && offset > low_bits(32)) {
    fail(Status::IllegalAddress, "a row of a matrix lies outside shared memory");
  }
  return locate(thread, Space::Shared, offset, sizeof(Tile::Row), access);
}

void load_tiles(Warp& warp, std::uint32_t lanes, const Instruction& in) {
  require_whole_warp(lanes);
  const std::size_t count = in.operands.size() - 1;
  std::array<Tile, 4> tiles;
  for (unsigned lane = 0; lane < 8 * count; ++lane) {
    std::memcpy(&tiles[lane / 8].rows[lane % 8],
                row_of(warp.threads[lane], in, in[count], Access::Read), sizeof(Tile::Row));
  }
  for (std::size_t i = 0; i < count; ++i) {
    tiles[i].scatter(warp, in[i], in.mode != 0);
  }
}

void store_tiles(Warp& warp, std::uint32_t lanes, const Instruction& in) {
  require_whole_warp(lanes);
  for (std::size_t i = 0; i + 1 < in.operands.size(); ++i) {
    Tile tile;
    tile.gather(warp, in[i + 1], in.mode != 0);
    for (unsigned row = 0; row < 8; ++row) {
      std::memcpy(row_of(warp.threads[8 * i + row], in, in[0], Access::Write), &tile.rows[row],
                  sizeof(Tile::Row));
    }
  }
}

void transpose(Warp& warp, std::uint32_t lanes, const Instruction& in) {
  require_whole_warp(lanes);
  Tile tile;
  tile.gather(warp, in[1], false);
  tile.scatter(warp, in[0], true);
}

void decode_product(Statement& s) {
  Instruction& in = s.instruction;
  const auto shape = s.take_one_of({"m16n8k8", "m16n8k16"});
  if (!shape || !s.take("row") || !s.take("col") || s.types.size() != 4 || !in.source.is_float() ||
      s.types[3].kind != in.type.kind) {
    return;
  }
  in.mode = 8 << *shape;
  const unsigned sums = in.type.width / 8;
  const unsigned right = in.mode * in.source.width / 128;
  if (s.widths == std::vector{sums, 2 * right, right, sums}) {
    s.meets(multiply, in.operands.size());
  }
}

}  // namespace

void decode_matrix(Statement& s) {
  if ((s.name != "mma" && !s.name.ends_with("matrix")) || !s.take("sync") || !s.take("aligned")) {
    return;
  }
  Instruction& in = s.instruction;
  in.is_aligned = true;
  if (s.name == "mma") {
    decode_product(s);
  } else if (s.take("m8n8") && in.type.width == 16) {
    in.mode = s.take("trans") ? 1 : 0;
    in.space = s.take_space();
    const auto count = s.take_one_of({"x1", "x2", "x4"});
    if (count && (s.name == "ldmatrix" || s.name == "stmatrix")) {
      s.meets(s.name == "ldmatrix" ? load_tiles : store_tiles, 1 + (1 << *count));
    } else if (!count && s.name == "movmatrix") {
      s.meets(transpose, 2);
    }
  }
}

}  // namespace anymetal::simulator
