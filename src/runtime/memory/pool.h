#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "anymetal/device.h"
#include "backend/backend.h"
#include "support/process/mutex.h"

namespace anymetal::runtime {

/// Where shared storage lies on a discrete GPU.
enum class Home { Anywhere, Host };

/// Takes memory from a device, and keeps a bounded amount of what is given back for reuse.
class Pool {
 public:
  struct Block {
    std::unique_ptr<backend::Memory> memory;
    std::size_t size = 0;
    Storage storage = Storage::Shared;
    Home home = Home::Anywhere;
  };

  /// Without `reuses`, blocks have the exact size asked for and none is kept.
  Pool(backend::Device& device, const DeviceInfo& info, bool reuses);

  /// Throws LimitError if the memory cannot be had even with the pool emptied.
  Block take(std::size_t length, Storage storage, Home home);

  void give_back(Block block);
  void set_limit(std::size_t bytes);
  MemoryUsage usage() const;

 private:
  struct Idle {
    Block block;
    std::uint64_t since = 0;
  };

  Block allocate(std::size_t size, Storage storage, Home home);
  void shrink_to(std::size_t bytes);
  void charge(std::size_t size);

  backend::Device& device_;
  const std::string name_;
  const bool reuses_;
  mutable Mutex mutex_;
  std::map<std::tuple<Storage, Home, std::size_t>, std::deque<Idle>> idle_;  ///< Oldest first.
  std::size_t idle_count_ = 0;
  std::uint64_t clock_ = 0;
  MemoryUsage usage_;
};

}  // namespace anymetal::runtime
