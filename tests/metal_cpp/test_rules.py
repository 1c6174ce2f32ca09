"""Each mistake of a host beside its sound twin, through metal-cpp and Objective-C."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a Mac has its own Metal")

HERE = Path(__file__).parent
UNORDERED = "in an earlier pass, with no fence or event"

# What only `sanitize` sees.
FOUND = {
    "read-after-write": ("hazard", UNORDERED),
    "write-after-read": ("hazard", "'fill' writes an untracked resource that kernel 'twice' reads"),
    "two-command-buffers": ("hazard", "read through buffer 'x' in compute pass 'twice'"),
    "event": ("hazard", UNORDERED),
    "chain": ("hazard", UNORDERED),
    "queue-barrier": ("hazard", "that a blit writes"),
    "interleaved": ("hazard", "first at bytes 8 to 11"),
    "texture": ("hazard", "a blit reads an untracked resource that kernel 'paint' writes"),
    "attachment": ("hazard", "write in a render pass"),
    "aliased": ("hazard", UNORDERED),
    "placed": ("hazard", UNORDERED),
    "reused": ("hazard", UNORDERED),
    "set-tracks-nothing": ("hazard", "a residency set tracks nothing"),
    "not-used": ("residency", "reads the MTLBuffer 'weights' of 512 bytes through its address"),
    "used-to-read": ("residency", "declared for reading only"),
    "heap-not-used": ("residency", "a part of an unlabelled MTLHeap"),
    "texture-not-used": ("residency", "MTLTexture"),
    "set-not-committed": ("residency", "is not resident"),
    "residency-ended": ("residency", "is not resident"),
    "indirect-buffer": ("residency", "an indirect command names a buffer"),
}
DOUBTED = {
    "used-elsewhere": ("residency", "only another pass makes resident"),
    "null-buffer": ("validation", "may follow 'x', and the buffer at index 1 is null"),
    "own-fence": ("validation", "waits for a fence that it has updated"),
    "overlapping-copy": ("validation", "ranges that overlap"),
}
# What Metal's debug layer reports.
LAYERED = {
    "released-before-commit": ("lifetime", "of 512 bytes was deallocated before the commit"),
    "released-in-flight": ("lifetime", "is deallocated while a command buffer"),
    "released-pipeline": ("lifetime", "MTLComputePipelineState of kernel 'fill'"),
    "volatile-at-commit": ("lifetime", "volatile or empty at the commit"),
    "emptied-in-flight": ("lifetime", "is made volatile or empty while"),
    "bytes-to-writable": ("validation", "may write 'x', and is given read-only bytes"),
    "offset-at-end": ("validation", "512 bytes is bound at index 3 from offset 512"),
    "empty-dispatch": ("validation", "kernel 'fill' is dispatched with no threads"),
    "scalar-size": ("validation", "threadgroups of 8x8x1"),
    "broken-promise": ("validation", "promised a multiple of 32"),
    "unspecialised": ("validation", "has the function constant 'gain'"),
    "null-values": ("validation", "null for the constant values of 'scale'"),
    "indirect-pipeline": ("validation", "supportIndirectCommandBuffers"),
    "empty-fill": ("validation", "empty range"),
    "empty-copy": ("validation", "past the end"),
    "not-managed": ("validation", "not managed"),
    "private-contents": ("validation", "contents is called on a private buffer"),
    "private-without-copy": ("validation", "cannot be private"),
    "empty-buffer": ("validation", "cannot have 0 bytes"),
    "not-in-a-heap": ("validation", "makeAliasable"),
    "heap-tracking": ("validation", "cannot be tracked"),
    "heap-cache-mode": ("validation", "CPU cache mode"),
    "heap-alignment": ("validation", "alignment of 48"),
    "many-sets": ("validation", "limit of 32 residency sets"),
    "memoryless-in-set": ("validation", "is memoryless"),
}
# What crashes or hangs any Mac.
FATAL = {
    "over-released": ("lifetime", "after it was deallocated; release only what you have retained"),
    "released-argument": ("lifetime", "MTLBuffer is used after it was deallocated"),
    "released-and-pooled": ("lifetime", "NSString is released by its autorelease pool after"),
    "drained": ("lifetime", "MTLCommandBuffer is used after it was deallocated by the draining"),
    "own-class": ("lifetime", "Model is sent 'setLayers:' after it was deallocated by the drain"),
    "queue-full": ("validation", "its limit of 2 command buffers"),
}
EXPECTED = FOUND | DOUBTED | LAYERED | FATAL
SOURCES = {"cpp": sorted(HERE.glob("mistakes/*.cpp")), "objc": [HERE / "mistakes/main.m"]}


def cases(names):
    texts = {face: "".join(map(Path.read_text, sources)) for face, sources in SOURCES.items()}
    return [(face, name) for name in names for face in texts if f'"{name}"' in texts[face]]


def build(sources, program):
    tools = subprocess.check_output(["anymetal", "config", "--tools-dir"], text=True).strip()
    compiler = ["clang"] if sources[0].suffix == ".m" else ["clang++", "-std=c++17"]
    environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
    words = [*compiler, *sources, "-framework", "Metal", "-o", program]
    subprocess.run(words, env=environment, check=True)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    for face, sources in SOURCES.items():
        build(sources, folder / face)

    def run(face, *words, before=(), **variables):
        return subprocess.run(
            [*before, folder / face, *words],
            env=os.environ | {"ANYMETAL_DEVICE": "cpu"} | variables,
            capture_output=True,
            text=True,
            timeout=60,
        )

    return run


def sanitize(run, *words, **variables):
    done = run(*words, before=["anymetal", "sanitize", "--json", "--"], **variables)
    return json.loads(done.stdout)["findings"], done


def test_every_case_has_a_program():
    assert {name for _, name in cases(EXPECTED)} == set(EXPECTED)


@pytest.mark.parametrize(("face", "name"), cases(EXPECTED))
def test_a_sound_twin_passes_every_check(run, face, name):
    findings, done = sanitize(run, face, name, "sound", MTL_DEBUG_LAYER="1")
    assert (findings, done.returncode, done.stderr.strip()) == ([], 0, "ran")


@pytest.mark.parametrize(("face", "name"), cases(EXPECTED))
def test_a_mistake_is_one_finding(run, face, name):
    kind, words = EXPECTED[name]
    [finding], done = sanitize(run, face, name, "faulty")
    severity = "warning" if name in DOUBTED else "error"
    assert (finding["kind"], finding["severity"]) == (kind, severity)
    assert words in finding["message"]
    assert done.returncode == (severity == "error")
    assert ("ran" in done.stderr.splitlines()) == (name not in FATAL)


@pytest.mark.parametrize(("face", "name"), cases(LAYERED))
def test_the_debug_layer_stops_what_otherwise_runs(run, face, name):
    assert run(face, name, "faulty").stdout == "ran\n"
    layered = run(face, name, "faulty", MTL_DEBUG_LAYER="1")
    assert (layered.returncode, LAYERED[name][1] in layered.stderr) == (-signal.SIGABRT, True)


@pytest.mark.parametrize(("face", "name"), cases(sorted(FATAL.keys() - {"queue-full"})))
def test_what_crashes_a_mac_stops_any_program(run, face, name):
    done = run(face, name, "faulty")
    assert (done.returncode, FATAL[name][1] in done.stderr) == (-signal.SIGABRT, True)


def test_the_debug_layer_can_print_and_go_on(run):
    variables = {"MTL_DEBUG_LAYER": "1", "MTL_DEBUG_LAYER_ERROR_MODE": "nslog"}
    done = run("cpp", "released-in-flight", "faulty", **variables)
    assert (done.stdout, "error: lifetime: " in done.stderr) == ("ran\n", True)


@pytest.mark.parametrize("name", ["read-after-write", "not-used", "released-before-commit"])
def test_the_bare_device_fails_the_command_buffer(run, name):
    assert run("cpp", name, "faulty", ANYMETAL_DEVICE="sanitize").stdout == "failed\n"
    assert run("cpp", name, "faulty").stdout == "ran\n"


def test_a_quoted_include_lies_beside_the_program(tmp_path):
    source = tmp_path / "main.m"
    source.write_text(
        "#import <Metal/Metal.h>\nint main(void) { return ![MTLCreateSystemDefaultDevice() "
        'newLibraryWithSource:@"# include \\"shared.h\\"" options:nil error:nil]; }'
    )
    build([source], tmp_path / "main")
    working = tmp_path / "working"
    working.mkdir()
    for place, status in [(working, 1), (tmp_path, 0)]:
        (place / "shared.h").write_text("kernel void k() {}")
        done = subprocess.run([tmp_path / "main"], cwd=working, capture_output=True, timeout=60)
        assert done.returncode == status
