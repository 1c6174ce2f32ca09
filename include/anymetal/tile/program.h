#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "anymetal/device.h"
#include "anymetal/export.h"
#include "anymetal/size.h"

namespace anymetal::tile {

/// Integers by name: a kernel's run-time sizes, or its tile parameters.
using Integers = std::map<std::string, std::int64_t>;

/// A finished kernel: its MSL and how to launch it. Names here are as the MSL spells them.
class ANYMETAL_API Program {
 public:
  const std::string& name() const;

  /// A whole .metal file. Buffers are numbered in the order in which parameters were declared.
  const std::string& source() const;

  /// The `std` to compile it with: "metal4.0" if it uses tensors, else the default.
  const std::string& standard() const;

  /// The same and the math modes.
  const CompileOptions& options() const;

  /// The `header` for `mx.fast.metal_kernel`.
  const std::string& header() const;

  /// The `source` for `mx.fast.metal_kernel`: the kernel's body alone.
  const std::string& body() const;

  /// All parameters, in the order declared.
  const std::vector<std::string>& parameters() const;

  /// The parameter that holds the sizes, in the order declared, if they are packed; else empty. It
  /// is the last buffer, and takes their place among the inputs.
  const std::string& packed_sizes() const;

  /// The input tensors, sizes and scalars, in the order declared.
  const std::vector<std::string>& inputs() const;

  /// The output tensors, in the order declared.
  const std::vector<std::string>& outputs() const;

  /// The threads of one threadgroup.
  Size threadgroup() const;

  /// The bytes of threadgroup memory that the kernel declares.
  std::size_t threadgroup_memory() const;

  /// The threadgroups to launch for these run-time sizes. Throws if a size is missing, is not the
  /// promised multiple, or makes a tensor too large for its offsets.
  Size groups(const Integers& sizes = {}) const;

  /// The launch for these arguments, after a check of all that the code assumes of them: `groups`
  /// of their sizes, and that each tensor is long enough, aligned, and apart from every output.
  /// Throws BindingError or LimitError.
  Launch launch(Arguments arguments) const;

  /// The arguments, which are given by name, as `kernel` takes them. Only packed sizes change.
  std::vector<Argument> bindings(std::vector<Argument> arguments) const;

  /// The compiled kernel, whose findings name the lines that recorded it. The program keeps that of
  /// the last device. MSL that does not compile is saved, and the error has its path.
  Kernel kernel(const Device& device) const;

  /// `Kernel::run` with such a launch. A host array may have any alignment.
  Report run(const Device& device, Arguments arguments) const;

 private:
  friend class Builder;
  struct State;
  explicit Program(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace anymetal::tile
