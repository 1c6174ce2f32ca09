// The builder's declarations and control flow.

#include "anymetal/tile/builder.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "tile/emit/names.h"
#include "tile/ir/error.h"
#include "tile/ir/simplify.h"
#include "tile/program_state.h"
#include "tile/recorder.h"

namespace anymetal::tile {
namespace {

using ir::fail_at;
using ir::Kind;
using ir::Origin;

constexpr int kMostUnrolledSteps = 1024;
constexpr int kLongestThreadArray = 4096;

// Whether constants alone show that offsets pass 32 bits.
bool is_huge(const Shape& shape, const Shape& strides) {
  double span = strides.empty() ? 1 : 0;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const auto extent = static_cast<double>(ir::as_integer(shape[i]).value_or(1));
    span =
        strides.empty()
            ? span * extent
            : span + extent * std::abs(static_cast<double>(ir::as_integer(strides[i]).value_or(1)));
  }
  return span >= INT32_MAX;
}

ir::BufferPtr device_tensor(std::string_view name, DataType type, const Shape& shape,
                            const TensorOptions& options, const Where& where) {
  ir::Buffer tensor{.name = ir::identifier(name),
                    .where = where,
                    .type = type,
                    .space = ir::Space::Device,
                    .alignment = options.alignment};
  if (!options.strides.empty() && options.strides.size() != shape.size()) {
    fail_at(where, "tensor '{}' has {} axes but {} strides", tensor.name, shape.size(),
            options.strides.size());
  }
  if (options.alignment < 1 || !std::has_single_bit(static_cast<unsigned>(options.alignment))) {
    fail_at(where, "the alignment of '{}' is {}, which is not a power of two", tensor.name,
            options.alignment);
  }
  for (const Value& extent : shape) {
    if (ir::is_true(extent < 0 || extent > INT32_MAX)) {
      fail_at<LimitError>(where, "an axis of '{}' is {} long, but must be from 0 to {}",
                          tensor.name, extent->integer, INT32_MAX);
    }
    tensor.shape.push_back(ir::as_index(extent));
  }
  tensor.wide = options.wide || is_huge(tensor.shape, options.strides);
  const DataType offset = tensor.wide ? DataType::Int64 : DataType::Int32;
  tensor.strides = ir::dense_strides(tensor.shape, offset);
  for (std::size_t i = 0; i < options.strides.size(); ++i) {
    const Value& stride = options.strides[i];
    tensor.strides[i] =
        is_floating_point(stride.type()) ? ir::as_index(stride) : cast(offset, stride);
  }
  return std::make_shared<ir::Buffer>(std::move(tensor));
}

}  // namespace

Builder::Builder(std::string_view name, int threads, const Where& where)
    : Builder(name, Size{static_cast<std::uint64_t>(threads)}, where) {}
Builder::Builder(std::string_view name, const Size& threadgroup, const Where& where)
    : recorder_(std::make_unique<Recorder>(name, threadgroup, where)) {}
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;
Builder::~Builder() = default;

Builder::Recorder& Builder::recorder(const Where& where) const {
  if (!recorder_) {
    fail_at(where, "this builder has finished its kernel: start a new one");
  }
  return *recorder_;
}

void Builder::set_math(MathMode mode, MathFunctions functions) {
  recorder().kernel().options.math_mode = mode;
  recorder().kernel().options.math_functions = functions;
}

void Builder::pack_sizes() { recorder().kernel().packs_sizes = true; }

Value Builder::size(std::string_view name, int multiple_of, const Where& where) {
  if (multiple_of < 1) {
    fail_at(where, "a size cannot be a multiple of {}", multiple_of);
  }
  Value value = ir::symbol(ir::identifier(name), Origin::User);
  recorder(where).add_parameter({.name = value->text, .scalar = value, .multiple_of = multiple_of},
                                where);
  recorder_->kernel().facts.bound(value, std::nullopt, multiple_of);
  return value;
}

Value Builder::scalar(std::string_view name, DataType type, const Where& where) {
  Value value = ir::symbol(ir::identifier(name), Origin::User, type);
  recorder(where).add_parameter({.name = value->text, .scalar = value}, where);
  return value;
}

Tensor Builder::input(std::string_view name, DataType type, const Shape& shape,
                      const TensorOptions& options, const Where& where) {
  const ir::BufferPtr tensor = device_tensor(name, type, shape, options, where);
  tensor->writable = false;
  return recorder(where).add_tensor(tensor);
}

Tensor Builder::output(std::string_view name, DataType type, const Shape& shape,
                       const TensorOptions& options, const Where& where) {
  return recorder(where).add_tensor(device_tensor(name, type, shape, options, where));
}

Position Builder::grid(const Value& x, const Value& y, const Value& z, const Where& where) {
  Recorder& r = recorder(where);
  r.require_outermost("the grid", where);
  if (std::exchange(r.has_grid, true)) {
    fail_at(where, "kernel '{}' has a grid already", r.kernel().name);
  }
  r.kernel().grid = {ir::as_index(x), ir::as_index(y), ir::as_index(z)};
  const auto position = [&](int axis) -> Value {
    const Value& count = r.kernel().grid[axis];
    r.require_from_host(count, where);
    const Value input = r.builtin(fmt::format("threadgroup_position_in_grid.{}", "xyz"[axis]));
    r.kernel().facts.bound(input, simplify(count, r.kernel().facts));
    return ir::as_integer(count) == 1 ? 0 : input;
  };
  return {position(0), position(1), position(2)};
}

Tensor Builder::threadgroup(std::string_view name, DataType type, const Shape& shape,
                            const Where& where) {
  Recorder& r = recorder(where);
  r.require_outside_parallel("threadgroup()", where);
  const std::vector<int> extents = r.extents("a threadgroup tile", shape, where);
  if (extents.empty()) {
    fail_at(where, "a threadgroup tile needs an axis: give it the shape {{1}}");
  }
  const ir::BufferPtr tile = add_tile(r.kernel(), {.name = ir::identifier(name),
                                                   .where = where,
                                                   .type = type,
                                                   .shape = {extents.begin(), extents.end()}});
  r.introduce(tile);
  return Recorder::whole(tile);
}

Tensor Builder::fragment(std::string_view name, DataType type, const Shape& shape,
                         const Where& where) {
  Recorder& r = recorder(where);
  const auto buffer = std::make_shared<ir::Buffer>(ir::Buffer{
      .name = ir::identifier(name), .where = where, .type = type, .space = ir::Space::Fragment});
  for (const ir::Axis& axis : r.operation(Kind::Parallel, "a fragment", shape, where).axes) {
    buffer->shape.emplace_back(axis.extent);
  }
  r.add(declare(buffer), where);
  r.introduce(buffer);
  return Recorder::whole(buffer);
}

Tensor Builder::thread_array(std::string_view name, DataType type, const Shape& shape,
                             const Where& where) {
  Recorder& r = recorder(where);
  const std::vector<int> extents = r.extents("a thread's array", shape, where);
  const int count = std::reduce(extents.begin(), extents.end(), 1, std::multiplies());
  if (extents.empty() || count > kLongestThreadArray) {
    fail_at<LimitError>(where, "a thread's array has an axis and at most {} elements, not {} of {}",
                        kLongestThreadArray, extents.size(), count);
  }
  const auto buffer =
      std::make_shared<ir::Buffer>(ir::Buffer{.name = ir::identifier(name),
                                              .where = where,
                                              .type = type,
                                              .shape = {extents.begin(), extents.end()}});
  r.add(declare(buffer, {ir::verbatim("{}")}), where);
  r.introduce(buffer);
  return Recorder::whole(buffer);
}

Value Builder::variable(std::string_view name, const Value& initial, const Where& where) {
  const auto buffer = std::make_shared<ir::Buffer>(
      ir::Buffer{.name = ir::identifier(name), .where = where, .type = initial.type()});
  recorder(where).add(declare(buffer, {initial}), where);
  recorder_->introduce(buffer);
  return element(buffer);
}

Value Builder::let(std::string_view name, const Value& value, const Where& where) {
  return recorder(where).name(name, Origin::User, value, where);
}

void Builder::serial(std::string_view name, const Value& count, const LoopBody& body,
                     const Where& where) {
  recorder(where).add_loop(ir::Loop::Serial, name, count, body, where);
}

void Builder::unrolled(std::string_view name, int count, const LoopBody& body, const Where& where) {
  if (count > kMostUnrolledSteps) {
    fail_at<LimitError>(where, "{} steps are too many to unroll, and the limit is {}: use serial()",
                        count, kMostUnrolledSteps);
  }
  recorder(where).add_loop(ir::Loop::Unrolled, name, count, body, where);
}

void Builder::pipelined(std::string_view name, const Value& count, int stages, const LoopBody& body,
                        const Where& where) {
  recorder(where).require_outside_parallel("pipelined()", where);
  Recorder::require_stages(stages, where);
  recorder(where).add_loop(stages == 1 ? ir::Loop::Serial : ir::Loop::Pipelined, name, count, body,
                           where);
}

void Builder::while_(const Value& condition, const Body& body, const Where& where) {
  const auto step = [&](const Value&) {
    when(!condition, [&] { break_(where); }, {}, where);
    body();
  };
  recorder(where).add_loop(ir::Loop::Endless, "step", INT32_MAX, step, where);
}

void Builder::break_(const Where& where) { recorder(where).add_jump(Kind::Break, "break", where); }

void Builder::continue_(const Where& where) {
  recorder(where).add_jump(Kind::Continue, "continue", where);
}

void Builder::return_(const Where& where) {
  recorder(where).add_jump(Kind::Return, "return", where);
}

void Builder::when(const Value& condition, const Body& body, const Body& otherwise,
                   const Where& where) {
  Recorder& r = recorder(where);
  Value test = cast(DataType::Bool, condition);
  // As a statement of its own, the read can have a barrier between it and the body.
  if (ir::any_of(test, [](const Value& e) { return ir::is_memory(e) && e->buffer->writable; })) {
    test = r.name("condition", Origin::Compiler, test, where);
  }
  ir::Stmt stmt = ir::branch(test, {});
  stmt.body = r.record(stmt, body);
  stmt.otherwise = r.record(stmt, otherwise);
  r.add(std::move(stmt), where);
}

void Builder::on_threads(int first, int count, const Body& body, const Where& where) {
  Recorder& r = recorder(where);
  r.require_outside_parallel("on_threads()", where);
  if (r.is_confined()) {
    fail_at(where, "on_threads() cannot stand inside another");
  }
  if (first < 0 || count < 1 || count > r.kernel().threads - first || first % ir::kSimdWidth != 0 ||
      count % ir::kSimdWidth != 0) {
    fail_at(where, "{} threads from {} on are not whole SIMD groups of {} among the kernel's {}",
            count, first, ir::kSimdWidth, r.kernel().threads);
  }
  ir::Stmt stmt{.kind = Kind::OnThreads, .threads = {first, count}};
  stmt.body = r.record(stmt, body);
  r.add(std::move(stmt), where);
}

Program Builder::finish(const Where& where) { return finish(Target::Metal3, where); }

Program Builder::finish(Target target, const Where& where) {
  recorder(where).require_outermost("the end of the kernel", where);
  recorder_->kernel().target = target;
  const std::unique_ptr<Recorder> finished = std::move(recorder_);
  return Program(std::make_shared<const Program::State>(std::move(finished->kernel())));
}

}  // namespace anymetal::tile
