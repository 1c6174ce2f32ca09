"""Writes small AIR modules and libraries, in the forms that Apple's tools give them."""

import bz2
import hashlib
import io
import struct
import subprocess
import tarfile
from dataclasses import dataclass, field

LAYOUT = "e-p:64:64:64-i64:64:64-v24:32:32-v48:64:64-v96:128:128-n8:16:32"
SIZES = {"half": 2, "float4": 16, "long": 8, "ulong": 8, "uchar": 1, "bool": 1}


def buffer(name, index, type_="float", *, space=1, access="read_write", size=None, more=""):
    size = size or SIZES.get(type_, 4)
    return (
        f'!"air.buffer", {more}!"air.location_index", i32 {index}, '
        f'i32 1, !"air.{access}", !"air.address_space", i32 {space}, !"air.arg_type_size", '
        f'i32 {size}, !"air.arg_type_name", !"{type_}", !"air.arg_name", !"{name}"'
    )


def thread_input(attribute="thread_position_in_grid", type_="uint"):
    return f'!"air.{attribute}", !"air.arg_type_name", !"{type_}", !"air.arg_name", !"i"'


def module(code, kernels, stage="kernel", triple="air64_v26-apple-macosx14.0.0", results=()):
    """The bitcode of LLVM text. `kernels` has, by name, the metadata of each argument."""
    returned = ", ".join(f"!{{{each}}}" for each in results)
    nodes = []
    for name, arguments in kernels.items():
        described = ", ".join(f"!{{i32 {i}, {each}}}" for i, each in enumerate(arguments))
        nodes.append(f"!{{ptr @{name}, !{{{returned}}}, !{{{described}}}}}")
    text = f'target datalayout = "{LAYOUT}"\ntarget triple = "{triple}"\n{code}\n'
    text += f"!air.{stage} = !{{{', '.join(f'!{1000 + i}' for i in range(len(nodes)))}}}\n"
    text += "".join(f"!{1000 + i} = {node}\n" for i, node in enumerate(nodes))
    done = subprocess.run(["llvm-as", "-o", "-"], input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@dataclass
class Function:
    name: str
    bitcode: bytes
    kind: int = 2
    constants: list = field(default_factory=list)  # Of (name, MTLDataType, index).
    files: dict | None = None  # The recorded source, by path.


def tags(**values):
    parts = [key.encode() + struct.pack("<H", len(value)) + value for key, value in values.items()]
    return b"".join(parts) + b"ENDT"


def group(**values):
    return struct.pack("<I", len(tags(**values)) + 4) + tags(**values)


def source_group(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    value = b"0\0" + bz2.compress(packed.getvalue()) + bytes(7)
    return (
        struct.pack("<I", len(value) + 12)
        + b"SARC"
        + struct.pack("<I", len(value))
        + value
        + b"ENDT"
    )


def metallib(functions, *, oldest=False, kind=0):
    """The oldest format has no sizes of modules, and no tags after the list."""
    listed, metadata, modules, sources = b"", b"", b"", struct.pack("<I", 1) + b"air-lld\0/\0"
    for function in functions:
        values = {
            "NAME": function.name.encode() + b"\0",
            "TYPE": bytes([function.kind]),
            "HASH": hashlib.sha256(function.bitcode).digest(),
            "OFFT": struct.pack("<3Q", len(metadata), 0, len(modules)),
            "VERS": struct.pack("<4H", 2, 6, 3, 1),
        }
        if not oldest:
            values["MDSZ"] = struct.pack("<Q", len(function.bitcode))
        if function.files:
            values["SOFF"] = struct.pack("<Q", len(sources) + 4)
            sources += source_group(function.files)
        listed += group(**values)
        constants = b"".join(
            name.encode() + b"\0" + struct.pack("<BHB", code, index, 1)
            for name, code, index in function.constants
        )
        count = struct.pack("<H", len(function.constants))
        metadata += group(CNST=count + constants) if constants else group()
        modules += function.bitcode
    start = 88 + 4 + len(listed) + (0 if oldest else len(tags(HSRD=bytes(16))))
    end = start + len(metadata) + len(modules)
    extension = b"" if oldest else tags(HSRD=struct.pack("<2Q", end, len(sources)))
    sections = (88, len(listed), start, len(metadata), start + len(metadata), 0)
    sections += (start + len(metadata), len(modules))
    header = b"MTLB" + struct.pack("<3HB5x", 0x8001, 2, 2 if oldest else 7, kind)
    header += struct.pack("<9Q", end + len(sources), *sections)
    count = struct.pack("<I", len(functions))
    return header + count + listed + extension + metadata + modules + sources


def fat(slices):
    """`slices` has the bytes by processor type."""
    offset, table = 8 + 20 * len(slices), b""
    for processor, contents in slices.items():
        table += struct.pack(">5I", processor, 0, offset, len(contents), 0)
        offset += len(contents)
    return b"\xcb\xfe\xba\xbe" + struct.pack(">I", len(slices)) + table + b"".join(slices.values())


SAXPY = """
define void @saxpy(ptr addrspace(1) %x, ptr addrspace(1) %y, ptr addrspace(2) %a, i32 %i) {
  %from = getelementptr float, ptr addrspace(1) %x, i32 %i
  %to = getelementptr float, ptr addrspace(1) %y, i32 %i
  %factor = load float, ptr addrspace(2) %a
  %first = load float, ptr addrspace(1) %from
  %second = load float, ptr addrspace(1) %to
  %sum = call float @air.fma.f32(float %factor, float %first, float %second)
  store float %sum, ptr addrspace(1) %to
  ret void
}
declare float @air.fma.f32(float, float, float)
"""
SAXPY_ARGUMENTS = [
    buffer("x", 0, access="read"),
    buffer("y", 1),
    buffer("a", 2, space=2, access="read", more='!"air.buffer_size", i32 4, '),
    thread_input(),
]


def saxpy(name="saxpy"):
    return Function(name, module(SAXPY.replace("saxpy", name), {name: SAXPY_ARGUMENTS}))
