// NSInvocation, which is a send as an object, and NSMethodSignature.
#include "runtime/sends/invocation.h"

#include <fmt/format.h>

#include <cstring>

#include "Foundation/detail/shared_ptr.hpp"
#include "runtime/arc.h"
#include "runtime/exceptions.h"
#include "runtime/send.h"

ANYMETAL_DEFINE_CLASS(NSInvocation);
ANYMETAL_DEFINE_CLASS(NSMethodSignature);

namespace anymetal::objc {
namespace {

ffi_cif& convention_of(Signature& signature) {
  try {
    return signature.convention();
  } catch (const std::invalid_argument& error) {
    raise("NSInvalidArgumentException", error.what());
  }
}

// A value's slot is its place among the signature's types.
constexpr std::size_t kResult = 0;
constexpr std::size_t kReceiver = 1;
constexpr std::size_t kSelector = 2;

std::size_t slot_of(const Signature& signature, NS::UInteger index) {
  if (index + 1 >= signature.types().size() || index + 1 == kResult) {
    raise("NSInvalidArgumentException",
          fmt::format("there is no argument {} among {}", index, signature.types().size() - 1));
  }
  return index + 1;
}

std::size_t size_of(Signature& signature, std::size_t slot) {
  const ffi_cif& convention = convention_of(signature);
  const ffi_type* type = slot == kResult ? convention.rtype : convention.arg_types[slot - 1];
  return type == &ffi_type_void ? 0 : type->size;
}

class Invocation final : public NS::Object {
 public:
  explicit Invocation(Signature& signature) : signature(signature) {
    convention_of(signature);
    for (std::size_t slot = 0; slot < signature.types().size(); ++slot) {
      values_.emplace_back(size_of(signature, slot) / sizeof(std::max_align_t) + 1);
    }
  }

  void get(std::size_t slot, void* value) const {
    std::memcpy(value, values_[slot].data(), size_of(signature, slot));
  }

  template <class Value>
  Value get(std::size_t slot) const {
    Value value;
    get(slot, static_cast<void*>(&value));
    return value;
  }

  void set(std::size_t slot, const void* value) {
    std::memcpy(values_[slot].data(), value, size_of(signature, slot));
    keep(slot);
  }

  void retain_arguments() {
    retains = true;
    for (std::size_t slot = 0; slot < values_.size(); ++slot) {
      keep(slot);
    }
  }

  void invoke() {
    if (id receiver = get<id>(kReceiver)) {
      const auto [code, target] = anymetal_objc_miss(receiver, get<SEL>(kSelector), nullptr);
      std::vector<void*> arguments{static_cast<void*>(const_cast<id*>(&target))};
      for (auto& value : std::span(values_).subspan(kSelector)) {
        arguments.push_back(value.data());
      }
      ffi_call(&signature.convention(), code, values_[kResult].data(), arguments.data());
      keep(kResult);
    }
  }

  Signature& signature;
  bool retains = false;

 private:
  void keep(std::size_t slot) {
    const std::string& type = signature.types()[slot];
    if (retains && type.starts_with('@')) {
      id object = type == "@?" ? send<"copy">(get<id>(slot)) : objc_retain(get<id>(slot));
      kept_.push_back(NS::TransferPtr(new Box(object)));
      std::memcpy(values_[slot].data(), static_cast<void*>(&object), sizeof(id));
    }
  }

  std::vector<std::vector<std::max_align_t>> values_;
  std::vector<NS::SharedPtr<Box>> kept_;
};

void forward(ffi_cif* convention, void* result, void** arguments, void* signature) {
  const auto invocation = NS::TransferPtr(new Invocation(*static_cast<Signature*>(signature)));
  for (unsigned i = 0; i < convention->nargs; ++i) {
    invocation->set(i + 1, arguments[i]);
  }
  send<"forwardInvocation:", void>(invocation->get<id>(kReceiver), invocation.get());
  if (invocation->retains && invocation->signature.types()[kResult].starts_with('@')) {
    objc_retainAutorelease(invocation->get<id>(kResult));
  }
  invocation->get(kResult, result);
}

template <class Native>
bool is_a(const NS::Object* object) {
  return dynamic_cast<const Native*>(object) != nullptr;
}

const Builtin signature_class({
    ANYMETAL_CLASS(NSMethodSignature, NSNativeObject),
    .kind = Kind::Native,
    .accepts = is_a<Signature>,
    .methods =
        {
            {"numberOfArguments",
             "Q@:", code([](Signature* self, SEL) { return self->types().size() - 1; })},
            {"getArgumentTypeAtIndex:", "*@:Q", code([](Signature* self, SEL, NS::UInteger index) {
               return self->types()[slot_of(*self, index)].c_str();
             })},
            {"methodReturnType",
             "*@:", code([](Signature* self, SEL) { return self->types()[kResult].c_str(); })},
            {"methodReturnLength",
             "Q@:", code([](Signature* self, SEL) { return size_of(*self, kResult); })},
        },
    .class_methods = {{"signatureWithObjCTypes:", "@@:*", code([](id, SEL, const char* types) {
                         return types != nullptr && *types != '\0' ? &Signature::of(types)
                                                                   : nullptr;
                       })}},
});

id make_invocation(id /*self*/, SEL /*selector*/, Signature* signature) {
  if (signature == nullptr) {
    raise("NSInvalidArgumentException", "an invocation needs a signature, and this one is nil");
  }
  return as_id((new Invocation(*signature))->autorelease());
}

using Self = Invocation*;

const Builtin invocation_class({
    ANYMETAL_CLASS(NSInvocation, NSNativeObject),
    .kind = Kind::Native,
    .accepts = is_a<Invocation>,
    .methods =
        {
            {"methodSignature", "@@:", code([](Self self, SEL) { return &self->signature; })},
            {"target", "@@:", code([](Self self, SEL) { return self->get<id>(kReceiver); })},
            {"setTarget:", "v@:@", code([](Self self, SEL, id value) {
               self->set(kReceiver, static_cast<void*>(&value));
             })},
            {"selector", ":@:", code([](Self self, SEL) { return self->get<SEL>(kSelector); })},
            {"setSelector:", "v@::", code([](Self self, SEL, SEL value) {
               self->set(kSelector, static_cast<void*>(&value));
             })},
            {"getArgument:atIndex:", "v@:^vq", code([](Self self, SEL, void* value, long index) {
               self->get(slot_of(self->signature, index), value);
             })},
            {"setArgument:atIndex:", "v@:^vq", code([](Self self, SEL, void* value, long index) {
               self->set(slot_of(self->signature, index), value);
             })},
            {"getReturnValue:", "v@:^v",
             code([](Self self, SEL, void* value) { self->get(kResult, value); })},
            {"setReturnValue:", "v@:^v",
             code([](Self self, SEL, void* value) { self->set(kResult, value); })},
            {"retainArguments", "v@:", code([](Self self, SEL) { self->retain_arguments(); })},
            {"argumentsRetained", "B@:", code([](Self self, SEL) { return self->retains; })},
            {"invoke", "v@:", code([](Self self, SEL) { self->invoke(); })},
            {"invokeWithTarget:", "v@:@", code([](Self self, SEL, id target) {
               self->set(kReceiver, static_cast<void*>(&target));
               self->invoke();
             })},
        },
    .class_methods = {{"invocationWithMethodSignature:", "@@:@", code(make_invocation)}},
});

}  // namespace

IMP forwarder(Signature& signature) {
  ffi_cif& convention = convention_of(signature);
  const Lock lock = lock_runtime();
  auto& [closure, entry] =
      lasting<std::unordered_map<Signature*, std::pair<void*, void*>>>()[&signature];
  if (closure == nullptr) {
    closure = ffi_closure_alloc(sizeof(ffi_closure), &entry);
    if (closure == nullptr || ffi_prep_closure_loc(static_cast<ffi_closure*>(closure), &convention,
                                                   forward, &signature, entry) != FFI_OK) {
      throw std::bad_alloc();
    }
  }
  return reinterpret_cast<IMP>(entry);
}

}  // namespace anymetal::objc
