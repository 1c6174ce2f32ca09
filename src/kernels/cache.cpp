#include "kernels/cache.h"

#include <fmt/format.h>

#include "support/files/dump.h"

namespace anymetal::kernels {

template <typename T, typename Build>
const T& Cache::find(std::unordered_map<std::string, T>& built, const std::string& key,
                     Build build) {
  std::unique_lock lock(mutex_);
  if (const auto found = built.find(key); found != built.end()) {
    return found->second;
  }
  // Other threads go on meanwhile. Of two that build the same, the first to end is kept.
  lock.unlock();
  T made = build();
  lock.lock();
  return built.try_emplace(key, std::move(made)).first->second;
}

Kernel Cache::compile(std::string_view name, const Source& source) const {
  if (dumping()) {
    dump(fmt::format("{}_{:x}", name, std::hash<std::string>()(source.text)), "metal", source.text);
  }
  return device().compile(source.text, source.options, source.name).kernel(name);
}

const Kernel& Cache::kernel(const std::string& key, std::string_view name,
                            const std::function<Source()>& source) {
  return find(kernels_, key, [&] { return compile(name, source()); });
}

const Kernel& Cache::kernel(const std::string& key, const std::function<tile::Program()>& program,
                            const CompileOptions& options) {
  return find(kernels_, key, [&] {
    const tile::Program made = program();
    Source source = {made.source(), options, "tile.metal"};
    source.options.std = made.standard();
    return compile(made.name(), source);
  });
}

const Library& Cache::library(const std::string& key, const std::function<Program()>& program) {
  return find(libraries_, key, [&] { return device().library(program()); });
}

}  // namespace anymetal::kernels
