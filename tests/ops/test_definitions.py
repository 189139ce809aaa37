"""What every definition provides."""

import pickle

import explorer as ex
from tests.support import operator_manual
from tests.support.operator_cases import examples


def test_the_manual_is_current():
    assert operator_manual.PAGE.read_text() == operator_manual.page(), operator_manual.__doc__


def test_every_call_survives_printing_and_pickling():
    for case in examples():
        module = ex.parse(case.function())
        ex.assert_structural_equal(ex.parse(module.script()), module)
        op = module["main"].bindings[0].value.callee
        assert pickle.loads(pickle.dumps(op)) == op
