#include "tile/recorder.h"

#include <algorithm>
#include <ranges>

#include "anymetal/device_info.h"
#include "tile/emit/names.h"
#include "tile/ir/error.h"
#include "tile/ir/simplify.h"

namespace anymetal::tile {
namespace {

using ir::fail_at;
using ir::Op;

constexpr std::size_t kLargestValue = 2048;
constexpr std::int64_t kLargestTile = 1 << 24;

// What a function across lanes computes in.
Value lane_operand(const Value& value, const Where& where) {
  if (size_of(value.type()) > 4) {
    fail_at(where, "SIMD operations take no {}: split it into 32-bit halves",
            msl_name_of(value.type()));
  }
  return cast(ir::promoted(value.type()), value);
}

}  // namespace

Builder::Recorder::Recorder(std::string_view name, const Size& threadgroup, const Where& where)
    : kernel_{.name = ir::identifier(name), .where = where, .threadgroup = threadgroup} {
  const auto limit = Limits().threads_per_threadgroup;
  const auto extent = [&](int axis) {
    return static_cast<double>(static_cast<std::int64_t>(threadgroup[axis]));
  };
  if (const double total = extent(0) * extent(1) * extent(2); total < 1 || total > limit) {
    fail_at<LimitError>(where, "a threadgroup has 1 to {} threads, not {}", limit, total);
  }
  const auto threads = static_cast<int>(threadgroup.volume());
  kernel_.threads = threads;
  threads_ = {0, threads};
  if (threadgroup.x != threadgroup.volume()) {
    kernel_.thread_index = ir::thread_input("thread_index_in_threadgroup");
  }
  for (const auto& [input, count] :
       {std::pair(kernel_.thread_index, threads), std::pair(kernel_.lane_index, ir::kSimdWidth),
        std::pair(kernel_.simdgroup_index, (threads + ir::kSimdWidth - 1) / ir::kSimdWidth)}) {
    kernel_.facts.bound(input, count);
    kernel_.builtins.emplace(input->text, input);
  }
}

Value Builder::Recorder::builtin(const std::string& name) {
  const auto [found, is_new] = kernel_.builtins.try_emplace(name, ir::thread_input(name));
  if (is_new) {
    std::optional<Value> limit;
    if (name.starts_with("thread_position_in_threadgroup")) {
      limit = static_cast<int>(kernel_.threadgroup[name.back() - 'x']);
    } else if (name == "thread_index_in_threadgroup") {
      limit = kernel_.threads;
    }
    kernel_.facts.bound(found->second, limit);
  }
  return found->second;
}

void Builder::Recorder::check(const Value& value, const Where& where) const {
  if (value->op == Op::Invalid) {
    fail_at(where, "{}", value->text);
  }
  if (value->size > kLargestValue) {
    fail_at<LimitError>(where,
                        "this value takes {} operations, and the limit is {}: name its parts with "
                        "let()",
                        value->size, kLargestValue);
  }
  ir::visit(value, [&](const Value& e) {
    const auto input = kernel_.builtins.find(e->text);
    const bool is_input = input != kernel_.builtins.end() && ir::same(input->second, e);
    if ((e->op == Op::Symbol && !is_input && std::ranges::count(symbols_, e->integer) == 0) ||
        (e->op == Op::Element && std::ranges::count(buffers_, e->buffer) == 0)) {
      fail_at(where, "'{}' belongs to another kernel, or to a loop or branch that has ended",
              e->buffer ? e->buffer->name : e->text);
    }
  });
}

void Builder::Recorder::add(ir::Stmt stmt, const Where& where) {
  const std::size_t known = symbols_.size();
  for (const ir::Axis& axis : stmt.axes) {
    introduce(axis.index);
  }
  if (stmt.kind == ir::Kind::Matmul) {
    introduce(stmt.symbol);
  }
  for (const Value& operand : stmt.operands) {
    check(operand, where);
  }
  symbols_.resize(known);
  for (const ir::Access& access : own_accesses(stmt)) {
    if (ir::is_fragment(access.element) && !stmt.is_tile_operation() &&
        !buffers_outside_parallel_) {
      fail_at(where,
              "the elements of fragment '{}' are spread over the threads: use them inside "
              "parallel(), or copy them to a threadgroup tile",
              access.element->buffer->name);
    }
  }
  stmt.where = where;
  block_->push_back(std::move(stmt));
}

Value Builder::Recorder::name(std::string_view name, ir::Origin origin, const Value& value,
                              const Where& where) {
  Value symbol = ir::symbol(ir::identifier(name), origin, value.type());
  add(ir::let(symbol, value), where);
  introduce(symbol);
  return symbol;
}

void Builder::Recorder::add_parameter(ir::Parameter parameter, const Where& where) {
  require_outermost("a parameter", where);
  std::vector<ir::Parameter>& parameters = kernel_.parameters;
  if (std::ranges::count(parameters, parameter.name, &ir::Parameter::name) > 0) {
    fail_at(where, "kernel '{}' has a parameter '{}' already", kernel_.name, parameter.name);
  }
  const auto sizes = std::ranges::count_if(
      parameters, [&](const ir::Parameter& p) { return kernel_.packs_sizes && p.multiple_of > 0; });
  const bool joins = sizes > 0 && parameter.multiple_of > 0;
  if (!joins && parameters.size() - sizes + (sizes > 0 ? 1 : 0) == Limits().buffers) {
    fail_at<LimitError>(where, "a kernel has at most {} parameters: pass sizes in a tensor",
                        Limits().buffers);
  }
  parameter.buffer ? introduce(parameter.buffer) : introduce(parameter.scalar);
  parameters.push_back(std::move(parameter));
}

ir::Block Builder::Recorder::record(const ir::Stmt& parent, const Body& body) {
  ir::Block block;
  const auto saved = std::tuple(block_, threads_, is_confined_, buffers_outside_parallel_);
  const auto restore = [&, symbols = symbols_.size(), buffers = buffers_.size()] {
    std::tie(block_, threads_, is_confined_, buffers_outside_parallel_) = saved;
    symbols_.resize(symbols);
    buffers_.resize(buffers);
    parents_.pop_back();
  };
  parents_.push_back(&parent);
  block_ = &block;
  if (parent.kind == ir::Kind::For) {
    introduce(parent.symbol);
  } else if (parent.kind == ir::Kind::OnThreads) {
    threads_ = parent.threads;
    is_confined_ = true;
  } else if (parent.kind == ir::Kind::Parallel) {
    buffers_outside_parallel_ = buffers_.size();
  }
  for (const ir::Axis& axis : parent.axes) {
    introduce(axis.index);
  }
  try {
    if (body) {
      body();
    }
  } catch (...) {
    restore();
    throw;
  }
  restore();
  return block;
}

void Builder::Recorder::require_outside_parallel(std::string_view what, const Where& where) const {
  if (buffers_outside_parallel_) {
    fail_at(where, "{} cannot stand inside parallel(), whose steps are each one thread's", what);
  }
}

void Builder::Recorder::require_outermost(std::string_view what, const Where& where) const {
  if (block_ != &kernel_.body) {
    fail_at(where, "{} cannot be declared inside a loop or branch", what);
  }
}

void Builder::Recorder::require_stages(int stages, const Where& where) {
  if (stages != 1 && stages != 2) {
    fail_at<LimitError>(where, "a pipelined loop has 1 or 2 stages, not {}", stages);
  }
}

void Builder::Recorder::require_assignable(const Value& target, const Where& where) const {
  check(target, where);
  if (target->op != Op::Element) {
    fail_at(where, "only a variable or an element can be stored to, not a computed value");
  }
  const ir::BufferPtr& buffer = target->buffer;
  if (!buffer->writable) {
    fail_at(where, "'{}' is an input: declare it with output() to store to it", buffer->name);
  }
  const std::size_t position = std::ranges::find(buffers_, buffer) - buffers_.begin();
  if (buffer->space == ir::Space::Thread && position < buffers_outside_parallel_.value_or(0)) {
    fail_at(where, "the steps of parallel() cannot share variable '{}': use reduce()",
            buffer->name);
  }
  if (buffer->space == ir::Space::Thread && buffer->shape.empty() &&
      !ir::is_true(ir::guard_of(target))) {
    fail_at(where, "variable '{}' cannot be stored to through a view", buffer->name);
  }
}

std::vector<int> Builder::Recorder::extents(std::string_view what, const Shape& shape,
                                            const Where& where) {
  std::vector<int> result;
  std::int64_t elements = 1;
  for (const Value& extent : shape) {
    check(ir::as_index(extent), where);
    const auto value = ir::as_integer(simplify(ir::as_index(extent), kernel_.facts));
    if (!value) {
      fail_at(where, "{} needs a constant shape, but axis {} varies: take a tile() of it", what,
              result.size());
    }
    elements *= *value;
    if (*value < 1 || elements > kLargestTile) {
      fail_at<LimitError>(where, "axis {} of {} is {} long, but a tile has 1 to {} elements",
                          result.size(), what, *value, kLargestTile);
    }
    result.push_back(static_cast<int>(*value));
  }
  return result;
}

ir::Stmt Builder::Recorder::operation(ir::Kind kind, std::string_view what, const Shape& shape,
                                      const Where& where) {
  require_outside_parallel(what, where);
  if (threads_.count % ir::kSimdWidth != 0) {
    fail_at(where, "{} needs whole SIMD groups of {} threads, but the kernel has {}", what,
            ir::kSimdWidth, threads_.count);
  }
  if (shape.empty() || shape.size() > 2) {
    fail_at(where, "{} works on one or two axes, not {}: fix the others with []", what,
            shape.size());
  }
  ir::Stmt stmt{.kind = kind, .threads = threads_};
  for (const int extent : extents(what, shape, where)) {
    stmt.axes.push_back({.index = ir::symbol("index"), .extent = extent});
  }
  return stmt;
}

void Builder::Recorder::require_from_host(const Value& value, const Where& where) const {
  check(value, where);
  ir::visit(value, [&](const Value& e) {
    const bool is_parameter = std::ranges::any_of(
        kernel_.parameters, [&](const ir::Parameter& p) { return ir::same(p.scalar, e); });
    if (e->op == Op::Element || (e->op == Op::Symbol && !is_parameter)) {
      fail_at(where, "shapes, strides and the grid are made of sizes and constants, unlike '{}'",
              e->buffer ? e->buffer->name : e->text);
    }
  });
}

Tensor Builder::Recorder::whole(const ir::BufferPtr& buffer) {
  return {buffer->shape, [&](const Shape& indices) { return ir::element(buffer, indices); },
          nullptr};
}

Tensor Builder::Recorder::add_tensor(const ir::BufferPtr& tensor) {
  for (const Shape* values : {&tensor->shape, &tensor->strides}) {
    for (const Value& value : *values) {
      require_from_host(value, tensor->where);
    }
  }
  add_parameter({.name = tensor->name, .buffer = tensor}, tensor->where);
  return whole(tensor);
}

void Builder::Recorder::add_loop(ir::Loop kind, std::string_view name, const Value& count,
                                 const LoopBody& body, const Where& where) {
  Value steps = ir::as_index(count);
  if (!ir::is_stable(steps)) {
    steps = this->name("count", ir::Origin::Compiler, steps, where);
  }
  ir::Stmt stmt = ir::loop(kind, ir::symbol(ir::identifier(name), ir::Origin::User), steps, {});
  stmt.body = record(stmt, [&] { body(stmt.symbol); });
  add(std::move(stmt), where);
}

void Builder::Recorder::add_jump(ir::Kind kind, const char* what, const Where& where) {
  bool has_target = kind == ir::Kind::Return;
  for (const ir::Stmt* parent : std::views::reverse(parents_)) {
    if (parent->kind == ir::Kind::Parallel || parent->kind == ir::Kind::OnThreads) {
      fail_at(where, "{} cannot leave {}: put the rest under a condition", what,
              parent->kind == ir::Kind::Parallel ? "parallel()" : "on_threads()");
    }
    if (parent->kind != ir::Kind::For || kind == ir::Kind::Return) {
      continue;
    }
    if (kind == ir::Kind::Continue && parent->loop == ir::Loop::Pipelined) {
      fail_at(where, "{} could skip what a pipelined loop fetches early: use a condition", what);
    }
    has_target = true;
    break;
  }
  if (!has_target) {
    fail_at(where, "{} is not inside a loop", what);
  }
  add({.kind = kind}, where);
}

Value Builder::Recorder::atomic(const std::string& function, bool takes_float, const Value& target,
                                Shape values, const Where& where) {
  require_assignable(target, where);
  const DataType type = target.type();
  takes_float = takes_float && target->buffer->space == ir::Space::Device;
  if (!ir::is_memory(target) || !(type == DataType::Int32 || type == DataType::UInt32 ||
                                  (type == DataType::Float32 && takes_float))) {
    fail_at(
        where,
        "Metal has no atomic {} on '{}': atomics take an int or uint in memory, and all but Min, "
        "Max, And, Or and Xor also a float in device memory",
        function, target->buffer->name);
  }
  for (Value& value : values) {
    value = cast(type, value);
  }
  values.insert(values.begin(), target);
  const std::string spelt =
      function == "compare_exchange" ? function : fmt::format("atomic_{}_explicit", function);
  return name("previous", ir::Origin::Compiler,
              ir::call(spelt, type, std::move(values), Op::Atomic), where);
}

// Evaluated on the spot: moved under the guard of a store, it would see fewer lanes.
Value Builder::Recorder::across_lanes(std::string_view name, const char* function, Shape arguments,
                                      const Where& where) {
  require_outside_parallel("a SIMD operation", where);
  arguments[0] = lane_operand(arguments[0], where);
  const DataType type = arguments[0].type();
  return this->name(name, ir::Origin::Compiler,
                    ir::call(function, type, std::move(arguments), Op::CrossLane), where);
}

}  // namespace anymetal::tile
