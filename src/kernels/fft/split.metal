// Makes half of a real signal's spectrum from the transform of its pairs. A thread takes two
// elements that mirror each other.

kernel void split_spectrum(device const float2* input, device float2* output,
                           constant Problem& problem, uint2 id [[thread_position_in_grid]]) {
  input += long(id.y) * kPoints;
  output += long(id.y) * (kPoints + 1);
  const int k = int(id.x);
  const float2 own = as_complex(input[k]), other = as_complex(input[k == 0 ? 0 : kPoints - k]);
  const float2 root = turn<2 * kPoints>(k);
  const float2 scale = 0.5f * problem.output_factors;
  output[kPoints - k] = scale * unpaired(other, own, -conjugate(root));
  output[k] = scale * unpaired(own, other, root);
}
