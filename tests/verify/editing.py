"""Wrong passes, made by editing a program's text."""

import re

import explorer as ex


def editing(old, new, annotations=True):
    def edit(module):
        text = module.script()
        assert old in text, text
        text = text.replace(old, new)
        return ex.parse(text if annotations else re.sub(r"(?m)^( +\w+): R\..*? = ", r"\1 = ", text))

    return edit
