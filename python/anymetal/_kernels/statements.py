"""Walks a function's statements, and those of the functions that it calls."""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from anymetal._kernels import contractions, flow, scalars, views
from anymetal._kernels.expressions import Closure, Evaluator
from anymetal._kernels.flow import JUMPED, Exit, Region
from anymetal._kernels.names import Binding, Frame, Join, form_of, frozen, note_form
from anymetal._kernels.parameters import ascii_name
from anymetal._kernels.source import FunctionNode, assigned_names, tree_of
from anymetal._tile import Value
from anymetal.errors import BindingError, Error, LimitError

_DEEPEST_CALL = 24


def _signature(closure: Closure) -> inspect.Signature:
    spec, new = closure.node.args, inspect.Parameter
    names = [x.arg for x in (*spec.posonlyargs, *spec.args)]
    defaults = [new.empty] * (len(names) - len(closure.defaults)) + list(closure.defaults)
    parameters = [new(x, new.POSITIONAL_OR_KEYWORD, default=d) for x, d in zip(names, defaults)]
    parameters += [new(spec.vararg.arg, new.VAR_POSITIONAL)] if spec.vararg else []
    for x in spec.kwonlyargs:
        default = closure.keyword_defaults.get(x.arg, new.empty)
        parameters.append(new(x.arg, new.KEYWORD_ONLY, default=default))
    return inspect.Signature(parameters)


class Interpreter(Evaluator):
    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self._loops: list[tuple[Region | None, Region]] = []  # What `break` and `continue` leave.
        self._call_region: Region | None = None  # None in the kernel itself.
        self._result = ""
        self._calls = 0

    def run_kernel(self, node: FunctionNode, arguments: dict[str, Any]) -> None:
        for name, value in arguments.items():
            self.frame.write(name, value, node)
        self._body(node)

    def _body(self, node: FunctionNode) -> Exit:
        if isinstance(node, ast.Lambda):
            return self._return(ast.copy_location(ast.Return(node.body), node))
        for name in assigned_names(node.body):
            self.frame.declare(name)
        return self.block(node.body)

    def inline(
        self, function: Any, site: object, args: Sequence[Any], named: dict[str, Any]
    ) -> Any:
        trace = self.trace
        if isinstance(function, Closure):
            node, signature = function.node, _signature(function)
            frame = Frame(trace, function.frame.function, set(), function.frame)
        else:
            node, signature = tree_of(function), inspect.signature(function, follow_wrapped=False)
            frame = Frame(trace, function, set(), None)
        name, caller = getattr(node, "name", "lambda"), trace.place
        if self._calls == _DEEPEST_CALL:
            trace.fail(
                f"calls of {name}() nest more than {_DEEPEST_CALL} deep; a kernel cannot have "
                "recursion that ends at run time, so use a loop",
                LimitError,
            )
        if node.args.kwarg:
            trace.fail(f"a kernel cannot call {name}(), which takes `**{node.args.kwarg.arg}`")
        try:
            given = signature.bind(*args, **named).arguments
        except TypeError as error:
            trace.fail(f"{name}(): {error}")
        callee = Interpreter(frame)
        callee._calls, callee._result = self._calls + 1, f"{name} result"
        try:
            with trace.within(path=(*trace.path, site), place=caller):
                for parameter in signature.parameters.values():
                    absent = () if parameter.kind is parameter.VAR_POSITIONAL else parameter.default
                    frame.write(parameter.name, given.get(parameter.name, frozen(absent)), node)
                return callee._run_call(node)
        except Error as error:
            if self._calls < 4:
                error.add_note(f"  in {name}(), called at {caller.file}:{caller.line}")
            raise

    def _run_call(self, node: FunctionNode) -> Any:
        frame = self.frame
        frame.declare(self._result)

        def body(region: Region) -> Exit:
            self._call_region = region
            return self._body(node) or self._leave_with(None, node)

        end = flow.block(frame, node, {self._result: False}, body)
        region = self._call_region
        assert region is not None
        if region.is_left and region.join is None:
            return frame.stand_in(self._result, (*region.key, self._result))
        return None if end is not None else frame.read(self._result)

    def _leave_with(self, value: Any, site: ast.AST) -> Exit:
        region = self._call_region
        assert region is not None
        if region.join is None:
            self.frame.names[self._result] = Binding(value)
            if region.is_left or self.trace.depth > region.depth:
                note_form(self.trace, (*region.key, self._result), form_of(self.trace, value))
        else:
            self.frame.write(self._result, value, site)
        return flow.jump(self.trace, region)

    def block(self, statements: Sequence[ast.stmt]) -> Exit:
        for node in statements:
            self.move_to(node)
            end: Exit = getattr(self, f"_{type(node).__name__.lower()}", self.refuse)(node)
            if end is not None:
                return end
        return None

    def _pass(self, _: ast.Pass) -> None:
        pass

    def _expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _functiondef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            self.trace.fail("a function inside a kernel cannot have decorators")
        self.frame.write(node.name, self.closure(node), node)

    def _assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if node.value is None:
            return
        hint = ascii_name(targets[0].id) if isinstance(targets[0], ast.Name) else ""
        value = self.value(node.value, hint)
        if len(targets) > 1 or self.has_effects(*targets):
            value = self.held(value, hint or "value")
        for target in targets:
            self.unpack(target, value)

    _annassign = _assign

    def unpack(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.frame.write(target.id, value, target)
        elif isinstance(target, ast.Subscript):
            views.assign(self.trace, self._place(target), value)
        elif isinstance(target, ast.Tuple | ast.List):
            self._unpack_all(target.elts, list(flow.items_of(self.trace, value)))
        else:
            self.trace.fail(f"a kernel cannot assign to `{ast.unparse(target)}`")

    def _unpack_all(self, targets: list[ast.expr], items: list[Any]) -> None:
        star = next((i for i, x in enumerate(targets) if isinstance(x, ast.Starred)), None)
        if star is not None and len(items) >= len(targets) - 1:
            end = len(items) - (len(targets) - 1 - star)
            items[star:end] = [tuple(items[star:end])]
        if len(items) != len(targets):
            self.trace.fail(f"ValueError: {len(items)} values are unpacked into {len(targets)}")
        targets = [x.value if isinstance(x, ast.Starred) else x for x in targets]
        items = [self.held(item, getattr(x, "id", "value")) for x, item in zip(targets, items)]
        for target, item in zip(targets, items):
            self.unpack(target, item)

    def _place(self, node: ast.Subscript, then: Sequence[ast.AST] = ()) -> Any:
        owner, key = self.values([node.value, node.slice], then)
        if not isinstance(owner, views.View):
            hint = "; use am.thread_array" if isinstance(owner, tuple) else ""
            self.trace.fail(f"the items of {scalars.describe(owner)} or list cannot change{hint}")
        return views.subscript(self.trace, owner, key)

    def _augassign(self, node: ast.AugAssign) -> None:
        target, right = node.target, node.value
        old = (
            self._place(target, [right])
            if isinstance(target, ast.Subscript)
            else self.value(target)
        )
        in_place = isinstance(old, views.View) or isinstance(target, ast.Subscript)
        is_product = isinstance(right, ast.BinOp) and isinstance(right.op, ast.MatMult)
        if isinstance(old, views.View) and isinstance(node.op, ast.Add) and is_product:
            assert isinstance(right, ast.BinOp)
            a, b = self.values([right.left, right.right])
            contractions.gemm(self.trace, a, b, old)
            return
        before = self.held(old) if self.has_effects(right) else old
        new = self.operate(node.op, before, self.value(right))
        if in_place:
            views.assign(self.trace, old, new)
        else:
            self.unpack(target, new)

    def _if(self, node: ast.If) -> Exit:
        condition = self.test(node.test)
        if not isinstance(condition, Value):
            return self.block(node.body if condition else node.orelse)
        arms = (functools.partial(self.block, arm) for arm in (node.body, node.orelse))
        return flow.branch(self.frame, node, assigned_names([node]), condition, *arms)

    def _step(self, body: list[ast.stmt], breaks: Region | None, continues: Region) -> Exit:
        self._loops.append((breaks, continues))
        end = self.block(body)
        self._loops.pop()
        return end

    def _with_else(self, node: ast.For | ast.While, run: Callable[[Region], Exit]) -> Exit:
        """A loop in a block that `break` leaves, past the loop's `else`."""

        def body(region: Region) -> Exit:
            return run(region) or self.block(node.orelse)

        return flow.block(self.frame, (node, "else"), assigned_names([node]), body)

    def _while(self, node: ast.While) -> Exit:
        trace = self.trace

        def step(outer: Region | None, region: Region) -> Exit:
            condition = self.test(node.test)
            if condition is False:
                return flow.jump(trace, region)
            if isinstance(condition, Value):
                leave = functools.partial(flow.jump, trace, region)
                flow.branch(
                    self.frame, node.test, {}, scalars.negation(condition), leave, lambda: None
                )
            return self._step(node.body, outer or region, region)

        def run(outer: Region | None) -> Exit:
            always, where = scalars.lift(trace, True), trace.where
            region = flow.loop(
                self.frame,
                node,
                assigned_names(node.body),
                lambda body: trace.builder.while_(always, body, where),
                functools.partial(step, outer),
            )
            return None if region.is_left else JUMPED

        return self._with_else(node, run) if node.orelse else run(None)

    def _for(self, node: ast.For) -> Exit:
        sequence = self.value(node.iter)
        if isinstance(sequence, flow.Points):
            return self._parallel(node, sequence.shape)
        steps = flow.steps_of(self.trace, sequence)
        if steps is None:
            items = self.held(flow.items_of(self.trace, sequence), "item")
            return self._with_else(node, functools.partial(self._unrolled, node, items))
        run = functools.partial(self._counted, node, steps)
        return self._with_else(node, run) if node.orelse else run(None)

    def _unrolled(self, node: ast.For, items: Sequence[Any], outer: Region) -> Exit:
        for index, item in enumerate(items):
            with self.trace.within(path=(*self.trace.path, node, index)):
                self.unpack(node.target, item)
                step = functools.partial(self._step, node.body, outer)
                if end := flow.block(self.frame, node, assigned_names(node.body), step):
                    return end
        return None

    def _counted(self, node: ast.For, steps: flow.Steps, outer: Region | None) -> Exit:
        trace, builder, where = self.trace, self.trace.builder, self.trace.where
        name = ascii_name(getattr(node.target, "id", "step")) if steps.item is None else "step"
        count = scalars.lift(trace, steps.count)

        def start(body: Callable[[Value], None]) -> None:
            if steps.is_unrolled:
                builder.unrolled(name, steps.count, body, where)
            elif steps.stages == 1:
                builder.serial(name, count, body, where)
            else:
                builder.pipelined(name, count, steps.stages, body, where)

        def step(region: Region, index: Value) -> Exit:
            self.unpack(node.target, steps.at(index))
            return self._step(node.body, outer or region, region)

        flow.loop(self.frame, node, assigned_names([node.target, *node.body]), start, step)
        return None

    def _parallel(self, node: ast.For, shape: tuple[int, ...]) -> Exit:
        trace, builder, where = self.trace, self.trace.tile_operation(), self.trace.where
        assigned = assigned_names([node.target, *node.body])
        join = Join(self.frame, node, assigned)
        join.forbid("each step's own in a parallel loop (a reduction sums over steps)")

        def step(indices: list[Value]) -> None:
            with trace.nested("a loop"), trace.within(in_parallel=True):
                self.unpack(node.target, indices[0] if len(shape) == 1 else tuple(indices))
                flow.block(
                    self.frame, (node, "step"), {}, functools.partial(self._step, node.body, None)
                )

        builder.parallel([scalars.lift(trace, extent) for extent in shape], step, where)
        join.close()
        return self.block(node.orelse)

    def _break(self, _: ast.Break) -> Exit:
        region = self._loops[-1][0] or self.trace.fail(
            "`break` cannot leave a parallel loop, whose steps have no order; use `continue`"
        )
        return flow.jump(self.trace, region)

    def _continue(self, _: ast.Continue) -> Exit:
        region = self._loops[-1][1]
        return flow.jump(self.trace, region, region.repeats)

    def _return(self, node: ast.Return) -> Exit:
        trace = self.trace
        value = None if node.value is None else self.value(node.value)
        if self._call_region is not None:
            return self._leave_with(value, node)
        if value is not None:
            trace.fail("a kernel returns nothing; store its result in an array")
        if trace.depth > 0:
            trace.has_returned = True
            trace.builder.return_(trace.where)
        return JUMPED

    def _with(self, node: ast.With) -> None:
        trace, where = self.trace, self.trace.where
        team = self.value(node.items[0].context_expr)
        if not isinstance(team, flow.Team) or len(node.items) > 1 or node.items[0].optional_vars:
            trace.fail("a kernel cannot have `with`, other than `with tiles.on_threads(...):`")
        join = Join(self.frame, node, assigned_names(node.body))
        join.arrive()

        def body() -> None:
            with trace.nested("`with`"):
                self.block(node.body)
                join.arrive()

        trace.tile_operation().on_threads(team.first, team.count, body, where)
        join.close()

    def _assert(self, node: ast.Assert) -> None:
        trace = self.trace
        is_and = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And)
        for claim in node.test.values if is_and else [node.test]:  # type: ignore[attr-defined]
            message = self.value(node.msg) if node.msg else None
            text = message if isinstance(message, str) else ast.unparse(claim)
            is_certain = trace.depth == 0 and not trace.has_returned
            if is_certain and self._is_assumed(claim, text):
                continue
            holds = self.test(claim)
            if holds is False and is_certain:
                trace.fail(f"assert {text}: it fails for these arguments", BindingError)
            if holds is not True:
                trace.require_statements("`assert`")
                trace.builder.require(scalars.lift(trace, holds), text, trace.where)

    def _is_assumed(self, claim: ast.expr, text: str) -> bool:
        """Whether it is a claim about sizes that the host checks, and the code then relies on."""
        if not isinstance(claim, ast.Compare) or self.has_effects(claim):
            return False
        if not all(isinstance(operator, ast.Eq) for operator in claim.ops):
            return False
        parameters, left = self.trace.parameters, claim.left
        sides = self.values([left, *claim.comparators])
        if isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mod) and sides[1:] == [0]:
            value, factor = self.values([left.left, left.right])
            return parameters.assume_multiple(value, factor, text)
        rows = [side if isinstance(side, tuple) else (side,) for side in sides]
        if len(set(map(len, rows))) > 1:
            return False
        pairs = [pair for row in rows[1:] for pair in zip(rows[0], row)]
        return all(parameters.assume_equal(a, b, text) for a, b in pairs)
