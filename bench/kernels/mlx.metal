// Kernels of the installed mlx package, unmodified.
// clang-format off
#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/scan.h"
#include "mlx/backend/metal/kernels/softmax.h"
#include "mlx/backend/metal/kernels/steel/gemm/gemm.h"
#include "mlx/backend/metal/kernels/steel/gemm/kernels/steel_gemm_fused.h"

instantiate_kernel("softmax", softmax_single_row, float)
instantiate_kernel("scan", contiguous_scan, float, float, CumSum<float>, 4, true, false)
instantiate_kernel("steel_float32", gemm, float, 64, 64, 16, 2, 2, false, false, float)
instantiate_kernel("steel_float16", gemm, half, 64, 64, 16, 2, 2, false, false, float)
