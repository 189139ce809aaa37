"""From a failing trial to a small one: try each simpler trial, and keep those that still fail."""

import ast
import itertools
from dataclasses import replace

import explorer as ex
from explorer.ir.types import TensorType
from explorer.ir.walk import all_bindings


def shrink(trial, still_fails, attempts=1500):
    """Goes round the kinds of simplification until none helps, or the attempts are spent."""
    tried, progress = set(), True
    while progress:
        progress = False
        for simpler in (_inputs, _steps, _ends, _statements, _cuts, _expressions, _numbers):
            position = 0  # after a success, the earlier candidates would most likely fail again
            while candidate := next(itertools.islice(simpler(trial), position, None), None):
                candidate = candidate() if callable(candidate) else candidate
                if len(tried) >= attempts:
                    return trial
                is_new = repr(candidate) not in tried
                tried.add(repr(candidate))
                if is_new and still_fails(candidate):
                    trial, progress = candidate, True
                else:
                    position += 1
    return trial


def _inputs(trial):
    if len(trial.inputs) > 1:
        yield from (replace(trial, inputs=(inputs,)) for inputs in trial.inputs)
        return
    (inputs,) = trial.inputs
    changes = [{"n": n} for n in range(1, min(inputs.n, 5))]
    changes += [{"m": m} for m in range(1, min(inputs.m, 5))]
    changes += [{"flavour": "whole"}] * (inputs.flavour != "whole")
    yield from (replace(trial, inputs=(replace(inputs, **change),)) for change in changes)
    if trial.threads == 2:
        yield replace(trial, threads=1)


def _shorter(items):
    """Without a half, then without each single item."""
    half = len(items) // 2
    yield from (items[:half], items[half:]) if half > 1 else ()
    yield from (items[:i] + items[i + 1 :] for i in reversed(range(len(items))))


def _steps(trial):
    yield from (replace(trial, steps=steps) for steps in _shorter(trial.steps))
    for i, step in enumerate(trial.steps):
        for attempts in _shorter(step.attempts):
            steps = (*trial.steps[:i], replace(step, attempts=attempts), *trial.steps[i + 1 :])
            yield replace(trial, steps=steps)


def _edits(find):
    """Turns `find(tree)`, which yields (list or node, key, new value), into edits of a trial."""

    def candidates(trial):
        tree = ast.parse(trial.text)

        def edited(*changes):
            undo = [_put(*change) for change in changes]
            text = ast.unparse(_tidied(tree))
            for change in reversed(undo):
                _put(*change)
            return replace(trial, text=text)

        for changes in find(tree):
            yield lambda changes=changes: edited(*changes)

    return candidates


def _put(node, field, value):
    old = getattr(node, field)
    setattr(node, field, value)
    return node, field, old


def _tidied(tree):
    """A copy without unused handles, in which `R.output` names just what is read later."""
    tree = ast.parse(ast.unparse(tree))
    for function in _functions(tree):
        used, params = {x.id for x in _names(function)}, function.args.args
        function.args.args = [p for p in params if p.arg in used or not p.arg.endswith("_")]
    for node, field, body in _bodies(tree):
        kept = []
        for i, statement in enumerate(body):
            if isinstance(statement, ast.With) and "R.dataflow" in ast.unparse(statement.items[0]):
                inner = [s for s in statement.body if not _is_output(s)]
                later = {name.id for s in body[i + 1 :] for name in _names(s)}
                outputs = [name for s in inner if (name := _target(s)) in later]
                statement.body = inner + ast.parse(f"R.output({', '.join(outputs)})").body
            kept += [] if _is_output(statement) and not isinstance(node, ast.With) else [statement]
        setattr(node, field, kept or [ast.Pass()])
    return tree


def _is_output(statement):
    return isinstance(statement, ast.Expr) and ast.unparse(statement).startswith("R.output(")


def _names(node):
    return [part for part in ast.walk(node) if isinstance(part, ast.Name)]


def _target(statement):
    """The one name that a statement assigns, if it does."""
    match statement:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
        case ast.If(body=[*_, last]):
            return _target(last)
    return None


def _bodies(tree):
    for node in ast.walk(tree):
        for field in ("body", "orelse"):
            if isinstance(body := getattr(node, field, None), list) and body:
                yield node, field, body


def _functions(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]


@_edits
def _ends(tree):
    """A function returns an earlier value, and stops there."""
    for function in _functions(tree):
        if isinstance(function.body[-1], ast.Return):
            for i, statement in enumerate(function.body[:-2]):
                if name := _target(statement):
                    ending = ast.parse(f"return {name}").body
                    yield [(function, "body", function.body[: i + 1] + ending)]


@_edits
def _statements(tree):
    """A statement goes or gives way to its body; a variable to an operand; a parameter goes."""
    for node, field, body in _bodies(tree):
        for i, statement in reversed(list(enumerate(body))):
            if _is_output(statement) or isinstance(statement, ast.Return | ast.Pass):
                continue
            rest = body[:i] + body[i + 1 :]
            without = (node, field, rest or [ast.Pass()] * (field == "body"))
            name = _target(statement)
            uses = [x for s in body[i + 1 :] for x in _names(s) if x.id == name]
            if not uses:
                yield [without]
            operands = dict.fromkeys(x.id for x in _names(statement)) if uses else ()
            for operand in operands:
                if operand not in (name, "R", "T", "cls", "Module"):
                    yield [without, *((use, "id", operand) for use in uses)]
            if isinstance(statement, ast.If | ast.With | ast.For):
                for inner in filter(None, (statement.body, getattr(statement, "orelse", None))):
                    yield [(node, field, body[:i] + inner + body[i + 1 :])]
    for function in _functions(tree):
        used, params = {x.id for x in _names(function)}, function.args.args
        for param in params:
            if param.arg not in used:
                yield [(function.args, "args", [p for p in params if p is not param])]


@_edits
def _cuts(tree):
    """A value of `main` becomes its parameter, and so does a buffer that a kernel fills."""
    main = next(function for function in _functions(tree) if function.name == "main")
    try:
        graph = ex.parse(ast.unparse(tree)).graphs.get("main")
    except ex.ExplorerError:
        return
    types = {b.var.name: b.var.type for b in all_bindings(graph.body)} if graph else {}
    for node, field, body in _bodies(main):
        for i, statement in reversed(list(enumerate(body))):
            type, text = types.get(name := _target(statement)), ast.unparse(statement)
            if isinstance(type, TensorType) and type.shape is not None:
                annotation = f"R.Tensor([{', '.join(map(str, type.shape))}], {type.dtype!r})"
            elif name and "T.sblock_alloc_buffer" in text:
                annotation = "T.Buffer" + text.partition("alloc_buffer")[2]
            else:
                continue
            param = ast.arg(name, ast.Name(annotation))
            yield [
                (node, field, body[:i] + body[i + 1 :]),
                (main.args, "args", [*main.args.args, param]),
            ]


@_edits
def _expressions(tree):
    """An expression gives way to one of its operands, and a result loses a field."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple):
            yield from ([(node, "value", field)] for field in node.value.elts)
        for field, value in ast.iter_fields(node):
            if field in ("annotation", "decorator_list", "returns", "func", "iter", "context_expr"):
                continue
            for i, child in enumerate(value if isinstance(value, list) else [value]):
                for part in _operands(child):
                    new = [*value[:i], part, *value[i + 1 :]] if isinstance(value, list) else part
                    yield [(node, field, new)]


def _operands(node):
    match node:
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.BoolOp(_, values):
            return values
        case ast.UnaryOp(_, operand):
            return [operand]
        case ast.Call(args=args) if not ast.unparse(node.func).startswith(("R.output", "T.axis")):
            return [x for x in args if not isinstance(x, ast.Constant | ast.Tuple | ast.List)]
    return []


@_edits
def _numbers(tree):
    """Every occurrence of an integer gets smaller, since sizes must stay equal."""
    literals = [x for x in ast.walk(tree) if isinstance(x, ast.Constant) and type(x.value) is int]
    for number in sorted({x.value for x in literals if x.value > 2}, reverse=True):
        for smaller in sorted({2, number // 2 + 1}):
            yield [(x, "value", smaller) for x in literals if x.value == number]
