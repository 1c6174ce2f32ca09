// Takes in the selectors, protocols, classes and categories of a program or a shared library.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "runtime/classes.h"
#include "runtime/protocols.h"
#include "runtime/selectors.h"

// Every class record points to it.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
ANYMETAL_OBJC_API const void* const _objc_empty_cache = nullptr;

namespace anymetal::objc {
namespace {

template <class Item, class Bounds>
std::span<Item> section(const Bounds& bounds) {
  return {static_cast<Item*>(bounds.start), static_cast<Item*>(bounds.stop)};
}

class Loader {
 public:
  /// Superclasses come first.
  void add(Class type) {
    if (type == nullptr || type->state != nullptr) {
      return;
    }
    add(type->superclass);
    set_up(lock_, type, type->data->name, kind_under(type->superclass), slide_ivars(type));
    if (!publish(lock_, type)) {
      fmt::print(stderr, "anymetal: two images have a class named {}; the name means the first\n",
                 type->data->name);
    }
    const auto ivars = items(type->data->ivars);
    type->state->ivars.assign(ivars.begin(), ivars.end());
    extend(type, type->data->methods, type->isa->data->methods, type->data->protocols);
    type->state->construct = own_code(type->data->methods, ".cxx_construct");
    type->state->destruct = own_code(type->data->methods, ".cxx_destruct");
  }

  void extend(Class type, abi::List<objc_method>* methods, abi::List<objc_method>* class_methods,
              abi::ProtocolList* protocols) {
    for (const objc_method& method : items(methods)) {
      set_method(lock_, type, method);
    }
    for (const objc_method& method : items(class_methods)) {
      set_method(lock_, type->isa, method);
    }
    for (abi::Protocol* protocol : items(protocols)) {
      type->state->protocols.push_back(adopt(lock_, protocol));
    }
    if (IMP load = own_code(class_methods, "load")) {
      loads_.emplace_back(type, load);
    }
  }

  void load(const anymetal_objc_image& image) {
    for (SEL& reference : section<SEL>(image.selectors)) {
      reference = intern(lock_, sel_getName(reference));
    }
    for (abi::Protocol* record : section<abi::Protocol*>(image.protocols)) {
      adopt(lock_, record);
    }
    for (abi::Protocol*& reference : section<abi::Protocol*>(image.protocol_references)) {
      reference = adopt(lock_, reference);
    }
    for (Class type : section<Class>(image.classes)) {
      add(type);
    }
    for (const abi::Category* category : section<abi::Category*>(image.categories)) {
      add(category->target);
      if (category->target != nullptr) {
        extend(category->target, category->instance_methods, category->class_methods,
               category->protocols);
      }
    }
    lock_.unlock();
    const auto pool = NS::detail::push_pool();
    for (const auto& [type, code] : loads_) {
      reinterpret_cast<void (*)(Class, SEL)>(code)(type, selector<"load">());
    }
    NS::detail::pop_pool(pool);
  }

 private:
  static IMP own_code(abi::List<objc_method>* list, std::string_view name) {
    const auto methods = items(list);
    const auto found = std::ranges::find(methods, name, &objc_method::name);
    return found != methods.end() ? found->code : nullptr;
  }

  // A superclass may have ivars that its header did not show. Gives the size of an instance.
  static std::size_t slide_ivars(Class type) {
    const abi::ClassData& data = *type->data;
    const std::size_t base = class_getInstanceSize(type->superclass);
    if (base <= data.instance_start) {
      return data.instance_size;
    }
    std::size_t alignment = 1;
    for (const objc_ivar& ivar : items(data.ivars)) {
      alignment = std::max(alignment, std::size_t{1} << ivar.log2_alignment);
    }
    const std::size_t slide = (base - data.instance_start + alignment - 1) / alignment * alignment;
    for (const objc_ivar& ivar : items(data.ivars)) {
      if (ivar.offset != nullptr) {
        *ivar.offset += static_cast<std::int32_t>(slide);
      }
    }
    return data.instance_size + slide;
  }

  Lock lock_ = lock_runtime();
  std::vector<std::pair<Class, IMP>> loads_;
};

}  // namespace
}  // namespace anymetal::objc

void anymetal_objc_load(const anymetal_objc_image* image) {
  // Its classes and literals are referred to for good, so `dlclose` leaves it, as on a Mac.
  if (Dl_info info; dladdr(image, &info) != 0) {
    dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
  anymetal::objc::Loader().load(*image);
}
