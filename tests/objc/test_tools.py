"""The stand-ins for a Mac's compilers, run as a Makefile runs them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a Mac has its own compilers")

COMPILERS = ["clang", "clang++", "cc", "c++", "gcc", "g++"]
ANSWER = "extern int base;\nint answer(void) { return base + 2; }\nint base = 40;\n"
CALLER = "int answer(void);\nint main(void) { return answer(); }\n"


def config(flag):
    return Path(subprocess.check_output(["anymetal", "config", flag], text=True).strip())


@pytest.fixture(scope="module")
def tools():
    return config("--tools-dir")


@pytest.fixture
def shell(tmp_path, tools):
    def run(command, status=0, path=os.environ["PATH"], **files):
        for name, text in files.items():
            (tmp_path / ".".join(name.rsplit("_", 1))).write_text(text)
        result = subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{tools}:{path}"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def echoes(tmp_path):
    """Makes a folder of compilers that only print how they were run."""

    def make(*names):
        folder = tmp_path / "compilers"
        folder.mkdir()
        for name in names:
            (folder / name).write_text(f'#!/bin/sh\nprintf "%s\\n" {name} "$@"\n')
            (folder / name).chmod(0o755)
        return folder

    return make


@pytest.mark.parametrize("name", COMPILERS)
def test_plain_commands_reach_the_compiler_of_that_name_as_they_are(shell, echoes, name):
    folder = echoes(*COMPILERS)
    for flags in [
        "--version",
        "-c a.c -o odd.m -MF b.mm -fblocks -isysroot /opt/arm",
        "a.cpp -stdlib=libc++ -lc++ -Wl,-rpath,/x,--gc-sections -ldispatch --target=wasm32",
    ]:
        assert shell(f"{name} {flags}", path=folder).stdout.split() == [name, *flags.split()]


def test_only_objective_c_needs_clang(shell, echoes):
    folder = echoes("gcc", "g++")
    assert shell("c++ a.o -framework Metal", path=folder).stdout.split()[0] == "g++"
    assert "needs Clang" in shell("cc -c a.m", status=1, path=folder).stderr
    assert "no clang++ on the PATH" in shell("clang++ -c a.cpp", status=1, path=folder).stderr


def test_the_newest_clang_is_found_past_links_to_the_stand_in(shell, echoes, tools):
    folder = echoes("cc", "clang-14", "clang-19")
    (folder / "clang").symlink_to(tools / "clang")
    for command in ["clang -c a.c", "cc -x objective-c -c a.c", "xcrun clang -c a.c"]:
        assert shell(command, path=folder).stdout.split()[0] == "clang-19"


def test_a_wrapper_that_looks_for_the_next_compiler_does_not_come_back(shell, echoes, tmp_path):
    wrapper = tmp_path / "cache" / "clang"
    wrapper.parent.mkdir()
    wrapper.write_text('#!/bin/sh\nPATH=${PATH#*cache:} exec clang "$@"\n')
    wrapper.chmod(0o755)
    path = f"{wrapper.parent}:{config('--tools-dir')}:{echoes('clang')}"
    assert shell("clang -c a.c", path=path).stdout.split() == ["clang", "-c", "a.c"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-framework WebKit", "WebKit framework"),
        ("-Wl,-weak_framework,MetalFX", "MetalFX framework"),
        ("-Xlinker -framework -Xlinker Accelerate", "Accelerate framework"),
        ("-sectcreate __DATA __lib a.metallib", "-sectcreate"),
        ("-Wl,-exported_symbols_list,names", "-exported_symbols_list"),
        ("-framework", "-framework lacks a value"),
    ],
)
def test_what_has_no_stand_in_is_refused_by_name(shell, flags, cause):
    assert cause in shell(f"clang a.o {flags}", status=1).stderr


@pytest.mark.parametrize("compiler", ["clang", "cc"])
def test_a_dynamic_library_is_found_after_its_folder_moves(shell, tmp_path, compiler):
    mac = "-arch arm64 -mmacosx-version-min=13.0 -isysroot $(xcrun --show-sdk-path) -Werror"
    shell(
        f"mkdir -p app/lib && {compiler} {mac} -c answer.c &&"
        f" {compiler} {mac} -dynamiclib answer.o -o app/lib/libanswer.dylib"
        " -install_name @rpath/libanswer.dylib -current_version 1.2 -Wl,-undefined,error &&"
        f" {compiler} {mac} caller.c -Lapp/lib -lanswer -o app/run -lobjc -lc++"
        " -Wl,-dead_strip -Wl,-rpath -Wl,@executable_path/lib && mv app moved",
        answer_c=ANSWER,
        caller_c=CALLER,
    )
    shell("moved/run", status=42)
    assert "anymetal-" not in shell("readelf -d moved/run | grep NEEDED").stdout


@pytest.mark.parametrize("flags", ["-Wl,-force_load,libside.a", "-all_load -L. -lside libside.a"])
def test_whole_archives_are_loaded(shell, flags):
    side = "extern int seen;\n__attribute__((constructor)) static void f(void) { seen = 7; }\n"
    main = "int seen;\nint main(void) { return seen; }\n"
    shell(f"cc -c side.c && ar rc libside.a side.o && cc main.c {flags}", side_c=side, main_c=main)
    shell("./a.out", status=7)


@pytest.mark.parametrize("compiler", ["clang", "cc"])
def test_a_file_is_embedded_by_mach_o_assembly(shell, compiler):
    assembly = (
        '.section __DATA,__shaders\n.align 4\n.globl _text\n_text:\n.incbin "text.txt"\n'
        ".globl _text_end\n_text_end:\n.subsections_via_symbols\n"
    )
    main = (
        "#include <stdio.h>\nextern const char text[], text_end[];\n"
        'int main(void) { printf("%.*s %d", (int)(text_end - text), text,'
        " (int)((size_t)text % 16)); }"
    )
    files = {"embed_s": assembly, "main_c": main, "text_txt": "kernel void k() {}"}
    shell(f"{compiler} -c embed.s && {compiler} main.c embed.o -Wl,--fatal-warnings", **files)
    assert shell("./a.out").stdout == "kernel void k() {} 0"
    assert shell(f"{compiler} embed.s main.c && ./a.out").stdout == "kernel void k() {} 0"
    assert "bad.s:2" in shell(f"{compiler} -c bad.s", 1, bad_s=".section __A,__b\n.odd\n").stderr


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_every_version_of_macos_is_available(shell, compiler):
    main = "int main() { if (__builtin_available(macOS 26.2, iOS 18, *)) return 7; }"
    shell(f"{compiler} -Wall -Werror main.cpp -framework Metal && ./a.out", status=7, main_cpp=main)


def test_the_users_headers_come_before_ours(shell, tmp_path):
    (tmp_path / "own" / "mach").mkdir(parents=True)
    (tmp_path / "own" / "mach" / "vm_page_size.h").write_text("enum { vm_page_size = 3 * 4096 };")
    main = "#include <mach/vm_page_size.h>\nint main(void) { return vm_page_size / 4096; }\n"
    shell("xcrun clang main.c && ./a.out", status=4, main_c=main)
    shell("xcrun clang -isystem own main.c && ./a.out", status=3)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_linkers_find_our_libraries_by_their_names_on_a_mac(shell, linker):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"needs {linker}")
    main = (
        "#include <sys/sysctl.h>\nint main(void) { long page = 0; size_t size = sizeof page;\n"
        '  sysctlbyname("hw.pagesize", &page, &size, 0, 0); return page / 4096; }\n'
    )
    shell(
        f"xcrun cc -c main.c && cc -fuse-ld={linker} main.o -L{config('--frameworks-dir')}"
        f" -lFoundation -lMetal -Wl,-rpath,{config('--lib-dir')} && ./a.out",
        status=4,
        main_c=main,
    )


@pytest.mark.parametrize(
    "command",
    [
        "clang -framework Metal -framework Foundation -fobjc-arc host.m",
        "xcrun -sdk macosx clang++ -x objective-c++ -stdlib=libc++ host.m -lobjc",
        "cc -fobjc-arc -c host.m && cc -fobjc-arc host.o -weak_framework Metal -Wl,--gc-sections",
    ],
)
def test_a_host_runs_its_kernel(shell, command):
    host = (Path(__file__).parents[1] / "package" / "host.m").read_text()
    shell(f"{command} -Werror && ./a.out", host_m=host)


def test_frameworks_are_imported_as_modules(shell):
    main = "@import Metal;\nint main(void) { return MTLSizeMake(1, 2, 3).depth + @(4).intValue; }\n"
    shell("gcc -fmodules -fmodules-cache-path=cache main.m && ./a.out", status=7, main_m=main)


def test_categories_are_taken_from_archives(shell):
    head = "#import <Foundation/Foundation.h>\n@interface NSObject (A)\n- (int)answer;\n@end\n"
    shell(
        "clang -c side.m && ar rc libside.a side.o && clang main.m -L. -lside -Wl,-ObjC",
        side_m=head + "@implementation NSObject (A)\n- (int)answer { return 42; }\n@end\n",
        main_m=head + "int main(void) { return [[NSObject new] answer]; }\n",
    )
    shell("./a.out", status=42)
