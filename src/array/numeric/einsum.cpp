#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "anymetal/array/numeric.h"
#include "array/operator.h"

/// \file
/// Each axis gets a label, and each pair of operands becomes one batched matrix product.

namespace anymetal {
namespace {

using namespace array;

/// A letter for each axis. Those under "..." are the codes from 1, counted from the last axis.
using Labels = std::string;

struct Term {
  Array x;
  Labels labels;
};

bool contains(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

template <typename Predicate>
Labels those(Labels labels, Predicate is_kept) {
  std::erase_if(labels, [&](char label) { return !is_kept(label); });
  return labels;
}

class Einsum {
 public:
  Einsum(std::string_view subscripts, const ArrayList& operands) : subscripts_(subscripts) {
    extents_.fill(1);
    const std::string text = those(std::string(subscripts), [](char c) { return c != ' '; });
    const std::size_t arrow = text.find("->");
    std::string_view inputs = std::string_view(text).substr(0, arrow);
    if (const auto count = std::ranges::count(inputs, ',') + 1; count != std::ssize(operands)) {
      refuse(fmt::format("it names {} operands, and there are {}", count, operands.size()));
    }
    type_ = common_type("einsum", std::vector<Operand>(operands.begin(), operands.end()));
    for (const Array& x : operands) {
      check_same_device("einsum", operands[0], x);
      const std::size_t comma = std::min(inputs.find(','), inputs.size());
      add_term(x, inputs.substr(0, comma));
      inputs.remove_prefix(std::min(comma + 1, inputs.size()));
    }
    read_output(arrow == Labels::npos ? implicit_output() : text.substr(arrow + 2));
  }

  Array result() {
    for (Term& term : terms_) {
      term = simplified(term);
    }
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      terms_[i] = summed(terms_[i], needed_beside(i, i));
    }
    while (terms_.size() > 1) {
      const auto [i, j] = cheapest_pair();
      terms_[i] = product(terms_[i], terms_[j], needed_beside(i, j));
      terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(j));
    }
    return arranged(terms_[0], output_);
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    fail<OperandError>("einsum: cannot follow '{}': {}", subscripts_, why);
  }

  std::int64_t& extent_of(char label) { return extents_[static_cast<unsigned char>(label)]; }

  Shape shape_of(const Labels& labels) {
    Shape shape;
    for (const char label : labels) {
      shape.push_back(extent_of(label));
    }
    return shape;
  }

  /// With `unnamed` axes in the place of "...".
  Labels labels_of(std::string_view text, int unnamed) const {
    Labels labels(text);
    const std::size_t dots = std::min(labels.find("..."), labels.size());
    labels.erase(dots, 3);
    if (!std::ranges::all_of(labels, [](char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; })) {
      refuse(fmt::format("'{}' may have only letters and one '...'", text));
    }
    for (int axis = 1; axis <= unnamed && dots < text.size(); ++axis) {
      labels.insert(dots, 1, static_cast<char>(axis));
    }
    return labels;
  }

  void add_term(const Array& x, std::string_view text) {
    const int unnamed = x.ndim() - static_cast<int>(labels_of(text, 0).size());
    const Labels labels = labels_of(text, unnamed);
    if (std::ssize(labels) != x.ndim()) {
      refuse(fmt::format("'{}' does not name the axes of {}", text, describe(x)));
    }
    unnamed_ = std::max(unnamed_, unnamed);
    for (int axis = 0; axis < x.ndim(); ++axis) {
      const char label = labels[axis];
      const std::int64_t own = x.shape()[axis];
      std::int64_t& extent = extent_of(label);
      const std::int64_t first = x.shape()[static_cast<int>(labels.find(label))];
      if (own != first || (own != 1 && extent != 1 && own != extent)) {
        refuse(fmt::format("'{}' has both {} and {} elements",
                           label < 'A' ? "..." : std::string(1, label),
                           own != first ? first : extent, own));
      }
      extent = own == 1 ? extent : own;
    }
    named_ += labels;
    terms_.push_back({astype(x, type_), labels});
  }

  /// The letters that occur once, in order.
  std::string implicit_output() const {
    Labels once =
        those(named_, [&](char c) { return c >= 'A' && std::ranges::count(named_, c) == 1; });
    std::ranges::sort(once);
    return "..." + once;
  }

  void read_output(std::string_view text) {
    output_ = labels_of(text, unnamed_);
    if (unnamed_ > 0 && !contains(output_, 1)) {
      refuse("the result needs a '...' too");
    }
    for (const char label : output_) {
      if (!contains(named_, label) || std::ranges::count(output_, label) > 1) {
        refuse(fmt::format("the result's '{}' must occur once there, and in an operand", label));
      }
    }
    check_shape("einsum", shape_of(output_));
  }

  /// A view with the diagonal of each repeated label, and without axes of one element.
  static Term simplified(const Term& term) {
    Labels labels;
    Shape shape;
    Shape strides;
    for (int axis = 0; axis < term.x.ndim(); ++axis) {
      if (const std::size_t at = labels.find(term.labels[axis]); at != Labels::npos) {
        strides[static_cast<int>(at)] += term.x.strides()[axis];
      } else if (term.x.shape()[axis] != 1) {
        labels += term.labels[axis];
        shape.push_back(term.x.shape()[axis]);
        strides.push_back(term.x.strides()[axis]);
      }
    }
    return {restride(term.x, shape, strides, term.x.offset()), labels};
  }

  /// The labels of the result and of all terms but these two.
  Labels needed_beside(std::size_t i, std::size_t j) const {
    Labels needed = output_;
    for (std::size_t other = 0; other < terms_.size(); ++other) {
      needed += other == i || other == j ? "" : terms_[other].labels;
    }
    return needed;
  }

  Term summed(const Term& term, const Labels& needed) const {
    Shape axes;
    for (int axis = 0; axis < term.x.ndim(); ++axis) {
      if (!contains(needed, term.labels[axis])) {
        axes.push_back(axis);
      }
    }
    return {axes.empty() ? term.x : sum(term.x, axes, false, type_),
            those(term.labels, [&](char label) { return contains(needed, label); })};
  }

  /// A view with these axes, of which those that the term lacks have one element.
  static Array arranged(const Term& term, const Labels& labels) {
    Shape shape;
    Shape strides;
    for (const char label : labels) {
      const auto axis = static_cast<int>(term.labels.find(label));
      shape.push_back(axis < 0 ? 1 : term.x.shape()[axis]);
      strides.push_back(axis < 0 ? 1 : term.x.strides()[axis]);
    }
    return restride(term.x, shape, strides, term.x.offset());
  }

  /// The pair that shrinks the most, or grows the least.
  std::pair<std::size_t, std::size_t> cheapest_pair() {
    std::pair<std::size_t, std::size_t> best{0, 1};
    double least = INFINITY;
    for (std::size_t j = 1; j < terms_.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        const Labels needed = needed_beside(i, j);
        const Labels& first = terms_[i].labels;
        double growth = 1;
        for (const char label :
             first + those(terms_[j].labels, [&](char c) { return !contains(first, c); })) {
          growth *= contains(needed, label) ? static_cast<double>(extent_of(label)) : 1;
        }
        growth -= static_cast<double>(terms_[i].x.size() + terms_[j].x.size());
        if (growth < least) {
          least = growth;
          best = {i, j};
        }
      }
    }
    return best;
  }

  Term product(const Term& a, const Term& b, const Labels& needed) {
    const Labels shared = those(a.labels, [&](char c) { return contains(b.labels, c); });
    const Labels batch = those(shared, [&](char c) { return contains(needed, c); });
    const Labels depth = those(shared, [&](char c) { return !contains(needed, c); });
    const Labels rows = those(a.labels, [&](char c) { return !contains(shared, c); });
    const Labels columns = those(b.labels, [&](char c) { return !contains(shared, c); });
    const Labels all = batch + rows + columns;
    if (depth.empty()) {
      return {arranged(a, all) * arranged(b, all), all};
    }
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      return reshape(
          arranged(term, batch + down + across),
          {shape_of(batch).volume(), shape_of(down).volume(), shape_of(across).volume()});
    };
    return {reshape(matmul(matrices(a, rows, depth), matrices(b, depth, columns)), shape_of(all)),
            all};
  }

  std::string_view subscripts_;
  DType type_;
  std::vector<Term> terms_;
  Labels named_;  ///< Those of all operands, with their repeats.
  Labels output_;
  int unnamed_ = 0;
  std::array<std::int64_t, 128> extents_{};
};

}  // namespace

Array einsum(std::string_view subscripts, const ArrayList& operands) {
  return Einsum(subscripts, operands).result();
}

Array outer(const Array& a, const Array& b) {
  return reshape(a, {a.size(), 1}) * reshape(b, {b.size()});
}

}  // namespace anymetal
