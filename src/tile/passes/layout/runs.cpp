#include "tile/passes/layout/runs.h"

#include <numeric>

#include "tile/ir/simplify.h"

namespace anymetal::tile::ir {
namespace {

Expr at_start(const Expr& e, const Run& run, Facts& facts) {
  return simplify(substitute(e, {{run.position, 0}}), facts);
}

// The part of the index that may not be a multiple of n.
Expr doubtful_part(const Expr& index, int n, const Facts& facts) {
  Sum sum = Sum::of(index);
  std::erase_if(sum.terms, [&](const Term& term) { return facts.is_multiple(term.expr(), n); });
  sum.constant %= n;
  return sum.expr();
}

}  // namespace

TypicalRun::TypicalRun(const Stmt& operation, Facts& facts) : Run{symbol("position")} {
  for (const Axis& axis : operation.axes) {
    if (axis.layout.is_column) {
      length = axis.layout.run;
      const Expr number = symbol("run");
      facts.bound(number, (axis.shift + axis.extent + length - 1) / length);
      coordinates_.emplace_back(axis.index, number * length + position - axis.shift % length);
    }
  }
  facts.bound(position, length);
}

std::optional<int> sharing(const Expr& index, const Run& run, Facts& facts) {
  if (!mentions(index, run.position)) {
    return run.length;
  }
  const Expr change = simplify(index - at_start(index, run, facts), facts);
  if (is_false(change)) {
    return run.length;
  }
  for (int n = 1; n < run.length; n *= 2) {
    if (same(change, run.position / n)) {
      return n;
    }
  }
  return std::nullopt;
}

int sharing_of_guard(const Expr& guard, const Run& run, Facts& facts) {
  int result = run.length;
  for (const Expr& part : conjuncts(guard)) {
    if (!mentions(part, run.position)) {
      continue;
    }
    if (part->op != Op::Within || mentions(part->operands[1], run.position)) {
      return 1;
    }
    const Expr& index = part->operands[0];
    const int shared = sharing(index, run, facts).value_or(0);
    if (shared == 0) {
      return 1;
    }
    // A run that starts at a multiple of its span cannot cross zero, or a limit that is one too.
    const int span = run.length / shared;
    if (!facts.is_multiple(at_start(index, run, facts), span) ||
        !facts.is_multiple(part->operands[1], span)) {
      result = std::gcd(result, shared);
    }
  }
  return result;
}

std::optional<Expr> guard_of_whole(const Expr& guard, const Run& run, Facts& facts) {
  if (sharing_of_guard(guard, run, facts) != run.length) {
    return std::nullopt;
  }
  return at_start(guard, run, facts);
}

std::optional<Packet> as_packet(const Expr& element, const Run& run, Facts& facts) {
  const Buffer& buffer = *element->buffer;
  const Exprs indices = indices_of(element);
  Packet packet{.shared_by = run.length};
  std::size_t moving = indices.size();
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const auto shared = sharing(indices[i], run, facts);
    if (shared == run.length) {
      continue;
    }
    if (!shared || moving != indices.size() || as_integer(buffer.strides[i]) != 1) {
      return std::nullopt;
    }
    moving = i;
    packet = {.lanes = run.length / *shared, .shared_by = *shared};
  }
  const auto bytes = static_cast<int>(packet.lanes * size_of(buffer.type));
  if (packet.lanes > 1 && (bytes > kPacketBytes || bytes > buffer.alignment)) {
    return std::nullopt;
  }
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const Expr first = at_start(indices[i], run, facts);
    if (!facts.is_multiple(first * buffer.strides[i], packet.lanes)) {
      packet.misaligned.push_back(i == moving ? doubtful_part(first, packet.lanes, facts)
                                              : buffer.strides[i]);
    }
  }
  return packet;
}

}  // namespace anymetal::tile::ir
