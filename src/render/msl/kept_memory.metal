// The threadgroup memory that a tile keeps through a pass lies in its state between dispatches.

template <typename From, typename To>
void move_kept_memory(From from, To to, uint index, uint threads) {
  if (kKeptBytes != 0) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint i = index; i < kKeptBytes / sizeof(uint4); i += threads) {
      to[i] = from[i];
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
}

constant constexpr uint kKeptLength = kKeptBytes != 0 ? kKeptBytes / sizeof(uint4) : 1;

inline device uint4* kept_memory(thread const Strip& strip) {
  return reinterpret_cast<device uint4*>(strip.tile + kKeptWord);
}
