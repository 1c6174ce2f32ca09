// Two passes of lanes.metal, which are in the namespaces `first` and `second`, for one row after
// another. A threadgroup keeps what lies between them in a part of `between` that is its own, and
// so in its core's nearest cache.

kernel void transform_folded(device const first::Input* input, device float2* between,
                             device second::Output* output, device const float2* first_twiddles,
                             device const float2* second_twiddles, device const float2* chirp,
                             device const float2* spectrum, device const float* turns,
                             constant first::Problem& before, constant second::Problem& after,
                             uint group [[threadgroup_position_in_grid]],
                             uint groups [[threadgroups_per_grid]],
                             uint lane [[thread_index_in_threadgroup]]) {
  between += long(group) * (first::kOutputs + first::kOutputGap);
  const long end = long(before.outer) * (group + 1) / groups;
  ROLLED for (long row = long(before.outer) * group / groups; row < end; ++row) {
    const first::Pass down{input + row * (first::kInputs + first::kInputGap),
                           between,
                           first_twiddles,
                           chirp,
                           spectrum,
                           turns,
                           before};
    ROLLED for (int start = 0; start < first::kRest; start += 32) {
      first::transform_block(down, start, 0, lane);
    }
    threadgroup_barrier(mem_flags::mem_device);
    const second::Pass across{
        between, output + row * second::kOutputs, second_twiddles, chirp, spectrum, turns, after};
    ROLLED for (int start = 0; start < second::kDone; start += 32) {
      second::transform_block(across, start, 0, lane);
    }
    threadgroup_barrier(mem_flags::mem_device);
  }
}
