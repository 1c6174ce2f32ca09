#include "support/files/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <utility>
#include <vector>

#include "support/fail.h"
#include "support/files/files.h"
#include "support/process/environment.h"

namespace anymetal {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kDefaultMebibytes = 1024;
constexpr std::uint64_t kBlock = 4096;

fs::path default_folder() {
  if (const auto chosen = environment("ANYMETAL_CACHE_DIR"); !chosen.empty()) {
    return chosen;
  }
  if (const auto caches = environment("XDG_CACHE_HOME"); !caches.empty()) {
    return fs::path(caches) / "anymetal";
  }
  const auto home = environment("HOME");
  return home.empty() ? fs::path() : fs::path(home) / ".cache" / "anymetal";
}

std::uint64_t default_limit() {
  const std::string_view text = environment("ANYMETAL_CACHE_SIZE");
  if (text.empty()) {
    return kDefaultMebibytes << 20;
  }
  std::uint32_t mebibytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), mebibytes);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("ANYMETAL_CACHE_SIZE is '{}'; set it to a whole number of MiB, or to 0 for no cache",
         text);
  }
  return std::uint64_t{mebibytes} << 20;
}

std::uint64_t on_disk(std::uint64_t size) { return (size + kBlock - 1) / kBlock * kBlock; }

/// The folder may be one that the user keeps other things in: only our own files are ever removed.
bool is_entry(std::string_view name) {
  return name.size() == 2 * sizeof(Digest) &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// A file with one zero byte for each block of the entries, so that a store need not list the
/// folder. Appending is atomic and takes no lock, which a stopped or forked process could keep.
class Ledger {
 public:
  explicit Ledger(const fs::path& path)
      : descriptor_(::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600)) {}
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger() { ::close(descriptor_); }

  /// False if it is new, or holds something else.
  bool is_sound() const {
    std::array<char, 16> start{};
    return ::pread(descriptor_, start.data(), start.size(), 0) > 0 && start == decltype(start)();
  }

  std::uint64_t total() const {
    struct stat status = {};
    return ::fstat(descriptor_, &status) == 0 ? status.st_size * kBlock : 0;
  }

  bool add(std::uint64_t bytes) const {
    const std::string zeros(bytes / kBlock, '\0');
    return std::cmp_equal(::write(descriptor_, zeros.data(), zeros.size()), zeros.size());
  }

  void set(std::uint64_t total) const {
    if (::ftruncate(descriptor_, 0) == 0 && !add(total)) {
      // The next store then counts the entries again.
      [[maybe_unused]] const int status = ::ftruncate(descriptor_, 0);
    }
  }

 private:
  int descriptor_;
};

}  // namespace

DiskCache::DiskCache(fs::path folder, std::uint64_t limit)
    : folder_(std::move(folder)), limit_(limit) {}

DiskCache DiskCache::from_environment() {
  const fs::path folder = default_folder();
  return {folder / "kernels", folder.empty() ? 0 : default_limit()};
}

std::optional<std::string> DiskCache::load(const Digest& key) const {
  const fs::path path = folder_ / key.hex();
  std::optional<std::string> entry = limit_ != 0 ? try_read_file(path) : std::nullopt;
  if (!entry || entry->size() < sizeof(Digest)) {
    return std::nullopt;
  }
  const std::string_view bytes = std::string_view(*entry).substr(sizeof(Digest));
  if (!entry->starts_with(hash_parts({key.bytes(), bytes}).bytes())) {
    return std::nullopt;
  }
  ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  entry->erase(0, sizeof(Digest));
  return entry;
}

void DiskCache::store(const Digest& key, std::string_view bytes) const {
  const std::uint64_t size = on_disk(sizeof(Digest) + bytes.size());
  if (size > limit_ / 2) {
    return;
  }
  std::error_code ignored;
  fs::create_directories(folder_.parent_path(), ignored);
  // Entries hold code that we run, so nobody else may write them.
  ::mkdir(folder_.c_str(), 0700);
  try {
    const Digest checksum = hash_parts({key.bytes(), bytes});
    replace_file(folder_ / key.hex(), std::array{checksum.bytes(), bytes});
    charge(size);
  } catch (const std::runtime_error&) {
    // Ignored: a full or read-only disk costs a later compilation, not this one.
  }
}

void DiskCache::charge(std::uint64_t bytes) const {
  const Ledger ledger(folder_ / "anymetal-ledger");
  if (ledger.is_sound() && ledger.add(bytes) && ledger.total() <= limit_) {
    return;
  }
  const std::uint64_t before = ledger.total();
  const std::uint64_t kept = trim();
  // What others have stored meanwhile may be counted twice, which only brings the next trim nearer.
  ledger.set(kept + std::max(ledger.total(), before) - before);
}

/// Leaves a quarter of the limit free, so that listings are rare, and returns the size of the rest.
std::uint64_t DiskCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    std::uint64_t size = 0;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::uint64_t total = 0;
  std::error_code gone;
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
    const std::string name = file.path().filename().string();
    Entry entry = {file.last_write_time(gone), on_disk(file.file_size(gone)), file.path()};
    if (!gone && is_entry(name)) {
      total += entry.size;
      entries.push_back(std::move(entry));
    } else if (!gone && name.starts_with(".anymetal-") && entry.used < long_ago) {
      fs::remove(entry.path, gone);  // Its writer was killed.
    }
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total > limit_ / 4 * 3 && fs::remove(entry.path, gone)) {
      total -= entry.size;
    }
  }
  return total;
}

}  // namespace anymetal
