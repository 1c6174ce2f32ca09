"""What each Objective-C type in the table is in C++, and in a method's type encoding."""

import re
from dataclasses import dataclass
from enum import Enum as Choice, auto

from enums import Enum
from table import MACRO, File, bracketed, declared, native_name, split_list

IGNORED = re.compile(
    r"\b(?:nullable|nonnull|null_unspecified|_Nullable|_Nonnull|_Null_unspecified|__kindof|__strong"
    r"|__unsafe_unretained|__autoreleasing|__covariant|oneway|inout|out)\b"
)
ENCODINGS = {
    "v": ["void"],
    "B": ["BOOL", "bool"],
    "c": ["char", "signed char", "int8_t"],
    "C": ["unsigned char", "uint8_t"],
    "s": ["short", "int16_t"],
    "S": ["unsigned short", "uint16_t"],
    "i": ["int", "int32_t", "pid_t"],
    "I": ["unsigned", "unsigned int", "uint32_t"],
    "q": ["long", "long long", "int64_t", "NSInteger"],
    "Q": ["unsigned long", "unsigned long long", "uint64_t", "size_t", "NSUInteger"],
    "f": ["float"],
    "d": ["double", "NSTimeInterval", "CFTimeInterval", "CGFloat"],
    "#": ["Class"],
    ":": ["SEL"],
    "{CGSize=dd}": ["CGSize"],
    "{CGRect={CGPoint=dd}{CGSize=dd}}": ["CGRect"],
    "^{CGColorSpace=}": ["CGColorSpaceRef"],
    "{_NSRange=QQ}": ["NSRange"],
    "{?=Q^@^Q[5Q]}": ["NSFastEnumerationState"],
}
ALIASES = {
    "instancetype": "id",
    "dispatch_data_t": "NSData *",
    "NSRangePointer": "NSRange *",
    "NSZone": "void",
}


class Passing(Choice):
    VALUE = auto()
    OBJECT = auto()
    OBJECTS_IN = auto()
    OBJECTS_OUT = auto()
    BLOCK = auto()
    VA_LIST = auto()


@dataclass
class Type:
    passing: Passing
    native: str  # Of a block, its result and parameters.
    encoding: str


class Types:
    def __init__(self, files: list[File], enums: list[Enum]) -> None:
        interfaces = [interface for file in files for interface in file.interfaces]
        self.classes = {each.name: each.native for each in interfaces if each.native}
        self.classes["NSObject"] = "NS::Object"
        self.encodings = {name: code for code, names in ENCODINGS.items() for name in names}
        self.encodings |= {enum.name: self.encodings[enum.base] for enum in enums if enum.name}
        self.generics = {n for each in interfaces for n in re.findall(r"\b[A-Z]\w*", each.generics)}
        self.aliases = ALIASES | dict.fromkeys(self.generics, "id")
        self.structs: dict[str, str] = {}
        for text in (text for file in files for text in file.copied):
            text = " ".join(MACRO.sub("", re.sub(r"//.*", "", text)).split()).rstrip("; ")
            if struct := re.fullmatch(r"typedef struct (?:\w+ )?\{(.*)\} (\w+)", text):
                self.structs[struct[2]] = struct[1]
            elif text.startswith("typedef "):
                alias = declared(text.removeprefix("typedef "))
                self.aliases[alias.name] = alias.type

    def of(self, text: str) -> Type:
        text = " ".join(IGNORED.sub("", text).split())
        if block := re.fullmatch(r"(.*?)\(\^\s*\)\s*(\(.*\))", text):
            parts = [block[1], *map(self.unnamed, split_list(bracketed(block[2])[0]))]
            return Type(Passing.BLOCK, ", ".join(self.of(part).native for part in parts), "@?")
        text = self.without_generics(text)
        stars = text.count("*") + text.count("[")
        is_const = re.search(r"\bconst\b", text) is not None
        name = " ".join(re.sub(r"\bconst\b|\*|\[\w*\]", " ", text).split())
        if name in self.aliases:
            return self.of("const " * (is_const and stars > 0) + self.aliases[name] + "*" * stars)
        if name == "va_list":
            return Type(Passing.VA_LIST, "std::va_list", "^v")
        if name == "id" or re.fullmatch(r"dispatch_\w+_t", name):
            name, stars = "NSObject", stars + 1
        if name in self.classes:
            return self.object(name, stars, is_const)
        native = "const " * (is_const and stars > 0) + native_name(name) + "*" * stars
        if name == "char" and stars > 0:
            return Type(Passing.VALUE, native, "^" * (stars - 1) + "*")
        return Type(Passing.VALUE, native, "^" * stars + self.encoding(name))

    def object(self, name: str, stars: int, is_const: bool) -> Type:
        native = self.classes[name]
        if stars == 1:
            return Type(Passing.OBJECT, f"{native}*", "@")
        passing = Passing.VALUE
        if native == "NS::Object":
            passing = Passing.OBJECTS_IN if is_const else Passing.OBJECTS_OUT
        return Type(passing, f"{native}* const*" if is_const else f"{native}**", "^@")

    def without_generics(self, text: str) -> str:
        """`NSArray<T> *` is `NSArray *`, and `id<P>` points to P's class if it has one."""
        before, bracket, rest = text.partition("<")
        if not bracket:
            return text
        listed, after = bracketed(bracket + rest)
        if re.search(r"\bid\s*$", before) and split_list(listed)[0] in self.classes:
            before = f"{before.rstrip().removesuffix('id')}{split_list(listed)[0]} *"
        return f"{before} {after}"

    def unnamed(self, parameter: str) -> str:
        """A block's parameter without its name, if it has one."""
        kind = re.sub(r"(?<=[\s*>])[a-z]\w*$", "", parameter)
        return parameter if parameter in self.encodings or kind == "const " else kind

    def encoding(self, name: str) -> str:
        if name in self.structs:
            return "{?=" + "".join(map(self.fields, self.structs[name].split(";")[:-1])) + "}"
        if name not in self.encodings:
            raise ValueError(f"the type '{name}' is not known")
        return self.encodings[name]

    def fields(self, declaration: str) -> str:
        first, *others = split_list(declaration)
        kind, _, count = declared(first).type.partition("[")
        encoding = self.of(kind).encoding
        return f"[{count[:-1]}{encoding}]" if count else encoding * (1 + len(others))
