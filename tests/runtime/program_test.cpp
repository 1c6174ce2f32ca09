#include "runtime/device.h"
#include "runtime/fixtures.h"
#include "support/build_id.h"
#include "support/files/files.h"
#include "support/hash.h"

namespace anymetal {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::string_view kSource = R"(#include <value.h>
constant int extra [[function_constant(0)]];
kernel void plain(device int* x) { *x = VALUE + BIAS; }
kernel void tuned(device int* x) { *x = VALUE + extra; }
)";

class Programs : public testing::Test {
 protected:
  Programs() { scratch_.write("late/value.h", "#define VALUE 100"); }

  static int result_of(const Kernel& kernel) {
    int x = 0;
    kernel.run(kOneThread, {{"x", std::span(&x, 1)}});
    return x;
  }

  Program program() const { return Program::load(source_, options_); }
  int run() const { return result_of(device_.library(program()).kernel("plain")); }

  /// Parses and compilations since the last call.
  std::pair<int, int> work() {
    const Counters before = std::exchange(counted_, counters());
    return {counted_.parses - before.parses, counted_.compilations - before.compilations};
  }

  /// Leaves the archive as the only thing that knows of the kernels.
  void save(const ArchiveOptions& options) {
    program().save(archive_, options);
    for (const char* name : {"cache", "late", "k.metal"}) {
      fs::remove_all(scratch_ / name);
    }
    work();
  }

  /// Changes some text in the archive, as another writer would have had it.
  void rewrite(const std::string& text) const {
    std::string bytes = read_file(archive_);
    bytes.at(bytes.find(text)) ^= 1;
    bytes.replace(24, 32, hash(bytes.substr(56)).bytes());
    scratch_.write("k.amlib", bytes);
  }

  static constexpr std::pair kNone = {0, 0};
  static constexpr std::pair kOneOfEach = {1, 1};

  Scratch scratch_;
  ScopedVariable cache_{"ANYMETAL_CACHE_DIR", scratch_ / "cache"};
  Device device_ = Device::open("cpu");
  fs::path source_ = scratch_.write("k.metal", kSource);
  fs::path archive_ = scratch_ / "k.amlib";
  CompileOptions options_ = {.include_dirs = {scratch_ / "early", scratch_ / "late"},
                             .defines = {{"BIAS", "1"}}};
  Counters counted_ = counters();
};

TEST_F(Programs, ACachedKernelStartsNeitherCompiler) {
  EXPECT_EQ(run(), 101);
  EXPECT_EQ(work(), kOneOfEach);
  EXPECT_EQ(run(), 101);
  EXPECT_REFUSED(program().check("plane"), CompileError, "mean 'plain'");
  EXPECT_THAT(program().dependencies(), ElementsAre(scratch_ / "late/value.h"));
  EXPECT_EQ(work(), kNone);
}

TEST_F(Programs, TheCacheNoticesWhateverChangesTheResult) {
  EXPECT_EQ(run(), 101);
  options_.defines["BIAS"] = "2";
  EXPECT_EQ(run(), 102);
  scratch_.write("late/value.h", "#define VALUE 200");
  EXPECT_EQ(run(), 202);
  scratch_.write("early/value.h", "#define VALUE 300");
  EXPECT_EQ(run(), 302);
  fs::remove(scratch_ / "early/value.h");
  EXPECT_EQ(run(), 202);
  const Library library = device_.library(program());
  EXPECT_EQ(result_of(library.kernel("tuned", {{"extra", 5}})), 205);
  EXPECT_EQ(result_of(library.kernel("tuned", {{"extra", 6}})), 206);
}

TEST_F(Programs, ALateParseSeesTheFilesAsTheyWereAtLoading) {
  program();
  const Program cached = program();
  scratch_.write("late/value.h", "#define VALUE 200");
  EXPECT_EQ(result_of(device_.library(cached).kernel("plain")), 101);
}

TEST_F(Programs, ACorruptCacheIsRebuilt) {
  run();
  for (const auto& entry : fs::directory_iterator(scratch_ / "cache/kernels")) {
    fs::resize_file(entry, entry.file_size() - 1);
  }
  work();
  EXPECT_EQ(run(), 101);
  EXPECT_EQ(work(), kOneOfEach);
  EXPECT_EQ(run(), 101);
  EXPECT_EQ(work(), kNone);
}

TEST_F(Programs, CheckNeedsNeitherHardwareNorConstants) {
  EXPECT_EQ(program().check("tuned", {}, "cuda").parameters.at(0).name, "x");
  EXPECT_EQ(work(), kOneOfEach);
  EXPECT_REFUSED(device_.library(program()).kernel("tuned"), CompileError, "extra");
  const Program greedy = Program::compile(R"(kernel void k(device int* x) {
    threadgroup int big[8193];
    big[*x] = 1;
    *x = big[0];
  })");
  EXPECT_REFUSED(greedy.check("k"), Error, "32772", "32768");
}

TEST_F(Programs, LinkingJoinsKernelsOfDistinctNames) {
  const std::vector parts = {program(),
                             Program::compile("kernel void k(device int* x) { *x = 7; }")};
  Program::link(parts).save(archive_);
  const Library library = device_.load(archive_);
  EXPECT_THAT(library.kernel_names(), ElementsAre("plain", "tuned", "k"));
  EXPECT_EQ(result_of(library.kernel("k", {{"extra", 1}})), 7);
  EXPECT_REFUSED(Program::link(std::vector{program(), program()}), CompileError, "'plain'", "both");
}

TEST_F(Programs, AnArchiveThatFitsCompilesNothing) {
  EXPECT_THAT(program().save(archive_, {.devices = {"cpu"}}), ElementsAre("tuned"));
  save({.devices = {"cpu", "cuda"}, .kernels = {{"plain"}, {"tuned", {{"extra", 5}}}}});
  for (const Library& library : {device_.load(archive_), device_.load_archive_only(archive_)}) {
    EXPECT_EQ(result_of(library.kernel("plain")), 101);
    EXPECT_EQ(result_of(library.kernel("tuned", {{"extra", 5}})), 105);
  }
  EXPECT_EQ(work(), kNone);
}

TEST_F(Programs, WhatAnArchiveLacksIsCompiledFromItsSourceOrRefused) {
  save({.devices = {"cuda"}});
  const Library strict = device_.load_archive_only(archive_);
  EXPECT_REFUSED(strict.kernel("plain"), CompileError, "for device 'cpu'",
                 "anymetal compile " + archive_.string() + " --device cpu -o");
  EXPECT_REFUSED(strict.kernel("tuned", {{0, 1}}), CompileError, "--kernel tuned --constant");
  EXPECT_EQ(work(), kNone);
  EXPECT_EQ(result_of(device_.load(archive_).kernel("tuned", {{0, 7}})), 107);
  EXPECT_EQ(work(), kOneOfEach);
  EXPECT_EQ(result_of(device_.load(archive_).kernel("plain")), 101);
}

TEST_F(Programs, AnArchiveOfAnotherBuildIsRecompiledOrRefusedUntilUpgraded) {
  save({.devices = {"cpu"}, .kernels = {{"tuned", {{"extra", 5}}}}});
  rewrite(build_id());
  EXPECT_REFUSED(device_.load_archive_only(archive_), CompileError, "is from anymetal", build_id(),
                 "anymetal compile");
  EXPECT_EQ(result_of(device_.load(archive_).kernel("tuned", {{"extra", 5}})), 105);
  EXPECT_EQ(work(), kOneOfEach);
  EXPECT_THAT(Program::load(archive_).save(archive_, {.devices = {"cpu"}}), IsEmpty());
  EXPECT_EQ(result_of(device_.load_archive_only(archive_).kernel("tuned", {{"extra", 5}})), 105);
}

TEST_F(Programs, CodeForAnotherProcessorIsNotRun) {
  save({.devices = {"cpu"}});
  rewrite(backend::named("cpu").compiler()->target());
  EXPECT_REFUSED(device_.load_archive_only(archive_).kernel("plain"), CompileError, "this model");
  EXPECT_EQ(result_of(device_.load(archive_).kernel("plain")), 101);
  EXPECT_EQ(work().second, 1);
}

TEST_F(Programs, ATruncatedOrAlteredArchiveIsRefusedWithTheReason) {
  save({.devices = {"cpu"}});
  const std::string good = read_file(archive_);
  for (std::size_t at = 0; at < good.size(); at += at < 64 ? 1 : 97) {
    EXPECT_REFUSED(Program::load_bytes(good.substr(0, at + 1 - (at + 1) / good.size())),
                   CompileError, "truncated");
    std::string altered = good;
    altered[at] ^= 0x10;
    const char* reason = at >= 8 && at < 24 ? (at < 16 ? "format version" : "promises") : "altered";
    EXPECT_REFUSED(Program::load_bytes(altered), CompileError, reason);
  }
  EXPECT_REFUSED(Program::load_bytes(good + "x"), CompileError, "altered");
  EXPECT_REFUSED(Program::load(scratch_.write("k.amlib", "")), CompileError, "truncated");
  EXPECT_REFUSED(Program::load_bytes("MTLB...."), CompileError, "is truncated");
  EXPECT_REFUSED(device_.load_archive_only(scratch_.write("k.metal", kSource)), CompileError,
                 "not an anymetal archive");
}

TEST_F(Programs, AFailedSaveLeavesTheOldArchive) {
  program().save(archive_);
  const std::string old = read_file(archive_);
  EXPECT_REFUSED(program().save(archive_, {.devices = {"cpu"}, .kernels = {{"tuned"}}}),
                 CompileError, "extra");
  EXPECT_REFUSED(program().save(archive_, {.devices = {"tpu"}}), Error, "'tpu'");
  EXPECT_EQ(read_file(archive_), old);
}

// Built by hand from docs/archive-format.md: later releases have to go on reading this.
TEST_F(Programs, TheDocumentedFormatIsRead) {
  const auto number = [](std::uint64_t n) { return std::string(reinterpret_cast<char*>(&n), 8); };
  const auto text = [&](const std::string& bytes) { return number(bytes.size()) + bytes; };
  const std::string files =
      number(1) + number(1) + text("/i/v.h") + number(1) + text("#define V 4");
  const std::string options = number(1) + text("/i") + number(1) + text("W") + text("2") +
                              text("metal3.1") + number(2) + number(0);
  const std::string body = text("0.0.1") + text("old") + number(1) + text("k.metal") +
                           text("#include <v.h>\nkernel void k(device int* x) { *x = V * W; }") +
                           files + options + number(1) + text("k") + number(0) + number(0) +
                           text("opaque");
  const Program program = Program::load_bytes("\211AMLIB\r\n" + number(1) + number(body.size()) +
                                              std::string(hash(body).bytes()) + body);
  EXPECT_EQ(result_of(device_.library(program).kernel("k")), 8);
}

}  // namespace
}  // namespace anymetal
