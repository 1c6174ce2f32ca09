// A panel of up to 32 columns that one threadgroup factors: a lane takes a column, and the SIMD
// groups share out the rows. Setting: kOwnRows, the rows that a thread's own array holds, or 0 if
// the panel is copied to device memory. There its rows are dense, and so spread over the cache.

struct Panel {
  INLINE T get(int i) const { return kOwnRows > 0 ? own[i] : (cells + long(i) * kLanes)[lane]; }
  INLINE void set(int i, T x) const {
    if (kOwnRows > 0) {
      own[i] = x;
    } else {
      (cells + long(i) * kLanes)[lane] = x;
    }
  }

  // Sets each row from `first` on to `change(i, read(i))`. A few are read at once, to wait once.
  template <typename Read, typename Change>
  INLINE void fill(int first, Read read, Change change) const {
    constexpr int kAtOnce = kGroups == 1 ? 4 : 8;
    int i = first + group;
    ROLLED for (; i + (kAtOnce - 1) * kGroups < rows; i += kAtOnce * kGroups) {
      T x[kAtOnce];
      UNROLL for (int u = 0; u < kAtOnce; ++u) { x[u] = read(i + u * kGroups); }
      UNROLL for (int u = 0; u < kAtOnce; ++u) {
        set(i + u * kGroups, change(i + u * kGroups, x[u]));
      }
    }
    ROLLED for (; i < rows; i += kGroups) { set(i, change(i, read(i))); }
  }

  template <typename Change>
  INLINE void update(int first, Change change) const {
    fill(first, [&](int i) { return get(i); }, change);
  }

  template <typename Change>
  INLINE void load(device const T* a, long stride, int width, Change change) const {
    fill(0, [&](int i) { return lane < width ? (a + i * stride)[lane] : T(0); }, change);
  }

  thread T* own;
  device T* cells;
  int rows, group, lane;
};

#define MAKE_PANEL(scratch, rows)                                                              \
  T own_rows[kOwnRows > 0 ? kOwnRows : 1];                                                     \
  const Panel panel = {own_rows, scratch + (kOwnRows > 0 ? 0 : long(place.y) * rows * kLanes), \
                       rows, team.group, team.lane}
