#include "binding/values/dlpack.h"

#include "anymetal/device.h"

namespace anymetal::python {
namespace {

// Every producer of CUDA tensors can order its work before this stream, and ours follow it.
constexpr int kLegacyDefaultStream = 1;

constexpr int kMetal = 8;

constexpr const char* kVersionedName = "dltensor_versioned";
constexpr std::uint32_t kMajorVersion = 1;
constexpr std::uint64_t kReadOnly = 1;
constexpr std::uint64_t kIsCopy = 2;

/// The start of `DLManagedTensorVersioned`, which no version changes.
struct Header {
  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(void*);
  std::uint64_t flags;
};

/// The rest of it, in version 1.
struct Managed {
  Header header;
  nb::dlpack::dltensor tensor;
};

/// `DLPackExchangeAPI`, which exports a tensor in a tenth of the time that `__dlpack__` takes.
struct ExchangeApi {
  std::uint32_t major;
  std::uint32_t minor;
  const ExchangeApi* previous;
  void* allocate;
  int (*export_managed)(PyObject* object, Managed** result);
  void* import_managed;
  int (*export_borrowed)(PyObject* object, nb::dlpack::dltensor* result);
  int (*current_stream)(int place, std::int32_t index, void** stream);
};

// By `DLDataTypeCode`. The first seven are followed by their bits.
constexpr std::size_t kCodesWithBits = 7;
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"int", "uint", "float", "opaque", "bfloat", "complex", "bool", "float8_e3m4", "float8_e4m3",
     "float8_e4m3b11fnuz", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
     "float8_e8m0fnu", "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"});

// Only used with the GIL. It spares programs without CUDA tensors a call into Python.
bool has_producers = false;

/// Null for anything but a capsule of this name.
void* contents_of(nb::handle capsule, const char* name) {
  return PyCapsule_IsValid(capsule.ptr(), name) != 0 ? PyCapsule_GetPointer(capsule.ptr(), name)
                                                     : nullptr;
}

/// Null for a capsule from before version 1.
Header* header_of(nb::handle capsule) {
  return static_cast<Header*>(contents_of(capsule, kVersionedName));
}

/// Null if the object's type has none that we can read.
const ExchangeApi* exchange_api_of(nb::handle object) {
  const nb::object capsule = nb::getattr(object.type(), "__dlpack_c_exchange_api__", nb::none());
  const auto* api = static_cast<const ExchangeApi*>(contents_of(capsule, "dlpack_exchange_api"));
  while (api != nullptr && api->major != kMajorVersion) {
    api = api->previous;
  }
  return api;
}

/// Whether the memory is the host's, or its work is on CUDA's default stream, which ours follow.
bool is_ready(const ExchangeApi& api, nb::dlpack::device place) {
  if (place.device_type != nb::device::cuda::value) {
    return place.device_type == nb::device::cpu::value;
  }
  void* stream = nullptr;
  if (api.current_stream(place.device_type, place.device_id, &stream) != 0) {
    // PyTorch may ask its accelerator, which anymetal.torch changes.
    PyErr_Clear();
    return false;
  }
  return stream == nullptr;
}

/// Null if it takes `__dlpack__` to export the object, to order its stream, or to say what is
/// wrong.
nb::object export_quickly(nb::handle object) {
  const ExchangeApi* const api = exchange_api_of(object);
  Managed* managed = nullptr;
  if (api == nullptr || api->export_managed(object.ptr(), &managed) != 0) {
    PyErr_Clear();
    return {};
  }
  nb::object capsule = nb::steal(PyCapsule_New(managed, kVersionedName, [](PyObject* unused) {
    if (Header* header = header_of(unused); header != nullptr && header->deleter != nullptr) {
      header->deleter(header);
    }
  }));
  return is_ready(*api, managed->tensor.device) ? capsule : nb::object();
}

int place_of(nb::handle object) {
  return nb::cast<int>(nb::int_(object.attr("__dlpack_device__")()[0]));
}

void check_place(int type, std::string_view what) {
  if (!is_cuda(type) && type != nb::device::cpu::value && type != nb::device::cuda_host::value) {
    fail<BindingError>("{} is on DLPack device type {}; move it to the CPU or to CUDA", what, type);
  }
}

/// PyTorch negates and conjugates lazily, by a mark that DLPack does not carry.
const char* mark_of(nb::handle object) {
  for (const auto& [method, state] : {std::pair("is_neg", "negated"), {"is_conj", "conjugated"}}) {
    if (const nb::object is_marked = nb::getattr(object, method, nb::none());
        !is_marked.is_none() && is_marked().is(Py_True)) {
      return state;
    }
  }
  return nullptr;
}

nb::object request_capsule(nb::handle object, int place) {
  // PyTorch does not export a tensor that autograd tracks.
  const bool is_tracked = nb::getattr(object, "requires_grad", nb::none()).is(Py_True);
  const nb::object plain = is_tracked ? object.attr("detach")() : nb::borrow(object);
  nb::dict options;
  if (place == nb::device::cuda::value) {
    options["stream"] = kLegacyDefaultStream;
  }
  try {
    return plain.attr("__dlpack__")("max_version"_a = nb::make_tuple(kMajorVersion, 1), **options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) {
      throw;
    }
  }
  return plain.attr("__dlpack__")(**options);
}

nb::handle producers() {
  // Not a guarded static: importing lets other threads run, and one of them may come here.
  static PyObject* module = nullptr;
  if (module == nullptr) {
    module = nb::module_::import_("anymetal._producers").release().ptr();
  }
  return module;
}

}  // namespace

bool is_cuda(int device_type) {
  return device_type == nb::device::cuda::value || device_type == nb::device::cuda_managed::value;
}

std::string dlpack_type_name(nb::dlpack::dtype dtype) {
  if (dtype.code >= kTypeNames.size()) {
    return fmt::format("DLPack's type {}", dtype.code);
  }
  const std::string name(kTypeNames[dtype.code]);
  const bool is_whole = dtype.code >= kCodesWithBits || (name == "bool" && dtype.bits == 8);
  return is_whole ? name : name + std::to_string(dtype.bits);
}

Imported import_dlpack(nb::handle object, std::string_view what) {
  if (const char* const mark = mark_of(object)) {
    fail<BindingError>(
        "{} is a {} view, whose memory does not hold its values; pass a copy from .clone()", what,
        mark);
  }
  nb::object capsule = export_quickly(object);
  if (!capsule) {
    const int place = place_of(object);
    if (place == kMetal) {
      if (const nb::object other = producers().attr("behind_metal")(object); !other.is_none()) {
        return import_dlpack(other, what);
      }
    }
    check_place(place, what);
    capsule = request_capsule(object, place);
  }
  Imported imported{.producer = nb::borrow(object)};
  if (const Header* header = header_of(capsule)) {
    if (header->major != kMajorVersion) {
      fail<BindingError>("{} comes as DLPack {}.{}, but only version {} can be read", what,
                         header->major, header->minor, kMajorVersion);
    }
    imported.is_writable = (header->flags & (kReadOnly | kIsCopy)) == 0;
  }
  if (!nb::try_cast(capsule, imported.tensor, false)) {
    fail<BindingError>("the __dlpack__ of {} did not return an unused DLPack capsule", what);
  }
  check_place(imported.tensor.device_type(), what);
  const nb::dlpack::dtype dtype = imported.tensor.dtype();
  if (dtype.bits * dtype.lanes % 8 != 0 || dtype.bits * dtype.lanes == 0) {
    fail<BindingError>("{} holds {}, whose elements are not whole bytes; pass a view of its bytes",
                       what, dlpack_type_name(dtype));
  }
  return imported;
}

std::optional<nb::dlpack::dltensor> borrow_dlpack(nb::handle object) {
  const ExchangeApi* const api = exchange_api_of(object);
  nb::dlpack::dltensor tensor;
  if (api == nullptr || api->export_borrowed == nullptr || mark_of(object) != nullptr ||
      api->export_borrowed(object.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  return is_ready(*api, tensor.device) ? std::optional(tensor) : std::nullopt;
}

void mark_as_copy(nb::handle capsule) {
  if (Header* header = header_of(capsule)) {
    header->flags |= kIsCopy;
  }
}

nb::object follow_producer(nb::handle tensor, nb::handle memory) {
  has_producers = true;
  return producers().attr("Loan")(tensor, memory);
}

void order_after_producers() {
  if (!has_producers) {
    return;
  }
  for (const nb::handle tensor : producers().attr("one_of_each")()) {
    try {
      if (!export_quickly(tensor)) {
        request_capsule(tensor, place_of(tensor));
      }
    } catch (const nb::python_error& error) {
      // As PyTorch refuses while another GPU is its current one.
      if (!error.matches(PyExc_BufferError)) {
        throw;
      }
      unlocked([] { Device::open("cuda").wait_for_other_libraries(); });
    }
  }
}

}  // namespace anymetal::python
