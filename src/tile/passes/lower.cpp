#include "tile/passes/lower.h"

#include "tile/ir/simplify.h"
#include "tile/passes/allocate_tiles.h"
#include "tile/passes/confine_threads.h"
#include "tile/passes/flatten.h"
#include "tile/passes/layout/distribute.h"
#include "tile/passes/layout/infer_layouts.h"
#include "tile/passes/lower_reductions.h"
#include "tile/passes/pipeline_loops.h"
#include "tile/passes/place_barriers.h"
#include "tile/passes/products/find_cooperative.h"
#include "tile/passes/products/lower_matrices.h"
#include "tile/passes/products/lower_tensors.h"
#include "tile/passes/products/stage_operands.h"
#include "tile/passes/prune.h"
#include "tile/passes/split_interior.h"
#include "tile/passes/uniformity.h"
#include "tile/passes/vectorise.h"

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
