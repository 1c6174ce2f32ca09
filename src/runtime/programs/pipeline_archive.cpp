#include "anymetal/pipeline_archive.h"

#include <array>

#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/programs/kernel.h"
#include "runtime/programs/wire.h"
#include "support/build_id.h"
#include "support/files/files.h"

namespace anymetal {
namespace {

using runtime::MachineCode;
using runtime::state_of;
using Codes = std::map<std::string, std::vector<MachineCode>>;

// The file is this, the hash of the rest, the build's id and the Codes.
constexpr std::string_view kMagic = "\211AMBIN\r\n";

std::string key_of(const Kernel& kernel) {
  const runtime::KernelState& state = state_of(kernel);
  return hash_parts({state.specialization().key.bytes(), state.device()->info.name,
                     state.device()->backend->compiler().target()})
      .hex();
}

}  // namespace

struct PipelineArchive::State {
  Mutex mutex;
  Codes loaded;
  std::map<std::string, Kernel> added;
};

PipelineArchive::PipelineArchive() : state_(std::make_shared<State>()) {}

PipelineArchive PipelineArchive::load(const std::filesystem::path& path) {
  const std::string file = read_file(path);
  if (!file.starts_with(kMagic)) {
    fail("{} is not a binary archive of anymetal's", path.string());
  }
  const std::string_view sealed = std::string_view(file).substr(kMagic.size());
  const std::string_view body = sealed.substr(std::min(sizeof(Digest), sealed.size()));
  if (!sealed.starts_with(hash(body).bytes())) {
    fail("the binary archive {} is truncated or was altered; make it again", path.string());
  }
  PipelineArchive archive;
  if (runtime::Decoder decoder(body); decoder.get<std::string>() == build_id()) {
    archive.state_->loaded = decoder.get<Codes>();
  }
  return archive;
}

void PipelineArchive::add(const Kernel& kernel) const {
  supply(kernel);
  const std::lock_guard lock(state_->mutex);
  state_->added[key_of(kernel)] = kernel;
}

bool PipelineArchive::supply(const Kernel& kernel) const {
  const std::string key = key_of(kernel);
  if (const auto found = state_->loaded.find(key); found != state_->loaded.end()) {
    state_of(kernel).offer(found->second);
    return true;
  }
  const std::lock_guard lock(state_->mutex);
  return state_->added.contains(key);
}

void PipelineArchive::save(const std::filesystem::path& path) const {
  std::unique_lock lock(state_->mutex);
  const std::map<std::string, Kernel> added = state_->added;
  lock.unlock();
  Codes codes = state_->loaded;
  for (const auto& [key, kernel] : added) {
    codes[key] = state_of(kernel).machine_code();
  }
  const std::string body = runtime::encode(std::string(build_id()), codes);
  const Digest digest = hash(body);
  replace_file(path, std::array<std::string_view, 3>{kMagic, digest.bytes(), body});
}

}  // namespace anymetal
