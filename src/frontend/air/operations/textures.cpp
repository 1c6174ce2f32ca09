#include "frontend/air/operations/textures.h"

#include <fmt/ranges.h>
#include <llvm/IR/Constants.h>
#include <llvm/Support/Regex.h>

#include <array>
#include <cmath>

#include "support/texel_traits.h"

namespace anymetal::frontend::air {
namespace {

/// Goes through the operands of one operation, and spells it as a call of MSL's member function.
class TextureCall {
 public:
  /// `kind` is such as "texture_2d_array".
  TextureCall(llvm::StringRef kind, bool is_unsigned, const llvm::FunctionType& type)
      : kind_(kind), is_unsigned_(is_unsigned), type_(type) {}

  std::optional<std::string> spell(llvm::StringRef verb, bool has_gradients) {
    std::string call;
    if (verb == "sample" || verb == "sample_compare") {
      call = has_gradients ? sample_with_gradients(verb) : sample(verb);
    } else if (verb == "gather" || verb == "gather_compare") {
      call = gather(verb);
    } else if (verb == "read") {
      call = read();
    } else if (verb == "write") {
      call = write();
    } else if (verb.consume_back("_explicit")) {
      call = update(verb);
    } else if (verb.starts_with("calculate_")) {
      call = member(verb, "sample", {sampler(), take()});
      skip();
    } else if (verb == "is_null") {
      call = "(x0 == nullptr)";
    } else if (verb == "get_null") {
      return "(device void*)nullptr";
    } else {
      call = member(verb, verb == "fence" ? "read_write" : "read",
                    next() != nullptr ? Operands{take()} : Operands());
    }
    return taken_ == type_.getNumParams() ? std::optional(call) : std::nullopt;
  }

 private:
  using Operands = std::vector<std::string>;

  bool is(llvm::StringRef word) const { return kind_.contains(word); }
  bool has_level() const { return !is("_ms") && !is("buffer"); }

  const llvm::Type* next() const {
    return taken_ < type_.getNumParams() ? type_.getParamType(taken_) : nullptr;
  }
  bool next_is(bool (llvm::Type::*holds)() const) const { return next() && (next()->*holds)(); }
  void skip(bool exists = true) { taken_ += exists ? 1 : 0; }

  static std::string element_of(const llvm::Type* type, bool is_unsigned) {
    if (type == nullptr || !type->isIntOrIntVectorTy()) {
      return type != nullptr && type->getScalarType()->isHalfTy() ? "half" : "float";
    }
    const unsigned bits = type->getScalarSizeInBits();
    return fmt::format("{}{}", is_unsigned ? "u" : "",
                       bits == 64 ? "long" : (bits == 16 ? "short" : "int"));
  }

  std::string take(bool is_unsigned = true) {
    const std::string element = element_of(next(), is_unsigned);
    return fmt::format("__am::air::in<{}>(x{})", element, taken_++);
  }
  void take_into(Operands& operands, bool exists = true) {
    if (exists) {
      operands.push_back(take());
    }
  }
  std::string sampler() { return fmt::format("__am::air::sampler_of(x{})", taken_++); }

  std::string member(llvm::StringRef name, llvm::StringRef access, const Operands& operands) const {
    const llvm::Type* texel = written_ != nullptr ? written_ : type_.getReturnType();
    texel = texel->isStructTy() && !texel->isEmptyTy() ? texel->getStructElementType(0) : texel;
    const auto [family, shape] = kind_.split('_');
    return fmt::format("__am::air::texture_of<metal::{}{}<{}, metal::access::{}>>(x0).{}({})",
                       family.str(), is("buffer") ? "_buffer" : shape.str(),
                       texel->isVectorTy() ? element_of(texel, is_unsigned_) : "float",
                       access.str(), name.str(), fmt::join(operands, ", "));
  }

  // The operations on depth textures have an integer, always 1, before the coordinates.
  void skip_depth_format() { skip(is("depth") && next_is(&llvm::Type::isIntegerTy)); }

  Operands place_to_sample(llvm::StringRef verb) {
    Operands operands = {sampler()};
    skip_depth_format();
    take_into(operands);
    take_into(operands, is("array"));
    take_into(operands, verb.ends_with("compare"));
    return operands;
  }

  // It follows a flag that says whether the kind of texture has one.
  Operands offset() {
    skip(!is("cube"));
    return is("cube") ? Operands() : Operands{take(false)};
  }

  static Operands joined(Operands place, const Operands& options, const Operands& last) {
    llvm::append_range(place, llvm::concat<const std::string>(options, last));
    return place;
  }

  std::string sample(llvm::StringRef verb) {
    const Operands place = place_to_sample(verb);
    const Operands last = offset();
    const std::string is_level = take();
    const std::string lod = take();
    const std::string lowest = take();
    skip();
    if (is("1d")) {
      return member(verb, "sample", place);
    }
    const Operands biased = {"metal::bias(" + lod + ")", "metal::min_lod_clamp(" + lowest + ")"};
    return fmt::format("({} ? {} : {})", is_level,
                       member(verb, "sample", joined(place, {"metal::level(" + lod + ")"}, last)),
                       member(verb, "sample", joined(place, biased, last)));
  }

  std::string sample_with_gradients(llvm::StringRef verb) {
    const Operands place = place_to_sample(verb);
    const Operands gradients = {take(), take()};
    const Operands options = {
        fmt::format("metal::gradient{}({})", kind_.split('_').second.split('_').first.str(),
                    fmt::join(gradients, ", ")),
        "metal::min_lod_clamp(" + take() + ")"};
    const Operands last = offset();
    skip();
    return member(verb, "sample", joined(place, options, last));
  }

  std::string gather(llvm::StringRef verb) {
    const Operands place = place_to_sample(verb);
    const Operands shift = offset();
    const Operands last = is("depth") ? Operands() : Operands{"metal::component(" + take() + ")"};
    skip();
    return member(verb, "sample", joined(place, shift, last));
  }

  Operands indices() {
    Operands operands = {take()};
    for (const char* word : {"cube", "array", "_ms"}) {
      take_into(operands, is(word));
    }
    return operands;
  }

  // Later versions of AIR add a sampler, and an offset.
  std::string read() {
    skip(next_is(&llvm::Type::isPointerTy));
    skip_depth_format();
    Operands operands = indices();
    if (next_is(&llvm::Type::isVectorTy)) {
      operands.front() += " + " + take();
    }
    take_into(operands, has_level());
    skip();
    return member("read", "read", operands);
  }

  std::string write() {
    Operands operands = indices();
    written_ = next();
    operands.insert(operands.begin(), take(is_unsigned_));
    take_into(operands, has_level());
    skip();
    return member("write", "write", operands);
  }

  // It ends with the memory order and the access.
  std::string update(llvm::StringRef verb) {
    Operands operands = indices();
    operands.push_back(take(is_unsigned_));
    taken_ += 2;
    return member(verb, "read_write", operands);
  }

  llvm::StringRef kind_;
  bool is_unsigned_;
  const llvm::FunctionType& type_;
  const llvm::Type* written_ = nullptr;
  unsigned taken_ = 1;
};

std::uint64_t steps_of(unsigned half_bits) {
  const float lod =
      llvm::APFloat(llvm::APFloat::IEEEhalf(), llvm::APInt(16, half_bits)).convertToFloat();
  return lod > 0 ? std::lround(std::min(lod * 256, 4095.0F)) : 0;
}

/// Our state for Apple's, unless that has a bicubic filter, a reduction or an unknown value.
std::optional<std::uint64_t> state_of(std::uint64_t word) {
  using enum Sampler::Address;
  using enum Compare;
  using layout::get;
  namespace state = layout::state;
  constexpr std::array kAddresses = {ClampToZero, ClampToEdge, Repeat, MirrorRepeat, ClampToBorder};
  constexpr std::array kComparisons = {Never, Less,     LessEqual, Greater, GreaterEqual,
                                       Equal, NotEqual, Always,    Never};
  const unsigned compare = get(word, {16, 4});
  if (get(word, {9, 2}) > 1 || get(word, {11, 2}) > 1 || get(word, {13, 2}) > 2 ||
      compare >= kComparisons.size() || get(word, {58, 5}) != 0) {
    return std::nullopt;
  }
  std::uint64_t ours = put(state::is_set(), 1) | put(state::mag_linear(), get(word, {9, 1})) |
                       put(state::min_linear(), get(word, {11, 1})) |
                       put(state::mip_filter(), get(word, {13, 2})) |
                       put(state::in_pixels(), get(word, {15, 1})) |
                       put(state::compare(), static_cast<unsigned>(kComparisons.at(compare))) |
                       put(state::anisotropy(), get(word, {20, 4})) |
                       put(state::min_lod(), steps_of(get(word, {24, 16}))) |
                       put(state::max_lod(), steps_of(get(word, {40, 16}))) |
                       put(state::border(), get(word, {56, 2}));
  for (unsigned axis = 0; axis < 3; ++axis) {
    const unsigned address = get(word, {3 * axis, 3});
    if (address >= kAddresses.size()) {
      return std::nullopt;
    }
    ours |= put(state::address(axis), static_cast<unsigned>(kAddresses.at(address)));
  }
  return ours;
}

// From Metal 4 a second word holds a bias.
std::optional<std::uint64_t> state_in(llvm::Constant& value) {
  const bool has_two = value.getType()->isAggregateType();
  const auto* word =
      llvm::dyn_cast_or_null<llvm::ConstantInt>(has_two ? value.getAggregateElement(0U) : &value);
  const llvm::Constant* bias = has_two ? value.getAggregateElement(1U) : nullptr;
  return word != nullptr && word->getBitWidth() == 64 && (bias == nullptr || bias->isNullValue())
             ? state_of(word->getZExtValue())
             : std::nullopt;
}

}  // namespace

std::optional<std::string> texture_expression(llvm::StringRef operation, bool is_unsigned,
                                              const llvm::FunctionType& type) {
  if (operation == "get_read_sampler") {
    return "(constant void*)nullptr";
  }
  const llvm::Regex pattern(
      "^([a-z_]+)_((texture|depth)_(buffer_1d|[123]d|cube)(_ms)?(_array)?)(_grad)?$");
  llvm::SmallVector<llvm::StringRef> parts;
  if (!pattern.match(operation, &parts)) {
    return std::nullopt;
  }
  return TextureCall(parts[2], is_unsigned, type).spell(parts[1], !parts.back().empty());
}

void adopt_samplers(llvm::Module& module, Reporter& reporter) {
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (!variable.getName().starts_with("__air_sampler_state") || !variable.hasInitializer() ||
        variable.use_empty()) {
      continue;
    }
    if (const std::optional<std::uint64_t> state = state_in(*variable.getInitializer())) {
      llvm::Constant* word =
          llvm::ConstantInt::get(llvm::Type::getInt64Ty(module.getContext()), *state);
      variable.replaceAllUsesWith(llvm::ConstantExpr::getIntToPtr(word, variable.getType()));
    } else {
      reporter.report(Problem::Unsupported, {},
                      "a sampler with a bicubic filter, a reduction or a bias is not supported");
    }
  }
}

}  // namespace anymetal::frontend::air
