// GNUstep's way to send: look the method up, then call it. Rust's objc2 does so on Linux.
#include <objc/message.h>

#include "runtime/send.h"
#include "runtime/sends/cache.h"
#include "runtime/sends/signature.h"

namespace anymetal::objc {
namespace {

id answer_for_nil(id /*receiver*/, SEL /*name*/) { return nullptr; }

/// The caller keeps its receiver, so a message that `target` is to get instead takes a whole send.
IMP send_for([[maybe_unused]] id target, [[maybe_unused]] SEL name) {
#ifdef __x86_64__
  auto* signature = send<"methodSignatureForSelector:", Signature*>(target, name);
  if (signature->convention().rtype->size > 16) {
    return reinterpret_cast<IMP>(objc_msgSend_stret);
  }
#endif
  return reinterpret_cast<IMP>(objc_msgSend);
}

}  // namespace
}  // namespace anymetal::objc

ANYMETAL_OBJC_API IMP objc_msg_lookup(id receiver, SEL name) {
  using namespace anymetal::objc;
  if (receiver == nullptr) {
    return code(&answer_for_nil);
  }
  if (void* cached = cache::find(receiver->isa, name)) {
    return reinterpret_cast<IMP>(cached);
  }
  const Target target = anymetal_objc_miss(receiver, name, nullptr);
  return target.receiver == receiver ? target.code : send_for(target.receiver, name);
}

ANYMETAL_OBJC_API IMP objc_msg_lookup_super(const objc_super* super, SEL name) {
  return super->receiver != nullptr ? class_getMethodImplementation(super->super_class, name)
                                    : objc_msg_lookup(nullptr, name);
}
