#include "backend/cpu/lower/packed_product.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>

#include "backend/cpu/lower/arithmetic.h"
#include "backend/cpu/lower/emitter.h"
#include "backend/cpu/passes/memory/prefetch.h"
#include "ir/intrinsics.h"
#include "ir/kernel.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using llvm::Type;

/// Outer products in an iteration of the micro-kernel, and values of k in a transposition.
constexpr unsigned kStep = 4;

/// Added to the strides of packed operands, which keeps their lines out of each other's cache sets.
constexpr unsigned kSkew = kCacheLine / sizeof(float);

/// An i64 in the generated code, with the arithmetic of an index.
struct Index {
  IRBuilder<>* builder;
  Value* value;

  Index with(Instruction::BinaryOps opcode, Value* other) const {
    return {builder, builder->CreateBinOp(opcode, value, other)};
  }
  Index operator+(Index other) const { return with(Instruction::Add, other.value); }
  Index operator-(Index other) const { return with(Instruction::Sub, other.value); }
  Index operator*(Index other) const { return with(Instruction::Mul, other.value); }
  Index operator+(unsigned n) const { return with(Instruction::Add, builder->getInt64(n)); }
  Index operator*(unsigned n) const { return with(Instruction::Mul, builder->getInt64(n)); }
  Index operator/(unsigned n) const { return with(Instruction::UDiv, builder->getInt64(n)); }
  Index operator%(unsigned n) const { return with(Instruction::URem, builder->getInt64(n)); }
  Value* operator<(Index other) const { return builder->CreateICmpSLT(value, other.value); }

  Index at_most(unsigned n) const {
    return {builder, builder->CreateBinaryIntrinsic(Intrinsic::smin, value, builder->getInt64(n))};
  }
  Index rounded_up(unsigned n) const { return (*this + (n - 1)) / n * n; }
  Index or_zero_unless(Value* condition) const {
    return {builder, builder->CreateSelect(condition, value, builder->getInt64(0))};
  }
};

/// Part of an operand as it lies in memory: its rows, or its columns if it is transposed.
struct Lines {
  Type* element;
  Value* data;
  Index stride;
  Index step;  ///< From one element of a line to the next; usually 1.
  Index count;
  Index length;
};

class ProductEmitter {
 public:
  ProductEmitter(IRBuilder<>& builder, const PackedProduct& product, Value* scratch)
      : builder_(builder),
        product_(product),
        size_(product.blocking),
        scratch_(scratch),
        sums_(reserve(size_.rows * size_.columns)),
        left_(reserve(product.left.is_transposed ? size_.depth * (size_.rows + kSkew)
                                                 : size_.rows * line_stride())),
        right_(reserve(size_.depth * size_.panel)),
        unturned_(reserve(product.right.is_transposed ? size_.vector * line_stride() : 0)) {}

  std::uint64_t emit() {
    if (product_.accumulates) {
      for_each_matrix([&](Value* cells, Index corner) { take_from_lanes(cells, corner); });
    } else {
      loop(number(0), number(size_.rows * size_.columns), size_.panel,
           [&](Index at) { store(zeros(size_.panel), sums_, at); });
    }
    const Index depth = index(product_.left.columns);
    loop(number(0), depth, size_.depth,
         [&](Index k) { multiply(k, (depth - k).at_most(size_.depth)); });
    for_each_matrix([&](Value* cells, Index corner) { give_to_lanes(cells, corner); });
    return reserved_ * sizeof(float);
  }

 private:
  using Place = function_ref<Index(Index line, Index offset)>;

  unsigned line_stride() const { return size_.depth + kSkew; }

  /// Where a micro-kernel finds the cells of its strip, as floats.
  struct Strip {
    Value* data;
    Index row_step;
    unsigned k_step;
  };

  /// Adds the products for `depth` values of k. A panel is packed just before its use, and so stays
  /// in the nearest cache while the strips pass.
  void multiply(Index k, Index depth) {
    const Index rows = index(product_.left.rows);
    const Index padded = depth.rounded_up(kStep);
    const Index used_panels = (index(product_.right.columns) + (size_.panel - 1)) / size_.panel;
    const Index in_place = rows_in_place(depth);
    pack_left(k, depth, in_place);
    const Index turns = (rows + (size_.strip - 1)) / size_.strip;
    loop(number(0), used_panels, 1, [&](Index panel) {
      pack_panel(k, padded, panel);
      loop(number(0), number(size_.strips), 1, [&](Index strip) {
        const Index top = strip * (size_.strip - 1) + strip.at_most(size_.tall);
        when(top < rows, [&] {
          prefetch_ahead(k, panel, used_panels, strip, turns);
          const auto run = [&](const Strip& left) {
            Value* is_tall = strip < number(size_.tall);
            when(is_tall, [&] { micro_kernel(size_.strip, left, top, panel, padded); });
            if (size_.tall != size_.strips) {
              when(builder_.CreateNot(is_tall),
                   [&] { micro_kernel(size_.strip - 1, left, top, panel, padded); });
            }
          };
          Value* is_in_place = top < in_place;
          if (can_read_in_place()) {
            const Lines lines = part(product_.left, top, k);
            when(is_in_place, [&] { run({lines.data, lines.stride, 1}); });
          }
          when(builder_.CreateNot(is_in_place), [&] {
            run(product_.left.is_transposed
                    ? Strip{address(left_, top), number(1), size_.rows + kSkew}
                    : Strip{address(left_, top * line_stride()), number(line_stride()), 1});
          });
        });
      });
    });
  }

  bool can_read_in_place() const {
    return product_.left.element->isFloatTy() && !product_.left.is_transposed;
  }

  /// Strips that start before this row need no zeros, and so no packing.
  Index rows_in_place(Index depth) {
    if (!can_read_in_place()) {
      return number(0);
    }
    const Index rows = index(product_.left.rows);
    const Index whole = rows - number(size_.strip - 1).or_zero_unless(rows < number(size_.rows));
    return whole.or_zero_unless(builder_.CreateAnd(
        {number(0) < whole, builder_.CreateIsNull((depth % kStep).value),
         builder_.CreateICmpEQ(product_.left.column_stride, builder_.getInt64(1))}));
  }

  void pack_left(Index k, Index depth, Index first) {
    const Index end = index(product_.left.rows) + size_.strip;
    if (product_.left.is_transposed) {
      pack(part(product_.left, number(0), k), depth.rounded_up(kStep),
           end.rounded_up(size_.vector).at_most(size_.rows), size_.rows, left_,
           [&](Index line, Index offset) { return line * (size_.rows + kSkew) + offset; });
    } else {
      pack_straight(part(product_.left, first, k), end.at_most(size_.rows) - first, depth,
                    address(left_, first * line_stride()));
    }
  }

  void micro_kernel(unsigned height, const Strip& strip, Index top, Index panel, Index depth) {
    const unsigned vectors = size_.panel / size_.vector;
    const Index corner = top * size_.columns + panel * size_.panel;
    const auto place = [&](unsigned sum) {
      return corner + (sum / vectors * size_.columns + sum % vectors * size_.vector);
    };
    SmallVector<Value*, 32> sums;
    for (unsigned sum = 0; sum < height * vectors; ++sum) {
      sums.push_back(load(size_.vector, sums_, place(sum)));
    }
    loop(number(0), depth, kStep, sums, [&](Index k) {
      Value* left = address(strip.data, k * strip.k_step);
      Value* right = address(right_, k * size_.panel);
      for (unsigned term = 0; term < kStep; ++term) {
        const auto row = map_to_vector(seq(vectors), [&](unsigned part) {
          return load(size_.vector, right, number(term * size_.panel + part * size_.vector));
        });
        for (unsigned line = 0; line < height; ++line) {
          Value* factor = builder_.CreateVectorSplat(
              size_.vector, load(0, left, strip.row_step * line + term * strip.k_step));
          for (const auto [part, cells] : enumerate(row)) {
            Value*& sum = sums[line * vectors + part];
            sum =
                builder_.CreateIntrinsic(Intrinsic::fmuladd, sum->getType(), {factor, cells, sum});
          }
        }
      }
    });
    for (const auto [sum, value] : enumerate(sums)) {
      store(value, sums_, place(sum));
    }
  }

  /// What is left of an operand from a cell on.
  Lines part(const ir::ProductOffer::Operand& operand, Index row, Index column) {
    const Index down = index(operand.row_stride);
    const Index across = index(operand.column_stride);
    Type* stored = lowered_type(operand.element);
    Value* data = builder_.CreateGEP(stored, operand.data, (row * down + column * across).value);
    const Index rows = index(operand.rows) - row;
    const Index columns = index(operand.columns) - column;
    return operand.is_transposed ? Lines{operand.element, data, across, down, columns, rows}
                                 : Lines{operand.element, data, down, across, rows, columns};
  }

  /// Copies `count` lines as floats, each of them cut to `most` elements or filled up with zeros
  /// to `length`. Both are multiples of a vector.
  void pack(const Lines& from, Index count, Index length, unsigned most, Value* to, Place place) {
    Type* stored = lowered_type(from.element);
    Value* is_dense = builder_.CreateICmpEQ(from.step.value, builder_.getInt64(1));
    loop(number(0), count, 1, [&](Index line) {
      const auto copy = [&](unsigned width, Index offset, Index distance) {
        Value* source =
            builder_.CreateGEP(stored, from.data, (line * from.stride + distance).value);
        Value* bits = builder_.CreateAlignedLoad(lowered_type(stored, width), source, Align(1));
        store(to_float(builder_, bits, from.element), to, place(line, offset));
      };
      const Index present = from.length.at_most(most).or_zero_unless(line < from.count);
      const Index whole = (present / size_.vector * size_.vector).or_zero_unless(is_dense);
      Value* is_short = whole < number(most);
      when(builder_.CreateNot(is_short), [&] {
        for (unsigned at = 0; at < most; at += size_.vector) {
          copy(size_.vector, number(at), number(at));
        }
      });
      loop(number(0), whole.or_zero_unless(is_short), size_.vector,
           [&](Index at) { copy(size_.vector, at, at); });
      when(whole < length, [&] {
        loop(whole, length, size_.vector,
             [&](Index at) { store(zeros(size_.vector), to, place(line, at)); });
        loop(whole, present, 1, [&](Index at) { copy(0, at, at * from.step); });
      });
    });
  }

  /// Packs lines that run along k, one after another.
  void pack_straight(const Lines& from, Index count, Index depth, Value* to) {
    pack(from, count, depth.rounded_up(size_.vector), size_.depth, to,
         [&](Index line, Index offset) { return line * line_stride() + offset; });
  }

  /// Packs a panel of the right operand as [k][column].
  void pack_panel(Index k, Index depth, Index panel) {
    const Lines from = part(product_.right, k, panel * size_.panel);
    if (!product_.right.is_transposed) {
      pack(from, depth, number(size_.panel), size_.panel, right_,
           [&](Index line, Index column) { return line * size_.panel + column; });
      return;
    }
    loop(number(0), number(size_.panel), size_.vector, [&](Index column) {
      pack_straight(part(product_.right, k, panel * size_.panel + column), number(size_.vector),
                    depth, unturned_);
      loop(number(0), depth, kStep, [&](Index at) {
        turn(address(unturned_, at), address(right_, at * size_.panel + column));
      });
    });
  }

  /// Transposes four elements of as many lines as a vector is long. Loads put every fourth line
  /// side by side, so that no shuffle has to leave its 16 bytes, which would be slow.
  void turn(Value* from, Value* to) {
    auto rows = map_to_vector(seq(kStep), [&](unsigned first) {
      SmallVector<Value*> pieces;
      for (unsigned line = first; line < size_.vector; line += kStep) {
        pieces.push_back(load(kStep, from, number(line * line_stride())));
      }
      return pieces.size() == 1 ? pieces.front() : concatenateVectors(builder_, pieces);
    });
    const auto zip_halves = [&](unsigned row) {
      const auto mask = map_to_vector(seq(size_.vector), [&](unsigned at) -> int {
        return at % 2 * size_.vector + alignDown(at, kStep) + row % 2 * 2 + at / 2 % 2;
      });
      return builder_.CreateShuffleVector(rows[row / 2], rows[row / 2 + 2], mask);
    };
    rows = map_to_vector(seq(kStep), zip_halves);
    for (const unsigned row : seq(kStep)) {
      store(zip_halves(row), to, number(row * size_.panel));
    }
  }

  /// Before each micro-kernel, asks for a share of the operands' next values of k. All of them at
  /// once would stall the core as long as the packing itself.
  void prefetch_ahead(Index k, Index panel, Index panels, Index strip, Index strips) {
    const ir::ProductOffer::Operand& left = product_.left;
    const ir::ProductOffer::Operand& right = product_.right;
    const Index next = k + size_.depth;
    when(builder_.CreateAnd(next < index(left.columns), strip < strips), [&] {
      const auto ask = [&](const Lines& from, unsigned span, bool runs_along_k) {
        prefetch(from, runs_along_k ? span : size_.depth, runs_along_k ? size_.depth : span,
                 panel * strips + strip, panels * strips);
      };
      ask(part(left, number(0), next), size_.rows, !left.is_transposed);
      ask(part(right, next, number(0)), size_.columns, right.is_transposed);
    });
  }

  void prefetch(const Lines& from, unsigned most, unsigned length, Index turn, Index turns) {
    if (from.data->getType()->getPointerAddressSpace() == ir::kThreadgroupSpace) {
      return;
    }
    const Index count = from.count.at_most(most);
    const auto start_of = [&](Index own) {
      return (own * count).with(Instruction::UDiv, turns.value);
    };
    const unsigned bytes = length * from.element->getScalarSizeInBits() / 8;
    loop(start_of(turn), start_of(turn + 1), 1, [&](Index line) {
      Value* start =
          builder_.CreateGEP(lowered_type(from.element), from.data, (line * from.stride).value);
      for (unsigned offset = 0; offset < bytes + kCacheLine; offset += kCacheLine) {
        emit_prefetch(builder_,
                      builder_.CreatePtrAdd(start, builder_.getInt64(std::min(offset, bytes - 1))));
      }
    });
  }

  /// Visits the 8x8 matrices of the sums: where the lanes hold each, and its first cell in `sums_`.
  void for_each_matrix(function_ref<void(Value*, Index)> visit) {
    const unsigned wide = size_.columns / ir::ProductOffer::kBlockSide;
    loop(number(0), number(size_.rows * size_.columns / kTileCells), 1, [&](Index matrix) {
      const Index block = matrix / 4;
      const Index row = block / wide * 2 + matrix / 2 % 2;
      const Index column = block % wide * 2 + matrix % 2;
      visit(address(product_.sums, matrix * kTileCells),
            (row * size_.columns + column) * kTileSide);
    });
  }

  void take_from_lanes(Value* cells, Index corner) {
    Value* held = load(kTileCells, cells, number(0));
    std::vector<Elements> rows(kTileSide, Elements(kTileSide));
    for (const unsigned at : seq(kTileCells)) {
      const ir::MatrixCell cell = ir::matrix_cell(at % kLanes, at / kLanes);
      rows[cell.row][cell.column] = {held, at};
    }
    for (const auto [row, value] : enumerate(shuffle(rows))) {
      store(value, sums_, corner + row * size_.columns);
    }
  }

  void give_to_lanes(Value* cells, Index corner) {
    const auto rows = map_to_vector(seq(kTileSide), [&](unsigned row) {
      return load(kTileSide, sums_, corner + row * size_.columns);
    });
    Elements held;
    for (const unsigned at : seq(kTileCells)) {
      const ir::MatrixCell cell = ir::matrix_cell(at % kLanes, at / kLanes);
      held.push_back({rows[cell.row], cell.column});
    }
    store(shuffle(held).front(), cells, number(0));
  }

  std::vector<Value*> shuffle(ArrayRef<Elements> results) {
    return permute(builder_, size_.vector * sizeof(float), builder_.getFloatTy(), results);
  }

  /// Emits `for (i = begin; i < end; i += step) body(i)`. The body may update the carried values.
  void loop(Index begin, Index end, unsigned step, MutableArrayRef<Value*> carried,
            function_ref<void(Index)> body) {
    BasicBlock* before = builder_.GetInsertBlock();
    BasicBlock* first = new_block("loop");
    BasicBlock* after = new_block("loop.end");
    builder_.CreateCondBr(begin < end, first, after);
    const SmallVector<Value*> initial(carried);
    const auto join = [&](Value* start) {
      PHINode* phi = builder_.CreatePHI(start->getType(), 2);
      phi->addIncoming(start, before);
      return phi;
    };
    builder_.SetInsertPoint(first);
    PHINode* counter = join(begin.value);
    const auto phis = map_to_vector(initial, join);
    copy(phis, carried.begin());
    body(index(counter));
    const Index next = index(counter) + step;
    BasicBlock* last = builder_.GetInsertBlock();
    counter->addIncoming(next.value, last);
    builder_.CreateCondBr(next < end, first, after);
    builder_.SetInsertPoint(after);
    for (auto [value, phi, start] : zip(carried, phis, initial)) {
      PHINode* result = join(start);
      phi->addIncoming(value, last);
      result->addIncoming(value, last);
      value = result;
    }
  }

  void loop(Index begin, Index end, unsigned step, function_ref<void(Index)> body) {
    loop(begin, end, step, {}, body);
  }

  void when(Value* condition, function_ref<void()> body) {
    BasicBlock* then = new_block("then");
    BasicBlock* after = new_block("then.end");
    builder_.CreateCondBr(condition, then, after);
    builder_.SetInsertPoint(then);
    body();
    builder_.CreateBr(after);
    builder_.SetInsertPoint(after);
  }

  BasicBlock* new_block(const Twine& name) {
    return BasicBlock::Create(builder_.getContext(), name, builder_.GetInsertBlock()->getParent());
  }

  Index index(Value* value) { return {&builder_, value}; }
  Index number(unsigned n) { return index(builder_.getInt64(n)); }

  Value* reserve(unsigned floats) {
    return address(scratch_, number(std::exchange(reserved_, reserved_ + floats)));
  }
  Value* address(Value* base, Index at) {
    return builder_.CreateGEP(builder_.getFloatTy(), base, at.value);
  }
  Value* zeros(unsigned width) {
    return Constant::getNullValue(lowered_type(builder_.getFloatTy(), width));
  }
  Value* load(unsigned width, Value* base, Index at) {
    return builder_.CreateAlignedLoad(lowered_type(builder_.getFloatTy(), width), address(base, at),
                                      Align(sizeof(float)));
  }
  void store(Value* value, Value* base, Index at) {
    builder_.CreateAlignedStore(value, address(base, at), Align(sizeof(float)));
  }

  IRBuilder<>& builder_;
  const PackedProduct& product_;
  const Blocking& size_;
  Value* scratch_;
  unsigned reserved_ = 0;
  Value* sums_;      ///< Row by row.
  Value* left_;      ///< As [row][k] or, if it is transposed, as [k][row].
  Value* right_;     ///< One panel.
  Value* unturned_;  ///< Part of a panel of a transposed right operand, as [column][k].
};

}  // namespace

std::uint64_t emit_packed_product(IRBuilder<>& builder, const PackedProduct& product,
                                  Value* scratch) {
  return ProductEmitter(builder, product, scratch).emit();
}

}  // namespace anymetal::backend::cpu
