"""What a module of AIR says of its interface, and what its operations mean."""

import numpy as np
import pytest

import anymetal as am
from frontend.air.writer import Function, buffer, metallib, module, thread_input

BOOL, INT = 53, 29  # MTLDataType.


def apply(load, declaration, result, operands, rng=None, flags=""):
    """Calls an operation in each thread. `operands` are (LLVM type, array) or constant text."""
    returned, name = declaration.split(" @")
    loads, passed, types, arrays = "", [], [], []
    for operand in operands:
        if isinstance(operand, str):
            passed.append(operand)
            types.append(operand.rsplit(" ", 1)[0])
            continue
        type_, n = operand[0], len(arrays)
        arrays.append(operand[1].view(np.uint8))
        loads += f"%p{n} = getelementptr {type_}, ptr addrspace(1) %b{n}, i32 %i\n"
        loads += f"%x{n} = load {type_}, ptr addrspace(1) %p{n}\n"
        passed.append(f"{type_} %x{n}")
        types.append(type_)
    buffers = "".join(f"ptr addrspace(1) %b{n}, " for n in range(len(arrays)))
    code = f"""
      define void @k({buffers}ptr addrspace(1) %out, i32 %i) {{
        {loads}
        %r = call {flags} {returned} @{name}({", ".join(passed)})
        %to = getelementptr {returned}, ptr addrspace(1) %out, i32 %i
        store {returned} %r, ptr addrspace(1) %to
        ret void
      }}
      declare {returned} @{name}({", ".join(types)})"""
    arguments = [buffer(f"b{n}", n, "uchar") for n in range(len(arrays) + 1)]
    kernel = load(code, [*arguments, thread_input()]).kernel("k")
    kernel.run([*arrays, result.view(np.uint8)], grid=len(result), threadgroup=32)
    return result


def test_signs_come_from_the_name(load, rng):
    a, b = rng.integers(-(2**15), 2**15, (2, 45, 4)).astype(np.int16)
    for sign, view in (("s", np.int16), ("u", np.uint16)):
        operands = [("<4 x i16>", a), ("<4 x i16>", b)]
        x, y = a.view(view).astype(np.int64), b.view(view).astype(np.int64)
        for name, want in {
            "max": np.maximum(x, y),
            "mul_hi": x * y >> 16,
            "abs_diff": abs(x - y),
        }.items():
            got = apply(load, f"<4 x i16> @air.{name}.{sign}.v4i16", np.zeros_like(a), operands)
            np.testing.assert_array_equal(got, want.astype(np.int16))


def test_conversions_have_two_signs_and_saturate(load):
    x = np.array([-3.7, 3.7, 300, -300, np.nan], np.float32)
    got = apply(load, "i8 @air.convert.u.i8.f.f32", np.ones(5, np.uint8), [("float", x)])
    assert got.tolist() == [0, 3, 255, 0, 0]
    bits = np.array([200, 5], np.uint8)
    for sign, want in (("s", [-56, 5]), ("u", [200, 5])):
        declaration = f"half @air.convert.f.f16.{sign}.i8"
        assert apply(load, declaration, np.ones(2, np.float16), [("i8", bits)]).tolist() == want


@pytest.mark.parametrize(("name", "flags"), [("exp", ""), ("fast_exp", "fast")])
def test_math_in_both_modes(load, rng, name, flags):
    x = rng.uniform(-9, 9, (37, 2)).astype(np.float32)
    declaration = f"<2 x float> @air.{name}.v2f32"
    got = apply(load, declaration, np.zeros_like(x), [("<2 x float>", x)], flags=flags)
    np.testing.assert_allclose(got, np.exp(x.astype(np.float64)), 3e-6)


def test_fast_math_still_sees_infinity(load):
    code = """
      define void @k(ptr addrspace(1) %x) {
        %a = load float, ptr addrspace(1) %x
        %b = fmul fast float %a, 2.0
        %c = fcmp fast oeq float %b, 0x7FF0000000000000
        %d = select fast i1 %c, float 1.0, float 2.0
        store float %d, ptr addrspace(1) %x
        ret void
      }"""
    x = np.array([np.inf], np.float32)
    load(code, [buffer("x", 0)]).kernel("k").run([x], grid=1, threadgroup=1)
    assert x[0] == 1


def test_operations_across_lanes(load, rng):
    x = rng.integers(1, 99, 64).astype(np.int32)
    lanes = x.reshape(2, 32)
    for declaration, operands, want in [
        ("i32 @air.simd_prefix_inclusive_sum.s.i32", [], lanes.cumsum(1)),
        ("i32 @air.simd_shuffle_xor.u.i32", ["i16 5"], lanes[:, np.arange(32) ^ 5]),
        ("i32 @air.quad_max.s.i32", [], x.reshape(-1, 4).max(1).repeat(4)),
        ("i32 @air.clz.i32", ["i1 false"], 31 - np.log2(x).astype(int)),
    ]:
        got = apply(load, declaration, np.zeros_like(x), [("i32", x), *operands])
        np.testing.assert_array_equal(got, want.ravel())
    votes = apply(load, "i64 @air.simd_ballot.i64", np.zeros(37, np.uint64), ["i1 true"])
    assert votes.tolist() == [2**32 - 1] * 32 + [2**5 - 1] * 5


@pytest.mark.parametrize("ending", ["", ", i1 true", ", i32 0, i1 true"], ids=["1.8", "2.0", "2.9"])
def test_atomics_of_each_version(load, rng, ending):
    types = "".join(f", {part.split()[0]}" for part in ending.split(",")[1:])
    code = f"""
      define void @k(ptr addrspace(1) %x, ptr addrspace(1) %sums, i32 %i) {{
      entry:
        %expected = alloca i32
        %from = getelementptr i32, ptr addrspace(1) %x, i32 %i
        %v = load i32, ptr addrspace(1) %from
        call i32 @air.atomic.global.min.s.i32(ptr addrspace(1) %sums, i32 %v, i32 0, i32 2{ending})
        %total = getelementptr i32, ptr addrspace(1) %sums, i32 1
        br label %again
      again:
        %old = phi i32 [0, %entry], [%seen, %again]
        store i32 %old, ptr %expected
        %new = add i32 %old, %v
        %seen = call i32 @air.atomic.global.cmpxchg.weak.i32(
            ptr addrspace(1) %total, ptr %expected, i32 %new, i32 0, i32 0, i32 2{ending})
        %same = icmp eq i32 %seen, %old
        br i1 %same, label %done, label %again
      done:
        ret void
      }}
      declare i32 @air.atomic.global.min.s.i32(ptr addrspace(1), i32, i32, i32{types})
      declare i32 @air.atomic.global.cmpxchg.weak.i32(
          ptr addrspace(1), ptr, i32, i32, i32, i32{types})"""
    x, sums = rng.integers(-99, 99, 75).astype(np.int32), np.array([0, 7], np.int32)
    arguments = [buffer("x", 0, "int"), buffer("sums", 1, "int"), thread_input()]
    load(code, arguments).kernel("k").run([x, sums], grid=75, threadgroup=32)
    assert sums.tolist() == [x.min(), 7 + x.sum()]


def place(version, stride, column, row, transposes):
    def pair(x, y):
        return f"<2 x i64> <i64 {x}, i64 {y}>"

    if version == "2.7":
        return f"i64 {stride}, {pair(column, row)}, i1 {str(transposes).lower()}"
    order = slice(None, None, -1 if transposes else 1)
    return ", ".join(pair(*both[order]) for both in [(stride, 8), (1, stride), (column, row)])


@pytest.mark.parametrize("version", ["2.7", "2.8"])
def test_matrices_through_a_loop_and_a_variable(load, rng, version):
    types = "i64, <2 x i64>, i1" if version == "2.7" else "<2 x i64>, <2 x i64>, <2 x i64>"
    matrix, air = "<64 x float>", "@air.simdgroup_matrix_8x8"
    code = f"""
      define void @k(ptr addrspace(1) %x, ptr addrspace(1) %y) {{
      entry:
        %slot = alloca {matrix}, align 256
        %a = call {matrix} {air}_load.v64f32.p1f32(
            ptr addrspace(1) %x, {place(version, 13, 2, 1, False)})
        %b = call {matrix} {air}_load.v64f32.p1f32(
            ptr addrspace(1) %x, {place(version, 13, 5, 3, True)})
        %one = call {matrix} {air}_init_diag.v64f32.f32(float 1.0)
        br label %loop
      loop:
        %n = phi i32 [0, %entry], [%next, %loop]
        %sum = phi {matrix} [%one, %entry], [%more, %loop]
        %more = call {matrix} {air}_multiply_accumulate.v64f32.v64f32.v64f32.v64f32(
            {matrix} %a, {matrix} %b, {matrix} %sum)
        %next = add i32 %n, 1
        %again = icmp ult i32 %next, 3
        br i1 %again, label %loop, label %done
      done:
        store {matrix} %more, ptr %slot
        %kept = load {matrix}, ptr %slot
        %second = extractelement {matrix} %kept, i32 1
        %negated = fneg float %second
        %result = insertelement {matrix} %kept, float %negated, i32 1
        call void {air}_store.v64f32.p1f32(
            {matrix} %result, ptr addrspace(1) %y, {place(version, 8, 0, 0, False)})
        ret void
      }}
      declare {matrix} {air}_load.v64f32.p1f32(ptr addrspace(1), {types})
      declare void {air}_store.v64f32.p1f32({matrix}, ptr addrspace(1), {types})
      declare {matrix} {air}_init_diag.v64f32.f32(float)
      declare {matrix} {air}_multiply_accumulate.v64f32.v64f32.v64f32.v64f32(
          {matrix}, {matrix}, {matrix})"""
    x, y = rng.integers(-9, 9, (11, 13)).astype(np.float32), np.zeros((8, 8), np.float32)
    load(code, [buffer("x", 0), buffer("y", 1)]).kernel("k").run([x, y], grid=32, threadgroup=32)
    want = np.eye(8) + 3 * x[1:9, 2:10] @ x[3:11, 5:13].T
    np.testing.assert_array_equal(y, want * np.tile([1, -1], 4))


def test_a_struct_passed_by_value_is_the_callees_own(load):
    code = """
      define internal void @spoil(ptr byval(i32) %p) noinline { store i32 9, ptr %p  ret void }
      define void @k(ptr addrspace(1) %x) {
        %v = alloca i32
        store i32 5, ptr %v
        call void @spoil(ptr byval(i32) %v)
        %after = load i32, ptr %v
        store i32 %after, ptr addrspace(1) %x
        ret void
      }"""
    x = np.zeros(1, np.int32)
    load(code, [buffer("x", 0, "int")]).kernel("k").run([x], grid=1, threadgroup=1)
    assert x[0] == 5


def test_struct_arguments_are_packed_by_their_members_names(load):
    members = """!{i32 0, i32 4, i32 0, !"Mode", !"mode",
        !"air.struct_type_info", !{i32 0, i32 2, i32 3, !"short", !"__elems"},
        i32 4, i32 6, i32 0, !"metal::array", !"steps",
        i32 16, i32 8, i32 2, !"float2", !"points"}"""
    more = f'!"air.buffer_size", i32 32, !"air.struct_type_info", {members}, '
    code = """
      define void @k(ptr addrspace(2) %p, ptr addrspace(1) %out, <2 x i16> %at) {
        call void @llvm.memcpy.p1.p2.i64(ptr addrspace(1) %out, ptr addrspace(2) %p, i64 32, i1 0)
        ret void
      }"""
    arguments = [
        buffer("p", 3, "Params", space=2, access="read", size=32, more=more),
        buffer("out", 1, "uchar"),
        thread_input(type_="ushort2"),
    ]
    kernel = load(code, arguments).kernel("k")
    described = [
        (p.name, p.index, p.is_reference, p.is_writable) for p in kernel.signature.parameters
    ]
    assert described == [("p", 3, True, False), ("out", 1, False, True)]
    out = np.zeros(32, np.uint8)
    value = {"mode": 2, "steps": [3, -4, 5], "points": [[1, 2], [3, 4]]}
    kernel.run({"p": value, "out": out}, grid=1, threadgroup=1)
    assert out[:10].view(np.int16).tolist() == [2, 0, 3, -4, 5]
    assert out[16:].view(np.float32).tolist() == [1, 2, 3, 4]


def with_constants(name, first="step"):
    """`out[0] = biased ? bias[0] + 2 * step : 7`, and whether `step` is defined in `out[1]`."""
    code = f"""
      @step.init = internal addrspace(2) externally_initialized constant i32 undef
      @biased.init = internal addrspace(2) externally_initialized constant i8 undef
      @twice = internal addrspace(2) global i32 undef
      @has_step = internal addrspace(2) global i32 undef
      @present = internal addrspace(2) global i8 0
      @llvm.global_ctors = appending global [1 x {{i32, ptr, ptr}}]
          [{{i32, ptr, ptr}} {{i32 65535, ptr @_GLOBAL__sub_I, ptr null}}]
      define internal void @_GLOBAL__sub_I() section "air.static_init" {{
        %step = load i32, ptr addrspace(2) @step.init
        %twice = shl i32 %step, 1
        store i32 %twice, ptr addrspace(2) @twice
        %biased = load i8, ptr addrspace(2) @biased.init
        %present = call i8 @air.normalize_function_constant_predicate.i8(i8 %biased)
        store i8 %present, ptr addrspace(2) @present
        %has = call i1 @air.is_function_constant_defined(ptr addrspace(2) @step.init)
        %wide = zext i1 %has to i32
        store i32 %wide, ptr addrspace(2) @has_step
        ret void
      }}
      define void @{name}(ptr addrspace(1) %out, ptr addrspace(1) %bias) {{
      entry:
        %on = load i8, ptr addrspace(2) @present
        %is_on = icmp ne i8 %on, 0
        br i1 %is_on, label %add, label %done
      add:
        %b = load i32, ptr addrspace(1) %bias
        %t = load i32, ptr addrspace(2) @twice
        %sum = add i32 %b, %t
        br label %done
      done:
        %value = phi i32 [7, %entry], [%sum, %add]
        store i32 %value, ptr addrspace(1) %out
        %second = getelementptr i32, ptr addrspace(1) %out, i32 1
        %has = load i32, ptr addrspace(2) @has_step
        store i32 %has, ptr addrspace(1) %second
        ret void
      }}
      declare i8 @air.normalize_function_constant_predicate.i8(i8)
      declare i1 @air.is_function_constant_defined(ptr addrspace(2))
      !air.function_constants = !{{!0, !1}}
      !0 = !{{ptr addrspace(2) @step.init, !"int", !"step", i32 {int(first != "step")}, i1 true}}
      !1 = !{{ptr addrspace(2) @biased.init, !"bool", !"biased",
             i32 {int(first == "step")}, i1 true}}"""
    optional = '!"air.function_constant", !{ptr addrspace(2) @present, !"bool", !"biased"}, '
    arguments = [buffer("out", 0, "int"), optional + buffer("bias", 1, "int")]
    constants = [("step", INT, int(first != "step")), ("biased", BOOL, int(first == "step"))]
    return Function(name, module(code, {name: arguments}), constants=constants)


def test_each_kernel_has_its_own_function_constants(device, saved):
    library = device.load(saved(metallib([with_constants("a"), with_constants("b", "biased")])))
    for name in "ab":
        out, bias = np.zeros(2, np.int32), np.array([100], np.int32)
        library.kernel(name, {"step": 21, "biased": True}).run([out, bias], grid=1, threadgroup=1)
        assert out.tolist() == [142, 1]
        library.kernel(name, {"biased": False}).run([out], grid=1, threadgroup=1)
        assert out.tolist() == [7, 0]
    with pytest.raises(am.CompileError, match="needs the function constant 'step' .index 1, int."):
        library.kernel("b", {"biased": True})
    assert len(library.program.check("a").parameters) == 2


@pytest.mark.parametrize("listed", [("step", 3, 0), ("step", 29, 5), ("stop", 29, 0)])
def test_an_index_that_misstates_a_function_constant_is_refused(device, saved, listed):
    function = with_constants("a")
    function.constants = [listed if each[0] == "step" else each for each in function.constants]
    with pytest.raises(am.CompileError, match="disagree on the function constant 'step'"):
        device.load(saved(metallib([function]))).kernel("a", {listed[0]: 21, "biased": True})


def test_without_lines_a_kernel_is_located_in_its_library(saved):
    path = saved(metallib([with_constants("a")]))
    assert am.Program.load(path).check("a").location.file == str(path)


LOOP_WITH_TWO_WAYS_IN = """
  %c = load i1, ptr addrspace(1) %x
  br i1 %c, label %a, label %b
a:
  %d = load volatile i1, ptr addrspace(1) %x
  br i1 %d, label %b, label %end
b:
  br label %a
end:"""


@pytest.mark.parametrize(
    ("body", "argument", "reason"),
    [
        ("call float @air.dfdx.f32(float 1.0)", None, "'dfdx' is only for a fragment function"),
        ("call float @air.convert.f.f32.f.f8e5m2(i8 1)", None, "'air.convert.f.f32.f.f8e5m2' is"),
        ("call void @elsewhere()", None, "'elsewhere' is declared but never defined"),
        ("store double 1.0, ptr addrspace(1) %x", None, "wider than 'float' is not supported"),
        (LOOP_WITH_TWO_WAYS_IN, None, "a loop with two ways in is not supported"),
        ("", '!"air.texture", !"air.arg_name", !"image"', r"'image' is a \[\[texture\]\], which"),
    ],
)
def test_what_is_missing_refuses_that_function_alone(saved, body, argument, reason):
    code = f"""
      define void @bad(ptr addrspace(1) %x) {{ {body}
        ret void }}
      define void @good() {{ ret void }}
      declare float @air.dfdx.f32(float)
      declare float @air.convert.f.f32.f.f8e5m2(i8)
      declare void @elsewhere()"""
    bitcode = module(code, {"bad": [argument or buffer("x", 0)], "good": []})
    program = am.Program.load(saved(bitcode, ".air"))
    with pytest.raises(am.CompileError, match=f"in 'bad': .*{reason}"):
        program.check("bad")
    assert program.check("good", device="cpu").parameters == []


def test_a_vector_may_be_filled_one_component_at_a_time(load):
    code = """
      define void @k(ptr addrspace(1) %x) {
      entry:
        %slot = alloca <2 x float>
        %unwritten = load <2 x float>, ptr %slot
        br label %loop
      loop:
        %n = phi i32 [0, %entry], [1, %loop]
        %before = phi <2 x float> [%unwritten, %entry], [%after, %loop]
        %after = insertelement <2 x float> %before, float 3.0, i32 %n
        %again = icmp eq i32 %n, 0
        br i1 %again, label %loop, label %done
      done:
        store <2 x float> %after, ptr addrspace(1) %x
        ret void
      }"""
    x = np.zeros(2, np.float32)
    load(code, [buffer("x", 0)]).kernel("k").run([x], grid=1, threadgroup=1)
    assert x.tolist() == [3, 3]


WITH_LINES = """
  define void @k(ptr addrspace(1) %x) !dbg !2 {
    %far = getelementptr float, ptr addrspace(1) %x, i32 FAR
    store float 1.0, ptr addrspace(1) %far, !dbg !DILocation(line: 12, column: 3, scope: !2)
    ret void
  }
  !llvm.dbg.cu = !{!0}
  !llvm.module.flags = !{!3}
  !0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !1,
                               emissionKind: LineTablesOnly)
  !1 = !DIFile(filename: "/app/k.metal", directory: "/app")
  !2 = distinct !DISubprogram(name: "k", file: !1, line: 10, unit: !0, spFlags: DISPFlagDefinition)
  !3 = !{i32 2, !"Debug Info Version", i32 3}"""


def findings_of(saved, far, **function):
    bitcode = module(WITH_LINES.replace("FAR", str(far)), {"k": [buffer("x", 0)]})
    library = am.Device("sanitize").load(saved(metallib([Function("k", bitcode, **function)])))
    try:
        return library.kernel("k").run([np.zeros(4, np.float32)], grid=1, threadgroup=1).findings
    except am.Error as error:
        return error.findings


def test_findings_have_the_librarys_lines(saved):
    [finding] = findings_of(saved, 4)
    assert (finding.kind, finding.locations[0].file, finding.locations[0].line) == (
        "out-of-bounds",
        "/app/k.metal",
        12,
    )


@pytest.mark.parametrize(("filled", "kinds"), [(4, []), (3, ["uninitialized"])])
def test_sanitize_follows_each_element_of_a_vector(saved, filled, kinds):
    code = f"""
        define void @k(ptr addrspace(1) %x) {{
        entry:
          %variable = alloca <4 x float>
          %unset = load <4 x float>, ptr %variable
          br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          %old = phi <4 x float> [%unset, %entry], [%new, %loop]
          %new = insertelement <4 x float> %old, float 1.0, i32 %i
          %next = add i32 %i, 1
          %more = icmp ult i32 %next, {filled}
          br i1 %more, label %loop, label %end
        end:
          %twice = fadd <4 x float> %new, %new
          store <4 x float> %twice, ptr addrspace(1) %x
          ret void
        }}"""
    library = am.Device("sanitize").load(saved(module(code, {"k": [buffer("x", 0)]}), ".air"))
    try:
        report = library.kernel("k").run([np.zeros(4, np.float32)], grid=1, threadgroup=1)
    except am.KernelFault as fault:
        report = fault
    assert [finding.kind for finding in report.findings] == kinds


def recorded(source):
    folder = "/app/" + "a_long_name/" * 12
    return {
        "metal-options.txt": f"metal -c -D USES=1 -I{folder} -ffast-math k.metal -o k.air\n",
        "metal-working-dir.txt": "/app\n",
        "/app/k.metal": source,
        folder + "value.h": "float value() { float unset; return unset; }\n",
    }


def test_sanitize_checks_the_recorded_source(saved):
    source = '#include "value.h"\nkernel void k(device float* x) { x[USES] = value(); }\n'
    [finding] = findings_of(saved, 1, files=recorded(source))
    assert finding.kind == "uninitialized"
    assert "'unset'" in finding.message


@pytest.mark.parametrize("source", ["not MSL", "kernel void k(device half* other) {}"])
def test_sanitize_checks_the_air_if_the_recorded_source_is_not_its_own(saved, source):
    [finding] = findings_of(saved, 4, files=recorded(source))
    assert finding.kind == "out-of-bounds"
