// Copies the weights into the order in which a product meets them: a row of U for each output.
// A row ends in zeros. With kIsByChannel it has all taps of a channel together, and otherwise all
// channels of a tap. If there are several kRecords, each column of the taps gets a matrix.

kernel void arrange_weights(device const T* weights, device U* rows, constant Filter& filter,
                            constant Divisor& channels, constant int& record, constant long& matrix,
                            uint3 id [[thread_position_in_grid]]) {
  const int entry = int(id.x);
  if (entry >= record) {
    return;
  }
  int channel = entry / kAllTaps, tap = entry % kAllTaps;
  if (!kIsByChannel) {
    tap = entry;
    channel = split(tap, channels);
  }
  rows += (long(id.z) * filter.outputs + id.y) * record;
  for (int i = 0; i < kRecords; ++i) {
    (rows + i * matrix)[entry] =
        entry < filter.channels * (kAllTaps / kRecords)
            ? U(weights[weight_at(filter, int(id.z), int(id.y), channel, tap * kRecords + i)])
            : U(0);
  }
}
