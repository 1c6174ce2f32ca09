// Adds up the parts of a product whose depth was split, in a fixed order, and drops the places
// that lie in the padding. Settings: kHasBias and kIsInRows.

struct Problem {
  int splits;
  int pitch, places;  // Of a row, and of all images.
};

kernel void join_parts(device const float* parts, device const T* bias, device T* y,
                       constant Geometry& g, constant Problem& p, constant Lattice& lattice,
                       uint3 id [[thread_position_in_grid]]) {
  const Place at = place_of<kIsInRows>(id, lattice);
  if (at.image >= g.images) {
    return;
  }
  const int rows = g.to[0] * g.to[1], channels = int(lattice.channels.value);
  const int place = (at.image * rows + at.z * g.to[1] + at.y) * p.pitch + at.x;
  float sum = kHasBias ? float(bias[at.channel]) : 0.0f;
  for (int i = 0; i < p.splits; ++i) {
    sum += parts[(i * channels + at.channel) * p.places + place];
  }
  y[(at.image * channels + at.channel) * results_of(g) + result_at(g, at.z, at.y, at.x)] = T(sum);
}
