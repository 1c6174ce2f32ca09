#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "anymetal/compile_options.h"
#include "anymetal/tile/program.h"
#include "anymetal/tile/tensor.h"
#include "anymetal/tile/value.h"

namespace anymetal::tile {

struct TensorOptions {
  Shape strides;       ///< In elements. Row-major when empty.
  int alignment = 16;  ///< Bytes that the address of the first element is a multiple of.
  bool wide = false;  ///< Compute offsets in 64 bits, for run-time shapes of 2^31 elements or more.
};

/// A threadgroup's place in the grid.
struct Position {
  Value x;
  Value y;
  Value z;
};

enum class Reduction { Sum, Min, Max };

enum class Atomic { Add, Min, Max, And, Or, Xor, Exchange, Subtract };

/// How `gemm` passes operands in device memory through threadgroup tiles, where it has to.
struct Staging {
  int depth = 32;  ///< Of the tiles; a multiple of 8.
  int stages = 2;  ///< As for `pipelined`.
};

/// What the MSL may use.
enum class Target {
  Metal3,  ///< Every product is made of `simdgroup_matrix` calls.
  Metal4,  ///< A `gemm` of operands in device memory is one `matmul2d`.
};

/// Records one kernel, a statement a call, and turns it into MSL. Mistakes throw CompileError or
/// LimitError with the caller's file and line.
class ANYMETAL_API Builder {
 public:
  using Body = std::function<void()>;
  using LoopBody = std::function<void(const Value&)>;

  /// Starts a kernel whose threadgroups have this many threads.
  Builder(std::string_view name, int threads, const Where& where = Where::current());
  /// The same with up to three axes. Tile operations see the threads as one row.
  Builder(std::string_view name, const Size& threadgroup, const Where& where = Where::current());
  Builder(Builder&&) noexcept;
  Builder& operator=(Builder&&) noexcept;
  ~Builder();

  /// How `Program::kernel` compiles the MSL. The default is Metal's: both are fast.
  void set_math(MathMode mode, MathFunctions functions);

  // Parameters.

  /// Lets all sizes share one buffer, since a kernel has only 31. See `Program::bindings`.
  void pack_sizes();
  /// A run-time extent or stride: an `int`, not negative, and promised to be a multiple.
  Value size(std::string_view name, int multiple_of = 1, const Where& where = Where::current());
  /// A run-time number.
  Value scalar(std::string_view name, DataType type, const Where& where = Where::current());
  /// A tensor in device memory that the kernel only reads.
  Tensor input(std::string_view name, DataType type, const Shape& shape,
               const TensorOptions& options = {}, const Where& where = Where::current());
  /// A tensor in device memory that the kernel writes, and may read.
  Tensor output(std::string_view name, DataType type, const Shape& shape,
                const TensorOptions& options = {}, const Where& where = Where::current());
  /// Sets the number of threadgroups, which is otherwise one.
  Position grid(const Value& x, const Value& y = 1, const Value& z = 1,
                const Where& where = Where::current());

  // Storage. Tiles and fragments start undefined.

  /// A tile in threadgroup memory.
  Tensor threadgroup(std::string_view name, DataType type, const Shape& shape,
                     const Where& where = Where::current());
  /// A tile of one or two axes, spread over the registers of the threads.
  Tensor fragment(std::string_view name, DataType type, const Shape& shape,
                  const Where& where = Where::current());
  /// An array of each thread's own, which starts as zeros.
  Tensor thread_array(std::string_view name, DataType type, const Shape& shape,
                      const Where& where = Where::current());
  /// A scalar of each thread that can be assigned to. It has the type of its initial value.
  Value variable(std::string_view name, const Value& initial,
                 const Where& where = Where::current());
  /// Evaluates the value now and names it.
  Value let(std::string_view name, const Value& value, const Where& where = Where::current());

  // Tile operations: the threads work together on a constant shape of one or two axes.

  /// Copies a tile, converting its elements.
  void copy(const Tensor& from, const Tensor& to, const Where& where = Where::current());
  /// Sets every element.
  void fill(const Tensor& tile, const Value& value, const Where& where = Where::current());
  /// `c += a * b`, for a float fragment `c`. `a` and `b` are threadgroup tiles or fragments, or are
  /// both views of device tensors, of any depth.
  void gemm(const Tensor& a, const Tensor& b, const Tensor& c,
            const Where& where = Where::current());
  void gemm(const Tensor& a, const Tensor& b, const Tensor& c, const Staging& staging,
            const Where& where = Where::current());
  /// A new fragment with the tile reduced along `axis`: 1 gives a number for each row.
  Tensor reduce(std::string_view name, Reduction reduction, const Tensor& tile, int axis,
                const Where& where = Where::current());
  /// Runs the body once for each index, in any order.
  void parallel(const Shape& shape, const OfIndices<void>& body,
                const Where& where = Where::current());

  // Control.

  /// A loop from 0 up to, but without, `count`.
  void serial(std::string_view name, const Value& count, const LoopBody& body,
              const Where& where = Where::current());
  /// The same, unrolled.
  void unrolled(std::string_view name, int count, const LoopBody& body,
                const Where& where = Where::current());
  /// A loop whose copies into threadgroup tiles are fetched a step early if `stages` is 2.
  void pipelined(std::string_view name, const Value& count, int stages, const LoopBody& body,
                 const Where& where = Where::current());
  /// A loop that evaluates the condition before each step.
  void while_(const Value& condition, const Body& body, const Where& where = Where::current());
  /// Leaves the innermost loop, which cannot be `parallel`.
  void break_(const Where& where = Where::current());
  /// Goes on with the next step of that loop, which cannot be pipelined either.
  void continue_(const Where& where = Where::current());
  /// Ends the thread.
  void return_(const Where& where = Where::current());
  /// `if` and `else`.
  void when(const Value& condition, const Body& body, const Body& otherwise = {},
            const Where& where = Where::current());
  /// Leaves the body to `count` threads from `first` on; both are multiples of 32.
  void on_threads(int first, int count, const Body& body, const Where& where = Where::current());

  // Thread-level code.

  /// The thread's index in its threadgroup.
  Value thread_index() const;
  /// The index of the thread's SIMD group in its threadgroup.
  Value simdgroup_index() const;
  /// The thread's index in its SIMD group.
  Value lane_index() const;
  /// Any of Metal's thread inputs as an `int`, such as "thread_position_in_grid.x".
  Value builtin(std::string_view name, const Where& where = Where::current());
  /// Stores into a variable or an element, converting the value.
  void assign(const Value& target, const Value& value, const Where& where = Where::current());
  /// Updates an element in memory atomically and gives what it held before.
  Value atomic(Atomic operation, const Value& target, const Value& value,
               const Where& where = Where::current());
  Value atomic_load(const Value& target, const Where& where = Where::current());
  void atomic_store(const Value& target, const Value& value, const Where& where = Where::current());
  /// Stores `desired` if the element is `expected`, and gives what it held before.
  Value atomic_compare_exchange(const Value& target, const Value& expected, const Value& desired,
                                const Where& where = Where::current());
  /// Waits for the SIMD group, and orders its accesses to memory.
  void simdgroup_barrier(const Where& where = Where::current());
  /// Waits for the threadgroup. Needed only between two thread-level statements.
  void barrier(const Where& where = Where::current());
  /// Reduces over the active lanes of the SIMD group.
  Value simd_reduce(Reduction reduction, const Value& value, const Where& where = Where::current());
  /// The sum over the active lanes below this one.
  Value simd_prefix_sum(const Value& value, const Where& where = Where::current());
  /// The value that another lane passes.
  Value simd_shuffle(const Value& value, const Value& lane, const Where& where = Where::current());
  /// Any other of Metal's SIMD-group or quad-group functions, with this type of result.
  Value simd(std::string_view function, DataType type, const Shape& arguments,
             const Where& where = Where::current());
  /// Writes a line to `os_log_default`, with the conversions of `printf`.
  void print(std::string_view format, const Shape& values = {},
             const Where& where = Where::current());
  /// MSL's `assert`: the command buffer fails with the message unless the condition holds.
  void require(const Value& condition, std::string_view message = {},
               const Where& where = Where::current());

  /// Compiles what was recorded. The builder cannot be used afterwards.
  Program finish(const Where& where = Where::current());
  Program finish(Target target, const Where& where = Where::current());

 private:
  class Recorder;
  Recorder& recorder(const Where& where = Where::current()) const;

  std::unique_ptr<Recorder> recorder_;
};

}  // namespace anymetal::tile
