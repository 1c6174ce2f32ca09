#include "emulator.h"

#include <llvm/Support/Program.h>
#include <signal.h>
#include <sys/mman.h>

#include <cstring>
#include <mutex>

#include "cohabitant.h"
#include "support/build_id.h"
#include "support/fail.h"
#include "support/process/per_thread.h"

namespace anymetal::emulator {
namespace {

namespace host = backend::host;
using Message = Channel::Message;

constexpr timespec kWatchInterval = {.tv_nsec = 10'000'000};

std::string find_qemu() {
  const auto path = llvm::sys::findProgramByName("qemu-aarch64");
  if (!path) {
    fail("qemu-aarch64 is not in PATH; install the package qemu-user");
  }
  return *path;
}

void await_guest(Channel& channel) {
  while (!channel.await(Side::Host)) {
  }
}

int protection_of(void* page) {
  const auto allows = [&](int access) { return madvise(page, getpagesize(), access) == 0; };
  return allows(MADV_POPULATE_WRITE)  ? PROT_READ | PROT_WRITE
         : allows(MADV_POPULATE_READ) ? PROT_READ
                                      : PROT_NONE;
}

/// A thread of the guest, which ends with the host's.
struct Twin {
  Twin() = default;
  Twin(const Twin&) = delete;
  Twin& operator=(const Twin&) = delete;
  ~Twin() {
    if (channel.guest_thread != 0 && generation == fork_generation()) {
      channel.send(Side::Guest, Message::Close);
      await_guest(channel);
    }
  }

  Channel channel;
  unsigned generation = fork_generation();
};

}  // namespace

Emulator::Emulator(const std::string& model)
    : directory_{.protection_of = reinterpret_cast<void*>(protection_of)},
      process_(start_cohabitant({find_qemu(), "-cpu", model,
                                 own_file().replace_filename("arm-guest").string(),
                                 fmt::format("{}", fmt::ptr(&directory_))})) {
  await_guest(directory_.channel);
}

std::vector<host::Import> Emulator::with_own(std::span<const host::Import> imports) const {
  std::vector<host::Import> all(imports.begin(), imports.end());
  all.insert(all.end(), {{"memcpy", directory_.memcpy},
                         {"memmove", directory_.memmove},
                         {"memset", directory_.memset}});
  return all;
}

void Emulator::request(const Call& call) {
  if (generation_ != fork_generation()) {
    fail("the child of a fork has no Arm emulator");
  }
  const std::scoped_lock lock(mutex_);
  Channel& channel = directory_.channel;
  channel.call = call;
  channel.send(Side::Guest, Message::Call);
  await_guest(channel);
  ensure(channel.message == Message::Return, "the Arm emulator's guest has faulted");
  if (const int error = static_cast<int>(channel.result.word)) {
    fail("the Arm emulator's guest says: {}", std::strerror(error));
  }
}

void Emulator::admit(std::span<std::byte> code) {
  request({directory_.admit_code, {reinterpret_cast<std::uintptr_t>(code.data()), code.size()}});
}

std::uint64_t Emulator::run(const Call& call) {
  Channel& channel = per_thread<Twin>().channel;
  if (channel.guest_thread == 0 || generation_ != fork_generation()) {
    request({directory_.start_thread, {reinterpret_cast<std::uintptr_t>(&channel)}});
    await_guest(channel);
  }
  channel.is_stopping = false;
  channel.call = call;
  channel.send(Side::Guest, Message::Call);
  while (true) {
    const bool has_answer = channel.await(Side::Host, &kWatchInterval);
    if (host::is_stopping()) {
      channel.is_stopping = true;
      if (has_answer) {
        host::stop_here({.reason = host::Stop::Reason::Cancelled});
      }
      tgkill(process_, channel.guest_thread, SIGURG);
    }
    if (!has_answer) {
      continue;
    }
    if (channel.message == Message::Return) {
      return channel.result.word;
    }
    if (channel.message == Message::Stopped) {
      host::stop_here(channel.stop);
    }
    channel.result = channel.call.make();
    channel.send(Side::Guest, Message::Return);
  }
}

}  // namespace anymetal::emulator
