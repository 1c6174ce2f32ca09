#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>

#include "anymetal/kernel.h"

/// \file
/// Writes what the runtime does to the file that `ANYMETAL_TRACE` names, as Chrome's trace events.
/// `anymetal profile` knows a program by that file alone. Call the functions that record something
/// only if `is_on`; `start` is a time from `now`.

namespace anymetal::runtime {

struct Use;

namespace trace {

/// Starts tracing, once, if the environment asks for it. Throws Error if the file is unwritable.
void begin();

/// The track of the calling thread's spans. One that works in another's place takes that one's.
int& thread_track();

inline std::atomic<bool> has_begun = false;

inline bool is_on() { return has_begun.load(std::memory_order_relaxed); }

/// A dispatch has been encoded, which binds these buffers.
void encoded(double start, const Kernel& kernel, const Launch& launch, Arguments arguments,
             const PipelineInfo& pipeline, std::span<const Use> uses);

/// A pipeline has been loaded; those with equal keys and variants hold the same code.
void loaded(double start, const KernelState& kernel, std::uint64_t variant);

/// A pass of the compiler has ended.
void ran_pass(double start, std::string_view pass, std::string_view device);

/// Something about a render pass or its attachments. `details` is a JSON object with members.
void rendered(double start, std::string_view category, std::string_view name,
              std::string_view device, std::string_view details);

void made_queue(std::string_view device);

/// The host has copied these bytes into the buffer, or out of it.
void copied(double start, std::span<const std::byte> bytes, const Buffer& buffer, bool to_host);

/// The bytes in a device's buffers have changed to this.
void allocated(std::string_view device, std::size_t bytes);

}  // namespace trace
}  // namespace anymetal::runtime
