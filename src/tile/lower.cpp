#include "tile/lower.h"

#include "tile/allocate_tiles.h"
#include "tile/confine_threads.h"
#include "tile/distribute.h"
#include "tile/find_cooperative.h"
#include "tile/flatten.h"
#include "tile/infer_layouts.h"
#include "tile/lower_matrices.h"
#include "tile/lower_reductions.h"
#include "tile/lower_tensors.h"
#include "tile/pipeline_loops.h"
#include "tile/place_barriers.h"
#include "tile/prune.h"
#include "tile/simplify.h"
#include "tile/split_interior.h"
#include "tile/stage_operands.h"
#include "tile/uniformity.h"
#include "tile/vectorise.h"

namespace anymetal::tile::ir {

void lower(Kernel& kernel) {
  // Tile operations, as the threadgroup sees them.
  if (kernel.target == Target::Metal3) {
    stage_operands(kernel);
  }
  simplify(kernel);
  check_uniformity(kernel);
  find_cooperative(kernel);
  infer_layouts(kernel);
  lower_reductions(kernel);
  pipeline_loops(kernel);
  allocate_tiles(kernel);
  place_barriers(kernel);
  confine_threads(kernel);

  // The code of one thread.
  lower_tensors(kernel);
  split_interior(kernel);
  lower_matrices(kernel);
  distribute(kernel);
  simplify(kernel);
  vectorise(kernel);
  flatten(kernel);
  prune(kernel);
}

}  // namespace anymetal::tile::ir
