#include "screen.h"

#include <condition_variable>
#include <cstdlib>
#include <filesystem>

#include "metal/textures/texture.h"
#include "pictures.h"

namespace anymetal::metal_cpp::screen {
namespace {

struct Frames {
  static Frames& get() {
    static auto* const frames = new Frames;
    return *frames;
  }

  std::mutex mutex;
  std::condition_variable on_show;
  std::int64_t expected = 0;
  std::atomic<std::uint64_t> count = 0;
  std::atomic<bool> has_lost = false;
};

bool save(const Texture& picture, bool is_opaque, std::uint64_t number) {
  const char* folder = std::getenv("ANYMETAL_FRAMES_DIR");
  if (folder == nullptr || *folder == '\0') {
    return true;
  }
  return or_error(nullptr, [&] {
    std::error_code left_to_the_writer;
    std::filesystem::create_directories(folder, left_to_the_writer);
    save_picture(picture, is_opaque,
                 std::filesystem::path(folder) / fmt::format("frame-{:04}.png", number));
    return true;
  });
}

}  // namespace

void expect_frame() {
  const std::scoped_lock lock(Frames::get().mutex);
  ++Frames::get().expected;
}

void show(const MTL::Texture* picture, bool is_opaque) {
  Frames& frames = Frames::get();
  const std::uint64_t number = ++frames.count;
  if (picture == nullptr || !save(impl(picture).held, is_opaque, number)) {
    lose_frame();
  }
  const std::scoped_lock lock(frames.mutex);
  --frames.expected;
  frames.on_show.notify_all();
}

bool wait_for_frames(std::chrono::milliseconds patience) {
  Frames& frames = Frames::get();
  std::unique_lock lock(frames.mutex);
  return frames.on_show.wait_for(lock, patience, [&] { return frames.expected <= 0; });
}

void lose_frame() { Frames::get().has_lost = true; }

bool has_lost_frames() { return Frames::get().has_lost; }

}  // namespace anymetal::metal_cpp::screen
