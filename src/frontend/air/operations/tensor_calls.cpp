#include "frontend/air/operations/tensor_calls.h"

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

#include <array>
#include <map>

#include "frontend/air/operations/tensor_names.h"
#include "ir/kernel.h"
#include "support/fail.h"

namespace anymetal::frontend::air {
namespace {

using llvm::StringRef;

// A type in a function's name, and as an argument.
struct Element {
  StringRef suffix;
  StringRef msl;
  std::optional<std::uint32_t> code;
};

constexpr Element kElements[] = {{"f32", "float", 0x10000020},
                                 {"f16", "half", 0x10000010},
                                 {"b16", "bfloat", 0x90000010},
                                 {"bf", "bfloat"},
                                 {"bf16", "bfloat"},
                                 {"i8", "int8_t", 0x20000008},
                                 {"ui8", "uchar", 8},
                                 {"i16", "short", 0x20000010},
                                 {"ui16", "ushort", 16},
                                 {"i32", "int", 0x20000020},
                                 {"ui32", "uint", 32},
                                 {"i4", "int4b_format"},
                                 {"ui4", "uint4b_format"},
                                 {"i2", "int2b_format"},
                                 {"ui2", "uint2b_format"},
                                 {"fp4e2m1", "metal_fp4_e2m1_format"},
                                 {"fp8e4m3", "metal_fp8_e4m3_format"},
                                 {"fp8e5m2", "metal_fp8_e5m2_format"},
                                 {"fp8ue8m0", "metal_fp8_ue8m0_format", 0x50000008}};

constexpr std::array<StringRef, 4> kSpaces = {"thread", "device", "constant", "threadgroup"};
constexpr std::array<StringRef, 3> kOperands = {"left_input", "right_input", "destination"};
// By the kind of a tensor.
constexpr std::array<StringRef, 3> kViews = {"in_handle", "in_slice", "in_descriptor"};

StringRef space_named(StringRef word) {
  return llvm::StringSwitch<StringRef>(word)
      .Cases({"dv", "global"}, "device")
      .Cases({"tg", "local"}, "threadgroup")
      .Cases({"th", "private"}, "thread")
      .Case("constant", "constant")
      .Default("");
}

class Writer {
 public:
  Writer(StringRef text, llvm::Type* result, llvm::ArrayRef<TensorArgument> arguments)
      : text_(text), result_(result), arguments_(arguments) {
    const std::optional<TensorName> name = parse_tensor_name(text);
    require(name.has_value());
    name_ = *name;
  }

  std::optional<TensorDefinition> write() {
    read(name_.forms.empty() ? roles_of_run() : roles_of_form());
    if (!is_constant_) {
      return std::nullopt;
    }
    const std::string callee = name_.forms.empty()  ? run()
                               : name_.is_operation ? cooperative_call()
                                                    : tensor_call();
    std::vector<std::string> declared;
    std::vector<std::string> passed;
    for (const unsigned position : definition_.parameters) {
      passed.push_back(fmt::format("a{}", passed.size()));
      declared.push_back(type_name(arguments_[position].type) + " " + passed.back());
    }
    definition_.result_type = type_name(result_);
    definition_.text = fmt::format("({}) {{ using namespace __am::air; return {}({}); }}",
                                   fmt::join(declared, ", "), callee, fmt::join(passed, ", "));
    return definition_;
  }

 private:
  void require(bool is_known) const {
    if (!is_known) {
      fail<CompileError>("the tensor function '{}' is not supported", text_.str());
    }
  }

  // The roles with one letter for each argument, or nothing if there is no room for them.
  std::string expand(StringRef roles) const {
    const std::size_t fields = descriptor_fields(name_.is_convolution).size();
    std::string all;
    for (const char role : roles) {
      all.append(StringRef("DdX").contains(role) ? fields : 1, role == 'X'   ? '_'
                                                               : role == 'd' ? 'D'
                                                                             : role);
    }
    if (const std::size_t rest = all.find('*');
        rest != std::string::npos && all.size() <= arguments_.size() + 1) {
      all.replace(rest, 1, arguments_.size() + 1 - all.size(), '_');
    }
    return all.size() == arguments_.size() ? all : "";
  }

  std::string roles_of_form() const {
    std::string roles;
    for (const TensorForm& form : name_.forms) {
      roles = roles.empty() && form.verb == name_.verb ? expand(form.roles) : roles;
    }
    require(!roles.empty());
    return roles;
  }

  // An operand in memory is followed by its kind, and from Metal 4.1 an input also by the type and
  // block of its scales, and its static extents. Those are the roles 0, 1 and 2.
  std::string roles_of_run() const {
    std::string roles = std::string(descriptor_fields(name_.is_convolution).size(), 'D');
    char operand = '0' - 1;
    for (const TensorArgument& argument :
         arguments_.drop_front(std::min(roles.size(), arguments_.size()))) {
      operand += argument.type->isPointerTy();
      roles += argument.type->isPointerTy() ? '.' : operand;
    }
    require(operand == (name_.is_convolution ? '3' : '2'));
    if (!llvm::is_contained(name_.words, "single")) {
      char& threads = roles[roles.size() - (name_.is_convolution ? 2 : 1)];
      require(threads == '2');
      threads = 't';
    }
    return roles;
  }

  void read(StringRef roles) {
    for (const auto [position, role] : llvm::enumerate(roles)) {
      if (role == '.') {
        definition_.parameters.push_back(position);
      } else if (role != '_') {
        is_constant_ &= arguments_[position].constant.has_value();
        constants_[role].push_back(arguments_[position].constant.value_or(0));
      }
    }
  }

  bool has(char role) const { return constants_.contains(role); }

  std::int64_t number(char role, std::int64_t most) const {
    const std::int64_t value = constants_.at(role).front();
    require(value >= 0 && value <= most);
    return value;
  }

  template <typename Key, typename Value>
  std::string element(Key Element::* key, Value value) const {
    const auto* found = llvm::find_if(kElements, [&](const Element& e) { return e.*key == value; });
    require(found != std::end(kElements));
    return found->msl.str();
  }

  std::string element_coded(std::int64_t code) const {
    return element(&Element::code, static_cast<std::uint32_t>(code));
  }

  // The type that the name ends with, after its address space if it has one.
  std::string named_type() const {
    const llvm::ArrayRef<StringRef> words = name_.words;
    const StringRef space = words.size() > 1 ? space_named(words[words.size() - 2]) : "";
    require(!words.empty());
    return space.str() + " " + element(&Element::suffix, words.back());
  }

  std::string type_name(llvm::Type* type) const {
    if (type->isPointerTy()) {
      require(type->getPointerAddressSpace() < kSpaces.size());
      return kSpaces[type->getPointerAddressSpace()].str() + " void*";
    }
    for (const auto& [matches, name] : {std::pair{type->isVoidTy(), "void"},
                                        {type->isIntegerTy(1), "bool"},
                                        {type->isIntegerTy(8), "uchar"},
                                        {type->isIntegerTy(16), "ushort"},
                                        {type->isIntegerTy(32), "uint"},
                                        {type->isIntegerTy(64), "ulong"},
                                        {type->isHalfTy(), "half"},
                                        {type->isBFloatTy(), "bfloat"}}) {
      if (matches) {
        return name;
      }
    }
    require(type->isFloatTy());
    return "float";
  }

  // `rest` is the rank, and perhaps more.
  std::string view(std::int64_t kind, const std::string& type, const std::string& rest) const {
    require(kind >= 0 && kind < std::ssize(kViews));
    return fmt::format("{}<{}, {}>", kViews[kind].str(), type, rest);
  }

  std::string tensor_call() const {
    require(has('s') || !name_.words.empty());
    const auto* bits = llvm::find_if(name_.words, [](StringRef w) { return w.starts_with("i"); });
    const std::string index = has('s')                    ? std::to_string(8 * number('s', 8))
                              : bits != name_.words.end() ? bits->drop_front().str()
                                                          : "";
    require(index == "16" || index == "32" || index == "64");
    std::string type;
    if (name_.verb == "get_data_pointer") {
      type = space_named(name_.words.back()).str() + " uchar";
    } else if (name_.verb == "load" || name_.verb == "store") {
      type = named_type();
    }
    // Only an index of 16 bits is widened, and so needs its sign.
    const bool is_signed = index != "16" || llvm::is_contained(name_.words, "s");
    return fmt::format("{}_calls<{}int{}_t, {}>::{}{}", name_.is_of_handle ? "handle" : "tensor",
                       is_signed ? "" : "u", index, number('k', kMaxTensorRank), name_.verb.str(),
                       type.empty() ? "" : "<" + type + ">");
  }

  std::string operation() const {
    const std::int64_t threads = has('t') ? number('t', 1024) : ir::kLanes;
    const bool is_alone = threads == 1 || llvm::is_contained(name_.words, "single");
    require(is_alone || threads % ir::kLanes == 0);
    const std::string scope = is_alone
                                  ? "execution_thread"
                                  : fmt::format("execution_simdgroups<{}>", threads / ir::kLanes);
    const auto fields = [&](unsigned first, unsigned count) {
      return fmt::to_string(
          fmt::join(llvm::ArrayRef(constants_.at('D')).slice(first, count), ", "));
    };
    if (!name_.is_convolution) {
      return fmt::format("matmul2d<matmul2d_descriptor({}, matmul2d_descriptor::mode({})), {}>",
                         fields(0, 6), fields(6, 1), scope);
    }
    require(fields(10, 2) == "0, 0");
    return fmt::format(
        "convolution2d<convolution2d_descriptor(int4({}), int4({}), int2({}), {{}}, {{}}, "
        "int2({}), "
        "int2({}), {}, convolution2d_descriptor::mode({})), {}>",
        fields(0, 4), fields(4, 4), fields(8, 2), fields(12, 2), fields(14, 2), fields(16, 2),
        fields(18, 1), scope);
  }

  std::string cooperative(StringRef kind, const std::string& type) const {
    return fmt::format("{0}::cooperative_tensor_{1}_t<{2}, {2}, {2}>", operation(), kind.str(),
                       type);
  }

  std::string cooperative_call() const {
    const std::int64_t operand = has('o') ? number('o', 2) : 2;
    // Where no type is given, the answer does not depend on one.
    const char role = StringRef("lre")[operand];
    const std::string type = has(role)             ? element_coded(constants_.at(role).front())
                             : name_.words.empty() ? "float"
                                                   : element(&Element::suffix, name_.words.back());
    if (!has('D')) {
      return fmt::format("element_calls<{}>::{}", type, name_.verb.str());
    }
    StringRef kind = kOperands[operand];
    if (has('x') || name_.verb.starts_with("reduce_")) {
      const bool of_rows = has('x') ? number('x', 1) == 0 : name_.verb == "reduce_rows";
      kind = of_rows ? "row_reduction_destination" : "column_reduction_destination";
    }
    std::string extra;
    if (has('c')) {
      extra = "<" + element_coded(constants_.at('c').front()) + ">";
    } else if (has('h')) {
      const std::int64_t own = name_.is_convolution ? 4 : has('x') ? 1 : 2;
      const std::string rank = std::to_string(has('k') ? number('k', own) : own);
      extra = "<" + view(constants_.at('h').front(), named_type(), rank) + ">";
    }
    return fmt::format("cooperative_calls<{}, {}>::{}{}", operation(), cooperative(kind, type),
                       name_.verb.str(), extra);
  }

  std::string run() const {
    llvm::ArrayRef<StringRef> words = name_.words;
    words = words.drop_while([](StringRef word) {
      return word == "cooperative" || word == "single" || word == "thread";
    });
    const auto next = [&] {
      require(!words.empty());
      return words.consume_front();
    };
    std::vector<std::string> operands;
    for (const char role : {'0', '1', '2'}) {
      const StringRef first = next();
      const std::string space = space_named(first).str();
      const std::string type = element(&Element::suffix, space.empty() ? first : next());
      if (space.empty()) {
        operands.push_back("in_threads<" + cooperative(kOperands[role - '0'], type) + ">");
        continue;
      }
      require(has(role));
      const llvm::ArrayRef<std::int64_t> facts = constants_.at(role);
      require(facts.size() == 1 || facts.size() == 6);
      std::string rest = name_.is_convolution ? "4" : "2";
      if (facts.size() == 6 && facts[1] != 0) {
        require(facts[0] == 2);
        rest += fmt::format(", tensor_blockwise<tensor_plane_scales, {} {}, {}, {}>", space,
                            element_coded(facts[1]), facts[2], facts[3]);
      } else if (facts.size() == 6 && facts[0] == 1) {
        // A slice of a handle holds only its origin.
        rest += fmt::format(", {}, {}", facts[4], facts[5]);
      }
      operands.push_back(view(facts[0], fmt::format("{} {}", space, type), rest));
    }
    require(words.empty() || words.equals({"v2"}));
    return fmt::format("run<{}, {}>", operation(), fmt::join(operands, ", "));
  }

  StringRef text_;
  llvm::Type* result_;
  llvm::ArrayRef<TensorArgument> arguments_;
  TensorName name_;
  std::map<char, std::vector<std::int64_t>> constants_;  ///< By role.
  bool is_constant_ = true;
  TensorDefinition definition_;
};

}  // namespace

std::optional<TensorDefinition> define_tensor_call(StringRef name, llvm::Type* result,
                                                   llvm::ArrayRef<TensorArgument> arguments) {
  return Writer(name, result, arguments).write();
}

}  // namespace anymetal::frontend::air
