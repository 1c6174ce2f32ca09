// Columns of Cholesky's factor on a GPU, from their diagonal down, and the zeros that mirror them.
// A lane takes a row, and a SIMD group four columns; the groups finish theirs in turn.
//
// Every threadgroup factors the diagonal block for itself, which saves a dispatch, and with it 32
// of the rows below. There are such rows only if the panel is whole.

constant constexpr int kOwn = 4, kWidth = kOwn * kGroups;
constant constexpr int kBelow = kWidth / kLanes;  // Which of a lane's rows is below the block.

struct Problem {
  View from;
  Rows to;
  int first;  // The panel's first column, in the whole matrix.
  int rows, width;
};

KERNEL void cholesky_in_registers(device const T* from, device T* to, device int* outcomes,
                                  constant Problem& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Problem p = problem;
  const int left = team.group * kOwn;
  from += place.y * p.from.step + left * p.from.across;
  to += place.y * p.to.step;
  const auto row_of = [&](int r) {
    return (r == kBelow ? r + int(place.x) : r) * kLanes + team.lane;
  };
  const auto each_cell = [&](auto visit) {
    UNROLL for (int r = 0; r <= kBelow; ++r) {
      UNROLL for (int c = 0; c < kOwn; ++c) { visit(r, c); }
    }
  };

  T x[kBelow + 1][kOwn];
  each_cell([&](int r, int c) {
    const int row = row_of(r);
    x[r][c] = row < p.rows && left + c <= row ? from[row * p.from.down + c * p.from.across]
                                              : number(row == left + c);
  });

  // Steps alternate between two of these, so each needs one barrier. What they make of the cells
  // above the diagonal reaches no other cell.
  alignas(16) threadgroup T finished[2][kWidth + kLanes][kOwn];
  uint unfit = UINT_MAX;
  ROLLED for (int step = 0; step * kOwn < p.width; ++step) {
    if (team.group == step) {
      UNROLL for (int c = 0; c < kOwn; ++c) {
        const auto in_row = [&](int i) {
          return simd_shuffle(left < kLanes ? x[0][c] : x[kBelow - 1][c], left % kLanes + i);
        };
        const float pivot = real(in_row(c));
        const bool is_fit = pivot > 0 && pivot < INFINITY;
        unfit = is_fit ? unfit : min(unfit, uint(left + c));
        // A step of Newton's method makes the root and each quotient exact, with no branch.
        const float square = is_fit ? pivot : 1, reciprocal = fast::rsqrt(square);
        const float near = square * reciprocal;
        const float root = fma(fma(-near, near, square), 0.5f * reciprocal, near);
        UNROLL for (int r = 0; r <= kBelow; ++r) {
          const T guess = x[r][c] * reciprocal;
          x[r][c] = fma(fma(-guess, T(root), x[r][c]), T(reciprocal), guess);
        }
        UNROLL for (int j = c + 1; j < kOwn; ++j) {
          const T factor = conj(in_row(j));
          UNROLL for (int r = 0; r <= kBelow; ++r) {
            x[r][j] = minus_product(x[r][j], x[r][c], factor);
          }
        }
      }
      each_cell([&](int r, int c) { finished[step & 1][r * kLanes + team.lane][c] = x[r][c]; });
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (team.group > step) {
      each_cell([&](int r, int c) {
        UNROLL for (int k = 0; k < kOwn; ++k) {
          x[r][c] = minus_product(x[r][c], finished[step & 1][r * kLanes + team.lane][k],
                                  conj(finished[step & 1][left + c][k]));
        }
      });
    }
  }

  each_cell([&](int r, int c) {
    const int row = row_of(r);
    if (row < p.rows && left + c < p.width && (r == kBelow || place.x == 0)) {
      to[row * p.to.stride + left + c] =
          row > left + c ? x[r][c] : number(row == left + c ? real(x[r][c]) : 0);
      if (r == kBelow) {
        to[(left + c) * p.to.stride + row] = 0;
      }
    }
  });
  if (place.x == 0) {
    const uint first = ~team.max_by_lane(~unfit);
    if (team.index == 0) {
      report(outcomes[place.y], p.first, first < uint(p.width) ? first + 1 : 0);
    }
  }
}
