"""Finds the syntax tree of a Python function, and the names that its parts assign to."""

import ast
import contextlib
import functools
import linecache
import sys
import types
from collections.abc import Iterable, Iterator

from anymetal.errors import CompileError

FunctionNode = ast.FunctionDef | ast.Lambda
_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_editions: dict[str, dict[str, None]] = {}
"""The texts that each file has been seen to hold, oldest first."""


def text_of(function: types.FunctionType) -> str:
    """The whole file that defines the function; empty if there is none."""
    file = function.__code__.co_filename
    if file == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)]
    linecache.checkcache(file)
    text = "".join(linecache.getlines(file, function.__globals__))
    _editions.setdefault(file, {})[text] = None
    return text


def _defines(outer: types.CodeType, code: types.CodeType) -> bool:
    inner = (x for x in outer.co_consts if isinstance(x, types.CodeType))
    return outer == code or any(_defines(x, code) for x in inner)


def _running_text(function: types.FunctionType) -> str:
    """The text that the function was made from, though its file may have been edited since."""
    code, now = function.__code__, text_of(function)
    editions = _editions.get(code.co_filename, {})
    for text in reversed(editions) if len(editions) > 1 else ():
        with contextlib.suppress(SyntaxError):
            if _defines(compile(text, code.co_filename, "exec", dont_inherit=True), code):
                return text
    return now


@functools.lru_cache(maxsize=32)
def _functions_in(text: str) -> dict[tuple[str, int], list[FunctionNode]]:
    found: dict[tuple[str, int], list[FunctionNode]] = {}
    # A notebook's cell may have `await` outside a function.
    flags = ast.PyCF_ONLY_AST | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    for node in ast.walk(compile(text, "<kernel>", "exec", flags)):
        if isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, ast.FunctionDef):
            first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            found.setdefault((node.name, first), []).append(node)
    return found


def _holds(node: FunctionNode, code: types.CodeType) -> bool:
    """Whether the code's instructions come from this lambda, of several on one line."""
    body = node.body if isinstance(node, ast.Lambda) else node
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if a and (c or d)]
    return bool(spans) and all(start <= first and last <= end for first, last in spans)


def tree_of(function: types.FunctionType, text: str | None = None) -> FunctionNode:
    """The function's definition. `text` is what its file held when it was defined."""
    code = function.__code__
    try:
        functions = _functions_in(_running_text(function) if text is None else text)
    except SyntaxError:
        functions = {}
    nodes = functions.get((code.co_name, code.co_firstlineno), [])
    if len(nodes) > 1:
        nodes = [node for node in nodes if _holds(node, code)][-1:]
    if not nodes:
        raise CompileError(
            f"{code.co_filename}:{code.co_firstlineno}: the source of '{code.co_name}' cannot be "
            "found; define it with a plain `def` in a file or a notebook"
        )
    return nodes[0]


def _own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            continue
        if not isinstance(node, (*_SCOPES, ast.FunctionDef)):
            yield from _own_nodes(ast.iter_child_nodes(node))


def assigned_names(nodes: Iterable[ast.AST]) -> dict[str, bool]:
    """The names that these statements bind, each with whether only `+=` and the like do."""
    names: dict[str, bool] = {}
    for node in _own_nodes(nodes):
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            names.setdefault(node.target.id, True)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names[node.id] = False
        elif isinstance(node, ast.FunctionDef):
            names[node.name] = False
    return names
