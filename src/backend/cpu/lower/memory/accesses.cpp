#include "backend/cpu/lower/memory/accesses.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>

#include "backend/cpu/lower/arithmetic.h"
#include "backend/cpu/lower/lane_loop.h"
#include "backend/cpu/lower/memory/chunks.h"
#include "backend/cpu/lower/memory/guess.h"
#include "backend/cpu/lower/memory/interleave.h"
#include "backend/cpu/lower/memory/lookups.h"
#include "backend/cpu/lower/memory/routines.h"
#include "ir/kernel.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using llvm::Type;

/// With fewer members, a bundle is no longer than the call of a routine.
constexpr std::size_t kMembersOfLaneRoutine = 4;
constexpr std::size_t kMembersOfChunkRoutine = 8;

class BundleEmitter {
 public:
  BundleEmitter(Emitter& emitter, const Bundle& bundle)
      : emitter_(emitter),
        builder_(emitter.builder()),
        bundle_(bundle),
        pointer_(getLoadStorePointerOperand(bundle.anchor())),
        shape_(emitter.shape(pointer_)),
        type_(builder_.getIntNTy(8 * bundle.size)) {
    const auto is_float = [](const Bundle::Member& member) {
      return getLoadStoreType(member.access)->isFloatTy();
    };
    if (all_of(bundle.members, is_float)) {
      type_ = builder_.getFloatTy();
    }
  }

  void run() {
    if (bundle_.members.size() > 1) {
      emitter_.rely_on(bundle_.exact);
    }
    std::vector<Value*> vectors;
    if (const unsigned run = lanes_sharing(*bundle_.anchor(), shape_);
        run != 0 && emitter_.is_full() && bundle_.members.size() == 1) {
      vectors = {broadcast(run)};
    } else if (const auto chunks =
                   plan_chunks(bundle_, shape_, emitter_.target(), emitter_.is_full())) {
      emitter_.rely_on(shape_.exact);
      vectors = prefers_routine(*chunks) ? call_chunk_routine(emitter_, bundle_, type_, *chunks)
                                         : by_chunks(*chunks);
    } else if (Value* entries = emit_lookup(emitter_, bundle_)) {
      vectors = {entries};
    } else {
      vectors = by_mask(changing_mask(), Log2_32(kLanes));
    }
    for (const auto [member, vector] : zip(bundle_.members, vectors)) {
      emitter_.define_vector(member.access, builder_.CreateBitOrPointerCast(
                                                vector, Emitter::vector_type(member.access)));
    }
  }

 private:
  Type* vector_of(unsigned length) const { return FixedVectorType::get(type_, length); }

  bool is_load() const { return isa<LoadInst>(bundle_.anchor()); }
  std::vector<Value*> by_chunks(ArrayRef<Chunk> chunks) {
    return is_load() ? load(chunks) : store(chunks);
  }
  bool prefers_routine(ArrayRef<Chunk> chunks) {
    return emitter_.is_full() && shape_.has_one_class() && !is_volatile() &&
           bundle_.members.size() >= kMembersOfChunkRoutine &&
           (is_load() || none_of(chunks, std::mem_fn(&Chunk::has_holes))) &&
           !emitter_.take_shuffles(bundle_.members.size() * bundle_.size);
  }

  /// Whether the lanes access one element each of the same variable. Nothing else sees those of the
  /// inactive lanes meanwhile, and a masked store takes many times as long as a plain one on AVX2.
  bool is_private_row() const {
    return pointer_->getType()->getPointerAddressSpace() == ir::kThreadSpace &&
           shape_.is_affine() && bundle_.members.size() == 1 &&
           all_of(seq(kLanes), [&](unsigned lane) {
             return shape_.distance(lane) == std::int64_t{lane} * bundle_.size;
           });
  }

  bool is_volatile() const { return bundle_.anchor()->isVolatile(); }

  std::vector<Value*> by_lanes() {
    if (bundle_.members.size() >= kMembersOfLaneRoutine && !emitter_.can_unroll()) {
      return call_lane_routine(emitter_, bundle_, type_);
    }
    return is_load() ? gather() : scatter();
  }

  std::optional<ir::Shape> guess_of(const Value* value) const {
    return guess_shape(value, emitter_.analysis(), premises_);
  }

  /// Sorts, scans and FFTs halve a mask from round to round, so its short lengths are common too.
  Value* changing_mask() const {
    if (!emitter_.can_unroll() ||
        pointer_->getType()->getPointerAddressSpace() != ir::kThreadgroupSpace) {
      return nullptr;
    }
    return mask_behind(pointer_, emitter_.analysis());
  }

  /// Tries each length of the mask below `bits`, and then the usual guess.
  std::vector<Value*> by_mask(Value* mask, unsigned bits) {
    bases_ = {};
    if (mask == nullptr || bits == 0) {
      premises_.mask_bits.reset();
      return by_guess();
    }
    premises_.mask_bits = bits - 1;
    const auto otherwise = [&] { return by_mask(mask, bits - 1); };
    const std::optional<ir::Shape> guess = guess_of(pointer_);
    const auto chunks =
        guess ? plan_chunks(bundle_, *guess, emitter_.target(), true) : std::nullopt;
    if (!chunks) {
      return otherwise();
    }
    is_guess_ = true;
    Value* holds = emitter_.choose(
        builder_.CreateICmpEQ(emitter_.lane(mask, 0),
                              ConstantInt::get(mask->getType(), (1U << (bits - 1)) - 1)),
        [&] { return std::vector{has_shape(pointer_, *guess)}; },
        [&] { return std::vector<Value*>{builder_.getFalse()}; })[0];
    return emitter_.choose(holds, [&] { return by_chunks(*chunks); }, otherwise);
  }

  std::vector<Value*> by_guess() {
    std::optional<ir::Shape> guess = emitter_.is_full() ? guess_of(pointer_) : std::nullopt;
    // A stride counts elements, or else bytes.
    if (guess && guess->distance(1) % bundle_.size != 0) {
      premises_.stride = bundle_.size * bundle_.members.size();
      guess = guess_of(pointer_);
    }
    const auto chunks =
        guess ? plan_chunks(bundle_, *guess, emitter_.target(), true) : std::nullopt;
    if (!chunks) {
      return by_lanes();
    }
    is_guess_ = true;
    return emitter_.choose(
        has_shape(pointer_, *guess), [&] { return by_chunks(*chunks); },
        [&] { return by_lanes(); });
  }

  /// Tests a guess, on a narrow index rather than on addresses if that is where it comes from.
  Value* has_shape(Value* value, const ir::Shape& guess) {
    auto* instruction = dyn_cast<Instruction>(value);
    const bool is_extension = isa<SExtInst, ZExtInst>(value) && emitter_.analysis().may_wrap() &&
                              instruction->getOperand(0)->getType()->isIntegerTy(32);
    if (is_extension) {
      Value* source = instruction->getOperand(0);
      if (const std::optional<ir::Shape> inner = guess_of(source);
          inner && inner->leader == guess.leader) {
        emitter_.rely_on(32);
        return has_shape(source, *inner);
      }
    } else if (isa<GetElementPtrInst>(value)) {
      // The guess for an address is the sum of those for its terms.
      Value* holds = builder_.getTrue();
      for (Value* term : instruction->operands()) {
        if (const std::optional<ir::Shape> inner = guess_of(term)) {
          holds = builder_.CreateAnd(has_shape(term, *inner), holds);
        } else {
          emitter_.rely_on(emitter_.shape(term).exact);
        }
      }
      return holds;
    }
    Type* type = builder_.getIntNTy(guess.bits);
    Value* actual =
        builder_.CreateBitOrPointerCast(emitter_.vector(value), FixedVectorType::get(type, kLanes));
    Value* expected =
        builder_.CreateAdd(builder_.CreateShuffleVector(
                               actual, SmallVector<int>(guess.leader.begin(), guess.leader.end())),
                           emitter_.distances(guess));
    return builder_.CreateIsNull(emitter_.bits_of(builder_.CreateICmpNE(actual, expected)));
  }

  /// The address that a class's leader has, or would have if it were in step with the others.
  Value* base_of(unsigned leader) {
    if (emitter_.is_full() || shape_.is_exact()) {
      return emitter_.lane(pointer_, leader);
    }
    // An inactive lane may well be on the other side of a wrap, as in `if (i > 0) x[i - 1]`.
    std::uint32_t lanes = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      lanes |= shape_.leader[lane] == leader ? 1U << lane : 0;
    }
    Value* active = builder_.CreateOr(builder_.CreateAnd(emitter_.bits_of(emitter_.mask()), lanes),
                                      std::bit_floor(lanes));
    Value* bases = builder_.CreatePtrAdd(emitter_.vector(pointer_),
                                         Emitter::table(builder_.getInt64Ty(), [&](unsigned lane) {
                                           return -shape_.distance(lane);
                                         }));
    return builder_.CreateExtractElement(
        bases, builder_.CreateBinaryIntrinsic(Intrinsic::cttz, active, builder_.getTrue()));
  }

  Value* address_of(const Chunk& chunk) {
    Value*& base = bases_[chunk.leader];
    if (base == nullptr) {
      base = base_of(chunk.leader);
    }
    return builder_.CreatePtrAdd(base, builder_.getInt64(chunk.start));
  }

  /// The elements of the chunk that some active lane accesses.
  Value* mask_of(const Chunk& chunk) {
    const unsigned first = chunk.cells.front().front().lane;
    bool is_slice = first + chunk.cells.size() <= kLanes;
    SmallVector<std::uint32_t> lanes;
    for (const auto [index, cells] : enumerate(chunk.cells)) {
      lanes.push_back(0);
      for (const Cell& cell : cells) {
        lanes.back() |= 1U << cell.lane;
      }
      is_slice = is_slice && lanes.back() == 1U << (first + index);
    }
    if (is_slice) {
      return slice(builder_, emitter_.mask(), first, lanes.size());
    }
    Value* bits = emitter_.is_full() ? builder_.getInt32(~0U) : emitter_.bits_of(emitter_.mask());
    return builder_.CreateIsNotNull(
        builder_.CreateAnd(builder_.CreateVectorSplat(lanes.size(), bits),
                           ConstantDataVector::get(builder_.getContext(), lanes)));
  }

  Value* broadcast(unsigned run) {
    std::array<Value*, kLanes> splats{};
    SmallVector<Value*> parts;
    for (unsigned first = 0; first < kLanes; first += run) {
      Value*& splat = splats[shape_.same[first]];
      if (splat == nullptr) {
        LoadInst* word = builder_.CreateAlignedLoad(type_, emitter_.lane(pointer_, first), Align(1),
                                                    is_volatile());
        word->copyMetadata(*bundle_.anchor(), LLVMContext::MD_invariant_load);
        splat = builder_.CreateVectorSplat(run, word);
      }
      parts.push_back(splat);
    }
    return concatenateVectors(builder_, parts);
  }

  std::vector<Value*> load(ArrayRef<Chunk> chunks) {
    std::vector<Elements> members(bundle_.members.size(), Elements(kLanes));
    for (const Chunk& chunk : chunks) {
      Type* type = vector_of(chunk.cells.size());
      Value* address = address_of(chunk);
      Value* loaded = nullptr;
      if (emitter_.is_full() || is_private_row()) {
        LoadInst* plain = builder_.CreateAlignedLoad(type, address, Align(1), is_volatile());
        plain->copyMetadata(*bundle_.anchor(), LLVMContext::MD_invariant_load);
        loaded = plain;
      } else {
        loaded = builder_.CreateMaskedLoad(type, address, Align(1), mask_of(chunk),
                                           Constant::getNullValue(type));
      }
      distribute(chunk, loaded, members);
    }
    for (const auto [member, origin] : zip(bundle_.members, members)) {
      if (!is_guess_ && lowered_type(member.access->getType()) == type_) {
        emitter_.define_origin(member.access, origin);
      }
    }
    return emitter_.permute(type_, members);
  }

  std::vector<Value*> store(ArrayRef<Chunk> chunks) {
    const auto values = map_to_vector(
        bundle_.members, [](const Bundle::Member& member) { return member.access->getOperand(0); });
    for (const auto [chunk, vector] : zip(chunks, interleave(emitter_, values, type_, chunks))) {
      Value* address = address_of(chunk);
      if (emitter_.is_full() && !chunk.has_holes()) {
        builder_.CreateAlignedStore(vector, address, Align(1));
      } else if (is_private_row() && !emitter_.target().has_avx512) {
        Value* old = builder_.CreateAlignedLoad(vector->getType(), address, Align(1));
        builder_.CreateAlignedStore(builder_.CreateSelect(mask_of(chunk), vector, old), address,
                                    Align(1));
      } else {
        builder_.CreateMaskedStore(vector, address, Align(1), mask_of(chunk));
      }
    }
    return {};
  }

  Value* displaced(Value* pointer, const Bundle::Member& member) {
    return member.offset == 0 ? pointer
                              : builder_.CreatePtrAdd(pointer, builder_.getInt64(member.offset));
  }

  /// Some processors have gathers and scatters that are compact, but slower than unrolled code.
  bool prefers_instruction() const {
    const Target& target = emitter_.target();
    return target.has_avx512 &&
           (!emitter_.can_unroll() || (target.has_fast_gather && is_load() && bundle_.size >= 4));
  }

  /// Whether the bundle is two neighbouring words, which a lane moves best as one long.
  bool is_pair() const {
    return (emitter_.can_unroll() || prefers_instruction()) && bundle_.size == 4 &&
           bundle_.members.size() == 2 &&
           bundle_.members[1].offset - bundle_.members[0].offset == 4;
  }

  std::vector<Value*> gather_pairs() {
    const auto load_one = [&](ArrayRef<Value*> pointer) {
      return std::vector<Value*>{builder_.CreateAlignedLoad(
          builder_.getInt64Ty(), displaced(pointer[0], bundle_.members[0]), Align(1))};
    };
    Value* longs = prefers_instruction()
                       ? gather_as(FixedVectorType::get(builder_.getInt64Ty(), kLanes),
                                   displaced(emitter_.vector(pointer_), bundle_.members[0]))
                       : for_each_thread(emitter_, pointer_, load_one)[0];
    Value* words = builder_.CreateBitCast(longs, vector_of(2 * kLanes));
    std::vector<Elements> members(2);
    for (unsigned index = 0; index < 2 * kLanes; ++index) {
      members[index % 2].push_back({words, index});
    }
    return emitter_.permute(type_, members);
  }

  std::vector<Value*> gather() {
    const auto is_gatherable = [&](const Bundle::Member& member) {
      return bundle_.size >= 4 || getLoadStoreAlignment(member.access) >= bundle_.size;
    };
    const auto load_each = [&](Value* pointer, auto load_one) {
      std::vector<Value*> results;
      for (const Bundle::Member& member : bundle_.members) {
        results.push_back(load_one(displaced(pointer, member)));
      }
      return results;
    };
    if (is_pair()) {
      return gather_pairs();
    }
    if (prefers_instruction() && all_of(bundle_.members, is_gatherable)) {
      return load_each(emitter_.vector(pointer_), [&](Value* from) { return gather_from(from); });
    }
    return for_each_thread(emitter_, pointer_, [&](ArrayRef<Value*> pointer) {
      return load_each(pointer[0], [&](Value* from) {
        return builder_.CreateAlignedLoad(type_, from, Align(1));
      });
    });
  }

  Value* gather_as(Type* type, Value* pointers) {
    return builder_.CreateMaskedGather(type, pointers, Align(1), emitter_.mask(),
                                       Constant::getNullValue(type));
  }

  Value* gather_from(Value* pointers) {
    if (bundle_.size >= 4) {
      return gather_as(vector_of(kLanes), pointers);
    }
    // There are no narrower gathers, but the aligned word around an element is on the same page.
    Type* words = FixedVectorType::get(builder_.getInt32Ty(), kLanes);
    Value* addresses = builder_.CreatePtrToInt(pointers, words->getWithNewBitWidth(64));
    Value* around = builder_.CreateIntToPtr(builder_.CreateAnd(addresses, ~std::uint64_t{3}),
                                            pointers->getType());
    Value* shift =
        builder_.CreateShl(builder_.CreateAnd(builder_.CreateTrunc(addresses, words), 3), 3);
    return builder_.CreateTrunc(builder_.CreateLShr(gather_as(words, around), shift),
                                vector_of(kLanes));
  }

  std::vector<Value*> scatter() {
    SmallVector<Value*> inputs{pointer_};
    for (const Bundle::Member& member : bundle_.members) {
      inputs.push_back(member.access->getOperand(0));
    }
    if (prefers_instruction() && bundle_.size >= 4) {
      for (const auto [member, value] : zip(bundle_.members, drop_begin(inputs))) {
        builder_.CreateMaskedScatter(emitter_.vector(value),
                                     displaced(emitter_.vector(pointer_), member), Align(1),
                                     emitter_.mask());
      }
      return {};
    }
    return for_each_thread(emitter_, inputs, [&](ArrayRef<Value*> scalars) {
      for (const auto [member, value] : zip(bundle_.members, drop_begin(scalars))) {
        builder_.CreateAlignedStore(value, displaced(scalars[0], member), Align(1));
      }
      return std::vector<Value*>();
    });
  }

  Emitter& emitter_;
  IRBuilder<>& builder_;
  const Bundle& bundle_;
  Value* pointer_;
  const ir::Shape& shape_;
  Type* type_;  ///< As which the elements move.
  std::array<Value*, kLanes> bases_{};
  bool is_guess_ = false;
  Premises premises_;
};

}  // namespace

void emit_bundle(Emitter& emitter, const Bundle& bundle) { BundleEmitter(emitter, bundle).run(); }

}  // namespace anymetal::backend::cpu
