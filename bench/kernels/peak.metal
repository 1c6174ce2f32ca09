// Probes of what the device can do at best.
#include <metal_stdlib>
using namespace metal;

kernel void copy(device const float4* x, device float4* y, uint i [[thread_position_in_grid]]) {
  y[i] = x[i];
}

// Independent chains of multiply-adds in registers. How many hide the latency and still fit depends
// on the processor.
template <uint Chains>
kernel void multiply_add(device const float* x, device float* y, constant float& a,
                         constant uint& steps, uint i [[thread_position_in_grid]]) {
  float values[Chains];
  for (uint c = 0; c < Chains; ++c) {
    values[c] = x[i] + c;
  }
  for (uint step = 0; step < steps; ++step) {
    for (uint c = 0; c < Chains; ++c) {
      values[c] = fma(values[c], a, a);
    }
  }
  float sum = 0;
  for (uint c = 0; c < Chains; ++c) {
    sum += values[c];
  }
  y[i] = sum;
}

template [[host_name("multiply_add_3")]] kernel decltype(multiply_add<3>) multiply_add<3>;
template [[host_name("multiply_add_6")]] kernel decltype(multiply_add<6>) multiply_add<6>;
