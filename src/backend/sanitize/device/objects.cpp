#include "backend/sanitize/device/objects.h"

#include <llvm/Support/MathExtras.h>

#include <cstring>

#include "support/fail.h"

namespace anymetal::backend::sanitize {
namespace {

constexpr std::size_t kVariableAlignment = 16;

/// Marks the bytes of the type that are not padding.
void mark_fields(const Type& type, char* mask) {
  const bool is_array = type.kind == Type::Kind::Array;
  if (is_array || type.kind == Type::Kind::Struct) {
    for (const Field& field : type.fields) {
      for (std::size_t i = 0; i < (is_array ? type.length : 1); ++i) {
        mark_fields(field.type, mask + field.offset + i * field.type.size);
      }
    }
    return;
  }
  const std::size_t column = type.size / type.columns;
  const bool has_gap = type.length == 3 && column % 3 != 0;
  for (std::size_t i = 0; i < type.columns; ++i) {
    std::memset(mask + i * column, 0xff, has_gap ? column / 4 * 3 : column);
  }
}

std::string undefined_mask(const Type& type) {
  std::string mask(type.size, '\0');
  mark_fields(type, mask.data());
  return mask.find('\0') == std::string::npos ? "\xff" : mask;
}

void add_binding(Object& object, const Parameter& parameter, const View& view) {
  object.is_read_only &= !view.is_writable;
  object.name += fmt::format("{} '{}'", object.name.empty() ? "buffer" : " or", parameter.name);
}

bool overlap(const Object& a, const Object& b) {
  return a.data + a.begin < b.data + b.end && b.data + b.begin < a.data + a.end;
}

}  // namespace

Objects::Objects(const SanitizePipeline& pipeline, std::span<const Argument> arguments,
                 std::uint32_t threads, bool is_alone)
    : views_(1) {
  add_local(AddressSpace::Device, "a null pointer", 0);
  add_variables(pipeline.plan);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = pipeline.signature.parameters[i];
    arguments_.push_back(bind(parameter, arguments[i]));
    if (const Object& object = find(arguments_.back());
        object.written != nullptr && parameter.is_writable) {
      static_cast<const SanitizeMemory*>(object.memory)
          ->set_writer(
              fmt::format("buffer '{}' of kernel '{}'", parameter.name, pipeline.signature.name));
    }
  }
  lay_out(threads);
  if (is_alone) {
    skip_read_only(pipeline.plan);
  }
}

Object& Objects::add_local(AddressSpace space, std::string name, std::size_t size) {
  return locals_.emplace_back(
      Object{.end = static_cast<std::int64_t>(size),
             .id = static_cast<std::uint32_t>(locals_.size()),
             .space = space,
             .is_shadowed = space == AddressSpace::Thread || space == AddressSpace::Threadgroup,
             .is_watched = space == AddressSpace::Threadgroup,
             .is_read_only = space == AddressSpace::Constant,
             .name = std::move(name)});
}

void Objects::add_variables(const Plan& plan) {
  constexpr std::array kSpaces = {"thread", "device", "constant", "threadgroup"};
  for (const Variable& variable : plan.variables) {
    const std::string& name = plan.strings[variable.name];
    const char* space = kSpaces[static_cast<int>(variable.space)];
    Object& object = add_local(variable.space,
                               name.empty() ? fmt::format("a {} temporary", space)
                                            : fmt::format("{} variable '{}'", space, name),
                               variable.size);
    const std::string& initial = plan.strings[variable.initial];
    if (object.is_shadowed) {
      object.undefined_mask = initial;
    } else {
      // Constant objects are never written.
      object.data = reinterpret_cast<std::byte*>(const_cast<char*>(initial.data()));
    }
  }
}

Pointer Objects::bind(const Parameter& parameter, const Argument& argument) {
  if (const auto* view = std::get_if<View>(&argument)) {
    return view->memory != nullptr ? bind_view(parameter, *view) : 0;
  }
  if (const auto* bytes = std::get_if<InlineBytes>(&argument)) {
    Object& object = add_local(AddressSpace::Constant, fmt::format("argument '{}'", parameter.name),
                               bytes->size());
    object.data = const_cast<std::byte*>(bytes->data());
    return pointer_to(object.id);
  }
  Object& object =
      add_local(AddressSpace::Threadgroup, fmt::format("threadgroup memory '{}'", parameter.name),
                std::get<ThreadgroupLength>(argument).bytes);
  object.undefined_mask = masks_.emplace_back(undefined_mask(parameter.type));
  return pointer_to(object.id);
}

Pointer Objects::bind_view(const Parameter& parameter, const View& view) {
  const auto& memory = *static_cast<const SanitizeMemory*>(view.memory);
  const Object bound{.data = memory.data(),
                     .begin = static_cast<std::int64_t>(view.offset - view.behind),
                     .end = static_cast<std::int64_t>(view.offset + view.length),
                     .id = object_of(memory.address()),
                     .is_watched = true,
                     .is_read_only = !view.is_writable,
                     .unwritten = memory.expects_writes() ? &memory : nullptr,
                     .written = memory.written(),
                     .memory = &memory};
  if (view.behind + view.length == memory.length()) {
    add_binding(buffers_.try_emplace(bound.id, bound).first->second, parameter, view);
    return memory.address() + view.offset;
  }
  auto same = std::ranges::find_if(views_, [&](const Object& other) {
    return other.id == bound.id && other.begin == bound.begin && other.end == bound.end;
  });
  if (same == views_.end()) {
    ensure(views_.size() < kViewCount, "a dispatch has more views than a pointer can name");
    same = views_.insert(views_.end(), bound);
  }
  add_binding(*same, parameter, view);
  return pointer_to(bound.id, view.offset, same - views_.begin());
}

void Objects::lay_out(std::uint32_t threads) {
  const auto room = [](const Object& object) {
    return llvm::alignTo(object.end, kVariableAlignment);
  };
  std::size_t shared = 0;
  std::size_t stride = 0;
  for (const Object& object : locals_) {
    if (object.is_shadowed) {
      (object.space == AddressSpace::Thread ? stride : shared) += room(object);
    }
  }
  arena_size_ = shared + stride * threads;
  arena_.resize(2 * arena_size_);
  origins_.resize(arena_size_ + 1);
  std::byte* next_shared = arena_.data();
  std::byte* next_own = arena_.data() + shared;
  for (Object& object : locals_) {
    if (object.is_shadowed) {
      const bool is_own = object.space == AddressSpace::Thread;
      std::byte*& next = is_own ? next_own : next_shared;
      object.data = std::exchange(next, next + room(object));
      object.thread_stride = is_own ? stride : 0;
    }
  }
}

void Objects::skip_read_only(const Plan& plan) {
  std::vector<const Object*> written;
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    if (plan.written[i] != 0 && object_of(arguments_[i]) >= kFirstBuffer) {
      written.push_back(&find(arguments_[i]));
    }
  }
  const auto skip_unless_written = [&](Object& object) {
    object.is_watched =
        std::ranges::any_of(written, [&](const Object* other) { return overlap(object, *other); });
  };
  std::ranges::for_each(views_, skip_unless_written);
  for (auto& [id, object] : buffers_) {
    skip_unless_written(object);
  }
}

Object& Objects::buffer(std::uint32_t id) {
  const auto [entry, is_new] = buffers_.try_emplace(id);
  if (is_new) {
    entry->second = find_buffer(id);
    trace(entry->second);
  }
  return entry->second;
}

void Objects::trace(Touches* touches, const std::string& command) {
  touches_ = touches;
  command_ = command;
  for (Object& object : views_) {
    trace(object);
  }
  for (auto& [id, object] : buffers_) {
    trace(object);
  }
}

void Objects::trace(Object& object) const {
  if (touches_ != nullptr && object.memory != nullptr) {
    const bool is_found = object.is_found_by_address;
    object.touched =
        touches_->open({object.memory, command_, is_found ? "" : object.name, is_found});
  }
}

void Objects::forget(const Object& object, std::uint32_t thread) {
  if (object.end == 0) {
    return;
  }
  std::byte* data = object.data + object.thread_stride * thread;
  const std::size_t size = object.end;
  std::memset(data, 0, size);
  std::fill_n(origins(data), size, 0);
  const std::string_view mask = object.undefined_mask;
  if (mask.size() == 1) {
    std::memset(undefined(data), mask.front(), size);
    return;
  }
  for (std::size_t at = 0; at < size; at += mask.size()) {
    std::memcpy(undefined(data) + at, mask.data(), std::min(mask.size(), size - at));
  }
}

void Objects::forget_threadgroup_memory() {
  for (const Object& object : locals_) {
    if (object.space == AddressSpace::Threadgroup) {
      forget(object, 0);
    }
  }
}

}  // namespace anymetal::backend::sanitize
