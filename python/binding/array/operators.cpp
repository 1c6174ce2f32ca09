#include <utility>

#include "anymetal/array/numeric.h"
#include "binding/array/array.h"

namespace anymetal::python {
namespace {

constexpr Spellings<ResultRule, 5> kResult = {"result",
                                              {"same", "float", "bool", "real", "selected"}};

enum class Forms { Plain, Unary, Arithmetic };

struct Special {
  const char* method;
  const char* op;
  Forms forms = Forms::Arithmetic;
};

constexpr auto kSpecials = std::to_array<Special>({
    {"add", "add"},
    {"sub", "subtract"},
    {"mul", "multiply"},
    {"truediv", "divide"},
    {"floordiv", "floor_divide"},
    {"mod", "remainder"},
    {"pow", "pow"},
    {"and", "bitwise_and"},
    {"or", "bitwise_or"},
    {"xor", "bitwise_xor"},
    {"lshift", "bitwise_left_shift"},
    {"rshift", "bitwise_right_shift"},
    {"eq", "equal", Forms::Plain},
    {"ne", "not_equal", Forms::Plain},
    {"lt", "less", Forms::Plain},
    {"le", "less_equal", Forms::Plain},
    {"gt", "greater", Forms::Plain},
    {"ge", "greater_equal", Forms::Plain},
    {"neg", "negative", Forms::Unary},
    {"pos", "positive", Forms::Unary},
    {"abs", "abs", Forms::Unary},
    {"invert", "bitwise_invert", Forms::Unary},
});

/// Whether the operands are as many as it takes, with an Array and no array of the host's.
bool is_plain(const Operator& op, const nb::args& arguments) {
  bool has_array = false;
  for (const nb::handle argument : arguments) {
    if (nb::isinstance<Array>(argument)) {
      has_array = true;
    } else if (is_host_array(argument)) {
      return false;
    }
  }
  return has_array && std::cmp_equal(arguments.size(), op.definition().arity);
}

nb::object call_as_numpy(const Operator& op, const nb::args& arguments, const nb::kwargs& options) {
  return nb::module_::import_("anymetal._numpy.operators").attr("call")(op, *arguments, **options);
}

nb::object call(const Operator& op, const nb::args& arguments, std::optional<Scalar> alpha,
                nb::handle out) {
  std::vector<Operand> operands;
  for (const nb::handle argument : arguments) {
    operands.push_back(operand_from(argument, op.definition().name));
  }
  const OperatorOptions options{alpha, optional_array(out, "out")};
  Array result = unlocked([&] { return op.apply(operands, options); });
  return out.is_none() ? nb::cast(std::move(result)) : nb::borrow(out);
}

enum class Side { Left, Right, InPlace };

/// Another library's array gets a message that says what to do; anything else gets its own turn.
bool is_for_us(nb::handle other) {
  return nb::isinstance<Array>(other) || scalar_from(other) || nb::hasattr(other, "__dlpack__");
}

nb::object product(Side side, nb::handle self, nb::handle given) {
  const auto& x = nb::cast<const Array&>(self);
  const nb::object other = adopted(given, x);
  if (!is_for_us(other)) {
    return nb::not_implemented();
  }
  const Array y = optional_array(other, "each operand of matmul");
  Array result = unlocked([&] { return side == Side::Right ? matmul(y, x) : matmul(x, y); });
  if (side != Side::InPlace) {
    return nb::cast(std::move(result));
  }
  if (result.shape() != x.shape() || result.dtype() != x.dtype()) {
    fail<OperandError>("matmul: the product of {} {} and {} {} does not fit in the first",
                       name_of(x.dtype()), to_string(x.shape()), name_of(y.dtype()),
                       to_string(y.shape()));
  }
  unlocked([&] { assign(x, result); });
  return nb::borrow(self);
}

nb::object infix(const Operator& op, Side side, nb::handle self, nb::handle given) {
  const auto& x = nb::cast<const Array&>(self);
  const nb::object other = adopted(given, x);
  if (!is_for_us(other)) {
    return nb::not_implemented();
  }
  const Operand y = operand_from(other, op.definition().name);
  if (side == Side::InPlace && x.ndim() == 0) {
    // It stands for one of NumPy's scalars, which `total /= 2` replaces if it has to.
    Array result = unlocked([&] { return op(x, y); });
    if (result.ndim() > 0 ||
        (!is_floating_point(x.dtype().scalar) && is_floating_point(result.dtype().scalar))) {
      return nb::cast(std::move(result));
    }
    unlocked([&] { assign(x, result); });
    return nb::borrow(self);
  }
  if (side == Side::InPlace) {
    unlocked([&] { op({x, y}, {.out = x}); });
    return nb::borrow(self);
  }
  return nb::cast(unlocked([&] { return side == Side::Left ? op(x, y) : op(y, x); }));
}

void bind_specials(nb::class_<Array>& array) {
  for (const Special& special : kSpecials) {
    const Operator op = Operator::named(special.op);
    if (special.forms == Forms::Unary) {
      array.def(
          fmt::format("__{}__", special.method).c_str(), [op](const Array& x) { return op(x); },
          Unlocked());
      continue;
    }
    for (const auto& [prefix, side] :
         {std::pair("", Side::Left), std::pair("r", Side::Right), std::pair("i", Side::InPlace)}) {
      if (side == Side::Left || special.forms == Forms::Arithmetic) {
        array.def(
            fmt::format("__{}{}__", prefix, special.method).c_str(),
            [op, side](nb::pointer_and_handle<Array> self, nb::handle other) {
              return infix(op, side, self.h, other);
            },
            "other"_a.none());
      }
    }
  }
  for (const auto& [name, side] :
       {std::pair("__matmul__", Side::Left), std::pair("__rmatmul__", Side::Right),
        std::pair("__imatmul__", Side::InPlace)}) {
    array.def(
        name,
        [side](nb::pointer_and_handle<Array> self, nb::handle other) {
          return product(side, self.h, other);
        },
        "other"_a.none());
  }
}

Operator define(std::string name, std::string source, int arity, nb::handle types,
                std::string_view result, std::optional<Scalar> alpha) {
  TypeSet set = types.is_none() ? kFloats : TypeSet();
  for (const nb::handle type : types.is_none() ? nb::tuple() : nb::tuple(types)) {
    set = set | TypeSet{dtype_from(type).value_or(float32)};
  }
  return unlocked([&] {
    return Operator::define(
        {std::move(name), std::move(source), arity, set, kResult(result), alpha});
  });
}

/// To be called without the GIL.
ArrayFunction function_from(nb::handle function) {
  return [function](std::span<const Array> arrays) {
    Array array;
    with_gil([&] {
      const nb::object result = function(*nb::cast(ArrayList(arrays.begin(), arrays.end())));
      const Operand value = operand_from(result, "map");
      array = value.array != nullptr ? *value.array
                                     : full({}, value.number, {.device = arrays[0].device()});
    });
    return array;
  };
}

ArrayList arrays_from(const nb::args& arguments) {
  ArrayList arrays;
  for (const nb::handle argument : arguments) {
    arrays.push_back(optional_array(argument, "each argument of the function"));
  }
  return arrays;
}

}  // namespace

void bind_operators(nb::module_& module, nb::class_<Array>& array) {
  using Self = const Operator&;
  nb::class_<Operator>(module, "Operator")
      .def_prop_ro("name", [](Self self) { return self.definition().name; })
      .def_prop_ro("source", [](Self self) { return self.definition().source; })
      .def_prop_ro("arity", [](Self self) { return self.definition().arity; })
      .def_prop_ro("result", [](Self self) { return kResult(self.definition().result); })
      .def_prop_ro("alpha",
                   [](Self self) {
                     return self.definition().alpha ? to_python(*self.definition().alpha)
                                                    : nb::none();
                   })
      .def(
          "result_for",
          [](Self self, nb::handle dtype) { return self.result_for(*dtype_from(dtype)); },
          "dtype"_a)
      .def("_apply", call, "operands"_a, "alpha"_a = nb::none(), "out"_a = nb::none())
      .def(
          "__call__",
          [](Self self, const nb::args& arguments, std::optional<Scalar> alpha, nb::handle out) {
            if (!is_plain(self, arguments)) {
              throw nb::next_overload();
            }
            return call(self, arguments, alpha, out);
          },
          "operands"_a, "alpha"_a = nb::none(), "out"_a = nb::none())
      .def("__call__", call_as_numpy)
      .def("__repr__",
           [](Self self) { return fmt::format("<anymetal.Operator {}>", self.definition().name); });
  for (const Operator& op : Operator::all()) {
    module.attr(op.definition().name.c_str()) = nb::cast(op, nb::rv_policy::copy);
  }
  bind_specials(array);

  module.def("operators", Operator::all);
  module.def("define_operator", define, "name"_a, "source"_a, nb::kw_only(), "arity"_a = 1,
             "types"_a = nb::none(), "result"_a = "same", "alpha"_a = nb::none());
  module.def("reduce", reduce, "x"_a, "combine"_a, "identity"_a, nb::kw_only(),
             "axis"_a = nb::none(), "keepdims"_a = false, Unlocked());
  module.def(
      "scan",
      [](const Array& x, nb::handle combine, const Scalar& identity, int axis) {
        if (nb::isinstance<Operator>(combine)) {
          return unlocked(
              [&, op = nb::cast<Operator>(combine)] { return scan(x, op, identity, axis); });
        }
        return unlocked([&] { return scan_arrays(x, function_from(combine), identity, axis); });
      },
      "x"_a, "combine"_a, "identity"_a, "axis"_a = -1);
  module.def(
      "map",
      [](nb::handle function, const nb::args& arguments) {
        return unlocked([&, arrays = arrays_from(arguments)] {
          return map_arrays(function_from(function), arrays);
        });
      },
      "function"_a, "arrays"_a);
  module.def(
      "map_reduce",
      [](nb::handle function, nb::handle combine, const Scalar& identity, const nb::args& arguments,
         const Axes& axis, bool keepdims) {
        return unlocked([&, arrays = arrays_from(arguments)] {
          return map_reduce_arrays(function_from(function), function_from(combine), identity,
                                   arrays, axis, keepdims);
        });
      },
      "function"_a, "combine"_a, "identity"_a, "arrays"_a, "axis"_a = nb::none(),
      "keepdims"_a = false);
}

}  // namespace anymetal::python
