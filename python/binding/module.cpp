#include "anymetal/device.h"
#include "binding.h"

NB_MODULE(_core, module) {
  using namespace anymetal::python;
  module.attr("__version__") = anymetal::version();
  for (const auto bind : {
           bind_errors,
           bind_threads,
           bind_buffers,
           bind_programs,
           bind_kernels,
           bind_queues,
           bind_devices,
           bind_textures,
           bind_rendering,
           bind_parity,
           bind_arrays,
           bind_stark,
           bind_nn,
       }) {
    bind(module);
  }
}
