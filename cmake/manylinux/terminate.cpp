/// \file
/// What libstdc++'s eh_ptr.o calls and the shared library does not export. Its own member for this
/// would bring a second `std::terminate`, blind to the program's handler.

#include <cstdlib>
#include <exception>

namespace __cxxabiv1 {

// NOLINTNEXTLINE(bugprone-reserved-identifier): libstdc++ has chosen the name.
[[noreturn]] void __terminate(std::terminate_handler handler) noexcept {
  handler();
  std::abort();
}

}  // namespace __cxxabiv1
