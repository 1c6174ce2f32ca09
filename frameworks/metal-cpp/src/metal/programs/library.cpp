// Libraries and functions.
#include <algorithm>
#include <array>
#include <filesystem>

#include "metal/objects.h"
#include "support/apple_magic.h"
#include "support/error_kinds.h"
#include "support/fail.h"
#include "support/files/files.h"
#include "support/files/open_file.h"
#include "support/metal_types.h"

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using anymetal::fail;

constexpr const char* kDefaultLibrary = "default.metallib";
constexpr std::string_view kFirstMark = "MTLB";
constexpr std::string_view kArchiveStart = "\211AMLIB";

anymetal::CompileOptions options_of(const CompileOptions* given) {
  anymetal::CompileOptions options;
  if (given == nullptr) {
    options.std = anymetal::posed_chip().standard();
    return options;
  }
  if (given->libraryType() != LibraryTypeExecutable) {
    fail("dynamic libraries are not supported; include the source where it is used");
  }
  options.std =
      fmt::format("metal{}.{}", given->languageVersion() >> 16, given->languageVersion() & 0xffff);
  options.math_mode = given->mathMode() == MathModeSafe      ? anymetal::MathMode::Safe
                      : given->mathMode() == MathModeRelaxed ? anymetal::MathMode::Relaxed
                                                             : anymetal::MathMode::Fast;
  if (given->mathFloatingPointFunctions() == MathFloatingPointFunctionsPrecise) {
    options.math_functions = anymetal::MathFunctions::Precise;
  }
  if (const NS::Dictionary* macros = given->preprocessorMacros()) {
    for (auto* names = macros->keyEnumerator(); const NS::Object* name = names->nextObject();) {
      options.defines[name->description()->utf8String()] =
          macros->object(name)->description()->utf8String();
    }
  }
  return options;
}

bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

// The compiler service hands out our archives between the marks that Apple's libraries have.
bool is_wrapped(std::string_view start) {
  return start.starts_with(kFirstMark) &&
         start.substr(kFirstMark.size()).starts_with(kArchiveStart);
}

std::string_view unwrapped(std::string_view bytes, std::string_view name) {
  constexpr std::string_view kLast = "ENDT";
  if (!is_wrapped(bytes)) {
    return bytes;
  }
  if (!bytes.ends_with(kLast)) {
    fail("{} is truncated: its {} bytes do not end with \"{}\"", name, bytes.size(), kLast);
  }
  return bytes.substr(kFirstMark.size(), bytes.size() - kFirstMark.size() - kLast.size());
}

Library* library_of(const Device* device, std::string_view bytes, std::string_view name) {
  const auto program =
      anymetal::Program::load_bytes(unwrapped(bytes, name), options_of(nullptr), name);
  return make<Library>(device, impl(device).held.library(program));
}

Library* load(const Device* device, const std::filesystem::path& path, NS::Error** error) {
  if (is_nil(device)) {
    return nullptr;
  }
  const auto read = [&] {
    return is_wrapped(anymetal::OpenFile(path).read(0, kFirstMark.size() + kArchiveStart.size()))
               ? library_of(device, anymetal::read_file(path), path.string())
               : make<Library>(device, impl(device).held.load(path, options_of(nullptr)));
  };
  return or_error(error, read, is_file(path) ? LibraryErrorUnsupported : LibraryErrorFileNotFound);
}

std::filesystem::path default_library_in(const NS::Bundle* bundle) {
  return std::filesystem::path(text_of(bundle->resourcePath())) / kDefaultLibrary;
}

// A Mac looks for a quoted include beside the program, and not in the working directory.
std::string name_for(std::string_view source) {
  constexpr std::string_view kName = "program_source";
  constexpr std::string_view kInclude = "include";
  for (auto at = source.find(kInclude); at != std::string_view::npos; at = source.find(kInclude)) {
    source.remove_prefix(at + kInclude.size());
    if (const auto next = source.find_first_not_of(" \t");
        next < source.size() && source[next] == '"') {
      return std::filesystem::path(text_of(NS::Bundle::mainBundle()->resourcePath())) / kName;
    }
  }
  return std::string(kName);
}

bool has_function(const Library* library, std::string_view name) {
  const std::vector<std::string>& names = impl(library).held.kernel_names();
  return std::ranges::find(names, name) != names.end() ||
         std::ranges::count(impl(library).visible_names, name) != 0;
}

// Whether the library has such a constant. Throws if it has, but never with this type.
bool declares(const Library* library, const anymetal::Key& key, DataType type) {
  const anymetal::FunctionConstant* found = nullptr;
  for (const anymetal::FunctionConstant& constant : impl(library).constants) {
    if (key.name.empty() ? constant.index == key.index : constant.name == key.name) {
      if (anymetal::metal_types::data_type_of(constant.type) == type) {
        return true;
      }
      found = &constant;
    }
  }
  if (found != nullptr) {
    fail("function constant '{}' is a {}, but its value was set with another MTL::DataType",
         found->name, found->type.name);
  }
  return false;
}

// The constant whose missing value is the first of these errors, if that is what it is.
const anymetal::FunctionConstant* lacking(const Library* library, const anymetal::Error& error) {
  for (const anymetal::FunctionConstant& constant : impl(library).constants) {
    const std::string need =
        fmt::format("needs the function constant '{}' (index {},", constant.name, constant.index);
    if (!error.findings().empty() && error.findings()[0].message.find(need) != std::string::npos) {
      return &constant;
    }
  }
  return nullptr;
}

// A Mac builds a function that reads a constant without a value, and shipped hosts rely on a zero.
// Other constants stay unset, since the kernel may ask whether they are.
void specialize_with_zeros(const Library* library, Impl<Function>& function) {
  static constexpr std::array<std::byte, sizeof(std::uint64_t) * 4> kZeros = {};
  for (;;) {
    try {
      function.kernel();
      return;
    } catch (const anymetal::CompileError& error) {
      const anymetal::FunctionConstant* constant = lacking(library, error);
      if (constant == nullptr) {
        if (lacks_only_symbols(error)) {
          return;  // Its pipeline may link them.
        }
        throw;
      }
      tolerate(function.library.device(),
               fmt::format("{} '{}' reads the function constant '{}' (index {}), which was "
                           "given no value",
                           noun_of(function.functionType()), function.kernel_name, constant->name,
                           constant->index));
      function.constants.push_back(
          {constant->index, anymetal::Bytes{std::span(kZeros).first(constant->type.size)}});
    }
  }
}

}  // namespace

LanguageVersion detail::default_language_version() {
  const anymetal::PosedChip* chip = or_error(nullptr, [] { return &anymetal::posed_chip(); });
  return chip != nullptr ? LanguageVersion(chip->language_major << 16 | chip->language_minor)
                         : LanguageVersion3_2;
}

Library* Device::newDefaultLibrary() {
  const std::filesystem::path beside_program = default_library_in(NS::Bundle::mainBundle());
  const bool is_here = !is_file(beside_program) && is_file(kDefaultLibrary);
  return load(this, is_here ? kDefaultLibrary : beside_program, nullptr);
}

Library* Device::newDefaultLibrary(const NS::Bundle* bundle, NS::Error** error) {
  return load(this, default_library_in(bundle), error);
}

Library* Device::newLibrary(const NS::String* path, NS::Error** error) {
  return load(this, text_of(path), error);
}

Library* Device::newLibrary(const NS::URL* url, NS::Error** error) {
  return load(this, path_of(url), error);
}

Library* Device::newLibrary(const NS::Data* data, NS::Error** error) {
  if (is_nil(this)) {
    return nullptr;
  }
  const std::string_view bytes(static_cast<const char*>(data->bytes()), data->length());
  const auto read = [&] {
    if (!bytes.starts_with(kArchiveStart) && !anymetal::has_apples_magic(bytes)) {
      fail("these {} bytes are not a library; source goes to newLibraryWithSource", bytes.size());
    }
    return library_of(this, bytes, "the library's data");
  };
  return or_error(error, read, LibraryErrorUnsupported);
}

Library* Device::newLibrary(const NS::String* source, const CompileOptions* options,
                            NS::Error** error) {
  if (is_nil(this)) {
    return nullptr;
  }
  return or_error(error, [&] {
    if (source == nullptr) {
      fail("a library needs a source, and this one is null");
    }
    Impl<Library>* library =
        make<Library>(this, impl(this).held.compile(source->utf8String(), options_of(options),
                                                    name_for(text_of(source))));
    library->options = NS::TransferPtr(options->copy());
    return library;
  });
}

NS::Array* Library::functionNames() const {
  if (is_nil(this)) {
    return nullptr;
  }
  std::vector<NS::SharedPtr<NS::String>> names;
  std::ranges::transform(impl(this).held.kernel_names(), std::back_inserter(names), string_of);
  std::ranges::transform(impl(this).visible_names, std::back_inserter(names), string_of);
  return pooled(array_of(names));
}

Function* Library::newFunction(const NS::String* name) {
  if (is_nil(this) || !has_function(this, text_of(name))) {
    return nullptr;
  }
  return make<Function>(device(), this, text_of(name));
}

Function* Library::newFunction(const NS::String* name, const FunctionConstantValues* values,
                               NS::Error** error) {
  if (is_nil(this)) {
    return nullptr;
  }
  const auto specialize = [&] {
    const auto function = NS::TransferPtr(make<Function>(device(), this, text_of(name)));
    if (values == nullptr) {
      tolerate(impl(this).held.device(),
               fmt::format("newFunction is given null for the constant values of '{}'; pass empty "
                           "ones, or use the form that takes only a name",
                           text_of(name)));
    }
    function->values = NS::TransferPtr(values != nullptr ? values->copy()
                                                         : FunctionConstantValues::alloc()->init());
    for (const auto& entry : function->values->entries_) {
      anymetal::Key key = entry.name.empty() ? anymetal::Key(entry.index) : entry.name;
      if (declares(this, key, entry.type)) {
        function->constants.push_back(
            {std::move(key), anymetal::Bytes{std::as_bytes(std::span(entry.bytes))}});
      }
    }
    if (!function->is_visible) {
      specialize_with_zeros(this, *function.get());
    }
    return function->retain();
  };
  return or_error(error, specialize,
                  has_function(this, text_of(name)) ? LibraryErrorCompileFailure
                                                    : LibraryErrorFunctionNotFound);
}

Function* Library::newFunction(const FunctionDescriptor* descriptor, NS::Error** error) {
  const auto none = NS::TransferPtr(FunctionConstantValues::alloc()->init());
  const FunctionConstantValues* values = descriptor->constantValues();
  Function* function =
      newFunction(descriptor->name(), values != nullptr ? values : none.get(), error);
  if (function != nullptr && descriptor->specializedName() != nullptr) {
    impl(function).shown_name = keep(descriptor->specializedName());
  }
  return function;
}

void FunctionConstantValues::setConstantValue(const void* value, DataType type,
                                              const NS::String* name) {
  if (is_nil(this)) {
    return;
  }
  std::erase_if(entries_, [&](const Entry& entry) { return entry.name == text_of(name); });
  entries_.push_back(
      {std::string(text_of(name)), 0, type, {static_cast<const char*>(value), size_of(type)}});
}

void FunctionConstantValues::setConstantValues(const void* values, DataType type, NS::Range range) {
  if (is_nil(this)) {
    return;
  }
  std::erase_if(entries_, [&](const Entry& entry) {
    return entry.name.empty() && range.LocationInRange(entry.index);
  });
  const std::size_t size = size_of(type);
  for (NS::UInteger i = 0; i < range.length; ++i) {
    entries_.push_back(
        {"", range.location + i, type, {static_cast<const char*>(values) + i * size, size}});
  }
}

NS::String* Function::name() const { return is_nil(this) ? nullptr : impl(this).shown_name.get(); }

FunctionType Function::functionType() const {
  if (is_nil(this)) {
    return FunctionType{0};
  }
  const Impl<Function>& self = impl(this);
  return self.is_visible ? FunctionTypeVisible
                         : function_type_of(self.library.program().stage_of(self.kernel_name));
}

NS::Array* Function::vertexAttributes() const {
  if (functionType() != FunctionTypeVertex) {
    return nullptr;
  }
  return or_error(nullptr, [&] {
    const Impl<Function>& self = impl(this);
    std::vector<NS::SharedPtr<VertexAttribute>> attributes;
    for (const auto& input :
         self.library.program().check(self.kernel_name, self.constants).inputs) {
      if (input.role == anymetal::StageVariable::Role::Attribute) {
        attributes.push_back(Builder::reflect(input));
      }
    }
    return attributes.empty() ? nullptr : pooled(array_of(attributes));
  });
}

NS::Dictionary* Function::functionConstantsDictionary() const {
  if (is_nil(this)) {
    return nullptr;
  }
  return or_error(nullptr, [&] {
    std::vector<const NS::Object*> constants;
    std::vector<const NS::Object*> names;
    // The size of threadgroup memory is refused only when a pipeline is built.
    const anymetal::Program program = impl(this).library.program();
    const std::vector<anymetal::FunctionConstant> read =
        impl(this).is_visible
            ? program.function_constants()
            : program.check(impl(this).kernel_name, {}, {}, {.threadgroup_memory = SIZE_MAX})
                  .constants;
    for (const auto& constant : read) {
      const FunctionConstant* reflected = pooled(Builder::reflect(constant));
      constants.push_back(reflected);
      names.push_back(reflected->name());
    }
    return NS::Dictionary::dictionary(constants.data(), names.data(), names.size());
  });
}

}  // namespace MTL
