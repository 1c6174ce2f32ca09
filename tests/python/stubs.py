"""Compares a .pyi file with the compiled module that it describes.

It compares names, kinds of member, and the names, order, kinds and defaults of parameters. It
compares a type only where the binding's is a number or one class: the binding takes many values as
any object, or as a string that the stub narrows.
"""

import ast
import enum
import inspect
import re
from inspect import Parameter, Signature

import numpy as np

from anymetal import rendering, textures
from anymetal._numpy import methods

# Methods whose binding only calls a function in Python.
IN_PYTHON = {
    "Device.texture": textures.make_texture,
    "Device.render_pipeline": rendering.RenderPipeline,
    "Device.encoded_draws": rendering.encoded_draws,
    "Device.render": rendering.render_now,
    "CommandBuffer.copy_texels": textures.copy_texels,
    "CommandBuffer.render": rendering.encode,
}

# What a class of the stub has from its base, which mypy checks.
INHERITED = {
    "Array": dir(methods.ArrayMethods),
    "DType": dir(methods.DTypeMethods),
    "Operator": dir(methods.OperatorMethods),
}

# A type checker knows these of every object and module, or has no use for them.
IMPLIED = {*dir(object), "__module__", "__name__", "__file__", "__package__", "__loader__"}
IMPLIED |= {"__spec__", "__copy__", "__deepcopy__", "__array_priority__", "__signature__"}

EMPTY = Parameter.empty
NAMED = {Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY}


def annotation_of(node):
    if node is None:
        return EMPTY
    text = re.sub(r"\w+\.", "", ast.unparse(node))
    return text.replace("_Bool", "bool").replace("_Operand", "Array | ArrayLike")


def signature_of(definition, default_of=ast.literal_eval):
    """Without `self`. An annotation is its text, less the names of modules."""
    given = definition.args
    defaults = dict(zip(reversed(given.posonlyargs + given.args), reversed(given.defaults)))
    defaults |= dict(zip(given.kwonlyargs, given.kw_defaults))
    kinds = {
        Parameter.POSITIONAL_ONLY: given.posonlyargs,
        Parameter.POSITIONAL_OR_KEYWORD: given.args,
        Parameter.VAR_POSITIONAL: [given.vararg],
        Parameter.KEYWORD_ONLY: given.kwonlyargs,
        Parameter.VAR_KEYWORD: [given.kwarg],
    }
    parameters = [
        Parameter(
            each.arg,
            kind,
            default=default_of(defaults[each]) if defaults.get(each) else EMPTY,
            annotation=annotation_of(each.annotation),
        )
        for kind, group in kinds.items()
        for each in group
        if each and each.arg != "self"
    ]
    return Signature(parameters, return_annotation=annotation_of(definition.returns))


def bound_signatures(title, function):
    """One for each overload."""
    if title in IN_PYTHON:
        _, *parameters = inspect.signature(IN_PYTHON[title]).parameters.values()
        return [Signature(parameters)]
    function = inspect.unwrap(function)  # As a fixture leaves `Library.kernel`.
    if inspect.isfunction(function):  # `inspectable` has wrapped it.
        function = inspect.getclosurevars(function).nonlocals["function"]

    def parsed(text, _, defaults):
        # nanobind writes a default as a backslash and its index.
        definition = ast.parse(re.sub(r"\\=?(\d+)", r"\1", text) + ": ...").body[0]
        return signature_of(definition, lambda index: defaults[index.value])

    return [parsed(*overload) for overload in function.__nb_signature__]


def stated_kind(nodes, is_in_class):
    if isinstance(nodes[0], ast.ClassDef):
        return "class"
    if isinstance(nodes[0], ast.AnnAssign):
        is_final = ast.unparse(nodes[0].annotation).startswith("Final")
        return "value" if not is_in_class else "property" if is_final else "writable property"
    decorators = [*map(ast.unparse, nodes[0].decorator_list)]
    if "property" in decorators:
        return "property" if len(nodes) == 1 else "writable property"
    return "method" if is_in_class and "staticmethod" not in decorators else "function"


def bound_kind(member, is_in_class):
    if inspect.isclass(member):
        return "class"
    if isinstance(member, property):
        return "writable property" if member.fset else "property"
    if inspect.isfunction(member):
        return "method" if is_in_class else "function"
    return {"nb_func": "function", "nb_method": "method"}.get(type(member).__name__, "value")


def is_only_a_type(node):
    if isinstance(node, ast.ClassDef):
        return [*map(ast.unparse, node.bases)] == ["TypedDict"]
    return isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias"


def same_default(stated, bound):
    if stated is ...:
        return bound is not EMPTY
    return bound in (stated, float(np.float32(stated)) if isinstance(stated, float) else stated)


def in_order(parameters):
    return sorted(parameters, key=lambda p: (p.kind, p.name if p.kind == p.KEYWORD_ONLY else ""))


class Stub:
    def __init__(self, text):
        self.body = ast.parse(text).body
        self.classes = {node.name: node for node in self.body if isinstance(node, ast.ClassDef)}
        self.compared = {"None", "bool", "int", "float", "bytes", "Array", *self.classes}

    def differences(self, owner, node=None):
        """A line for each, of a module or of the class that `node` declares."""
        prefix = f"{node.name}." if node else ""
        stated = {}
        for each in (node or self).body:
            if isinstance(each, ast.FunctionDef | ast.ClassDef):
                stated.setdefault(each.name, []).append(each)
            elif isinstance(each, ast.AnnAssign):
                stated[each.target.id] = [each]
        members = vars(owner)
        known = {*stated, *IMPLIED, *INHERITED.get(prefix[:-1], ())}
        for name, member in members.items():
            is_constructor = name == "__init__" and hasattr(member, "__nb_signature__")
            if name not in (stated if is_constructor else known) and not inspect.ismodule(member):
                yield f"{prefix}{name}: not in the stub"
        for name, nodes in stated.items():
            if name in members:
                yield from self.member_differences(prefix + name, nodes, members[name])
            elif not is_only_a_type(nodes[0]):
                yield f"{prefix}{name}: not in the binding"

    def member_differences(self, title, nodes, member):
        kind, actual = stated_kind(nodes, "." in title), bound_kind(member, "." in title)
        if kind != actual:
            yield f"{title}: a {kind} is bound as a {actual}"
        elif isinstance(member, enum.EnumType):
            values = {each.targets[0].id: each.value.value for each in nodes[0].body}
            if values != {each.name: each.value for each in member}:
                yield f"{title}: its values are bound as {list(member)}"
        elif kind == "class":
            yield from self.differences(member, nodes[0])
        elif kind in ("function", "method"):
            stated, bound = [*map(signature_of, nodes)], bound_signatures(title, member)
            is_part = len(stated) > len(bound)
            table = [[self.agree(title, a, b, is_part) for b in bound] for a in stated]
            if not all(map(any, [*table, *zip(*table)])):
                ours, theirs = (" or ".join(map(str, side)) for side in (stated, bound))
                yield f"{title}: {ours} is bound as {theirs}"

    def agree(self, title, stated, bound, is_part):
        """`is_part` if the stub divides the calls of one function among overloads."""

        def same_type(ours, theirs):
            if is_part or theirs not in self.compared:
                return True
            return theirs in str(ours).replace("Self", title.partition(".")[0]).split(" | ")

        def same(ours, theirs):
            return (
                (ours.kind == theirs.kind or (is_part and {ours.kind, theirs.kind} == NAMED))
                and (ours.name == theirs.name or ours.kind not in NAMED)
                and (
                    same_default(ours.default, theirs.default)
                    or (is_part and ours.default is EMPTY)
                )
                and same_type(ours.annotation, theirs.annotation)
            )

        ours, theirs = [*stated.parameters.values()], [*bound.parameters.values()]
        if not any(each.kind == each.VAR_KEYWORD for each in theirs):
            ours = [keyword for each in ours for keyword in self.unpacked(each)]
        return (
            len(ours) == len(theirs)
            and all(map(same, in_order(ours), in_order(theirs)))
            and same_type(stated.return_annotation, bound.return_annotation)
        )

    def unpacked(self, parameter):
        """The keywords that `**options: Unpack[...]` stands for; any other parameter as it is."""
        options = re.fullmatch(r"Unpack\[(\w+)\]", str(parameter.annotation))
        if not options:
            return [parameter]
        return [
            Parameter(
                key.target.id,
                Parameter.KEYWORD_ONLY,
                default=...,
                annotation=annotation_of(key.annotation),
            )
            for key in self.classes[options[1]].body
        ]
