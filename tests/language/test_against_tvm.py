"""Each construct means what it means in TVM, and each fault is refused where it is."""

import pytest
import tvm
from tvm import relax

import explorer as ex
from explorer.ir import types
from explorer.ir.graph import Function
from explorer.ir.walk import all_bindings
from tests.language.corpus import each_program, underlined
from tests.support.oracle import assert_same_as_tvm, tvm_parse


@each_program("accepted.txt")
def test_the_module_is_tvms(title, text):
    ours, theirs = ex.parse(text), tvm_parse(text)
    assert_same_as_tvm(ours, theirs)
    assert ex.structural_equal(ex.parse(ours.script()), ours)
    if "metadata[" not in (printed := theirs.script()):
        ex.assert_structural_equal(ex.parse(printed), ours)

    # TVM infers most types afresh when it reads our text, which would hide a wrong one.
    for name, function in ours.graphs.items():
        found = [function.return_type, *(b.var.type for b in all_bindings(function.body))]
        expected = [theirs[name].ret_ty, *tvm_types(theirs[name].body)]
        assert [*map(outline, found)] == [*map(tvm_outline, expected)]


def outline(type):
    match type:
        case types.TensorType(shape, dtype, ndim, shape_var):
            return "Tensor", shape is not None or shape_var is not None, dtype, ndim
        case types.ShapeType(values, ndim):
            return "Shape", values is not None, ndim
        case types.TupleType(fields):
            return [*map(outline, fields)]
        case types.FuncType(_, result, pure):
            return "Func", outline(result), pure
    return getattr(type, "dtype", type.__class__.__name__)


def tvm_outline(ty):
    match ty:
        case relax.TensorType():
            return "Tensor", ty.shape is not None, ty.dtype and str(ty.dtype), ty.ndim
        case relax.ShapeType():
            return "Shape", ty.values is not None, ty.ndim
        case relax.TupleType():
            return [*map(tvm_outline, ty.fields)]
        case relax.FuncType():
            return "Func", tvm_outline(ty.ret), ty.purity
    return str(ty.dtype) if isinstance(ty, tvm.ir.PrimType) else type(ty).__name__


def tvm_types(body):
    for binding in (binding for block in body.blocks for binding in block.bindings):
        yield binding.var.ty
        if isinstance(value := binding.value, relax.If):
            yield from tvm_types(value.true_branch)
            yield from tvm_types(value.false_branch)
        elif isinstance(value, relax.Function):
            yield from tvm_types(value.body)


@each_program("accepted.txt")
def test_names_are_unique_and_bindings_know_their_place(title, text):
    for function in ex.parse(text).graphs.values():
        bindings = list(all_bindings(function.body))
        local = [b.value for b in bindings if isinstance(b.value, Function)]
        names = [p.name for f in (function, *local) for p in f.params]
        names += [binding.var.name for binding in bindings]
        assert len(set(names)) == len(names)
        assert all(function.span.line <= b.span.line <= function.span.end_line for b in bindings)


@each_program("rejected.txt")
def test_a_fault_is_underlined(title, text):
    before, _, rest = text.partition("«")
    marked, _, after = rest.partition("»")
    program = before + marked + after
    with pytest.raises(ex.ParseError) as caught:
        ex.parse(program)
    assert title.removeprefix("! ") in str(caught.value)
    assert (caught.value.line, underlined(caught.value)) == (before.count("\n") + 1, marked)
    assert caught.value.span.column == len(before.rpartition("\n")[2])

    try:
        tvm_parse(program)
        tvm_accepts = True
    except Exception:
        tvm_accepts = False
    assert tvm_accepts == title.startswith("! ")
