#include "cohabitant.h"

#include <elf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstring>
#include <future>
#include <map>
#include <span>
#include <thread>

#include "support/fail.h"
#include "support/files/files.h"

namespace anymetal::emulator {
namespace {

using Word = std::uint64_t;

constexpr std::size_t kStackBytes = std::size_t{8} << 20;

Word number(const void* address) { return reinterpret_cast<Word>(address); }

char* map_forever(std::size_t size, int protection) {
  void* memory = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ensure(memory != MAP_FAILED, "no memory for the emulator");
  return static_cast<char*>(memory);
}

/// An ELF file in memory, not yet relocated.
struct Image {
  explicit Image(const std::string& path) {
    const std::string file = read_file(path);
    std::memcpy(&header, file.data(), sizeof header);
    if (!file.starts_with(ELFMAG) || header.e_type != ET_DYN) {
      fail("{} is not a position-independent program", path);
    }
    const std::span segments(reinterpret_cast<const Elf64_Phdr*>(&file[header.e_phoff]),
                             header.e_phnum);
    std::size_t size = 0;
    for (const Elf64_Phdr& segment : segments) {
      size = std::max(size, segment.p_vaddr + segment.p_memsz);
    }
    base = map_forever(size, PROT_READ | PROT_WRITE | PROT_EXEC);
    for (const Elf64_Phdr& segment : segments) {
      if (segment.p_type == PT_LOAD) {
        file.copy(base + segment.p_vaddr, segment.p_filesz, segment.p_offset);
      } else if (segment.p_type == PT_INTERP) {
        interpreter = &file[segment.p_offset];
      }
    }
  }

  Word entry() const { return number(base + header.e_entry); }

  Elf64_Ehdr header{};
  char* base = nullptr;
  std::string interpreter;
};

struct Start {
  Word entry = 0;
  char* stack = nullptr;
};

/// The stack holds the arguments, no environment, and the auxiliary vector.
Start load(const std::vector<std::string>& command) {
  const Image program(command[0]);
  const Image first = program.interpreter.empty() ? program : Image(program.interpreter);
  char* top = map_forever(kStackBytes, PROT_READ | PROT_WRITE) + kStackBytes;
  std::vector<Word> words = {command.size()};
  for (const std::string& argument : command) {
    top -= argument.size() + 1;
    argument.copy(top, argument.size());
    words.push_back(number(top));
  }
  words.insert(words.end(), {0, 0});

  std::map<Word, Word, std::greater<>> auxiliary = {
      {AT_PHDR, number(program.base + program.header.e_phoff)},
      {AT_PHNUM, program.header.e_phnum},
      {AT_ENTRY, program.entry()},
      {AT_BASE, program.interpreter.empty() ? 0 : number(first.base)}};
  const std::string ours = read_file("/proc/self/auxv");
  for (const Elf64_auxv_t& entry : std::span(reinterpret_cast<const Elf64_auxv_t*>(ours.data()),
                                             ours.size() / sizeof(Elf64_auxv_t))) {
    auxiliary.try_emplace(entry.a_type, entry.a_un.a_val);
  }
  for (const auto [type, value] : auxiliary) {  // AT_NULL, which ends it, is the least.
    words.insert(words.end(), {type, value});
  }
  top -= words.size() * sizeof(Word);
  top -= number(top) % 16;
  std::memcpy(top, words.data(), words.size() * sizeof(Word));
  return {first.entry(), top};
}

/// Two C libraries cannot share one heap. When `brk` fails, the second maps its memory instead.
bool refuse_brk() {
  auto filter = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_brk, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  });
  const sock_fprog program = {filter.size(), filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

int enter(void* argument) {
  const Start& start = *static_cast<const Start*>(argument);
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || !refuse_brk()) {
    return EXIT_FAILURE;
  }
  closefrom(STDERR_FILENO + 1);
  setpgid(0, 0);  // Ctrl-C is for the parent.
  std::fesetenv(FE_DFL_ENV);
  // rdx would be a function to call at exit.
  asm volatile("mov %0, %%rsp; jmp *%1" : : "r"(start.stack), "r"(start.entry), "d"(0) : "memory");
  __builtin_unreachable();
}

}  // namespace

pid_t start_cohabitant(const std::vector<std::string>& command) {
  std::promise<pid_t> promise;
  std::future<pid_t> started = promise.get_future();
  // The child dies with the thread that made it, so that is one which never ends.
  std::thread([start = load(command), name = command[0], promise = std::move(promise)]() mutable {
    const pid_t child = clone(enter, start.stack, CLONE_VM, &start);
    promise.set_value(child);
    int status = 0;
    while (child > 0 && waitpid(child, &status, __WCLONE) != child) {
    }
    fmt::print(stderr, "{} could not start, or has ended, with status {:#x}\n", name, status);
    std::abort();
  }).detach();
  return started.get();
}

}  // namespace anymetal::emulator
