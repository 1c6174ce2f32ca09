"""Writes the methods of a framework's classes. Each converts its values and calls the C++ one."""

import re

from table import OWNING_FUNCTION, File, Interface, Method, TableError
from typing_rules import Passing, Type, Types

OWNING_METHOD = re.compile(r"(?:new|alloc|copy|mutableCopy|init)(?![a-z])")
PASSED = {
    Passing.OBJECT: "id",
    Passing.OBJECTS_IN: "const id*",
    Passing.BLOCK: "const void*",
}


class Thunk:
    def __init__(self, method: Method, types: Types) -> None:
        self.method = method
        # In the pool, an item would outlast its place in a collection: for good, if there is none.
        self.gives_item = method.result.strip() in types.generics
        try:
            self.result = types.of(method.result)
            self.parameters = {each.name: types.of(each.type) for each in method.parameters}
        except ValueError as error:
            raise TableError(f"{method.place}: error: {error}") from error

    def encoding(self) -> str:
        return f"{self.result.encoding}@:" + "".join(t.encoding for t in self.parameters.values())

    def signature(self, *first: str) -> str:
        listed = [f"{passed(kind)} {name}_" for name, kind in self.parameters.items()]
        rest = ["..."] * self.method.is_variadic
        return f"({', '.join([*first, *listed, *rest])}) -> {passed(self.result)}"

    def conversions(self) -> list[str]:
        """Statements after which each parameter's name is its C++ value."""
        lines = []
        for name, kind in self.parameters.items():
            value = f"{name}_"
            if kind.passing == Passing.VA_LIST:
                lines.append(f"NS::detail::Arguments {name}({value}, to_pooled_object);")
                continue
            if kind.passing == Passing.OBJECT:
                lines.append(
                    f"const auto {name}_held = argument<{kind.native[:-1]}>({value}, _cmd);"
                )
                value = f"{name}_held.get()"
            elif kind.passing == Passing.OBJECTS_IN:
                lines.append(f"const Objects {name}_held({value}, count_);")
                value = f"{name}_held.get()"
            elif kind.passing == Passing.BLOCK:
                value = f"function_of<{kind.native}>({value})"
            lines.append(f"[[maybe_unused]] const auto {name} = {value};")
        if self.method.is_variadic:
            last = self.method.parameters[-1].name
            lines.append(f"std::va_list _list; va_start(_list, {last}_);")
            lines.append("NS::detail::Arguments rest(_list, to_pooled_object); va_end(_list);")
        return lines

    def call(self) -> str:
        if "(" in self.method.target:
            return self.method.target
        names = [*self.parameters, *["rest"] * self.method.is_variadic]
        return f"{self.method.target}({', '.join(names)})"

    def body(self, call: str, owns: bool) -> str:
        if self.result.passing == Passing.OBJECT:
            call = f"{'owned' if owns else 'to_id' if self.gives_item else 'lent'}({call})"
        elif self.result.passing == Passing.BLOCK:
            call = f"block_of({call})"
        outputs = [name for name, t in self.parameters.items() if t.passing == Passing.OBJECTS_OUT]
        outputs = outputs if "count" in self.parameters else []
        if self.result.native == "void":
            ending = [f"{call};", *(f"to_ids({name}, count);" for name in outputs)]
        else:
            filled = [f"to_ids({name}, _result);" for name in outputs]
            ending = [f"const auto _result = {call};", *filled, "return _result;"]
        statements = " ".join(self.conversions() + ending)
        handler = "catch (const std::exception& _error) { raise(_error); }"
        return f"{{ try {{ {statements} }} {handler} }}"


def passed(kind: Type) -> str:
    return PASSED.get(kind.passing, kind.native)


def at(place: str) -> str:
    """Has the compiler's errors point into the table."""
    path, _, line = place.rpartition(":")
    return f'#line {line} "{path}"\n'


def method_parts(interface: Interface, method: Method, types: Types) -> tuple[str, str]:
    """The function, and its entry in the class."""
    thunk = Thunk(method, types)
    native, owns = interface.native, OWNING_METHOD.match(method.selector) is not None
    if re.search(r"\bself\b", method.target):
        call = re.sub(r"\bself\b", f"receiver<{native}>(_self)", method.target)
    elif not method.is_class:
        receiver = "core" if interface.is_extensible else "receiver"
        call = f"{receiver}<{native}>(_self)->{thunk.call()}"
    elif re.match(r"init(?![a-z])", method.target):
        call = f'receiver<{native}>(send<"alloc">(_self))->{thunk.call()}'
        call += "" if owns else "->autorelease()"
    else:
        call = f"{native}::{thunk.call()}"
    signature = thunk.signature("[[maybe_unused]] id _self", "[[maybe_unused]] SEL _cmd")
    name = f"{interface.name}_{'class_' * method.is_class}{method.selector.replace(':', '_')}"
    return (
        f"{at(method.place)}static auto {name}{signature} {thunk.body(call, owns)}\n",
        f'{{"{method.selector}", "{thunk.encoding()}", code({name})}},\n',
    )


def superclass_of(interface: Interface, types: Types) -> str:
    if interface.is_extensible:
        return "NSExtensibleObject"
    bases = [interface.superclass] if interface.superclass else interface.protocols
    return next((b for b in bases if b in types.classes and b != "NSObject"), "NSNativeObject")


def class_definition(interface: Interface, types: Types) -> str:
    name = interface.name
    lifetime = f"{'Extensible' * interface.is_extensible}Lifetime<{interface.native}>"
    layout = ".instance_size = sizeof(Extended), .is_extensible = true, " * interface.is_extensible
    protocols = [name] * interface.is_protocol + interface.protocols
    entries = {
        False: f'{{"init", "@@:", code({lifetime}::initialize)}},\n'
        f'{{"copyWithZone:", "@@:^v", code({lifetime}::copy)}},\n'
        f'{{"mutableCopyWithZone:", "@@:^v", code({lifetime}::mutable_copy)}},\n',
        True: f'{{"allocWithZone:", "@@:^v", code({lifetime}::allocate)}},\n',
    }
    functions = ""
    for method in interface.methods:
        function, entry = method_parts(interface, method, types)
        functions += function
        entries[method.is_class] += entry
    quoted = ", ".join(f'"{protocol}"' for protocol in protocols)
    return (
        f"{functions}{at(interface.place)}static const Builtin {name}_builtin({{"
        f"ANYMETAL_CLASS({name}, {superclass_of(interface, types)}), .kind = Kind::Native, "
        f"{layout}.accepts = {lifetime}::accepts, .protocols = {{{quoted}}},\n"
        f".methods = {{\n{entries[False]}}},\n.class_methods = {{\n{entries[True]}}}}});\n"
    )


def function_definition(function: Method, types: Types) -> str:
    thunk = Thunk(function, types)
    name = function.selector
    body = thunk.body(thunk.call(), OWNING_FUNCTION.search(name) is not None)
    named = f'[[maybe_unused]] SEL _cmd = selector<"{name}">();'
    head = f"ANYMETAL_OBJC_API auto {name}{thunk.signature()}"
    return f"{at(function.place)}{head} {{ {named} {body} }}\n"


def constant_definition(constant: Method, types: Types) -> str:
    declaration = f"{Thunk(constant, types).result.native} const {constant.selector}"
    return (
        f"{at(constant.place)}ANYMETAL_OBJC_API {declaration}; {declaration} = {constant.target};\n"
    )


def source(framework: str, files: list[File], types: Types) -> str:
    classes = [each for file in files for each in file.interfaces if each.native]
    bases = sorted({superclass_of(each, types) for each in classes})
    return "".join(
        [
            f'#include "{framework}/{framework}.hpp"\n#include "bridge/bridge.h"\n',
            '#include "bridge/delegates.h"\n' * (framework in ("AppKit", "MetalKit")),
            '#include "bridge/extensible.h"\n' * any(each.is_extensible for each in classes),
            *(f"ANYMETAL_DECLARE_CLASS({name});\n" for name in bases),
            *(f"ANYMETAL_DEFINE_CLASS({each.name});\n" for each in classes),
            "\nnamespace anymetal::objc {\n",
            *(class_definition(each, types) for each in classes),
            *(function_definition(each, types) for file in files for each in file.functions),
            *(constant_definition(each, types) for file in files for each in file.constants),
            "}  // namespace anymetal::objc\n",
        ]
    )
