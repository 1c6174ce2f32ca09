// The wide Fibonacci trace: along each row, a value is the sum of the squares of the two before it.

kernel void fibonacci_trace(const device uint* seeds, device uint* trace, constant uint& columns,
                            constant uint& count, uint row [[thread_position_in_grid]]) {
  if (row >= count) {
    return;
  }
  uint a = m31::reduce(seeds[row]);
  uint b = m31::reduce(seeds[count + row]);
  for (uint column = 0; column < columns; ++column) {
    trace[size_t(column) * count + row] = a;
    const uint c = m31::add(m31::square(a), m31::square(b));
    a = b;
    b = c;
  }
}

/// The weight of each constraint: falling powers of alpha, down to 1.
kernel void constraint_weights(const device uint* alpha, device uint* weights, constant uint& count,
                               uint i [[thread_position_in_grid]]) {
  if (i < count) {
    store(power(QM31::load(alpha, 1), count - 1 - i, QM31{{1, 0}, {0, 0}}), weights + 4 * i, 1);
  }
}

/// One over the polynomial that vanishes on the trace's domain. On a larger domain, that is the
/// same for each run of as many rows as the trace has.
kernel void vanishing_inverses(device uint* inverses, constant uint& log_blowup,
                               constant uint& count, uint run [[thread_position_in_grid]]) {
  if (run < count) {
    inverses[run] = m31::inverse(domain_point(2 * run, log_blowup + 1).re);
  }
}

kernel void fibonacci_quotient(const device uint* values, const device uint* weights,
                               const device uint* inverses, device uint* quotient,
                               constant uint& columns, constant uint& log_trace_rows,
                               constant uint& count, uint row [[thread_position_in_grid]]) {
  if (row >= count) {
    return;
  }
  uint a_squared = m31::square(m31::reduce(values[row]));
  uint b_squared = m31::square(m31::reduce(values[count + row]));
  QM31 sum = {{0, 0}, {0, 0}};
  for (uint column = 2; column < columns; ++column) {
    const uint c = m31::reduce(values[size_t(column) * count + row]);
    const uint constraint = m31::subtract(c, m31::add(a_squared, b_squared));
    sum = sum + QM31::load(weights + 4 * (column - 2), 1) * constraint;
    a_squared = b_squared;
    b_squared = m31::square(c);
  }
  store(sum * inverses[row >> log_trace_rows], quotient + row, count);
}
