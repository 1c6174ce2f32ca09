#include "backend/host/builtins.h"

#include <llvm/ADT/APFloat.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace anymetal::backend::host {
namespace {

// Not every libgcc has the 16-bit conversions. Such a value travels in the low bits of a
// floating-point register, so `float` stands in for its type here.
template <typename Wide, const llvm::fltSemantics& (*Narrow)()>
float narrow(Wide value) {
  llvm::APFloat number(value);
  bool inexact = false;
  number.convert(Narrow(), llvm::APFloat::rmNearestTiesToEven, &inexact);
  return std::bit_cast<float>(static_cast<std::uint32_t>(number.bitcastToAPInt().getZExtValue()));
}

float widen_half(float bits) {
  const auto half = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(bits));
  return llvm::APFloat(llvm::APFloat::IEEEhalf(), llvm::APInt(16, half)).convertToFloat();
}

// Most processors lack this one, so it is worth doing without APFloat.
float float_to_bfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return std::bit_cast<float>((std::isnan(value) ? bits | 0x400000 : rounded) >> 16);
}

template <typename Function>
Import import(std::string_view name, Function* function) {
  return {name, reinterpret_cast<void*>(function)};
}

}  // namespace

std::span<const Import> builtins() {
  static const std::array all = {
      import("memcpy", ::memcpy),
      import("memmove", ::memmove),
      import("memset", ::memset),
      import("floorf", ::floorf),
      import("ceilf", ::ceilf),
      import("truncf", ::truncf),
      import("roundf", ::roundf),
      import("rintf", ::rintf),
      import("roundevenf", ::rintf),
      import("nearbyintf", ::nearbyintf),
      import("fmaf", ::fmaf),
      import<double(double, double, double)>("fma", ::fma),
      import("fmodf", ::fmodf),
      import("fminf", ::fminf),
      import("fmaxf", ::fmaxf),
      import("ldexpf", ::ldexpf),
      import("__extendhfsf2", widen_half),
      import("__truncsfhf2", narrow<float, llvm::APFloat::IEEEhalf>),
      import("__truncdfhf2", narrow<double, llvm::APFloat::IEEEhalf>),
      import("__truncsfbf2", float_to_bfloat),
      import("__truncdfbf2", narrow<double, llvm::APFloat::BFloat>),
  };
  return all;
}

}  // namespace anymetal::backend::host
