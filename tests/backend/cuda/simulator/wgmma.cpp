// Hopper's asynchronous products. The four warps of a warpgroup do not wait for each other: each
// computes its own 16 rows. Until the wait that covers a product, its operands in shared memory
// must stay as they are, and its registers hold promises, which any arithmetic reads as NaN. A
// promise survives a `mov` and may be the addend of a later product, as the assembler allows.

#include <cstring>

#include "fragments.h"
#include "statement.h"

namespace anymetal::simulator {
namespace {

constexpr unsigned kMostColumns = 256;
constexpr unsigned kPerChunk = 8;

// A promise has this NaN in its low half, and above it a product's serial and an index.
constexpr std::uint32_t kPromise = 0x7fe1d5a7;

Bits promise(const Product& product, Bits index) {
  return Bits{product.serial} << 40 | index << 32 | kPromise;
}

// What `value` stands for if it is a promise of `product`; else itself.
Bits redeem(const Product& product, unsigned lane, Bits value) {
  const std::size_t index = value >> 32 & 0xff;
  return value == promise(product, index) && index < product.results.size()
             ? bits_of(product.results[index][lane])
             : value;
}

// Where a matrix lies in shared memory. Its outer axis is M or N, and the other is K.
class Descriptor {
 public:
  Descriptor(Bits bits, bool is_transposed)
      : start_(field(bits, 0)),
        leading_(field(bits, 16)),
        stride_(field(bits, 32)),
        row_(std::array{16, 128, 64, 32}[bits >> 62]),
        is_transposed_(is_transposed) {
    if ((bits >> 49 & 7) != 0) {
      fail(Status::IllegalInstruction,
           "the simulator does not know descriptors with a base offset");
    }
  }

  /// Of the chunk that starts at this cell. It runs along K, or if transposed along the outer axis.
  std::uint32_t address(unsigned outer, unsigned k) const {
    std::uint32_t address = start_;
    if (row_ == sizeof(Chunk)) {
      address += (is_transposed_ ? k : outer) % 8 * row_ + outer / 8 * stride_ + k / 8 * leading_;
    } else if (is_transposed_) {
      address += 2 * outer % row_ + 2 * outer / row_ * leading_ + k % 8 * row_ + k / 8 * stride_;
    } else {
      address += outer % 8 * row_ + outer / 8 * stride_ + 2 * k;
    }
    return address ^ (address >> 3 & (row_ - sizeof(Chunk)));
  }

 private:
  static std::uint32_t field(Bits bits, unsigned start) { return (bits >> start & 0x3fff) << 4; }

  std::uint32_t start_;
  std::uint32_t leading_;
  std::uint32_t stride_;
  std::uint32_t row_;  // The bytes that the swizzle permutes among each other.
  bool is_transposed_;
};

// By K, then by M or N.
using Matrix = std::array<std::array<float, kMostColumns>, kDepth>;

Chunk read_chunk(const Thread& thread, std::uint32_t address) {
  Chunk chunk;
  std::memcpy(&chunk, locate(thread, Space::Shared, address, sizeof chunk, Access::Read),
              sizeof chunk);
  return chunk;
}

// The fence may come on either side of the barrier between the writer and the reader.
void require_proxy_fence(const Thread& reader, std::uint32_t address) {
  const auto [writer, time] = reader.block->writes[address / sizeof(Chunk)];
  if (writer != nullptr && std::max(writer->proxy_fenced_at, reader.proxy_fenced_at) < time) {
    fail(Status::LaunchFailed,
         "wgmma reads shared memory at {}, which thread {} wrote with no fence.proxy.async since",
         address, writer->registers[kThreadId]);
  }
}

void read_shared(Warp& warp, Product& product, const Instruction& in, std::size_t operand,
                 bool is_transposed, unsigned first, unsigned count, Matrix& matrix) {
  const Thread& thread = warp.threads[0];
  const Bits bits = thread.get(in[operand]);
  for (const Thread& other : warp.threads) {
    if (other.get(in[operand]) != bits) {
      fail(Status::IllegalInstruction, "the lanes of a warp have different descriptors");
    }
  }
  warp.product_digest = warp.product_digest * 0x100000001b3 + bits;
  const Descriptor descriptor(bits, is_transposed);
  for (unsigned outer = 0; outer < count; outer += is_transposed ? kPerChunk : 1) {
    for (unsigned k = 0; k < kDepth; k += is_transposed ? 1 : kPerChunk) {
      const std::uint32_t address = descriptor.address(first + outer, k);
      const Chunk chunk = read_chunk(thread, address);
      require_proxy_fence(thread, address);
      product.inputs.emplace_back(address, chunk);
      const auto cells = std::bit_cast<std::array<std::uint16_t, kPerChunk>>(chunk);
      for (unsigned i = 0; i < kPerChunk; ++i) {
        (is_transposed ? matrix[k][outer + i] : matrix[k + i][outer]) = decode(in.source, cells[i]);
      }
    }
  }
}

void read_registers(const Warp& warp, const Instruction& in, std::size_t first, Matrix& matrix) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned i = 0; i < kRows * kDepth / kLanes; ++i) {
      const Cell cell = cell_of(lane, i, 2);
      matrix[cell.column][cell.row] = element_of(warp.threads[lane], in, first, in.source, i);
    }
  }
}

float addend(const Warp& warp, unsigned lane, Bits value) {
  for (const auto& [group, product] : warp.products.pending) {
    value = redeem(product, lane, value);
  }
  return as_float(value);
}

// The operands are the sums, of which `mode` is the number; A; B; whether to add to the sums; the
// signs of A and B; and whether each operand that has a descriptor is transposed.
template <bool kLeftInRegisters>
void start(Warp& warp, std::uint32_t lanes, const Instruction& in) {
  require_whole_warp(lanes);
  if (!warp.has_fenced_products) {
    fail(Status::LaunchFailed, "no wgmma.fence comes before the first wgmma");
  }
  const unsigned columns = 2 * in.mode;
  const std::size_t second = in.mode + (kLeftInRegisters ? 4 : 1);
  Product product{.serial = ++warp.product_count, .line = in.line};
  Matrix left;
  Matrix right;
  if constexpr (kLeftInRegisters) {
    read_registers(warp, in, in.mode, left);
  } else {
    read_shared(warp, product, in, in.mode, in[second + 4].constant != 0, warp.index % 4 * kRows,
                kRows, left);
  }
  read_shared(warp, product, in, second, in.operands.back().constant != 0, 0, columns, right);

  const float sign = in[second + 2].constant == in[second + 3].constant ? 1 : -1;
  std::array<std::array<float, kMostColumns>, kRows> sums{};
  for (unsigned row = 0; row < kRows; ++row) {
    for (unsigned k = 0; k < kDepth; ++k) {
      for (unsigned column = 0; column < columns; ++column) {
        sums[row][column] += sign * left[k][row] * right[k][column];
      }
    }
  }
  product.results.resize(in.mode);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Thread& thread = warp.threads[lane];
    const bool adds = (thread.get(in[second + 1]) & 1) != 0;
    for (unsigned i = 0; i < in.mode; ++i) {
      const Cell cell = cell_of(lane, i, 2);
      product.results[i][lane] =
          sums[cell.row][cell.column] + (adds ? addend(warp, lane, thread.get(in[i])) : 0);
      thread.set(in[i], promise(product, i));
    }
  }
  warp.products.start() = std::move(product);
}

void wait(Warp& warp, std::uint32_t lanes, const Instruction& in) {
  require_whole_warp(lanes);
  std::vector<Product> completed;
  warp.products.wait(in[0].constant, [&](Product& product) {
    for (const auto& [address, chunk] : product.inputs) {
      if (read_chunk(warp.threads[0], address) != chunk) {
        fail(Status::LaunchFailed, "shared memory at {} changed while the wgmma of line {} read it",
             address, product.line);
      }
    }
    completed.push_back(std::move(product));
  });
  for (unsigned lane = 0; lane < kLanes && !completed.empty(); ++lane) {
    const Thread& thread = warp.threads[lane];
    for (Bits& value : std::span(thread.registers, thread.block->program.registers)) {
      if (static_cast<std::uint32_t>(value) == kPromise) {
        for (const Product& product : completed) {
          value = redeem(product, lane, value);
        }
      }
    }
  }
}

void decode_product(Statement& s) {
  Instruction& in = s.instruction;
  const std::string_view shape = s.take_starting("m64n");
  if (!shape.ends_with("k16") || s.types.size() != 3 || in.type.kind != Type::Single ||
      (in.source.kind != Type::Half && in.source.kind != Type::Bfloat) ||
      s.types[2].kind != in.source.kind || s.widths.size() < 2) {
    return;
  }
  const unsigned columns = 2 * s.widths[0];
  if (shape == fmt::format("m64n{}k16", columns) && columns % 8 == 0 && columns <= kMostColumns) {
    in.mode = columns / 2;
    s.meets(s.widths[1] == 4 ? start<true> : start<false>, in.mode + (s.widths[1] == 4 ? 9 : 7));
  }
}

}  // namespace

void decode_wgmma(Statement& s) {
  if (s.name != "wgmma" || !s.take("sync") || !s.take("aligned")) {
    return;
  }
  s.instruction.is_aligned = true;
  if (s.take("fence")) {
    s.meets([](Warp& warp, std::uint32_t, const Instruction&) { warp.has_fenced_products = true; },
            0);
  } else if (s.take("commit_group")) {
    s.meets([](Warp& warp, std::uint32_t, const Instruction&) { warp.products.commit(); }, 0);
  } else if (s.take("wait_group")) {
    s.meets(wait, 1);
  } else if (s.take("mma_async")) {
    decode_product(s);
  }
}

}  // namespace anymetal::simulator
