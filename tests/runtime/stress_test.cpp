#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <atomic>
#include <thread>

#include "runtime/fixtures.h"

// Present under AddressSanitizer and ThreadSanitizer, which replace `malloc`.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace anymetal {
namespace {

constexpr int kThreads = 4;
constexpr int kRounds = 5;
constexpr std::uint32_t kBatchesInRound = 5000;  // For each thread: 100,000 in all.

std::size_t heap_bytes() {
  if (__sanitizer_get_current_allocated_bytes != nullptr) {
    return __sanitizer_get_current_allocated_bytes();
  }
#ifdef __GLIBC__
  return mallinfo2().uordblks;
#else
  return 0;
#endif
}

/// One host thread's work. It knows what its buffer must hold at the end.
class Client {
 public:
  Client(const Library& library, Queue shared, unsigned seed)
      : library_(library), shared_(std::move(shared)), random_(seed) {}

  void run_round() {
    for (std::uint32_t i = 0; i < kBatchesInRound; ++i) {
      // Each batch waits for the one before it, so that it may go to either queue.
      CommandBuffer commands = (one_in(2) ? shared_ : own_).commands();
      commands.wait_for(progress_, batches_);
      const bool faults = one_in(500);
      faults ? encode_fault(commands) : encode_work(commands);
      commands.signal(progress_, ++batches_);
      if (one_in(10)) {
        ++handlers_due_;
        commands.on_completed([this, faults](const CommandBuffer& self) {
          EXPECT_EQ(self.status(), faults ? Status::Failed : Status::Completed);
          --handlers_due_;
        });
      }
      commands.commit();
      if (faults) {
        EXPECT_THROW(commands.wait(), KernelFault);
      } else if (one_in(20)) {
        commands.wait();
      }
    }
    shared_.wait();
    own_.wait();
    EXPECT_EQ(x_.read<std::uint32_t>().at(0), expected_);
    EXPECT_EQ(handlers_due_, 0);
  }

 private:
  bool one_in(unsigned n) { return random_() % n == 0; }

  void encode_fault(CommandBuffer& commands) {
    commands.dispatch(library_.kernel("store"), kOneThread, {{0, x_}, {1, kFarAway}});
  }

  void encode_work(CommandBuffer& commands) {
    const std::uint32_t a = random_();
    expected_ = mixed(expected_, {a});
    if (one_in(300)) {
      injected.allocations = 2;
      EXPECT_THROW(device_.buffer(1 << 20), LimitError);
      injected.allocations = 0;
    }
    Kernel kernel = library_.kernel("mix_in");
    if (one_in(1000)) {
      kernel = device_.library(library_.program()).kernel("mix_in");
      injected.compilation = true;
      EXPECT_THROW(commands.dispatch(kernel, kOneThread, {{0, x_}, {1, a}}), CompileError);
      injected.compilation = false;
    }
    if (!one_in(4)) {
      commands.dispatch(kernel, kOneThread, {{0, x_}, {1, a}});
      return;
    }
    // Through a buffer that only the command buffer keeps alive.
    const Buffer passing = device_.uninitialized_buffer(4 + random_() % 4000, Storage::Private);
    commands.copy(x_, passing).dispatch(kernel, kOneThread, {{0, passing}, {1, a}});
    commands.copy(passing.view(0, 4), x_);
  }

  Library library_;
  Device device_ = library_.device();
  Queue shared_;
  Queue own_ = device_.new_queue({.max_in_flight = 8});
  Event progress_ = device_.event();
  Buffer x_ = device_.buffer(4);
  std::mt19937 random_;
  std::uint64_t batches_ = 0;
  std::uint32_t expected_ = 0;
  std::atomic<int> handlers_due_ = 0;
};

class Stress : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(Runtime, Stress, testing::Bool(),
                         [](const auto& test) { return test.param ? "discrete" : "cpu"; });

TEST_P(Stress, ManyThreadsAndFailuresEndWithRightResultsAndFlatMemory) {
  const Device device = flaky_device(GetParam());
  const Library library = device.library(test_program());
  std::vector<std::unique_ptr<Client>> clients;
  clients.reserve(kThreads);
  for (unsigned i = 0; i < kThreads; ++i) {
    clients.push_back(std::make_unique<Client>(library, device.queue(), i));
  }
  const std::uint64_t commits = counters().commits;
  const std::size_t allocated = device.memory_usage().allocated;
  std::size_t settled = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (const auto& client : clients) {
      threads.emplace_back([&client] { client->run_round(); });
    }
    threads.clear();
    settled = round == 0 ? heap_bytes() : settled;
    EXPECT_EQ(device.memory_usage().allocated, allocated);
  }
  EXPECT_GE(counters().commits - commits, 100000);
  // A leak of one smallest block for each command buffer would be several times this.
  EXPECT_LT(heap_bytes(), settled + (512 << 10));
}

}  // namespace
}  // namespace anymetal
