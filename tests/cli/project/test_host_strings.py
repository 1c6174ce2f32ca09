"""MSL in the string literals of C++, Objective-C, Python, Rust and Swift."""

import random

import pytest

from cli.project.reports import errors, kernels, place_of, skipped

HEAD = "kernel void k(device float* x [[buffer(0)]])"
WHOLE = HEAD + " { x[0] = VALUE; }"

# `@K` is a whole kernel, and `@H` one without its body.
WHOLE_SOURCES = {
    "raw.cpp": 'char c = \'"\'; int n = 1\'000; auto s = R"msl(\n// )" \n@K\n)msl";',
    "lines.c": 'const char s[] = "#include <metal_stdlib>\\n" /* "x" */\n  "\\t@K\\n";',
    "spliced.cc": 'auto s = u8"@H { \\\n x[0] = VALUE; }";',
    "macro.h": '#define BODY "{ x[0] = VALUE; }"\n#define SOURCE "@H" \\\n  BODY\n"x";',
    "sum.cpp": 'std::string a = "#define N 1\\n";\n'
    'auto b = a + std::string("@H") + "{ x[N] = VALUE; }";',
    "host.mm": '[device newLibraryWithSource:@"@H\\n" @"{ x[0] = VALUE; }" options:nil error:&e];',
    "triple.py": '# it\'s "here\nlib = compile_shader("""\\\n  // é \\" \\d\n  @K\n""".strip())',
    "raw.py": "s = textwrap.dedent(r'''\n#define F(a) \\\n  a\n@H { x[F(0)] = VALUE; }''')",
    "adjacent.py": 's = ("@H"\n  \'{ x[0] = \\x31 + VALUE; }\')\n"oops"',
    "formatted.py": 'N = "0"\ndef f():\n    return f"@H {{ x[{N}] = VALUE; }}"',
    "later.py": 'def f():\n    return HEAD + "{ x[0] = VALUE; }"\nHEAD: str = "@H"',
    "raw.rs": '/* /* "x */ */ fn f<\'a>(c: &\'a u8) {}\nconst S: &\'static str = r##"// "#\n@K"##;',
    "plain.rs": 'let s = "@H {\\\n    x[\\u{30}] = VALUE;\n}".to_string();',
    "concat.rs": 'const S: &str = concat!("@H", "{ x[0] = VALUE; }",);',
    "format.rs": 'const N: &str = "0";\nlet s = format!("@H {{ x[{N}] = VALUE; }}");',
    "lines.swift": 'let s = """\n    // "quoted"\n    @K\n    """\n',
    "raw.swift": 'let n = "0"\nlet s = #"@H { /* \\(no) " */ x[\\#(n)] = VALUE; }"#',
}


def filled(text, value):
    return text.replace("@K", WHOLE).replace("@H", HEAD).replace("VALUE", value)


@pytest.mark.parametrize("name", WHOLE_SOURCES)
def test_a_whole_source_is_compiled_and_its_error_is_at_the_hosts_line(anymetal, project, name):
    project({name: filled(WHOLE_SOURCES[name], "1")})
    report = anymetal.json("check")
    assert (kernels(report), report["skipped"]) == (["k"], [])
    text = filled(WHOLE_SOURCES[name], "oops")
    project({name: text})
    place = place_of("oops", name, text)
    assert errors(anymetal.json("check", status=1)) == [place]
    message = anymetal(f"check {name}", status=1).stderr
    assert message.startswith("{}:{}:{}: error: ".format(*place))
    assert f"\n{place[1]:5} | " in message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_host_saved_on_windows(anymetal, project, encoding):
    text = filled(WHOLE_SOURCES["raw.py"], "oops")
    project({"a.py": text.replace("\n", "\r\n").encode(encoding)})
    assert errors(anymetal.json("check", status=1)) == [place_of("oops", "a.py", text)]


@pytest.mark.parametrize("seed", range(6))
def test_any_cut_into_literals_with_any_escapes(anymetal, project, seed):
    draw = random.Random(seed)
    before, after = filled('#define S "\\\\"\n@H {\n\tx[0] = VALUE;\n}', "oops").split("oops")

    def spelled(text):
        cuts = ["", "", "", '"\n  "', '" "']
        forms = ["\\{:03o}", "\\u{:04x}", "\\U{:08x}", "\\x{:02x}"]
        return "".join(
            draw.choice(cuts) + (draw.choice(forms).format(ord(c)) if c in '\\"\n\t =;' else c)
            for c in text
        )

    text = f'# metal_stdlib\ns = ("{spelled(before)}oops{spelled(after)}")'
    assert eval(text.split("s = ")[1]) == before + "oops" + after
    project({"a.py": text})
    assert errors(anymetal.json("check a.py", status=1)) == [place_of("oops", "a.py", text)]


PARTS = {
    "hole.py": 'def f(n):\n    return f"@H {{ x[{n["}"]}] = 1; }}"',
    "format.py": '\nS = "@H {{ x[{n}] = 1; }}"\ncompile(S.format(n=1))',
    "percent.py": '\ns = "@H { x[%d] = 1; }" % n',
    "template.py": '\ns = Template("@H { x[0] = $v; }")',
    "sum.py": '\ns = header(dtype) + "@K"',
    "extended.py": '\nBODY = "@K"\ncompile("".join([head, BODY]))',
    "prose.py": '\nprompt = "Please make this faster: @K"',
    "mlx.py": '\nk = mx.fast.metal_kernel(name="k", source="out[0] = 1;")',
    "stream.cpp": '\nout << "@H { x[0] = 1; }" "@H {" << body << "}";',
    "printf.c": '\nsnprintf(to, size, "@H { x[%d] = 1; }", n);',
    "macro.c": '\ncompile(PRELUDE "@K");',
    "conditional.c": '\nchar* s = "@H {"\n#if A\n"x[0] = 1;"\n#endif\n"}";',
    "format.m": '\nid s = [NSString stringWithFormat:@"@H { x[0] = %@; }", value];',
    "replace.rs": '\nlet s = "@K".replace("oops", "1");',
    "push.rs": '\ns.push_str("@K");',
    "hole.swift": '\nlet s = "@H { x[\\(f(")"))] = 1; }"',
    "jinja.py": '\nS = "@H { x[0] = {{ value }} + 1; }"',
    "shadowed.py": 'N = "0"\ndef f(N): return f"@H {{ x[{N}] = 1; }}"',
    "k.metal.in": "\n@K",
    "other.go": "\nconst s = `#include <metal_stdlib>`",
}


@pytest.mark.parametrize("name", PARTS)
def test_what_the_program_completes_is_listed(anymetal, project, name):
    project({name: filled(PARTS[name], "oops")})
    report = anymetal.json("check")
    assert (kernels(report), skipped(report)) == ([], [(name, 2)])


@pytest.mark.parametrize(
    "text",
    [
        's = "@H { x[0] = 1; "',
        's = "@H { x[0] = 1 }"\ncompile(head + s)',
        's = "kernel void k( {"',
        's = "@H x[0] = 1; }"',
        's = "kernal void k(device float* x [[buffer(0)]]) {}"',
        's = "kernel void k(device float* x { x[0] = 1; }"',
    ],
)
def test_a_slip_is_not_taken_for_a_part(anymetal, project, text):
    project({"a.py": filled(text, "")})
    assert errors(anymetal.json("check", status=1))


HARMLESS = {
    "size.cpp": 'auto S = "@K"; make(S.data(), S.size()); std::cout << "is " << S;',
    "braces.cpp": 'std::string s{"@K"};',
    "cases.cpp": 'Case all[] = {{"k", R"(@K)"}};',
    "print.c": 'const char* S = "@K"; printf("%s", S); if (S == 0) {}',
    "bytes.rs": 'let s = "@K"; make(s.as_bytes(), s.len());',
    "list.py": 'KERNELS = ["@K"]',
    "asked.py": 'S = "@K"\nassert S != "" and S in cache and S.count("x")',
    "log.py": 'S = "@K"\nlog("compiling: " + S)',
    "parameter.py": 'src = "@K"\ndef helper(src):\n    return src.replace("a", "b")',
    "both.py": 'S = "@K"\nf.write(S)\ncompile_shader(S)',
    "attributes.py": 's = "[[kernel, max_total_threads_per_threadgroup(64)]] void k() { VALUE; }"',
    "fragment.py": 's = "fragment float4 f(float4 p [[position]]) { return VALUE; }"',
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_use_excuses_no_error(anymetal, project, name):
    text = filled(HARMLESS[name], "oops")
    project({name: text})
    assert errors(anymetal.json("check", status=1)) == [place_of("oops", name, text)]


def test_skips_can_be_errors_and_strings_can_be_excluded(anymetal, project):
    text = 'A = "@K"\nf(f"@H {{ {body} }}")\nB = "@H {}"\nB += more'
    project({"a.py": filled(text, "oops"), "anymetal.toml": 'exclude = ["a.py:A"]'})
    report = anymetal.json("check")
    assert (kernels(report), skipped(report)) == (["k"], [("a.py", 2), ("a.py", 3)])
    assert [at[1] for at in errors(anymetal.json("check --no-skips", status=1))] == [2, 3]
    project({"anymetal.toml": 'exclude = ["a.py:A", "a.py:2"]'})
    assert skipped(anymetal.json("check")) == [("a.py", 3)]


def test_a_named_file_never_passes_unread(anymetal, project):
    both = 'auto s = "@H {}";\n@K'
    project(
        {"typo.cpp": "kernl void k() {}", "a.js": "x", "a.py": "", "both.h": filled(both, "oops")}
    )
    assert len(anymetal.json("check typo.cpp a.js a.py both.h", status=1)["errors"]) == 4


def test_a_string_that_doubles_on_each_line(anymetal, project):
    project({"a.py": 's = " "\n' + "s = s + s\n" * 60 + filled('t = s + "@K"', "1")})
    assert skipped(anymetal.json("check")) == [("a.py", 62)]


def test_other_strings_are_left_alone(anymetal, project):
    files = {
        "doc.py": 'def f():\n    """@K"""\n    assert "kernel void k(" in text\n# "@K"',
        "opencl.c": 'auto s = "kernel void k(global float* x) { x[get_global_id(0)] = 1; }";',
        "include.rs": 'let lines = ["#include <metal_stdlib>", "using namespace metal;"];',
        "lists.py": 's = "f(rows [[texture, buffer]])"',
        "k.metal": "",
    }
    project({name: filled(text, "oops") for name, text in files.items()})
    report = anymetal.json("check")
    assert ([file["file"] for file in report["files"]], report["skipped"]) == (["k.metal"], [])


@pytest.mark.parametrize("suffix", ["cpp", "py", "rs", "swift"])
def test_a_file_that_breaks_off_anywhere(anymetal, project, suffix):
    text = "".join(text for name, text in WHOLE_SOURCES.items() if name.endswith(suffix))
    start = "// kernel void\n"
    project({f"{end}.{suffix}": start + text[:end] for end in range(len(text))})
    project({f"deep.{suffix}": start + "x = " + "(" * 20000 + '"a"', "k.metal": ""})
    assert anymetal.json("check")["ok"]
