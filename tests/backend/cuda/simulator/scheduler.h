#pragma once

#include <array>
#include <vector>

#include "program.h"

namespace anymetal::simulator {

struct Launch {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  std::size_t dynamic_shared_bytes;
  std::vector<std::byte> parameters;
};

/// Runs the blocks one after another. Within one, threads get as far apart as the program lets
/// them: each runs alone until it has to wait, and a warp runs until none of its threads can. Which
/// goes first changes all the time, in the same way on every run.
void run(const Program& program, const Memory& memory, Launch launch);

}  // namespace anymetal::simulator
