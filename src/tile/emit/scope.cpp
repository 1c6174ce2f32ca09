#include "tile/emit/scope.h"

#include <fmt/format.h>

#include <algorithm>

#include "tile/emit/names.h"

namespace anymetal::tile::ir {

Scope::Scope(const Kernel& kernel) {
  for (const Parameter& parameter : kernel.parameters) {
    users_.insert(parameter.name);
    if (parameter.buffer && !parameter.buffer->writable) {
      // mx.fast.metal_kernel adds a parameter of each of these names that the body mentions.
      for (const char* suffix : {"_shape", "_strides", "_ndim"}) {
        live_.push_back(parameter.name + suffix);
      }
    }
  }
  for (const BufferPtr& tile : kernel.tiles) {
    if (tile->origin == Origin::User) {
      users_.insert(tile->name);
    }
  }
  for (const Stmt& outer : kernel.body) {
    visit_nodes(outer, [&](const Expr& e) {
      if ((e->op == Op::Call || e->op == Op::CrossLane) &&
          std::ranges::count(live_, e->text) == 0) {
        live_.push_back(e->text);
      }
    });
    visit(outer, [&](const Stmt& stmt) {
      if (stmt.buffer ? stmt.buffer->origin == Origin::User : stmt.symbol->origin == Origin::User) {
        users_.insert(stmt.buffer ? stmt.buffer->name : stmt.symbol->text);
      }
    });
  }
}

void Scope::leave() {
  live_.resize(marks_.back());
  marks_.pop_back();
}

const std::string& Scope::declare(const Expr& symbol) {
  return symbols_[symbol->integer] = take(symbol->text, symbol->origin);
}

const std::string& Scope::declare(const Buffer& buffer) {
  return buffers_[&buffer] = take(buffer.name, buffer.origin);
}

std::string Scope::take(const std::string& wish, Origin origin) {
  const std::string base = identifier(wish);
  std::string name = base;
  const auto is_taken = [&] {
    const bool is_own = origin == Origin::User && name == base;
    return std::ranges::count(live_, name) > 0 || (!is_own && users_.contains(name));
  };
  for (int number = 2; is_taken(); ++number) {
    // The stem leaves room for the number within the longest identifier.
    name = identifier(fmt::format("{:.56}_{}", base, number));
  }
  live_.push_back(name);
  return name;
}

}  // namespace anymetal::tile::ir
