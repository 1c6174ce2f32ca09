// The AArch64 program that QEMU runs. It calls generated code for the host's threads, under the
// library's own guard, which sets the floating-point mode and catches faults and interrupts.
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "channel.h"
#include "support/process/fork.h"

extern "C" const char __executable_start[], etext[];  // NOLINT(bugprone-reserved-identifier)

// What the guard needs of the library. All code but this program's is generated, and nothing forks.
namespace anymetal {

void Busy::enter() {}
void Busy::leave() {}

namespace backend::host {

struct LoadedCode::Object {};
LoadedCode::LoadedCode(std::span<const std::string>, std::span<const Import>) {}
LoadedCode::~LoadedCode() = default;
void* LoadedCode::find(std::string_view) const { return nullptr; }

bool LoadedCode::contains(std::uintptr_t address) const {
  const auto* instruction = reinterpret_cast<const char*>(address);
  return instruction < __executable_start || instruction >= etext;
}

}  // namespace backend::host
}  // namespace anymetal

namespace anymetal::emulator {
namespace {

namespace host = backend::host;
using Message = Channel::Message;
using Word = std::uint64_t;

constexpr std::size_t kStackBytes = std::size_t{16} << 20;

Directory* directory = nullptr;
thread_local Channel* channel = nullptr;
thread_local void* callee = nullptr;
thread_local bool is_abandoned = false;

void exchange(Message message) {
  channel->send(Side::Host, message);
  while (!channel->await(Side::Guest)) {
  }
}

Result call_host(const Call& call) {
  channel->call = call;
  exchange(Message::Call);
  // A function that stops the kernel never returns: this is the host's next request.
  if (channel->message != Message::Return) {
    is_abandoned = true;
    host::stop_here({});
  }
  return channel->result;
}

Result call_callee(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, double x,
                   double y, double z) {
  return call_host({callee, {a, b, c, d, e, f, g, h}, {x, y, z}});
}

/// Here a `Result` comes back in x0 and x1, and the caller may want a real in d0.
[[gnu::naked]] void stand_in_for_callee() {
  asm(R"(
    stp x29, x30, [sp, #-16]!
    bl %0
    fmov d0, x1
    ldp x29, x30, [sp], #16
    ret)"
      :
      : "S"(call_callee));
}

void* serve(void* own_channel) {
  channel = static_cast<Channel*>(own_channel);
  channel->guest_thread = gettid();
  const host::LoadedCode code({});
  exchange(Message::Return);
  while (channel->message != Message::Close) {
    const auto stop = host::run_guarded(
        code, [] { channel->result = channel->call.make(); }, &channel->is_stopping);
    if (!std::exchange(is_abandoned, false)) {
      channel->stop = stop.value_or(host::Stop());
      exchange(stop ? Message::Stopped : Message::Return);
    }
  }
  channel->send(Side::Host, Message::Return);
  return nullptr;
}

int start_thread(Channel* its_channel) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  return pthread_create(&thread, &attributes, serve, its_channel);
}

/// QEMU runs only pages that the guest has made executable. The first step has it forget its
/// translations of the code that lay there before.
int admit_code(std::byte* begin, std::size_t size) {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(begin) % getpagesize();
  for (const int protection : {PROT_READ, PROT_READ | PROT_EXEC}) {
    if (mprotect(begin - offset, size + offset, protection) != 0) {
      return errno;
    }
  }
  return 0;
}

struct sigaction guards_action;

/// For SVE's accesses alone, QEMU insists on pages that the guest has mapped. Giving a page the
/// protection that it already has makes it one. False if that has been tried.
bool adopt_page_of(void* address) {
  thread_local Word last_page = 0;
  const Word page = reinterpret_cast<Word>(address) / getpagesize() * getpagesize();
  if (std::exchange(last_page, page) == page) {
    return false;
  }
  const int protection = static_cast<int>(call_host({directory->protection_of, {page}}).word);
  return protection != PROT_NONE &&
         mprotect(reinterpret_cast<void*>(page), getpagesize(), protection) == 0;
}

/// A jump to code that the guest has not admitted is a call of one of the host's functions.
void on_fault(int signal, siginfo_t* info, void* context) {
  auto& instruction = static_cast<ucontext_t*>(context)->uc_mcontext.pc;
  if (instruction == reinterpret_cast<Word>(info->si_addr)) {
    callee = info->si_addr;
    instruction = reinterpret_cast<Word>(stand_in_for_callee);
  } else if (!adopt_page_of(info->si_addr)) {
    guards_action.sa_sigaction(signal, info, context);
  }
}

void handle_faults() {
  host::claim_signals();
  sigaction(SIGSEGV, nullptr, &guards_action);
  struct sigaction action = guards_action;
  action.sa_sigaction = on_fault;
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace
}  // namespace anymetal::emulator

int main(int /*count*/, char** arguments) {
  using namespace anymetal::emulator;
  directory = reinterpret_cast<Directory*>(std::strtoull(arguments[1], nullptr, 0));
  directory->start_thread = reinterpret_cast<void*>(start_thread);
  directory->admit_code = reinterpret_cast<void*>(admit_code);
  directory->memcpy = reinterpret_cast<void*>(std::memcpy);
  directory->memmove = reinterpret_cast<void*>(std::memmove);
  directory->memset = reinterpret_cast<void*>(std::memset);
  handle_faults();
  serve(&directory->channel);
}
