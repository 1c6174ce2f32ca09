"""Reads the table: Objective-C declarations, one a line, each of which may name its C++ target."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

PREFIX = re.compile(r"(NS|MTL|MTK|MPS|CA)(?=[A-Z0-9])")
MACRO = re.compile(r"\b(?:NS|API|CF)_[A-Z_]+\b(?:\([^()]*\))?")
CHOICES = re.compile(r"\{(\w+(?:,\w+)+)\}")
OWNING_FUNCTION = re.compile(r"Create|Copy")


class TableError(Exception):
    pass


@dataclass
class Parameter:
    type: str
    name: str


@dataclass
class Method:
    """A method, one accessor of a property, or a C function."""

    place: str
    selector: str
    result: str
    parameters: list[Parameter]
    target: str
    is_class: bool = False
    is_variadic: bool = False


@dataclass
class Interface:
    """A class or a protocol."""

    place: str
    name: str
    is_protocol: bool
    generics: str
    superclass: str | None
    protocols: list[str]
    native: str | None
    lines: list[str]
    methods: list[Method] = field(default_factory=list)
    is_extensible: bool = False
    usual_target: str | None = None  # Only a category has one, for its methods that name none.


@dataclass
class File:
    framework: str
    name: str
    interfaces: list[Interface] = field(default_factory=list)
    functions: list[Method] = field(default_factory=list)
    constants: list[Method] = field(default_factory=list)
    exports: list[str] = field(default_factory=list)  # The declarations of those two.
    copied: list[str] = field(default_factory=list)


def native_name(name: str) -> str:
    return PREFIX.sub(r"\1::", name, count=1) if PREFIX.match(name) else name


def split_list(text: str) -> list[str]:
    """At the commas that are in no bracket."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "(<") - (character in ")>")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip() not in ("", "void")]


def bracketed(text: str) -> tuple[str, str]:
    """What is in the bracket that `text` starts with, and what follows it."""
    depth = 0
    for index, character in enumerate(text):
        depth += (character in "(<") - (character in ")>")
        if depth == 0:
            return text[1:index], text[index + 1 :].lstrip()
    raise ValueError("a bracket is not closed")


def declared(text: str) -> Parameter:
    """The type and the name in a C declaration."""
    if block := re.fullmatch(r"(.*?\(\^)[^()]*?(\w+)(\)\s*\(.*\))", text):
        return Parameter(block[1] + block[3], block[2])
    if plain := re.fullmatch(r"(.*\W)(\w+)(\[\w*\])?", text):
        return Parameter(plain[1].strip() + (plain[3] or ""), plain[2])
    raise ValueError(f"'{text}' needs a type and a name")


def read_method(place: str, text: str, target: str) -> Method:
    result, rest = bracketed(text[1:].strip())
    rest, variadic = re.subn(r"\s*,\s*\.\.\.$", "", rest)
    selector, parameters = "", []
    while part := re.match(r"(\w*:)\s*", rest):
        kind, rest = bracketed(rest[part.end() :])
        name, _, rest = rest.partition(" ")
        selector += part[1]
        parameters.append(Parameter(kind, name))
    selector = selector or rest
    first_word = re.split(r"(?<=.)With|:", selector)[0]
    # `$` is that word without the "Tensor" that MPSGraph ends it with.
    target = target.replace("$", re.sub(r"(?:Of)?Tensors?$", "", first_word))
    named = ", ".join(f'{{"{each.name}", {each.name}}}' for each in parameters)
    target = target.replace("...", named)
    is_class = text[0] == "+"
    return Method(place, selector, result, parameters, target or first_word, is_class, variadic > 0)


def read_property(place: str, text: str, target: str) -> Iterator[Method]:
    text = text.removeprefix("@property").strip()
    listed, text = bracketed(text) if text.startswith("(") else ("", text)
    traits = dict(item.replace(" ", "").partition("=")[::2] for item in split_list(listed))
    value = declared(text)
    getter = traits.get("getter", value.name)
    yield Method(place, getter, value.type, [], target or getter, "class" in traits)
    if "readonly" not in traits:
        setter = f"set{value.name[0].upper()}{value.name[1:]}"
        parameters = [Parameter(value.type, "value")]
        yield Method(place, f"{setter}:", "void", parameters, setter, "class" in traits)


def read_interface(place: str, text: str, target: str) -> Interface:
    if category := re.fullmatch(r"@interface (\w+) \(\w+\)", text):
        return Interface(place, category[1], False, "", None, [], None, [], usual_target=target)
    head = re.fullmatch(
        r"@(interface|protocol) (\w+)(<.*?>)?(?: : (\w+)(?:<.*?>)?)?(?: <(.*)>)?", text
    )
    if head is None:
        raise ValueError("expected `@interface A : B <P>` or `@protocol A <P>`")
    kind, name, generics, superclass, protocols = head.groups(default="")
    is_extensible = target == "extensible"
    native = native_name(name) if is_extensible or not target else target
    return Interface(
        place,
        name,
        kind == "protocol",
        generics,
        superclass or None,
        split_list(protocols),
        None if target == "none" else native,
        [],
        is_extensible=is_extensible,
    )


def read_function(place: str, text: str, target: str) -> Method:
    head, _, listed = text.removesuffix(")").partition("(")
    function, items = declared(head), split_list(listed)
    parameters = [declared(item) for item in items if item != "..."]
    target = target or native_name(function.name)
    return Method(
        place, function.name, function.type, parameters, target, is_variadic="..." in items
    )


def expanded(line: str) -> list[str]:
    """A line with `{A,B}` stands for one with A and one with B."""
    choices = CHOICES.search(line)
    return [line.replace(choices[0], each) for each in choices[1].split(",")] if choices else [line]


def statements(path: Path) -> Iterator[tuple[str, str]]:
    """Each place and line, without the table's comments. Lines within braces stay together."""
    pending = ""
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        pending += re.sub(r"\s*(?<![/:])//(?!/).*", "", line) + "\n"
        if pending.count("{") <= pending.count("}"):
            if pending.strip():
                yield from ((f"{path}:{number}", each) for each in expanded(pending.strip()))
            pending = ""


def read(path: Path, framework: str) -> File:
    file = File(framework, path.stem)
    inside: Interface | None = None
    comment = ""
    for place, line in statements(path):
        if line.startswith("///"):
            comment += line + "\n"
            continue
        line, _, target = (part.strip() for part in line.partition("=>"))
        shown, comment = comment + line, ""
        text = " ".join(MACRO.sub("", line).removesuffix(";").split())
        try:
            if text.startswith(("@interface", "@protocol")) and not line.endswith(";"):
                inside = read_interface(place, text, target)
                file.interfaces.append(inside)
            elif inside is None:
                read_outside(file, place, text, target, shown)
            elif text.startswith("@property"):
                inside.methods += read_property(place, text, target)
            elif text.startswith(("-", "+")):
                inside.methods.append(read_method(place, text, target or inside.usual_target or ""))
        except ValueError as error:
            raise TableError(f"{place}: error: {error}") from error
        if inside is not None:
            inside.lines.append(shown)
            inside = None if text == "@end" else inside
    return file


def merge_categories(files: list[File]) -> None:
    """Moves the methods of each category into its class."""
    interfaces = [each for file in files for each in file.interfaces]
    classes = {each.name: each for each in interfaces if each.usual_target is None}
    for category in (each for each in interfaces if each.usual_target is not None):
        if category.name not in classes:
            raise TableError(f"{category.place}: error: there is no class {category.name}")
        classes[category.name].methods += category.methods
        classes[category.name].lines[-1:-1] = category.lines[1:-1]
    for file in files:
        file.interfaces = [each for each in file.interfaces if each.usual_target is None]


def read_outside(file: File, place: str, text: str, target: str, shown: str) -> None:
    comment, newline, line = shown.rpartition("\n")
    if text.startswith("extern "):
        constant = declared(text.removeprefix("extern "))
        target = target or native_name(constant.name)
        file.constants.append(Method(place, constant.name, constant.type, [], target))
    elif text.endswith(")") and not text.startswith(("typedef", "static", "#")):
        file.functions.append(read_function(place, text, target))
        # ARC knows the families of selectors, but not those of functions.
        if OWNING_FUNCTION.search(file.functions[-1].selector):
            line = f"{line.removesuffix(';')} NS_RETURNS_RETAINED;"
    else:
        file.copied.append(shown)
        return
    file.exports.append(f"{comment}{newline}FOUNDATION_EXPORT {line.removeprefix('extern ')}")
