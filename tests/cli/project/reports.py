"""Small sources, and the parts of a report of `anymetal check --json`."""

METAL = "#include <metal_stdlib>\nusing namespace metal;\n"


def kernel(name="k", value="1"):
    return f"kernel void {name}(device float* x [[buffer(0)]]) {{ x[0] = {value}; }}\n"


def kernels(report):
    return sorted(one["name"] for file in report["files"] for one in file.get("kernels", []))


def places(entries):
    return [(at["file"], at["line"], at["column"]) for at in entries]


def errors(report):
    return places(one["locations"][0] for error in report["errors"] for one in error["findings"])


def skipped(report):
    return [(one["location"]["file"], one["location"]["line"]) for one in report["skipped"]]


def place_of(word, name, text):
    before = text[: text.index(word)]
    return name, before.count("\n") + 1, len(before.rsplit("\n", 1)[-1].encode()) + 1
