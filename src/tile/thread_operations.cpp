// The builder's thread-level code.

#include <algorithm>

#include "tile/emit/names.h"
#include "tile/ir/error.h"
#include "tile/passes/lower_reductions.h"
#include "tile/recorder.h"

namespace anymetal::tile {
namespace {

constexpr std::string_view kVectorInputs[] = {
    "thread_position_in_grid",         "thread_position_in_threadgroup",
    "threadgroup_position_in_grid",    "threads_per_grid",
    "threads_per_threadgroup",         "threadgroups_per_grid",
    "dispatch_threads_per_threadgroup"};

constexpr std::string_view kScalarInputs[] = {
    "thread_index_in_threadgroup",         "thread_index_in_simdgroup",
    "thread_index_in_quadgroup",           "simdgroup_index_in_threadgroup",
    "quadgroup_index_in_threadgroup",      "simdgroups_per_threadgroup",
    "quadgroups_per_threadgroup",          "dispatch_simdgroups_per_threadgroup",
    "dispatch_quadgroups_per_threadgroup", "threads_per_simdgroup"};

ir::Stmt effect(const char* function, Shape arguments) {
  return ir::evaluate(ir::call(function, DataType::Bool, std::move(arguments)));
}

}  // namespace

Value Builder::thread_index() const { return recorder().kernel().thread_index; }
Value Builder::simdgroup_index() const { return recorder().kernel().simdgroup_index; }
Value Builder::lane_index() const { return recorder().kernel().lane_index; }

Value Builder::builtin(std::string_view name, const Where& where) {
  const bool has_axis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
  const std::string_view stem = name.substr(0, name.size() - (has_axis ? 2 : 0));
  if ((has_axis ? std::ranges::count(kVectorInputs, stem)
                : std::ranges::count(kScalarInputs, stem)) == 0) {
    ir::fail_at(where, "Metal has no thread input '{}'; name an axis of a vector, as in '{}.x'",
                name, kVectorInputs[0]);
  }
  return recorder(where).builtin(std::string(name));
}

void Builder::assign(const Value& target, const Value& value, const Where& where) {
  recorder(where).require_assignable(target, where);
  recorder_->add(ir::assign(target, value), where);
}

Value Builder::atomic(Atomic operation, const Value& target, const Value& value,
                      const Where& where) {
  constexpr const char* kNames[] = {"fetch_add", "fetch_min", "fetch_max", "fetch_and",
                                    "fetch_or",  "fetch_xor", "exchange",  "fetch_sub"};
  const bool takes_float = operation == Atomic::Add || operation >= Atomic::Exchange;
  return recorder(where).atomic(kNames[static_cast<int>(operation)], takes_float, target, {value},
                                where);
}

Value Builder::atomic_load(const Value& target, const Where& where) {
  return recorder(where).atomic("load", true, target, {}, where);
}

void Builder::atomic_store(const Value& target, const Value& value, const Where& where) {
  recorder(where).atomic("store", true, target, {value}, where);
}

Value Builder::atomic_compare_exchange(const Value& target, const Value& expected,
                                       const Value& desired, const Where& where) {
  return recorder(where).atomic("compare_exchange", true, target, {expected, desired}, where);
}

void Builder::simdgroup_barrier(const Where& where) {
  recorder(where).require_outside_parallel("simdgroup_barrier()", where);
  const Value flags = ir::verbatim("mem_flags::mem_threadgroup | mem_flags::mem_device");
  recorder_->add(effect("simdgroup_barrier", {flags}), where);
}

void Builder::barrier(const Where& where) {
  recorder(where).require_outside_parallel("barrier()", where);
  recorder_->add({.kind = ir::Kind::Barrier}, where);
}

Value Builder::simd_reduce(Reduction reduction, const Value& value, const Where& where) {
  return recorder(where).across_lanes("reduced", ir::simd_function(reduction), {value}, where);
}

Value Builder::simd_prefix_sum(const Value& value, const Where& where) {
  return recorder(where).across_lanes("prefix", "simd_prefix_exclusive_sum", {value}, where);
}

Value Builder::simd_shuffle(const Value& value, const Value& lane, const Where& where) {
  return recorder(where).across_lanes("shuffled", "simd_shuffle",
                                      {value, cast(DataType::UInt16, ir::as_index(lane))}, where);
}

Value Builder::simd(std::string_view function, DataType type, const Shape& arguments,
                    const Where& where) {
  Recorder& r = recorder(where);
  r.require_outside_parallel("a SIMD operation", where);
  r.check(call_metal(function, type, arguments), where);
  return r.name("result", ir::Origin::Compiler,
                ir::call(std::string(function), type, arguments, ir::Op::CrossLane), where);
}

void Builder::print(std::string_view format, const Shape& values, const Where& where) {
  Shape arguments = {ir::verbatim(ir::string_literal(format))};
  for (const Value& value : values) {
    arguments.push_back(cast(ir::promoted(value.type()), value));
  }
  recorder(where).add(effect("os_log_default.log", std::move(arguments)), where);
}

void Builder::require(const Value& condition, std::string_view message, const Where& where) {
  const Value text = message.empty() ? Value(false) : ir::verbatim(ir::string_literal(message));
  // `assert(!"message")` reports the message alone, where the condition would be hard to read.
  const Value failure =
      message.empty() ? text
                      : ir::make({.op = ir::Op::Not, .type = DataType::Bool, .operands = {text}});
  when(!condition, [&] { recorder_->add(effect("assert", {failure}), where); }, {}, where);
}

}  // namespace anymetal::tile
