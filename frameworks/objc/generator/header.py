"""Writes a framework's one header, with each declaration after those that it needs."""

import re
from graphlib import TopologicalSorter

from enums import Enum
from table import File

NAMED = re.compile(
    r"#define (\w+)|\(\^\s*(\w+)\)\s*\(|static inline [^(]*?(\w+)\(|(\w+)(?: NS_\w+)?;$"
)
BASES = {
    "Foundation": ["Foundation/NSException", "Foundation/NSInvocation"],
    "Metal": ["Foundation/Foundation"],
    "QuartzCore": ["CoreGraphics/CoreGraphics", "Metal/Metal", "QuartzCore/CABase"],
    "AppKit": ["QuartzCore/QuartzCore"],
    "MetalKit": ["AppKit/AppKit"],
    "MetalPerformanceShaders": ["Metal/Metal"],
    "MetalPerformanceShadersGraph": ["MetalPerformanceShaders/MetalPerformanceShaders"],
}


def enum_text(enum: Enum) -> str:
    macro = "NS_OPTIONS" if enum.is_options else "NS_ENUM"
    head = f"typedef {macro}({enum.base}, {enum.name})" if enum.name else f"enum : {enum.base}"
    return head + " {\n" + "".join(f"  {member},\n" for member in enum.members) + "};"


def in_order(texts: dict[str, str], needs: dict[str, list[str]]) -> list[str]:
    graph = {
        name: [other for other in needs[name] if other in texts and other != name] for name in texts
    }
    return [texts[name] for name in TopologicalSorter(graph).static_order()]


def copied_lines(files: list[File]) -> list[str]:
    texts = {}
    for text in (text for file in files for text in file.copied):
        named = NAMED.search(text)
        texts[named[named.lastindex or 0] if named else text] = text
    code = {name: re.sub(r"//.*", "", text) for name, text in texts.items()}
    return in_order(texts, {name: re.findall(r"\w+", text) for name, text in code.items()})


def umbrella(framework: str, enums: list[Enum], files: list[File]) -> str:
    interfaces = [interface for file in files for interface in file.interfaces]
    ahead = [
        f"@protocol {each.name};" if each.is_protocol else f"@class {each.name}{each.generics};"
        for each in interfaces
    ]
    bodies = in_order(
        {each.name: "\n".join(each.lines) + "\n" for each in interfaces},
        {each.name: [each.superclass or "", *each.protocols] for each in interfaces},
    )
    parts = [
        [
            f"// {framework} for Objective-C, as anymetal has it. Generated: do not edit.",
            "#pragma once",
        ],
        [f"#include <{base}.h>" for base in BASES[framework]],
        [enum_text(enum) for enum in enums],
        ["#ifdef __OBJC__", *ahead],
        copied_lines(files),
        bodies,
        [line for file in files for line in file.exports],
        ["#endif"],
    ]
    return "\n\n".join("\n".join(part) for part in parts) + "\n"
