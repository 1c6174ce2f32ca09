"""Whole metal-cpp programs, optimised as a user's are."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a Mac has its own metal-cpp")

PROGRAM = r"""
#include <Metal/Metal.hpp>
#include <string>

template <class Class>
Class* volatile none = nullptr;

bool answers_nil() {
  none<MTL::Buffer>->setLabel(MTLSTR("x"));
  none<MTL::CompileOptions>->setFastMathEnabled(true);
  none<MTL::HeapDescriptor>->setResourceOptions(16);
  none<MTL::FunctionConstantValues>->reset();
  return !(none<NS::Error>->code() || none<NS::Error>->domain() || none<NS::Error>->copy() ||
           none<NS::Object>->hash() || none<NS::Object>->retainCount() ||
           none<NS::Object>->isEqual(MTLSTR("x")) || none<NS::Array>->object(3) ||
           none<NS::Dictionary>->count() || none<NS::Dictionary>->keyEnumerator()->nextObject() ||
           NS::Array::array()->lastObject()->hash() ||
           none<NS::Number>->doubleValue() || none<NS::URL>->fileSystemRepresentation() ||
           none<NS::Bundle>->bundleURL() || none<NS::String>->lengthOfBytes({}) ||
           none<MTL::Buffer>->storageMode() || none<MTL::Buffer>->device() ||
           none<MTL::Device>->registryID() || none<MTL::Device>->architecture()->name() ||
           none<MTL::Device>->maxThreadsPerThreadgroup().width ||
           none<MTL::Device>->newCommandQueue()->commandBuffer()->computeCommandEncoder() ||
           none<MTL::Device>->newLibrary(MTLSTR(""), nullptr, nullptr) ||
           none<MTL::Function>->functionType() || none<MTL::StructType>->memberByName(MTLSTR("x")));
}

int describe_chip() {
  auto* device = MTL::CreateSystemDefaultDevice();
  if (!device) return 1;
  std::printf("%s\n%s\n", device->name()->utf8String(),
              device->architecture()->name()->utf8String());
  for (long family = -10; family < 20000; ++family)
    if (device->supportsFamily(MTL::GPUFamily(family))) std::printf("%ld ", family);
  const auto builds = [&](NS::String* source) {
    NS::Error* error = nullptr;
    auto* function = device->newLibrary(source, nullptr, &error)->newFunction(MTLSTR("k"));
    return function && device->newComputePipelineState(function, &error);
  };
  std::printf("\n%lx %d %d\n", MTL::CompileOptions::alloc()->init()->languageVersion(),
              builds(MTLSTR("#include <metal_tensor>\nkernel void k() {}")),
              builds(MTLSTR("#include <metal_stdlib>\nusing namespace metal;"
                            "kernel void k(device atomic_ulong* x) {"
                            "  atomic_max_explicit(x, 1, memory_order_relaxed); }")));
  return 0;
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  NS::AutoreleasePool::alloc()->init();
  if (mode == "nil") return !answers_nil();
  if (mode == "chip") return describe_chip();
  auto* device = MTL::CreateSystemDefaultDevice();
  auto* library = device->newLibrary(
      MTLSTR("kernel void k(device int* y, constant int3& a) { *y = a.z; assert(a.z); }"), nullptr,
      nullptr);
  auto* y = device->newBuffer(4, 0);
  auto* queue = device->newCommandQueue();
  auto* commands = queue->commandBuffer();
  auto* encoder = commands->computeCommandEncoder();
  encoder->setComputePipelineState(
      device->newComputePipelineState(library->newFunction(MTLSTR("k")), nullptr));
  const int a[4] = {1, 2, mode == "failing" ? 0 : 3};
  encoder->setBuffer(y, 0, 0);
  if (mode != "unbound") encoder->setBytes(a, mode == "short" ? 12 : 16, 1);
  encoder->dispatchThreads({1, 1, 1}, {1, 1, 1});
  encoder->endEncoding();
  commands->commit();
  auto* last = queue->commandBuffer();
  last->commit();
  last->waitUntilCompleted();
  std::printf("%d", *static_cast<int*>(y->contents()));
}
"""

CALL_WITH_NIL = """import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
for symbol in sys.argv[2:]:
    print(symbol, flush=True)
    library[symbol](*[None] * 6)
"""


def output(*words):
    return subprocess.check_output(words, text=True).strip()


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("metal_cpp")
    (folder / "main.cpp").write_text(PROGRAM)
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(p CXX)\nfind_package(anymetal REQUIRED)\n"
        "add_executable(p main.cpp)\ntarget_link_libraries(p anymetal::metal-cpp)\n"
    )
    found = f"-Danymetal_DIR={output('anymetal', 'config', '--cmake-dir')}"
    output("cmake", "-S", folder, "-B", folder, found, "-DCMAKE_BUILD_TYPE=Release")
    output("cmake", "--build", folder)

    def run(mode, *before, **variables):
        environment = os.environ | {"ANYMETAL_DEVICE": "cpu"} | variables
        words = [*before, folder / "p", mode]
        return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=60)

    return run


def test_inline_methods_answer_nil_with_zero(program):
    assert program("nil").returncode == 0


def test_every_method_in_the_library_takes_nil():
    library = Path(output("anymetal", "config", "--lib-dir"), "libanymetal-metal-cpp.so")
    symbols, names = (
        [
            line.split(maxsplit=2)[2]
            for line in output("nm", "-Dp", "--defined-only", *flags, library).splitlines()
        ]
        for flags in ([], ["-C"])
    )
    # Not constructors, those that are static, private or virtual, or those that return a struct
    # through a hidden argument.
    others = (
        r"::(\w+)::\1\(|detail::|^NS::(implementation|JSONSerialization)::|::shared|::main|::detach"
        r"|::(\w+_\w+|of|put|describe|equals|maxThreadsPerThreadgroup|operatingSystemVersion)\("
        r"|::(View::(refresh|contains|attachment)|Application::notify)\("
    )
    methods = [
        symbol
        for symbol, name in zip(symbols, names, strict=True)
        if re.match(r"(MTL|NS|MTK|CA)::\w+::\w+\(", name) and not re.search(others, name)
    ]
    assert len(methods) > 100
    words = [sys.executable, "-c", CALL_WITH_NIL, library, *methods]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout.split()[-1]


@pytest.mark.parametrize(
    ("mode", "result", "words"),
    [("short", "3", "it has 12 bytes"), ("unbound", "0", "missing an argument for 'a'")],
)
def test_a_mistake_is_printed_and_is_an_error_when_checking(program, mode, result, words):
    plain = program(mode)
    assert (plain.returncode, plain.stdout, plain.stderr.count(words)) == (0, result, 1)
    checked = program(mode, "anymetal", "sanitize", "--")
    assert (checked.returncode, checked.stdout, checked.stderr.count(words)) == (1, result, 1)
    layered = program(mode, MTL_DEBUG_LAYER="1")
    assert (layered.returncode, words in layered.stderr) == (-signal.SIGABRT, True)
    assert program(mode, ANYMETAL_DEVICE="sanitize").stdout == "0"


@pytest.mark.parametrize(
    ("gpu", "name", "architecture", "apple", "metal", "language"),
    [
        ("m1", "M1", "g13g", 7, [5001], "30002 0 0"),
        ("", "M3", "g15g", 9, [5001], "30002 0 1"),
        ("m5", "M5", "g17g", 10, [5001, 5002], "40000 1 1"),
    ],
)
def test_the_device_poses_as_a_chip(program, gpu, name, architecture, apple, metal, language):
    told = program("chip", ANYMETAL_GPU=gpu).stdout.splitlines()
    assert told[0].startswith(f"anymetal cpu posing as Apple {name} (")
    assert told[1].endswith(architecture)
    families = [*range(1001, 1001 + apple), 2001, 2002, 3001, 3002, 3003, *metal]
    assert [int(word) for word in told[2].split()] == families
    assert told[3] == language


def test_an_unknown_chip_gives_no_device(program):
    done = program("chip", ANYMETAL_GPU="m2")
    assert (done.returncode, "'m2'; set it to m1, m3 or m5" in done.stderr) == (1, True)


def test_a_sound_program_passes_every_check(program):
    done = program("sound", "anymetal", "sanitize", "--strict", "--", MTL_DEBUG_LAYER="1")
    assert (done.returncode, done.stdout) == (0, "3")


def test_a_failure_that_the_program_never_reads_is_printed(program):
    assert "the program never asked why: assert" in program("failing").stderr
