#include "anymetal/device.h"
#include "binding/binding.h"
#include "binding/libraries/convolution.h"
#include "binding/runtime/line_profile.h"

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
           bind_line_profile,
           bind_arrays,
           bind_stark,
           bind_nn,
           bind_convolution,
           bind_linalg,
           bind_fft,
           bind_tile,
       }) {
    bind(module);
  }
}
