// Copies matrices, or a triangle of each, to ones that lie row by row.
// Settings: the types From and To, of which float2 is complex; kTransposes, if the source lies
// column by column; and kIsFlat, if rows are too short for the lanes.

#include <metal_stdlib>
using namespace metal;

enum Part { kAll, kLower, kUpper };

struct Problem {
  long from_stride, from_step, to_stride, to_step;
  int rows, columns;
  int height, width;  // Of a SIMD group's share.
  float scale;
  int part;
  bool clears_rest, conjugates, turns;
};

template <typename T>
To converted(Problem p, T x) {
  if constexpr (is_same_v<T, float2>) {
    const T y = p.scale * To(x.x, p.conjugates ? -x.y : x.y);
    return p.turns ? To(-y.y, y.x) : y;
  } else if constexpr (is_same_v<To, float2>) {
    return To(p.scale * float(x), T(0));
  } else {
    return p.scale == 1 ? To(x) : To(p.scale * float(x));
  }
}

inline void copy_cell(device const From* from, device To* to, Problem p, int row, int column) {
  const bool is_inside = p.part == kAll || (p.part == kLower ? column <= row : column >= row);
  device To& cell = (to + row * p.to_stride)[column];
  if (is_inside && p.scale != 0) {
    cell = converted(p, kTransposes ? (from + row)[column * p.from_stride]
                                    : (from + row * p.from_stride)[column]);
  } else if (is_inside || p.clears_rest) {
    cell = To(0);
  }
}

kernel void copy_matrices(device const From* from, device To* to, constant Problem& problem,
                          uint3 place [[thread_position_in_grid]]) {
  const Problem p = problem;
  if (kIsFlat) {
    const uint line = place.x / uint(p.columns), matrix = line / uint(p.rows);
    copy_cell(from + matrix * p.from_step, to + matrix * p.to_step, p, line - matrix * p.rows,
              place.x - line * p.columns);
    return;
  }
  from += place.z * p.from_step;
  to += place.z * p.to_step;
  const int top = int(place.y) * p.height, left = int(place.x / 32) * p.width;
  const int bottom = min(top + p.height, p.rows), right = min(left + p.width, p.columns);
  for (int row = top; row < bottom; ++row) {
    for (int first = left; first < right; first += 32) {
      if (const int column = first + int(place.x % 32); column < right) {
        copy_cell(from, to, p, row, column);
      }
    }
  }
}
