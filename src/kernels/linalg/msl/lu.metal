// What the kernels of a step of LU share.

// The matrix starts at the panel's first row, and the pivots at the panel's.
struct Step {
  Rows a;
  long pivot_step;
  int first;  // The panel's first column, and row.
  int rows, width;
  int columns;
  int right;  // The columns up to here are brought up to date at once.
  int share;  // A threadgroup's columns.
};

// Zero and NaN are not, nor is what a device flushes to zero.
INLINE bool is_fit(uint size) { return size >= kLeastNormal && size <= kInfinite; }

// Below a pivot of zero all is zero, and stays so.
INLINE T divisor_for(T pivot) { return size_of(pivot) < kLeastNormal ? number(1) : pivot; }
