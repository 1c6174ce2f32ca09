#include "support/files/disk_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "anymetal/error.h"
#include "support/files/files.h"
#include "support/scratch.h"

namespace anymetal {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kLimit = 256 << 10;

Digest key(int number) { return hash(std::to_string(number)); }

std::string value(int number) { return std::string(5000 + number, static_cast<char>(number)); }

class Cache : public testing::Test {
 protected:
  // The tests of all folders then neither fill the user's cache nor gain from it.
  static inline const Scratch shared_folder;
  static inline const ScopedVariable shared_cache{"ANYMETAL_CACHE_DIR", shared_folder / "cache"};

  std::uint64_t bytes_on_disk() const {
    std::uint64_t total = 0;
    for (const auto& file : fs::directory_iterator(folder_)) {
      total += file.file_size();
    }
    return total;
  }

  Scratch scratch_;
  fs::path folder_ = scratch_ / "cache";
  DiskCache cache_{folder_, kLimit};
};

TEST(Hash, IsBlake3AndKeepsPartsApart) {
  EXPECT_EQ(hash("abc").hex(), "6437b3ac38465133ffb63b75273a8db548c558465d79db03fd359c6cd5bd9d85");
  EXPECT_NE(hash_parts({"ab", "c"}), hash_parts({"a", "bc"}));
}

TEST(Files, AreReadWholeOrRefusedWithTheReason) {
  const Scratch scratch;
  EXPECT_EQ(read_file(scratch.write("a", value(7))), value(7));
  EXPECT_REFUSED(read_file(scratch / "a", 100), LimitError, "limit of 100 bytes");
  EXPECT_REFUSED(read_file(scratch / "b"), Error, "cannot read", "No such file");
  EXPECT_REFUSED(read_file(scratch / ""), Error, "directory");
  EXPECT_EQ(try_read_file(scratch / ""), std::nullopt);
}

TEST_F(Cache, GivesBackWhatWasStored) {
  EXPECT_EQ(cache_.load(key(1)), std::nullopt);
  cache_.store(key(1), value(1));
  cache_.store(key(2), "");
  EXPECT_EQ(DiskCache(folder_, kLimit).load(key(1)), value(1));
  EXPECT_EQ(cache_.load(key(2)), "");
}

TEST_F(Cache, MissesOnADamagedEntryUntilItIsStoredAgain) {
  cache_.store(key(1), value(1));
  cache_.store(key(2), value(2));
  const std::string name = "cache/" + key(1).hex();
  const std::string good = read_file(scratch_ / name);
  for (const std::string& bad : {std::string(), good.substr(0, 100), good.substr(0, 99) + good,
                                 read_file(folder_ / key(2).hex())}) {
    scratch_.write(name, bad);
    EXPECT_EQ(cache_.load(key(1)), std::nullopt);
  }
  cache_.store(key(1), value(1));
  EXPECT_EQ(cache_.load(key(1)), value(1));
}

TEST_F(Cache, StaysWithinItsLimitAndKeepsWhatIsUsed) {
  scratch_.write("cache/notes.txt", "the user's");
  for (int i = 0; i < 100; ++i) {
    cache_.store(key(i), value(i));
    // File times are coarse, so give the entries distinct ages.
    fs::last_write_time(folder_ / key(i).hex(),
                        fs::file_time_type::clock::now() - std::chrono::seconds(1000 - i));
    EXPECT_EQ(cache_.load(key(0)), value(0));
    EXPECT_LE(bytes_on_disk(), kLimit);
    if (i == 50) {
      scratch_.write("cache/anymetal-ledger", "damaged, damaged, damaged");
    }
  }
  EXPECT_EQ(cache_.load(key(1)), std::nullopt);
  EXPECT_EQ(cache_.load(key(99)), value(99));
  EXPECT_TRUE(fs::exists(folder_ / "notes.txt"));
}

// Each has its own descriptors and locks, as processes would.
TEST_F(Cache, ConcurrentUsersSeeWholeEntriesOrNone) {
  std::vector<std::jthread> users;
  users.reserve(4);
  for (int user = 0; user < 4; ++user) {
    users.emplace_back([this, user] {
      const DiskCache cache(folder_, kLimit);
      for (int i = 0; i < 200; ++i) {
        const int number = (i * 7 + user) % 60;
        EXPECT_EQ(cache.load(key(number)).value_or(value(number)), value(number));
        cache.store(key(number), value(number));
      }
    });
  }
  users.clear();
  EXPECT_LE(bytes_on_disk(), kLimit);
}

TEST_F(Cache, AProcessThatHasLockedItsFilesHoldsNobodyUp) {
  cache_.store(key(0), value(0));
  const int ledger = open((folder_ / "anymetal-ledger").c_str(), O_RDWR);
  ASSERT_EQ(flock(ledger, LOCK_EX), 0);
  for (int i = 1; i < 100; ++i) {
    cache_.store(key(i), value(i));
  }
  close(ledger);
  EXPECT_LE(bytes_on_disk(), kLimit);
}

TEST_F(Cache, AFolderThatCannotBeUsedOnlyMisses) {
  const DiskCache cache(scratch_.write("file", "") / "below", kLimit);
  cache.store(key(1), value(1));
  EXPECT_EQ(cache.load(key(1)), std::nullopt);
}

TEST_F(Cache, TheEnvironmentSetsItsSize) {
  {
    const ScopedVariable size("ANYMETAL_CACHE_SIZE", "0");
    DiskCache::from_environment().store(key(1), value(1));
  }
  EXPECT_EQ(DiskCache::from_environment().load(key(1)), std::nullopt);
  const ScopedVariable size("ANYMETAL_CACHE_SIZE", "1G");
  EXPECT_REFUSED(DiskCache::from_environment(), Error, "'1G'", "MiB");
}

}  // namespace
}  // namespace anymetal
