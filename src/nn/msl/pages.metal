// Where a cache keeps its tokens. Settings: kPage (0 for a contiguous cache).

/// The rows of one head of one sequence.
struct Pages {
  device const int* table;
  uint heads;
  uint head;
  ulong first;

  /// `stride` is the capacity of a contiguous sequence, or else the width of the table.
  Pages(device const int* table, uint stride, uint sequence, uint heads, uint head)
      : table(table),
        heads(heads),
        head(head),
        first((kPage == 0 ? ulong(sequence) * heads + head : sequence) * stride) {}

  ulong row(uint token) const {
    if (kPage == 0) {
      return first + token;
    }
    constexpr uint page = kPage == 0 ? 1 : kPage;
    return (ulong(table[first + token / page]) * heads + head) * page + token % page;
  }
};
