#include "backend/numbering.h"

#include <charconv>
#include <map>

#include "support/fail.h"

namespace anymetal::backend {
namespace {

// Never destroyed: static objects may open a device in their destructors.
std::map<std::string_view, Chooser>& choosers() {
  static auto* const all = new std::map<std::string_view, Chooser>;
  return *all;
}

}  // namespace

DeviceName DeviceName::parse(std::string_view name) {
  const std::size_t colon = name.find(':');
  if (colon == std::string_view::npos) {
    return {.kind = name};
  }
  int index = -1;
  const char* const end = name.data() + name.size();
  const char* const last = std::from_chars(name.data() + colon + 1, end, index).ptr;
  if (colon == 0 || last != end || index < 0) {
    fail("there is no device '{}'; name one by its kind and a whole number, as in 'cuda:1'", name);
  }
  return {name.substr(0, colon), index};
}

Numbering::Numbering(std::string_view kind, Chooser chooser) { choosers()[kind] = chooser; }

int choose(const DeviceName& name) {
  if (const auto found = choosers().find(name.kind); found != choosers().end()) {
    return found->second(name.index);
  }
  if (name.index.value_or(0) != 0) {
    fail("there is no device '{0}:{1}'; there is only one '{0}'", name.kind, *name.index);
  }
  return 0;
}

}  // namespace anymetal::backend
