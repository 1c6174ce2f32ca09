#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "anymetal/finding.h"
#include "backend/touches.h"
#include "support/process/mutex.h"

namespace anymetal::runtime::rules {

struct Pass;

/// The bytes of a resource that one command of a pass has accessed in one way.
struct Trace {
  enum class Way { Read, Write, Update };

  std::weak_ptr<const Pass> pass;
  Way way = Way::Read;
  std::vector<backend::ByteSet::Run> runs;  ///< Never empty.
  std::string command;
  std::string means;  ///< Such as " through buffer 'x'".
  SourceLocation location;
};

/// A buffer, a texture or a whole heap of a program that Metal's rules apply to.
struct Resource {
  bool is_tracked = true;
  std::string name;  ///< Empty unless the program has its address.
  std::vector<Trace> traces;
};

/// Guards every Resource, and what follows. Nothing under it frees a buffer.
Mutex& resource_mutex();

/// Null unless the memory was declared.
std::shared_ptr<Resource> resource_in(const backend::Memory* memory);

// These two take the lock themselves.

/// The memory goes back to the pool.
void forget(const backend::Memory* memory);

/// A part of a heap is free again, and so all work on it has ended.
void forget(const backend::Memory* memory, std::size_t offset, std::size_t length);

}  // namespace anymetal::runtime::rules
