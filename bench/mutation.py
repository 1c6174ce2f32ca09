"""Removes one barrier or bounds guard at a time from a kernel, and asks the sanitizer about it.

Every site in a file is made to depend on one function constant, so the file is parsed once. Which
sites a launch reaches is learnt from the sanitizer itself: with the constant at -1, each site reads
past the end of a table at an offset that gives its number.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import anymetal as am

PRELUDE = """constant int mutant [[function_constant(9000)]];
constant char mutant_probe[1] = {};
#define MUTATED(n) (mutant < 0 ? mutant_probe[n - mutant] != 0 : mutant == n)
"""
SCHEDULES = range(1, 9)

BARRIER = re.compile(r"\b(?:threadgroup|simdgroup)_barrier\([^;]*\)(?=;)")
IF = re.compile(r"\bif \(")
# `guard ? element : padding`, and a second condition that ends a loop early.
CHOICE = re.compile(r"(?<==)\s+([^;=?{}]*[<>]=?[^;=?{}]*?)(?=\s+\?[^;:]*\[)")
LOOP = re.compile(r"for \([^;]*;[^;&]*&& ([^;]*);")
COMPARISON = re.compile(r"\s[<>]=?\s")
LEAVES = re.compile(r"\s*\{?\s*(return|continue|break);")


@dataclass(frozen=True)
class Site:
    place: str
    text: str
    is_barrier: bool


@dataclass
class Launch:
    kernel: str
    arguments: dict[str, Any]
    outputs: dict[str, Any]  # What each must hold afterwards.
    shape: dict[str, Any]
    constants: dict[str, Any] = field(default_factory=dict)
    tolerance: float = 1e-5  # Of the largest element.


def closing(text: str, start: int) -> int:
    """The index of the parenthesis that closes the one before `start`."""
    depth = 1
    for index in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[index], 0)
        if depth == 0:
            return index
    raise ValueError("unbalanced parentheses")


def candidates(text: str, sizes: str) -> Iterator[tuple[int, int, str]]:
    """Ranges of the text, each with a template for its switchable form."""
    for match in BARRIER.finditer(text):
        yield *match.span(), "(MUTATED({n}) ? void() : {0})"
    spans = [(match.end(), closing(text, match.end())) for match in IF.finditer(text)]
    spans += [match.span(1) for pattern in (CHOICE, LOOP) for match in pattern.finditer(text)]
    for start, end in spans:
        if COMPARISON.search(text, start, end) and re.search(sizes, text[start:end]):
            leaves = LEAVES.match(text, end + 1) or "<= 0" in text[start:end]
            yield start, end, " !MUTATED({n}) && ({0})" if leaves else " (MUTATED({n}) || ({0}))"


def instrument(text: str, name: str, sizes: str, sites: list[Site]) -> str:
    """Adds the file's sites to the list. A guard is a comparison that matches `sizes`."""
    text = re.sub(r"//.*", "", text)
    for start, end, form in sorted(candidates(text, sizes), reverse=True):
        original = text[start:end]
        place = f"{name}:{text.count(chr(10), 0, start) + 1}"
        text = text[:start] + form.format(original, n=len(sites)) + text[end:]
        sites.append(Site(place, " ".join(original.split()), "_barrier" in original))
    return text


def run(program: am.Program, launch: Launch, mutant: int, seed: int = 0) -> tuple[list[Any], bool]:
    """The findings, and whether the outputs are right."""
    device = am.Device("sanitize", schedule_seed=seed, time_limit=20)
    kernel = device.library(program).kernel(launch.kernel, launch.constants | {"mutant": mutant})
    outputs = {
        name: device.buffer(np.zeros(want.shape, want.dtype))
        for name, want in launch.outputs.items()
    }
    try:
        findings = kernel.run(launch.arguments | outputs, **launch.shape).findings
    except am.KernelFault as fault:
        findings = fault.findings
    return findings, all(
        np.abs(outputs[name].read() - np.float64(want)).max()
        <= launch.tolerance * np.abs(want).max()
        for name, want in launch.outputs.items()
    )


def kinds(findings: Sequence[Any], severity: str) -> list[str]:
    return sorted({finding.kind for finding in findings if finding.severity == severity})


def identity(finding: Any) -> tuple[str, str, frozenset[tuple[str, int]]]:
    return finding.kind, finding.severity, frozenset((at.file, at.line) for at in finding.locations)


def judge(program: am.Program, launch: Launch, mutant: int, known: Sequence[Any]) -> str:
    findings, is_right = run(program, launch, mutant)
    new = [finding for finding in findings if identity(finding) not in map(identity, known)]
    if kinds(new, "error"):
        return "error: " + ", ".join(kinds(new, "error"))
    if new:
        return "warning: " + ", ".join(kinds(new, "warning"))
    if is_right and all(run(program, launch, mutant, seed)[1] for seed in SCHEDULES):
        return "survives: same output"
    return "survives: OUTPUT CHANGES"


def study(cases: Sequence[tuple[am.Program, Launch]], sites: Sequence[Site]) -> None:
    """Prints a line for each mutant, and the totals."""
    verdicts: list[tuple[bool, str]] = []
    for program, launch in cases:
        known, is_right = run(program, launch, len(sites))
        if not is_right:
            raise SystemExit(f"{launch.kernel}: the unmodified kernel is wrong: {known}")
        print(
            f"{launch.kernel}: errors {kinds(known, 'error')}, warnings {kinds(known, 'warning')}"
        )
        for finding in known:
            print("  already:", finding.message.splitlines()[0])
        probes = "".join(finding.message for finding in run(program, launch, -1)[0])
        reached = {int(n) - 1 for n in re.findall(r"byte (\d+) of [^\n]*'mutant_probe'", probes)}
        for mutant in sorted(reached, reverse=True):
            site, verdict = sites[mutant], judge(program, launch, mutant, known)
            verdicts.append((site.is_barrier, verdict.split(":")[0]))
            print(f"  {site.place:<32} {site.text[:60]:<60} {verdict}")
    print("\n| Removed | Mutants | Errors | Warnings | Survivors |\n|---|--:|--:|--:|--:|")
    for name, is_barrier in (("Barrier", True), ("Bounds guard", False)):
        counts = [verdicts.count((is_barrier, word)) for word in ("error", "warning", "survives")]
        print(f"| {name} | {sum(counts)} | {' | '.join(map(str, counts))} |")
