#include <algorithm>
#include <cstdio>

#include "backend/checked_memory.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/sanitizer_session.h"
#include "runtime/observing/trace.h"
#include "runtime/rules/resource.h"

namespace anymetal {
namespace runtime {
namespace {

constexpr std::size_t kStagingLength = std::size_t{32} << 20;

std::byte* host_pointer(const Buffer& buffer) {
  const backend::View view = view_of(buffer);
  return view.memory->contents() + view.offset;
}

void check_host_access(const Buffer& buffer, Effect effect) {
  const Allocation& allocation = state_of(buffer);
  if (allocation.device()->finds_hazards) {
    hazards::check_host(allocation.history(), view_of(buffer), effect);
  }
}

/// Warns if the host is handed bytes that nothing has written.
void check_written(const Buffer& buffer) {
  // Without an element type, a shorter gap may be the padding of a struct.
  constexpr std::size_t kLongestPadding = 15;
  if (!state_of(buffer).device()->finds_hazards) {
    return;
  }
  const backend::View view = view_of(buffer);
  const auto* memory = dynamic_cast<const backend::CheckedMemory*>(view.memory);
  const std::size_t shortest = buffer.type() ? 1 : std::min(view.length, kLongestPadding + 1);
  const std::string gap =
      memory != nullptr ? memory->gap_in(view.offset, view.length, shortest) : "";
  if (gap.empty()) {
    return;
  }
  const Finding finding = {
      .kind = "uninitialized",
      .severity = Severity::Warning,
      .message = fmt::format("the host reads {}, which nothing has written\n  note: on a Mac they "
                             "hold what the memory held before: launch enough threads, or fill the "
                             "buffer first",
                             gap)};
  if (!sanitizer_session::takes(finding)) {
    std::fputs(fmt::format("anymetal: warning: {}: {}\n", finding.kind, finding.message).c_str(),
               stderr);
  }
}

void check_fits(const Buffer& buffer, std::size_t length, std::string_view verb) {
  if (length > buffer.length()) {
    fail<BindingError>("cannot {} {} bytes: the buffer has {}", verb, length, buffer.length());
  }
}

/// Runs one blit and waits for it.
template <typename Encode>
void blit(const Queue& queue, Encode encode) {
  CommandBuffer commands = queue.commands();
  encode(commands);
  run_now(commands);
}

void send_to_device(const Queue& queue, const Buffer& buffer) {
  blit(queue, [&](CommandBuffer& commands) { encode_synchronize(commands, buffer, false); });
}

/// Moves bytes between the host and private storage, through memory that both sides reach.
void transfer(const Queue& queue, std::span<std::byte> host, const Buffer& buffer, bool to_host) {
  const auto copy = [&](const Buffer& shared, const Buffer& part) {
    blit(queue, [&](CommandBuffer& commands) {
      commands.copy(to_host ? part : shared, to_host ? shared : part);
    });
  };
  const Device device = buffer.device();
  if (const Buffer direct = wrap_unified(device, host)) {
    copy(direct, buffer.view(0, host.size()));
    return;
  }
  const Buffer staging = buffer_on_host(device, std::min(host.size(), kStagingLength));
  for (std::size_t done = 0; done < host.size(); done += staging.length()) {
    const std::size_t length = std::min(staging.length(), host.size() - done);
    if (!to_host) {
      std::copy_n(host.data() + done, length, host_pointer(staging));
    }
    copy(staging.view(0, length), buffer.view(done, length));
    if (to_host) {
      std::copy_n(host_pointer(staging), length, host.data() + done);
    }
  }
}

}  // namespace

Allocation::Allocation(std::shared_ptr<DeviceState> device, std::size_t length, Storage storage,
                       Home home)
    : device_(std::move(device)), block_(device_->pool.take(length, storage, home)) {}

Allocation::Allocation(std::shared_ptr<DeviceState> device,
                       std::unique_ptr<backend::Memory> borrowed, std::shared_ptr<void> owner)
    : device_(std::move(device)), owner_(std::move(owner)) {
  block_.storage = borrowed->contents() != nullptr ? Storage::Shared : Storage::Private;
  block_.memory = std::move(borrowed);
}

Allocation::Allocation(std::shared_ptr<HeapState> heap, std::size_t offset, bool reserved)
    : device_(heap->whole.device()),
      heap_(std::move(heap)),
      whole_(&heap_->whole),
      base_(offset),
      reserved_(reserved) {}

Allocation::~Allocation() {
  if (device_->finds_hazards && reserved_) {
    rules::forget(memory(), base_, heap_->length_at(base_));
  } else if (device_->finds_hazards && heap_ == nullptr) {
    rules::forget(memory());
  }
  if (reserved_) {
    heap_->release(base_);
  } else if (block_.size != 0) {
    device_->pool.give_back(std::move(block_));
  }
}

void Allocation::make_aliasable() {
  if (heap_ == nullptr) {
    fail("only a buffer from a heap can be made aliasable");
  }
  if (reserved_.exchange(false)) {
    heap_->release(base_);
  }
}

backend::View view_of(const Buffer& buffer) {
  const Allocation& allocation = state_of(buffer);
  allocation.device()->check_not_lost();
  if (const char* cause = allocation.spoiled_by()) {
    fail("this buffer or array has no complete contents, since {}; compute it again", cause);
  }
  if (trace::is_on() && allocation.awaits_reader.exchange(false)) {
    trace::rendered(
        now(), "read", "", allocation.device()->info.name,
        fmt::format(R"({{"memory":{}}})", reinterpret_cast<std::uintptr_t>(&allocation)));
  }
  return {allocation.memory(), allocation.base() + buffer.offset(), buffer.length(),
          Access::behind(buffer), buffer.is_writable()};
}

Buffer buffer_on_host(const Device& device, std::size_t length) {
  state_of(device).check_not_lost();
  return Access::make_buffer(
      std::make_shared<Allocation>(Access::shared(device), length, Storage::Shared, Home::Host),
      length);
}

void upload(const Queue& queue, std::span<const std::byte> from, const Buffer& to) {
  if (from.empty()) {
    return;
  }
  const double start = trace::is_on() ? now() : 0;
  const Buffer part = to.view(0, from.size());
  if (to.storage() == Storage::Private) {
    transfer(queue, {const_cast<std::byte*>(from.data()), from.size()}, to, false);
  } else {
    check_host_access(part, Effect::Write);
    const backend::View view = view_of(part);
    view.memory->write(view.offset, from);
  }
  if (to.storage() == Storage::Managed) {
    send_to_device(queue, part);
  }
  if (trace::is_on()) {
    trace::copied(start, from, to, false);
  }
}

}  // namespace runtime

using runtime::Access;
using runtime::state_of;

Device Buffer::device() const { return Access::make<Device>(state_of(*this).device()); }

Storage Buffer::storage() const { return state_of(*this).storage(); }

Buffer Buffer::view(std::size_t offset, std::optional<std::size_t> length) const {
  if (offset > length_ || length.value_or(0) > length_ - offset) {
    fail<BindingError>("a view of {} bytes at offset {} does not fit in a buffer of {} bytes",
                       length.value_or(0), offset, length_);
  }
  Buffer result = *this;
  result.offset_ += offset;
  result.length_ = length.value_or(length_ - offset);
  result.behind_ = 0;
  return result;
}

Buffer Buffer::at_offset(std::size_t offset) const {
  Buffer result = view(offset);
  result.behind_ = behind_ + offset;
  return result;
}

Buffer Buffer::as(std::optional<DataType> type) const {
  Buffer result = *this;
  result.type_ = type;
  return result;
}

Buffer Buffer::read_only() const {
  Buffer result = *this;
  result.writable_ = false;
  return result;
}

std::uint64_t Buffer::address() const {
  const backend::View view = runtime::view_of(*this);
  return view.memory->address() + view.offset;
}

std::span<std::byte> Buffer::contents() const {
  if (storage() == Storage::Private) {
    fail("the host cannot see private storage: use read and write, or make the buffer shared");
  }
  runtime::check_host_access(*this, runtime::Effect::Read);
  return {runtime::host_pointer(*this), length_};
}

void Buffer::did_modify() const {
  if (storage() != Storage::Managed) {
    fail("did_modify is for managed storage, and this buffer is {}",
         storage() == Storage::Shared ? "shared" : "private");
  }
  runtime::check_host_access(*this, runtime::Effect::Write);
  runtime::send_to_device(runtime::transfer_queue(device()), *this);
}

void Buffer::read(std::span<std::byte> to) const {
  runtime::check_fits(*this, to.size(), "read");
  if (to.empty()) {
    return;
  }
  const Buffer part = view(0, to.size());
  const double start = runtime::trace::is_on() ? runtime::now() : 0;
  if (storage() == Storage::Managed) {
    runtime::blit(device().queue(), [&](CommandBuffer& commands) { commands.synchronize(part); });
  }
  if (storage() == Storage::Private) {
    runtime::transfer(device().queue(), to, part, true);
  } else {
    runtime::check_host_access(part, runtime::Effect::Read);
    const backend::View from = runtime::view_of(part);
    from.memory->read(from.offset, to);
  }
  runtime::check_written(part);
  if (runtime::trace::is_on()) {
    runtime::trace::copied(start, to, *this, true);
  }
}

void Buffer::write(std::span<const std::byte> from) const {
  runtime::check_fits(*this, from.size(), "write");
  if (!writable_) {
    fail<BindingError>("cannot write to a read-only buffer");
  }
  runtime::upload(device().queue(), from, *this);
}

void Buffer::make_aliasable() const { state_of(*this).make_aliasable(); }

}  // namespace anymetal
