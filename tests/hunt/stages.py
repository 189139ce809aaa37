"""Kernels made of blocks, for schedules to work on. The axes of some blocks misdescribe them."""

import textwrap
from dataclasses import dataclass

from tests.support.random_graphs import dims
from tests.support.schedules import stage

INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = ("float16", "float32", "float64")
ALL_DTYPES = ("bool", *INTEGERS, *FLOATS)


def stages_program(rng):
    shape = [
        rng.choice([1, 2, 3, 4, 6, 9, "n", "n", "m", "m"])
        for _ in range(rng.choice([1, 2, 2, 2, 3]))
    ]
    dtype = rng.choice(["float32"] * 6 + ["int32"] * 4 + [*INTEGERS, *FLOATS])
    kernel = RandomStages(rng, shape, dtype, rng.randint(1, 3)).text("main")
    return f'n = TypeVar("n")\nm = TypeVar("m")\n{kernel}'


@dataclass(frozen=True)
class Buffer:
    name: str
    shape: tuple
    dtype: str


class RandomStages:
    """The first of `inputs` has the given shape. The kernel writes all of its `outputs`."""

    def __init__(self, rng, shape, dtype, count):
        self.random, self.dtype = rng, dtype
        self.sizes = [*shape, 2, 3, 5]
        self.inputs, self.made, self.nests = [Buffer("A0", tuple(shape), dtype)], [], []
        for _ in range(count):
            self.define()
            if rng.random() < 0.2:
                self.update(rng.choice(self.made))
        self.outputs = [x for x in self.made if x is self.made[-1] or rng.random() < 0.15]

    def text(self, name, private=False):
        def declared(buffer):
            return f'{dims(buffer.shape)}, "{buffer.dtype}"'

        params = ", ".join(f"{x.name}: T.Buffer({declared(x)})" for x in self.inputs + self.outputs)
        scratch = [x for x in self.made if x not in self.outputs]
        lines = [f"{x.name} = T.sblock_alloc_buffer({declared(x)})" for x in scratch]
        body = textwrap.indent("\n".join(lines + self.nests), "    ")
        return f"@T.prim_func(private={private}, s_tir=True)\ndef {name}({params}):\n{body}\n"

    def number(self, choices=(1, 2, 3)):
        return f"T.{self.dtype}({self.random.choice(choices)})"

    def define(self):
        """A new buffer, as a formula of the buffers before it."""
        r, known = self.random, [self.inputs[0], *self.made]
        source = known[-1] if r.random() < 0.75 else r.choice(known)
        self.spatial, self.reduced, guards = {}, {}, []
        indices = [self.new_index(size, guards) for size in source.shape]
        if not self.spatial or (len(self.spatial) < 3 and r.random() < 0.25):
            self.axis(r.choice([1, *self.sizes]))
        value = self.guarded(f"{source.name}[{', '.join(indices)}]", guards)
        for _ in range(r.choice([0, 1, 1, 2])):
            value = self.combined(value)
        order = (
            r.sample(list(self.spatial), len(self.spatial)) if r.random() < 0.3 else self.spatial
        )
        made = Buffer(f"B{len(self.made)}", tuple(self.spatial[v] for v in order), self.dtype)
        target = f"{made.name}[{', '.join(order)}]"
        if self.reduced:
            self.nest(made.name, *self.reduction(target, value))
        else:
            self.nest(made.name, f"{target} = {value}")
        self.made.append(made)

    def axis(self, extent, reduces=False):
        name = f"v{'ijkabcdef'[len(self.spatial) + len(self.reduced)]}"
        (self.reduced if reduces else self.spatial)[name] = extent
        return name

    def new_index(self, size, guards):
        """An index into a dimension of this size, made of new axes."""
        r, is_roomy = self.random, len(self.spatial) + len(self.reduced) < 3
        way = r.choice(
            ["same"] * 6 + ["reduce"] * 3 + ["moved", "moved", "window", "strided", "cut"]
        )
        if way == "reduce":
            return self.axis(size, reduces=True)
        if way == "moved":
            return self.moved(self.axis(size), size, guards)
        if way == "window" and is_roomy and isinstance(size, int) and size > 2:
            return f"{self.axis(size - 2)} + {self.axis(3, reduces=True)}"
        if way == "window" and is_roomy:
            index = f"{self.axis(size)} + {self.axis(3, reduces=True)} - 1"
            guards += [f"0 <= {index}", f"{index} < {size}"]
            return index
        if way == "strided" and isinstance(size, int):
            return r.choice(
                [lambda: f"{self.axis((size + 1) // 2)} * 2", lambda: f"{self.axis(size * 2)} // 2"]
            )()
        if way == "cut" and is_roomy and isinstance(size, int) and size % 2 == 0:
            return f"{self.axis(size // 2)} * 2 + {self.axis(2, r.random() < 0.5)}"
        return self.axis(size)

    def moved(self, axis, size, guards):
        way = self.random.randrange(6)
        if way < 2:
            guards.append((f"{axis} >= 1", f"{axis} + 2 < {size}")[way])
        clamped = f"T.min({axis} + 1, {size} - 1)"
        ways = (f"{axis} - 1", f"{axis} + 2", f"{size} - 1 - {axis}", f"({axis} + 1) % {size}")
        return (*ways, clamped, f"{axis} // 2")[way]

    def guarded(self, load, guards):
        other = self.number((0, 0, 1))
        return f"T.if_then_else({' and '.join(guards)}, {load}, {other})" if guards else load

    def operand(self, axes):
        """A load, from any buffer that these axes can index, or else from a new input."""
        r = self.random
        fitting = [x for x in self.inputs + self.made if set(x.shape) <= {1, *axes.values()}]
        if not fitting or r.random() < 0.35:
            shape = r.sample(list(axes.values()), r.randint(1, min(len(axes), 3)))
            self.inputs.append(Buffer(f"A{len(self.inputs)}", tuple(shape), self.dtype))
            fitting = self.inputs[-1:]
        buffer, indices, guards = r.choice(fitting), [], []
        for size in buffer.shape:
            matching = [axis for axis, extent in axes.items() if extent == size] or ["0"]
            index = r.choice([axis for axis in matching if axis not in indices] or matching)
            is_moved = index != "0" and r.random() < 0.15
            indices.append(self.moved(index, size, guards) if is_moved else index)
        return self.guarded(f"{buffer.name}[{', '.join(indices)}]", guards)

    def combined(self, a):
        r, axes = self.random, self.spatial | self.reduced
        position = f'T.Cast("{self.dtype}", {r.choice(list(axes))})'
        b = self.operand(axes) if r.random() < 0.7 else r.choice([self.number(), position])
        products = [f"({a} * {b})"] * (1 + 4 * bool(self.reduced))
        choice = f"T.if_then_else({r.choice(list(axes))} % 2 == 0, {a}, {b})"
        return r.choice([f"({a} + {b})", f"({b} - {a})", f"T.max({a}, {b})", choice, *products])

    def reduction(self, total, value):
        """The update and its start. Some updates depend on the order of their terms."""
        r = self.random
        updates = [f"{total} + {value}"] * 6 + [f"{value} + {total}", f"{total} - {value}"]
        updates += [f"T.max({total}, {value})", f"T.min({value}, {total})", f"{value} - {total}"]
        if self.dtype in INTEGERS:
            updates += [f"{total} {op} {value}" for op in "*^|&"]
            updates += [f"{total} * {self.number([3])} + {value}", value]
        start = self.operand(self.spatial) if r.random() < 0.15 else self.number((0, 0, 0, 1, 2))
        return f"{total} = {r.choice(updates)}", f"{total} = {start}"

    def update(self, buffer):
        """Writes a buffer again: in place, by a recurrence, or with stores that collide."""
        r, self.spatial, self.reduced, guards = self.random, {}, {}, []
        axes = [self.axis(size) for size in buffer.shape]
        pairs = zip(axes, buffer.shape, strict=True)
        others = [self.moved(v, size, guards) if r.random() < 0.5 else v for v, size in pairs]
        own, other = (f"{buffer.name}[{', '.join(indices)}]" for indices in (axes, others))
        if not guards and r.random() < 0.4:
            own, other = other, own
        self.nest(f"U{len(self.nests)}", f"{own} = {self.combined(self.guarded(other, guards))}")

    def nest(self, name, body, init=None):
        axes = [f"{v[1]}:{n}" for v, n in self.spatial.items()]
        axes += [f"{v[1]}:+{n}" for v, n in self.reduced.items()]
        if self.random.random() < 0.2:
            self.random.shuffle(axes)
        self.nests.append(stage(name, " ".join(axes), body, init))
