#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "runtime/capture/textures.h"
#include "runtime/programs/kernel.h"
#include "runtime/submission/recording.h"

namespace anymetal::runtime::capture {

/// A dispatch with the bytes that it starts from.
class Snapshot {
 public:
  /// Copies what the dispatch may overwrite. The rest is copied only by `save`, so call that before
  /// any other command runs. `uses` are those of its recording.
  Snapshot(const KernelState& kernel, const backend::Dispatch& dispatch, std::span<const Use> uses,
           backend::Stream& stream);

  /// Throws Error, with the reason, if a launch file cannot express the dispatch.
  void check() const;

  /// Writes launch.json, the source and the data into a folder that exists. Returns, by the
  /// path of each source's copy, the name that it was compiled under.
  std::map<std::string, std::string> save(const std::filesystem::path& folder);

 private:
  /// Bytes of one memory that overlapping bindings cover. They stay one buffer in a replay.
  struct Region {
    backend::View view;
    std::vector<std::size_t> parameters;
    std::optional<std::string> bytes;
  };

  std::string read(const backend::View& view) const;
  void take_resources(std::span<const Use> uses);

  const KernelState& kernel_;
  std::span<const backend::Argument> arguments_;
  backend::Stream& stream_;
  backend::Grid grid_;
  std::vector<Region> regions_;
  std::map<std::size_t, SavedTexture> textures_;  ///< By position in the signature.
  std::map<std::size_t, std::string> samplers_;
  std::string problem_;
};

}  // namespace anymetal::runtime::capture
