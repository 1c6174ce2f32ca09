// Eigenvalues of a real symmetric tridiagonal matrix by bisection, and the leaves of its division.
// The matrix is zero or has a norm of at least 1, and the squares of its elements are finite.

constant constexpr float kEpsilon = 0x1p-24f;

// The diagonal of the rows that make the order divide evenly. They touch no others, and sort last.
constant constexpr float kPadding = 0x1p100f;

// Integers in the order of the floats, and back.
INLINE int flipped(int bits) { return bits < 0 ? bits ^ INT_MAX : bits; }
INLINE int ordered(float x) { return flipped(as_type<int>(x)); }
INLINE float unordered(int key) { return as_type<float>(flipped(key)); }
INLINE int halfway(int low, int high) { return (low & high) + ((low ^ high) >> 1); }

struct Band {
  Rows band, values, vectors;
  int n;
  int size;  // Of a leaf, or the number of eigenvalues to find.
};

// An error of a rounding or two here counts as one in the matrix.
INLINE float3 rough_quotient(float a, float3 b) {
  return VECTOR_LANES ? a / b : a * near_reciprocal(b);
}

// A thread finds the least float that is not below its eigenvalue, by Sturm's count.
KERNEL void bisect(device const float* band, device float* values, constant Band& problem,
                   TEAM_INPUTS) {
  const Band p = problem;
  const int wanted = place.x * kThreads + index;
  device const float* diagonal = band + place.y * p.band.step;
  device const float* beside = diagonal + p.band.stride;
  constexpr float kLeast = 1e-30f;
  int low = ordered(-0x1p40f), high = ordered(0x1p40f);
  // Three probes at once hide the wait for a division, and gain two bits.
  ROLLED for (int round = 0; round < 16; ++round) {
    const int middle = halfway(low, high);
    const int3 keys = {halfway(low, middle), middle, halfway(middle, high)};
    const float3 x = {unordered(keys.x), unordered(keys.y), unordered(keys.z)};
    float3 pivots = 1;
    int3 counts = 0;
    float coupling = 0;
    _Pragma("unroll 2") for (int i = 0; i < p.n; ++i) {
      pivots = (diagonal[i] - x) - rough_quotient(coupling, pivots);
      pivots = select(pivots, -kLeast, abs(pivots) < kLeast);
      counts += int3(pivots < 0);
      coupling = beside[i] * beside[i];
    }
    const bool3 is_above = counts > wanted;
    high = is_above.x ? keys.x : is_above.y ? keys.y : is_above.z ? keys.z : high;
    low = is_above.x ? low : is_above.y ? keys.x : is_above.z ? keys.y : keys.z;
  }
  if (wanted < p.size) {
    const float value = unordered(high);
    (values + place.y * p.values.step)[wanted] = abs(value) < 4 * kLeast ? 0 : value;
  }
}

// The implicit QL method, for a SIMD group. A lane has an element of the diagonal and the one
// beside it, and a row of the eigenvectors. All lanes compute each rotation.
struct Leaf {
  static constexpr constant int kStride = kLanes + 1;

  // Chases a bulge from row `last` up to row `first`.
  INLINE void sweep(int first, int last) {
    const float top = simd_shuffle(d, first), coupling = simd_shuffle(e, first);
    const float gap = (simd_shuffle(d, first + 1) - top) / 2;
    const float root = copysign(sqrt(gap * gap + coupling * coupling), gap);
    const float old_d = d, old_e = e;
    float g = simd_shuffle(d, last) - top + coupling * (coupling / (gap + root));
    float s = 1, c = 1, shift = 0;
    float carried = vectors[last * kStride + lane];
    int i = last - 1;
    ROLLED for (; i >= first; --i) {
      const float e_i = simd_shuffle(old_e, i), f = s * e_i, b = c * e_i;
      const float squares = f * f + g * g;
      if (squares < 1e-34f) {
        g = 0;  // The matrix has split here.
        break;
      }
      const float r = sqrt(squares);
      s = quotient(f, r);
      c = quotient(g, r);
      g = simd_shuffle(old_d, i + 1) - shift;
      const float t = (simd_shuffle(old_d, i) - g) * s + 2 * c * b;
      shift = s * t;
      d = lane == i + 1 ? g + shift : d;
      e = lane == i + 1 ? r : e;
      g = c * t - b;
      const float other = vectors[i * kStride + lane];
      vectors[(i + 1) * kStride + lane] = s * other + c * carried;
      carried = c * other - s * carried;
    }
    vectors[(i + 1) * kStride + lane] = carried;
    d = lane == i + 1 ? d - shift : d;
    e = lane == last ? 0 : lane == i + 1 ? g : e;
  }

  INLINE void solve(int size) {
    // Wilkinson's shift needs two or three sweeps. After many, the test is the matrix's own
    // rounding.
    constexpr int kPatient = 8, kMost = 100;
    ROLLED for (int first = 0; first + 1 < size; ++first) {
      ROLLED for (int sweeps = 0; sweeps < kMost; ++sweeps) {
        const float around = abs(d) + abs(simd_shuffle(d, min(lane + 1, kLanes - 1)));
        const bool is_cut = abs(e) <= max(kEpsilon * around, sweeps < kPatient ? 1e-15f : kEpsilon);
        const int last = simd_min(is_cut && lane >= first ? lane : kLanes);
        if (last == first) {
          break;
        }
        sweep(first, last);
      }
    }
  }

  float d, e;
  int lane;
  threadgroup float* vectors;  // Column by column.
};

// A SIMD group takes a leaf, less what `merge` will add at its two cuts.
KERNEL void solve_leaves(device const float* band, device float* values, device float* vectors,
                         constant Band& problem, TEAM_INPUTS) {
  const Band p = problem;
  const int lane = lane_index, row = place.x * p.size + lane;
  device const float* diagonal = band + place.y * p.band.step;
  device const float* beside = diagonal + p.band.stride;
  threadgroup float columns[kLanes * Leaf::kStride];
  threadgroup int order[kLanes];
  Leaf leaf = {kPadding, 0, lane, columns};
  if (lane < p.size && row < p.n) {
    const float before = lane == 0 && row > 0 ? beside[row - 1] : 0;
    const float after = row + 1 < p.n ? beside[row] : 0;
    leaf.d = diagonal[row] - abs(before) - (lane + 1 == p.size ? abs(after) : 0);
    leaf.e = lane + 1 == p.size ? 0 : after;
  }
  for (int j = 0; j < p.size; ++j) {
    columns[j * Leaf::kStride + lane] = j == lane;
  }
  leaf.solve(p.size);

  const int key = ordered(leaf.d);
  int rank = 0;
  for (int j = 0; j < p.size; ++j) {
    const int other = simd_shuffle(key, j);
    rank += other < key || (other == key && j < lane);
  }
  if (lane < p.size) {
    order[rank] = lane;
    (values + place.y * p.values.step + place.x * p.size)[rank] = leaf.d;
  }
  simdgroup_barrier(mem_flags::mem_threadgroup);
  if (lane < p.size) {
    vectors += (long(place.y) * places.x + place.x) * p.vectors.step;
    threadgroup const float* column = columns + order[lane] * Leaf::kStride;
    for (int i = 0; i < p.size; ++i) {
      (vectors + i * p.vectors.stride)[lane] = column[i];
    }
  }
}
