#include "backend/sanitize/device/accesses.h"

#include <fmt/format.h>

#include "backend/sanitize/device/values.h"
#include "ir/intrinsics.h"

namespace anymetal::backend::sanitize {
namespace {

constexpr std::uint64_t kWholeMatrix = 0xffffffff;

std::string describe_stray(const Object& object, Pointer pointer, std::uint64_t size) {
  if (object.data == nullptr && object.space == AddressSpace::Device) {
    return fmt::format("{} bytes through {}", size, object.name);
  }
  const std::int64_t offset = offset_of(pointer);
  const std::int64_t far = offset_of(kFarAway);
  const bool is_far = std::abs(offset - far) < (std::int64_t{1} << 24);
  return fmt::format("{}, which has {} bytes",
                     is_far ? fmt::format("{} bytes very far from {}", size, object.name)
                            : describe_bytes(object, offset, size),
                     object.end - object.begin);
}

}  // namespace

void Accesses::complain(const Site& site, std::uint32_t thread, Request request, Problem problem) {
  const Object& object = objects_.find(request.pointer);
  const Actor actor = reporter_.actor(site, thread);
  refused_ += problem == Problem::OutOfBounds || problem == Problem::ReadOnly ? 1 : 0;
  if (!reporter_.is_first(problem, actor, actor, &object)) {
    return;
  }
  std::string summary = request.writes ? "a thread writes " : "a thread reads ";
  if (actor.invocation.kind == Invocation::Kind::Vertex &&
      actor.invocation.duty == Duty::Renderer) {
    summary = "an attribute is read from ";
  }
  const std::int64_t offset = offset_of(request.pointer);
  if (problem == Problem::OutOfBounds) {
    summary += describe_stray(object, request.pointer, request.size);
  } else if (problem == Problem::ReadOnly) {
    summary += describe_bytes(object, offset, request.size) + ", which is read-only";
  } else if (problem == Problem::Unwritten) {
    summary += describe_bytes(object, offset, request.size) + ", which nothing has written";
  } else {
    summary += fmt::format("{} as a type that is aligned to {} bytes; the address is {} off",
                           describe_bytes(object, offset, request.size), request.alignment,
                           offset % request.alignment);
  }
  reporter_.add(summary, {{request.writes ? "write by" : "read by", actor}});
}

void Accesses::follow_writes(const Site& site, std::uint32_t thread, const Object& object,
                             Request request) {
  const std::int64_t offset = offset_of(request.pointer);
  const bool reads = !request.writes || site.op == Op::CompareExchange ||
                     (site.op == Op::Update && static_cast<Update>(site.code) != Update::Exchange);
  // Whole vectors and structs are read with their padding, and with a ragged end that is dropped.
  if (reads && !object.written->has_any(offset, request.size)) {
    complain(site, thread, {request.pointer, request.size, 1, false}, Problem::Unwritten);
  }
  if (request.writes) {
    object.written->add(offset, request.size);
  }
}

void Accesses::observe(const Site& site, std::uint32_t thread, const Object& object,
                       Request request) {
  const std::int64_t offset = offset_of(request.pointer);
  if (object.written != nullptr) {
    follow_writes(site, thread, object, request);
  }
  if (tally_ != nullptr && site.suspends) {
    tally_->note(object, offset, request.size, request.writes);
  }
  if (object.touched != nullptr) {
    object.touched->note(offset, request.size, request.writes, site.is_atomic);
  }
}

[[gnu::always_inline]] inline Accesses::Target Accesses::resolve(const Site& site,
                                                                 std::uint32_t thread,
                                                                 Request request) {
  const Object& object = objects_.find(request.pointer);
  const std::int64_t offset = offset_of(request.pointer);
  if (offset < object.begin || offset > object.end ||
      request.size > static_cast<std::uint64_t>(object.end - offset)) [[unlikely]] {
    complain(site, thread, request, Problem::OutOfBounds);
    return {};
  }
  if (request.writes && object.is_read_only) [[unlikely]] {
    complain(site, thread, request, Problem::ReadOnly);
    return {};
  }
  if ((offset & (request.alignment - 1)) != 0) [[unlikely]] {
    const bool is_own = object.space == AddressSpace::Thread;
    complain(site, thread, request, is_own ? Problem::MisalignedVariable : Problem::Misaligned);
  }
  if (object.written != nullptr || object.touched != nullptr || tally_ != nullptr) [[unlikely]] {
    observe(site, thread, object, request);
  }
  return {&object, object.data + object.thread_stride * thread + offset};
}

inline std::uint64_t Accesses::address(const Site& site, Frame& frame, unsigned slot) {
  const Slot value = argument(site, frame, slot);
  if (value.origin != 0) [[unlikely]] {
    reporter_.misuse(value.origin, site, frame.thread, "decides an address");
  }
  return value.value;
}

std::uint32_t Accesses::origin_at(const Site& site, std::uint32_t thread, Target target,
                                  std::uint64_t undefined) {
  const std::byte* first = target.data + std::countr_zero(undefined) / 8;
  if (const std::uint32_t origin = *objects_.origins(first)) {
    return origin;
  }
  const Object& object = *target.object;
  return reporter_.unwritten(site, thread, object,
                             first - object.data - object.thread_stride * thread);
}

inline Slot Accesses::read(const Site& site, std::uint32_t thread, Target target, unsigned size) {
  Slot slot{.value = get(target.data, size)};
  if (target.object->is_shadowed) {
    slot.undefined = get(objects_.undefined(target.data), size);
    if (slot.undefined != 0) [[unlikely]] {
      slot.origin = origin_at(site, thread, target, slot.undefined);
    }
  }
  return slot;
}

void Accesses::check_written(const Site& site, std::uint32_t thread, Target target) {
  const Object& object = *target.object;
  const auto part = object.unwritten->unwritten_in(target.data, 1);
  // The user's functions find texels by address. Blits and loads are given them, and only move
  // them.
  if (!part || (!object.is_found_by_address && !part->is_discarded())) {
    return;
  }
  Problem problem = Problem::NeverWritten;
  std::string what = fmt::format("{} of {}, which nothing has written", part->name, object.name);
  if (part->loss == Loss::Kind::Feedback) {
    problem = Problem::Feedback;
    what = fmt::format("{} while it is {}", object.name, part->name);
  } else if (part->is_discarded()) {
    problem = object.is_found_by_address ? Problem::Discarded : Problem::DiscardedMoved;
    what = "what was " + part->name;
  }
  if (const Actor actor = reporter_.actor(site, thread);
      reporter_.is_first(problem, actor, actor)) {
    reporter_.add("a thread reads " + what, {{"read by", actor}});
  }
}

[[gnu::always_inline]] inline void Accesses::note_read(const Site& site, std::uint32_t thread,
                                                       Target target, std::uint64_t size) {
  if (target.object->unwritten != nullptr) [[unlikely]] {
    check_written(site, thread, target);
  }
  // A helper lane repeats the reads of a pixel that another primitive owns.
  if (target.object->is_watched &&
      !(target.object->is_found_by_address && reporter_.duty_of(thread) == Duty::Helper)) {
    races_.read({*target.object, site, target.data, size, thread});
  }
}

[[gnu::always_inline]] inline void Accesses::write(const Site& site, std::uint32_t thread,
                                                   Target target, unsigned size, Slot value) {
  const Object& object = *target.object;
  if (object.is_watched) {
    const std::uint64_t mask = mask_of_bytes(size);
    const std::uint64_t undefined =
        object.is_shadowed ? get(objects_.undefined(target.data), size) : 0;
    races_.write(
        {object, site, target.data, size, thread},
        get(target.data, size) == (value.value & mask) && undefined == (value.undefined & mask));
  }
  if (object.unwritten != nullptr) [[unlikely]] {
    if (value.origin != 0 && reporter_.duty_of(thread) == Duty::Renderer &&
        object.unwritten->note_undrawn(target.data, size)) {
      value.origin = 0;
    } else {
      object.unwritten->note_write(target.data, size);
    }
  }
  put(target.data, size, value.value);
  if (object.is_shadowed) {
    put(objects_.undefined(target.data), size, value.undefined);
    if (value.origin != 0) [[unlikely]] {
      std::fill_n(objects_.origins(target.data), size, value.origin);
    }
  } else if (value.origin != 0) [[unlikely]] {
    reporter_.misuse(value.origin, site, thread, "is stored to", &object);
  }
}

[[gnu::always_inline]] inline Accesses::Target Accesses::source(const Site& site, Frame& frame,
                                                                unsigned slot, std::uint64_t size,
                                                                Slot& instead) {
  const Slot pointer = argument(site, frame, slot);
  if (site.code == kAbsent) [[unlikely]] {
    instead = result(0, reporter_.unwritten(site, frame.thread, objects_.find(0), 0));
    return {};
  }
  if (pointer.origin != 0 && site.variant) [[unlikely]] {
    instead = result(0, pointer.origin);
    return {};
  }
  const std::uint32_t alignment = slot == 0 ? site.alignment : site.source_alignment;
  const Target target =
      resolve(site, frame.thread, {address(site, frame, slot), size, alignment, false});
  if (target.data != nullptr) {
    note_read(site, frame.thread, target, size);
  }
  return target;
}

void Accesses::load(const Site& site, Frame& frame) {
  const Piece* pieces = plan_.pieces_of(site);
  Slot* slots = frame.slots();
  Slot instead;
  const Target target = source(site, frame, 0, site.size, instead);
  if (target.data == nullptr) [[unlikely]] {
    std::fill_n(slots + 1, site.piece_count - 1, instead);
    return;
  }
  for (unsigned i = 1; i < site.piece_count; ++i) {
    slots[i] =
        read(site, frame.thread, {target.object, target.data + pieces[i].offset}, pieces[i].size);
  }
}

/// Apple's compiler stores one component by loading the vector and storing all of it. The others
/// get back the values that they had, so to other threads that is a read of them.
void Accesses::rewrite_vector(const Site& site, std::uint32_t thread, Target component) {
  const Object& object = *component.object;
  const std::int64_t own = component.data - object.data;
  const std::int64_t first = own - own % site.vector_size;
  for (std::int64_t at = std::max(first, object.begin);
       at + site.size <= std::min(first + site.vector_size, object.end); at += site.size) {
    if (at != own) {
      races_.read({object, site, object.data + at, site.size, thread});
    }
  }
}

void Accesses::store(const Site& site, Frame& frame) {
  const Piece* pieces = plan_.pieces_of(site);
  const Target target =
      resolve(site, frame.thread, {address(site, frame, 0), site.size, site.alignment, true});
  if (site.vector_size != 0 && target.data != nullptr && target.object->is_watched) [[unlikely]] {
    rewrite_vector(site, frame.thread, target);
  }
  for (unsigned i = 1; target.data != nullptr && i < site.piece_count; ++i) {
    Slot value = argument(site, frame, i);
    // A view means nothing outside its dispatch.
    if (pieces[i].kind == ScalarKind::Address && !target.object->is_shadowed &&
        view_of(value.value) < kViewCount) {
      value.value &= kWithoutView;
    }
    write(site, frame.thread, {target.object, target.data + pieces[i].offset}, pieces[i].size,
          value);
  }
}

void Accesses::atomic(const Site& site, Frame& frame) {
  const Target target =
      resolve(site, frame.thread, {address(site, frame, 0), site.size, site.alignment, true});
  const Slot given = argument(site, frame, 1);
  Slot old;
  if (target.data != nullptr) {
    old = read(site, frame.thread, target, site.size);
  }
  const std::uint32_t origin = old.origin != 0 ? old.origin : given.origin;
  std::optional<Slot> next;
  if (site.op == Op::CompareExchange) {
    // Succeeding on a refused access ends the loop that usually surrounds it.
    const bool is_equal = old.value == given.value || target.data == nullptr;
    next = is_equal ? std::optional(argument(site, frame, 2)) : std::nullopt;
    frame.slots()[2] = result(is_equal ? 1 : 0, origin);
  } else if (const auto update = static_cast<Update>(site.code); update == Update::Exchange) {
    next = given;
  } else {
    next = result(updated(update, old.value, given.value, plan_.pieces_of(site)[1]), origin);
  }
  frame.slots()[1] = old;
  if (target.data != nullptr && next) {
    write(site, frame.thread, target, site.size, *next);
  } else if (target.data != nullptr) {
    note_read(site, frame.thread, target, site.size);
  }
}

void Accesses::declare(Frame& frame) {
  objects_.forget(objects_.find(frame.slots()[0].value), frame.thread);
}

void Accesses::copy(const Site& site, Lanes lanes) {
  struct Move {
    Target to;
    std::uint64_t length;
    unsigned unit;
  };
  llvm::SmallVector<Move, 32> moves;
  in_transit_.clear();
  for (Frame& frame : lanes) {
    const std::uint64_t length = address(site, frame, 2);
    const unsigned unit = 1U << std::countr_zero(length | 4);
    const Target to =
        length == 0
            ? Target()
            : resolve(site, frame.thread, {address(site, frame, 0), length, site.alignment, true});
    moves.push_back({to, to.data != nullptr ? length : 0, unit});
    Target from;
    Slot filler;
    if (site.op == Op::Fill) {
      const Slot byte = argument(site, frame, 1);
      filler = result(byte.value * 0x01010101, byte.origin);
    } else if (length != 0) {
      from = source(site, frame, 1, length, filler);
    }
    for (std::uint64_t at = 0; at < moves.back().length; at += unit) {
      in_transit_.push_back(from.data != nullptr
                                ? read(site, frame.thread, {from.object, from.data + at}, unit)
                                : filler);
    }
  }
  if (site.suspends) {
    races_.begin_writes();
  }
  const Move* move = moves.data();
  const Slot* value = in_transit_.data();
  for (const Frame& frame : lanes) {
    for (std::uint64_t at = 0; at < move->length; at += move->unit) {
      write(site, frame.thread, {move->to.object, move->to.data + at}, move->unit, *value++);
    }
    ++move;
  }
}

Accesses::Target Accesses::matrix_element(const Site& site, Frame& frame, unsigned element,
                                          bool writes) {
  auto [row, column] = ir::matrix_cell(frame.lane, element);
  if (address(site, frame, 2) != 0) {
    std::swap(row, column);
  }
  const std::uint64_t index = row * address(site, frame, 1) + column;
  const Pointer pointer = advance(address(site, frame, 0), index * site.size);
  return resolve(site, frame.thread, {pointer, site.size, site.alignment, writes});
}

void Accesses::load_matrix(const Site& site, Lanes lanes) {
  for (Frame& frame : lanes) {
    std::array<Slot, 2> elements;
    for (unsigned i = 0; i < elements.size(); ++i) {
      if (lanes.mask != kWholeMatrix) {
        elements[i] =
            result(0, reporter_.inactive(site, frame.thread, std::countr_one(lanes.mask)));
      } else if (const Target from = matrix_element(site, frame, i, false); from.data != nullptr) {
        note_read(site, frame.thread, from, site.size);
        elements[i] = read(site, frame.thread, from, site.size);
      }
    }
    std::ranges::copy(elements, frame.slots() + 1);
  }
}

void Accesses::store_matrix(const Site& site, Lanes lanes) {
  if (const Actor actor = reporter_.actor(site, (*lanes).thread);
      lanes.mask != kWholeMatrix && reporter_.is_first(Problem::PartialMatrix, actor, actor)) {
    reporter_.add(fmt::format("a simdgroup_matrix is stored while lane {} is not active",
                              std::countr_one(lanes.mask)),
                  {{"write by", actor}});
  }
  races_.begin_writes();
  for (Frame& frame : lanes) {
    for (unsigned i = 0; i < 2; ++i) {
      if (const Target to = matrix_element(site, frame, i, true); to.data != nullptr) {
        write(site, frame.thread, to, site.size, argument(site, frame, 3 + i));
      }
    }
  }
}

}  // namespace anymetal::backend::sanitize
