#pragma once

#include <optional>
#include <string_view>

/// \file
/// Kinds of device of which a machine may have several, named as in `cuda:1`. A process uses one
/// of each kind, since what keeps the host's memory coherent with a GPU's belongs to the process.

namespace anymetal::backend {

struct DeviceName {
  std::string_view kind;
  std::optional<int> index;

  /// Throws Error unless what follows a colon is a whole number.
  static DeviceName parse(std::string_view name);
};

/// Settles which device of its kind the process uses, and returns its number. Throws Error if the
/// wanted one is absent, or another has been settled on.
using Chooser = int (*)(std::optional<int> wanted);

/// A static object of this type says that a back end's devices are numbered.
struct Numbering {
  Numbering(std::string_view kind, Chooser chooser);
};

/// Calls the kind's Chooser. A kind without one has only the number 0.
int choose(const DeviceName& name);

}  // namespace anymetal::backend
