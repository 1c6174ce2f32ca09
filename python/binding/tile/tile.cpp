#include "anymetal/tile.h"

#include <nanobind/stl/function.h>

#include "binding/binding.h"
#include "binding/tile/launch.h"

/// \file
/// The tile language's builder, for anymetal/_kernels to drive. anymetal/_tile.pyi types it.

namespace anymetal::python {
namespace {

using tile::Builder;
using tile::Tensor;
using tile::Where;
using Number = tile::Value;
using Numbers = std::vector<Number>;

constexpr Spellings<tile::Reduction, 3> kReduction = {"reduction", {"sum", "min", "max"}};
constexpr Spellings<tile::Target, 2> kTarget = {"target", {"metal3", "metal4"}};
constexpr Spellings<tile::Atomic, 8> kAtomic = {"atomic",
                                                {"fetch_add", "fetch_min", "fetch_max", "fetch_and",
                                                 "fetch_or", "fetch_xor", "exchange", "fetch_sub"}};
constexpr Spellings<tile::Format, 6> kFormat = {
    "the format", {"float8_e4m3", "float8_e5m2", "float8_e8m0", "float4_e2m1", "int4", "uint4"}};

template <typename Result>
tile::OfIndices<Result> of_indices(std::size_t rank, const nb::callable& function) {
  return {rank, [&function](std::span<const Number> indices) -> Result {
            const nb::object result = function(Numbers(indices.begin(), indices.end()));
            if constexpr (!std::is_void_v<Result>) {
              return nb::cast<Result>(result);
            }
          }};
}

void bind_values(nb::module_& module) {
  nb::enum_<DataType> types(module, "Type");
  for (int i = 0; i <= static_cast<int>(DataType::Float32); ++i) {
    const auto type = static_cast<DataType>(i);
    types.value(std::string(name_of(type)).c_str(), type);
  }
  nb::class_<Where>(module, "Where").def(nb::init<std::string, std::uint32_t, std::uint32_t>());
  nb::class_<tile::Makeup>(module, "Makeup")
      .def_ro("operations", &tile::Makeup::operations)
      .def_ro("names", &tile::Makeup::names)
      .def_ro("reads", &tile::Makeup::reads)
      .def_ro("tensor", &tile::Makeup::tensor);
  nb::class_<Number>(module, "Value")
      .def_prop_ro("type", &Number::type)
      .def_prop_ro("makeup", &tile::makeup_of)
      .def_prop_ro("constant", &tile::constant_of);

  using Binary = Number (*)(const Number&, const Number&);
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, Binary>>{
           {"add", tile::operator+},         {"subtract", tile::operator-},
           {"multiply", tile::operator*},    {"divide", tile::operator/},
           {"floor_div", tile::floor_div},   {"modulo", tile::modulo},
           {"bit_and", tile::operator&},     {"bit_or", tile::operator|},
           {"bit_xor", tile::operator^},     {"shift_left", tile::operator<<},
           {"shift_right", tile::operator>>}, {"less", tile::operator<},
           {"less_equal", tile::operator<=}, {"equal", tile::operator==},
           {"not_equal", tile::operator!=},  {"both", tile::operator&&},
           {"either", tile::operator||},     {"min", tile::min},
           {"max", tile::max}}) {
    module.def(name, function);
  }
  module.def("negative", [](const Number& x) { return -x; })
      .def("logical_not", [](const Number& x) { return !x; })
      .def("integer", [](DataType type, std::int64_t n) { return tile::cast(type, n); })
      .def("real", [](double number) { return Number(number); })
      .def("cast", &tile::cast)
      .def("as_type", &tile::as_type)
      .def("where", &tile::where)
      .def("call_metal", &tile::call_metal);
}

void bind_tensors(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def("__init__",
           [](Tensor* self, const Numbers& shape, const nb::callable& element, const Where& where) {
             new (self) Tensor(shape, of_indices<Number>(shape.size(), element), where);
           })
      .def_prop_ro("type", &Tensor::type)
      .def_prop_ro("shape", [](const Tensor& self) { return self.shape(); })
      .def("at", &Tensor::at)
      .def("decoded", [](const Tensor& self, std::string_view format,
                         const Where& where) { return self.decoded(kFormat(format), where); })
      .def(
          "scaled",
          [](const Tensor& self, const Tensor& scales, const std::optional<Tensor>& biases,
             int group, const Where& where) {
            return biases ? self.scaled(scales, *biases, group, where)
                          : self.scaled(scales, group, where);
          },
          "scales"_a, "biases"_a.none(), "group"_a, "where"_a);
  module.def("cumulative_sum", &tile::cumulative_sum)
      .def("causal_decay", &tile::causal_decay)
      .def("solve_unit_lower", &tile::solve_unit_lower);
}

void start(Builder* self, std::string_view name, const std::vector<std::uint64_t>& threadgroup,
           bool fast_math, const Where& where) {
  new (self) Builder(name, Size{threadgroup.at(0), threadgroup.at(1), threadgroup.at(2)}, where);
  if (!fast_math) {
    self->set_math(MathMode::Safe, MathFunctions::Precise);
  }
}

Tensor add_tensor(Builder& self, std::string_view name, DataType type, const Numbers& shape,
                  const Numbers& strides, int alignment, bool wide, bool is_written,
                  const Where& where) {
  const tile::TensorOptions options{strides, alignment, wide};
  return is_written ? self.output(name, type, shape, options, where)
                    : self.input(name, type, shape, options, where);
}

void bind_builder(nb::module_& module) {
  nb::class_<Builder>(module, "Builder")
      .def("__init__", start)
      .def("pack_sizes", &Builder::pack_sizes)
      .def("size", &Builder::size)
      .def("scalar", &Builder::scalar)
      .def("tensor", add_tensor)
      .def("grid",
           [](Builder& self, const Numbers& counts, const Where& where) {
             const tile::Position at = self.grid(counts.at(0), counts.at(1), counts.at(2), where);
             return Numbers{at.x, at.y, at.z};
           })
      .def("threadgroup", &Builder::threadgroup)
      .def("fragment", &Builder::fragment)
      .def("thread_array", &Builder::thread_array)
      .def("variable", &Builder::variable)
      .def("let", &Builder::let)
      .def("copy", &Builder::copy)
      .def("fill", &Builder::fill)
      .def("gemm",
           [](Builder& self, const Tensor& a, const Tensor& b, const Tensor& c, int depth,
              int stages, const Where& where) { self.gemm(a, b, c, {depth, stages}, where); })
      .def("reduce",
           [](Builder& self, std::string_view name, std::string_view reduction, const Tensor& tile,
              int axis, const Where& where) {
             return self.reduce(name, kReduction(reduction), tile, axis, where);
           })
      .def("parallel",
           [](Builder& self, const Numbers& shape, const nb::callable& body, const Where& where) {
             self.parallel(shape, of_indices<void>(shape.size(), body), where);
           })
      .def("serial", &Builder::serial)
      .def("unrolled", &Builder::unrolled)
      .def("pipelined", &Builder::pipelined)
      .def("while_", &Builder::while_)
      .def("break_", &Builder::break_)
      .def("continue_", &Builder::continue_)
      .def("return_", &Builder::return_)
      .def("when", &Builder::when)
      .def("on_threads", &Builder::on_threads)
      .def("builtin", &Builder::builtin)
      .def("assign", &Builder::assign)
      .def("atomic",
           [](Builder& self, std::string_view operation, const Number& target, const Number& value,
              const Where& where) { return self.atomic(kAtomic(operation), target, value, where); })
      .def("atomic_load", &Builder::atomic_load)
      .def("atomic_store", &Builder::atomic_store)
      .def("atomic_compare_exchange", &Builder::atomic_compare_exchange)
      .def("barrier", &Builder::barrier)
      .def("simdgroup_barrier", &Builder::simdgroup_barrier)
      .def("simd", &Builder::simd)
      .def("print", &Builder::print)
      .def("require", &Builder::require)
      .def("finish", [](Builder& self, std::string_view target, const Where& where) {
        return self.finish(kTarget(target), where);
      });

  nb::class_<tile::Program>(module, "Program")
      .def_prop_ro("name", &tile::Program::name)
      .def_prop_ro("source", &tile::Program::source)
      .def_prop_ro("header", &tile::Program::header)
      .def_prop_ro("body", &tile::Program::body)
      .def_prop_ro("parameters", &tile::Program::parameters)
      .def_prop_ro("packed_sizes", &tile::Program::packed_sizes);
}

}  // namespace

void bind_tile(nb::module_& /*core*/) {
  auto module = nb::borrow<nb::module_>(PyImport_AddModule("anymetal._tile"));
  bind_values(module);
  bind_tensors(module);
  bind_builder(module);
  bind_tile_launch(module);
}

}  // namespace anymetal::python
