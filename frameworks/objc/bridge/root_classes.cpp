// The root classes, whose instance methods also serve classes, and names of classes and selectors.
#include <fmt/format.h>

#include "bridge/bridge.h"
#include "runtime/instances.h"
#include "runtime/sends/invocation.h"

ANYMETAL_DEFINE_CLASS(NSObject);
ANYMETAL_DEFINE_CLASS(NSProxy);

namespace anymetal::objc {
namespace {

id string_of(const char* text) { return lent(NS::String::string(text, NS::UTF8StringEncoding)); }

bool is_counted(id self) { return kind_of(self) == Kind::Instance; }

// For a class this is the class itself.
Class shown_class(id self) {
  Class type = class_of(self);
  return class_isMetaClass(type) ? reinterpret_cast<Class>(self) : type;
}

bool conforms(id self, SEL /*selector*/, Protocol* protocol) {
  Class type = shown_class(self);
  while (type != nullptr && !class_conformsToProtocol(type, protocol)) {
    type = type->superclass;
  }
  return type != nullptr;
}

id describe(id self, SEL /*selector*/) {
  const char* name = object_getClassName(self);
  return string_of(object_isClass(self) ? name
                                        : fmt::format("<{}: {}>", name, fmt::ptr(self)).c_str());
}

// A method ignores the registers of arguments that it does not take.
id perform(id self, SEL /*selector*/, SEL selector, id first, id second) {
  return reinterpret_cast<id (*)(id, SEL, id, id)>(objc_msgSend)(self, selector, first, second);
}

void perform_in_background(id self, SEL /*selector*/, SEL selector, id argument) {
  NS::Thread::detachNewThread(
      message_of(to_object(self).get(), selector, to_object(argument).get()));
}

Signature* signature_of(Class type, SEL selector) {
  Method method = class_getInstanceMethod(type, selector);
  return method != nullptr ? &Signature::of(method->types) : nullptr;
}

const auto identity = [](id self, SEL) { return self; };
const auto nothing = [](id, SEL) { return id{}; };

const Builtin root_class({
    .type = &NSObject_class,
    .metaclass = &NSObject_metaclass,
    .name = "NSObject",
    .protocols = {"NSObject"},
    .methods =
        {
            {"retain", "@@:", code([](id self, SEL) {
               if (is_counted(self)) {
                 instance::retain(self);
               }
               return self;
             })},
            {"release", "v@:", code([](id self, SEL) {
               if (is_counted(self)) {
                 instance::release(self);
               }
             })},
            {"autorelease",
             "@@:", code([](id self, SEL) { return is_counted(self) ? add_to_pool(self) : self; })},
            {"retainCount", "Q@:", code([](id self, SEL) {
               return is_counted(self) ? instance::count(self) : UINTPTR_MAX;
             })},
            {"init", "@@:", code(identity)},
            {"self", "@@:", code(identity)},
            {"zone", "^v@:", code(nothing)},
            {"dealloc", "v@:", code([](id self, SEL) { object_dispose(self); })},
            {"copy",
             "@@:", code([](id self, SEL) { return send<"copyWithZone:">(self, nullptr); })},
            {"mutableCopy",
             "@@:", code([](id self, SEL) { return send<"mutableCopyWithZone:">(self, nullptr); })},

            {"hash", "Q@:", code(identity)},
            {"isEqual:", "B@:@", code([](id self, SEL, id other) { return self == other; })},
            {"description", "@@:", code(describe)},
            {"debugDescription",
             "@@:", code([](id self, SEL) { return send<"description">(self); })},

            {"class", "#@:", code([](id self, SEL) { return shown_class(self); })},
            {"superclass", "#@:", code([](id self, SEL) { return shown_class(self)->superclass; })},
            {"isProxy", "B@:", code(nothing)},
            {"isKindOfClass:", "B@:#",
             code([](id self, SEL, Class type) { return is_subclass(class_of(self), type); })},
            {"isMemberOfClass:", "B@:#",
             code([](id self, SEL, Class type) { return class_of(self) == type; })},
            {"conformsToProtocol:", "B@:@", code(conforms)},
            {"respondsToSelector:", "B@::", code([](id self, SEL, SEL selector) {
               return class_respondsToSelector(class_of(self), selector);
             })},
            {"methodForSelector:", "^?@::", code([](id self, SEL, SEL selector) {
               return class_getMethodImplementation(class_of(self), selector);
             })},
            {"performSelector:", "@@::", code(perform)},
            {"performSelector:withObject:", "@@::@", code(perform)},
            {"performSelector:withObject:withObject:", "@@::@@", code(perform)},
            {"performSelectorInBackground:withObject:", "v@::@", code(perform_in_background)},
            {"forwardingTargetForSelector:", "@@::", code(nothing)},
            {"methodSignatureForSelector:", "@@::", code([](id self, SEL, SEL selector) {
               return signature_of(class_of(self), selector);
             })},
            {"forwardInvocation:", "v@:@", code([](id self, SEL, id invocation) {
               raise_unrecognized(self, send<"selector", SEL>(invocation));
             })},
            {"doesNotRecognizeSelector:", "v@::", code([](id self, SEL, SEL selector) {
               raise_unrecognized(self, selector);
             })},
        },
    .class_methods =
        {
            {"load", "v@:", code(nothing)},
            {"initialize", "v@:", code(nothing)},
            {"alloc",
             "@@:", code([](id self, SEL) { return send<"allocWithZone:">(self, nullptr); })},
            {"allocWithZone:", "@@:^v",
             code([](Class self, SEL, void*) { return class_createInstance(self, 0); })},
            {"new", "@@:", code([](id self, SEL) { return send<"init">(send<"alloc">(self)); })},
            {"copyWithZone:", "@@:^v", code(identity)},
            {"isSubclassOfClass:", "B@:#",
             code([](Class self, SEL, Class type) { return is_subclass(self, type); })},
            {"instancesRespondToSelector:", "B@::", code([](Class self, SEL, SEL selector) {
               return class_respondsToSelector(self, selector);
             })},
            {"instanceMethodForSelector:", "^?@::", code([](Class self, SEL, SEL selector) {
               return class_getMethodImplementation(self, selector);
             })},
            {"instanceMethodSignatureForSelector:", "@@::", code([](Class self, SEL, SEL selector) {
               return signature_of(self, selector);
             })},
            {"resolveInstanceMethod:", "B@::", code(nothing)},
            {"resolveClassMethod:", "B@::", code(nothing)},
        },
});

objc_method as_in_root(const char* name, Class type = &NSObject_class) {
  return *class_getInstanceMethod(type, sel_registerName(name));
}

// A proxy answers for the object that it stands for.
bool ask_target(id self, SEL selector, void* argument) {
  IMP method = object_isClass(self)
                   ? as_in_root(sel_getName(selector)).code
                   : forwarder(Signature::of(as_in_root(sel_getName(selector)).types));
  return reinterpret_cast<bool (*)(id, SEL, void*)>(method)(self, selector, argument);
}

const Builtin proxy_class({
    .type = &NSProxy_class,
    .metaclass = &NSProxy_metaclass,
    .name = "NSProxy",
    .protocols = {"NSObject"},
    .methods =
        {
            as_in_root("retain"),
            as_in_root("release"),
            as_in_root("autorelease"),
            as_in_root("retainCount"),
            as_in_root("self"),
            as_in_root("zone"),
            as_in_root("dealloc"),
            as_in_root("hash"),
            as_in_root("isEqual:"),
            as_in_root("description"),
            as_in_root("debugDescription"),
            as_in_root("class"),
            as_in_root("superclass"),
            as_in_root("performSelector:"),
            as_in_root("performSelector:withObject:"),
            as_in_root("performSelector:withObject:withObject:"),
            as_in_root("forwardInvocation:"),
            {"methodSignatureForSelector:", "@@::", code(nothing)},
            {"isProxy", "B@:", code([](id, SEL) { return true; })},
            {"isKindOfClass:", "B@:#", code(ask_target)},
            {"isMemberOfClass:", "B@:#", code(ask_target)},
            {"conformsToProtocol:", "B@:@", code(ask_target)},
            {"respondsToSelector:", "B@::", code(ask_target)},
        },
    .class_methods = {as_in_root("alloc", &NSObject_metaclass),
                      as_in_root("allocWithZone:", &NSObject_metaclass)},
});

const char* text_of(id string) { return send<"UTF8String", const char*>(string); }

}  // namespace
}  // namespace anymetal::objc

using namespace anymetal::objc;

ANYMETAL_OBJC_API id NSStringFromClass(Class type) {
  return type != nullptr ? string_of(class_getName(type)) : nullptr;
}

ANYMETAL_OBJC_API id NSStringFromProtocol(Protocol* protocol) {
  return protocol != nullptr ? string_of(protocol_getName(protocol)) : nullptr;
}

ANYMETAL_OBJC_API id NSStringFromSelector(SEL selector) {
  return selector != nullptr ? string_of(sel_getName(selector)) : nullptr;
}

ANYMETAL_OBJC_API Class NSClassFromString(id name) { return objc_getClass(text_of(name)); }

ANYMETAL_OBJC_API Protocol* NSProtocolFromString(id name) {
  return objc_getProtocol(text_of(name));
}

ANYMETAL_OBJC_API SEL NSSelectorFromString(id name) { return sel_registerName(text_of(name)); }
