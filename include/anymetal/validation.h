#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "anymetal/device.h"
#include "anymetal/export.h"

/// \file
/// For those who put Metal's own interface, which has no way to return a mistake, over this one.
/// docs/validation.md has the rules.

namespace anymetal {

/// For a call that stops a program on any Mac: prints the message and aborts.
[[noreturn]] ANYMETAL_API void stop_on_misuse(std::string_view message,
                                              std::string_view kind = "validation");

/// For a call that only Metal's debug layer reports. It aborts if `MTL_DEBUG_LAYER` is set, and is
/// an error in the report of `anymetal sanitize`. Otherwise it is printed, once for each message.
/// Returns whether the work may still run, which it may not on a bare `sanitize` device.
ANYMETAL_API bool report_misuse(const Device& device, std::string_view message,
                                std::string_view kind = "validation");

/// For a call that works on a Mac although Metal does not promise it: a warning of
/// `anymetal sanitize`, and else printed if `is_validating`.
ANYMETAL_API void report_doubt(const Device& device, std::string_view message);

/// Whether checks that cost time are wanted: on `sanitize`, and with `MTL_DEBUG_LAYER`.
ANYMETAL_API bool is_validating(const Device& device);

/// Has `dispatch` give a launch that only the debug layer minds to `report_misuse`, and not throw.
ANYMETAL_API void tolerate_launches(const CommandBuffer& commands);

/// Call it before `commit`. The result tells whether the work may still be running, which on
/// `sanitize` it may until the host has learnt of its end. It keeps no buffer or queue alive.
ANYMETAL_API std::function<bool()> watch_flight(const CommandBuffer& commands);

// A queue of ours runs everything in order, and all memory is resident. Metal promises less. The
// functions below describe a program in Metal's terms, so that `sanitize` can report a `hazard` or
// `residency` error where it relies on more. On other devices they do nothing.

/// The memory that stands for a texture in these functions. Empty if it is memoryless.
ANYMETAL_API Buffer memory_of(const Texture& texture);

enum class Tracking {
  Tracked,    ///< Passes that are given the resource run in order if either may write it.
  Untracked,  ///< Only fences and events order them.
};

/// Puts all the memory that a new buffer lies in, such as its heap, under Metal's rules.
ANYMETAL_API void declare_resource(const Buffer& buffer, Tracking tracking);

/// Notes that the program has the resource's address. The name is for findings.
ANYMETAL_API void expose_address(const Buffer& buffer, std::string name);

enum class PassKind { Compute, Blit, Render };

/// The commands between these may overlap those of the queue's other passes. A fence that is waited
/// for or updated anywhere between them counts for them all. Commands in no pass overlap nothing.
ANYMETAL_API void begin_pass(const CommandBuffer& commands, PassKind kind);
ANYMETAL_API void end_pass(const CommandBuffer& commands, std::string_view label = {});

/// Has the open pass follow all that are before it in the queue.
ANYMETAL_API void follow_queue(const CommandBuffer& commands);

/// Has the open pass count as writing a resource, where `CommandBuffer::use` counts as reading.
ANYMETAL_API void declare_write(const CommandBuffer& commands, const Buffer& buffer);

/// Lets the open pass, or else every pass, reach a resource by its address. It orders nothing.
ANYMETAL_API void make_resident(const CommandBuffer& commands, const Buffer& buffer);

/// Notes that an indirect command of the open pass names this buffer, which must then be resident.
ANYMETAL_API void name_indirectly(const CommandBuffer& commands, const Buffer& buffer);

}  // namespace anymetal
