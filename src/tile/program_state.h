#pragma once

#include "anymetal/tile/program.h"
#include "support/process/mutex.h"
#include "tile/emit/emit.h"

namespace anymetal::tile {

struct Program::State {
  /// Lowers and prints the kernel.
  explicit State(ir::Kernel recorded);

  ir::Kernel kernel;  ///< Without its body.
  ir::Msl msl;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  mutable LongMutex mutex;
  mutable Kernel compiled;  ///< For the last device.
};

}  // namespace anymetal::tile
