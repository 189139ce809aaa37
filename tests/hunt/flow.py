"""Programs that are mostly control flow: functions, branches, closures, tuples and effects."""

from tests.support.random_programs import FEATURES, ProgramWriter, Value, tensor

COUNTER = 'R.Tensor((), "int32")'


def flow_program(rng):
    writer = FlowWriter(rng.getrandbits(32), FEATURES)
    text = writer.program(rng.randint(2, 6)).text
    return text.replace("float32", rng.choice(["float32"] * 4 + ["float64", "float16"]))


def doubled_in_place(name, type):
    return f'R.call_inplace_packed("hunt.double", {name}, inplace_indices=[0], ty_args={type})'


class FlowWriter(ProgramWriter):
    """Adds registered functions, assertions, counted recursion, and more kinds of value."""

    def choices(self, scope):
        nests = scope.depth < 2 and not scope.in_dataflow
        has_effects = not scope.pure and not scope.in_dataflow
        return [
            *super().choices(scope),
            (self.tick, 2, has_effects),
            (self.assertion, 1, has_effects),
            (self.packed, 1.5, True),
            (self.nested_tuple, 1, True),
            (self.shape, 1.5, True),
            (self.data_dependent, 0.5, True),
            (self.overwrite_anything, 1, True),
            (self.clash, 2, True),
            (self.recursion, 1, nests),
            (self.function_as_value, 1, nests),
            (self.tuple_branch, 1, nests),
        ]

    def result(self, scope, text, like, repeatable=False):
        return self.bind(scope, text, Value("", like.shape), repeatable)

    def temporary(self, scope, text):
        """A binding that no other kind of statement knows of."""
        self.write(scope, f"{(name := self.name('t'))} = {text}")
        return name

    def condition(self, scope):
        a = self.matrix(scope)
        by_value = f'R.greater(R.max({a.name}), R.const(0.7, "float32"))'
        by_size = [f"R.prim_value({a.shape[0]} > 1)"] * isinstance(a.shape[0], str)
        constant = f"R.const({self.random.random() < 0.5})"
        return self.random.choice(["flag", "R.logical_not(flag)", by_value, constant, *by_size])

    def tick(self, scope):
        a = self.matrix(scope)
        count = self.temporary(scope, f'R.call_packed("hunt.tick", {a.name}, ty_args={COUNTER})')
        if self.random.random() < 0.6:
            self.result(scope, f'R.add({a.name}, R.astype({count}, "float32"))', a)

    def assertion(self, scope):
        small = f'R.less(R.min({self.matrix(scope).name}), R.const(1.1, "float32"))'
        self.write(scope, f'R.assert_op({small}, format="{self.name("check")}")')

    def packed(self, scope):
        a = self.matrix(scope)
        calls = [
            f'R.call_pure_packed("hunt.negated", {a.name}, ty_args={tensor(a.shape)})',
            f'R.call_dps_packed("hunt.flip_into", ({a.name},), {tensor(a.shape)})',
        ]
        self.result(scope, self.random.choice(calls), a, repeatable=True)

    def nested_tuple(self, scope):
        a, b, c = (self.matrix(scope) for _ in range(3))
        whole = self.temporary(scope, f"({a.name}, ({b.name}, R.negative({c.name}), ()))")
        path, like = self.random.choice([("[0]", a), ("[1][0]", b), ("[1][1]", c)])
        self.result(scope, whole + path, like)

    def shape(self, scope):
        a = self.matrix(scope)
        rows = a.shape[0]
        shape = self.random.choice([f"R.shape_of({a.name})", f"R.shape([{rows}, 3])"])
        shape = self.temporary(scope, shape)
        options = [
            f"R.reshape(R.permute_dims({a.name}), {shape})",
            f"R.reshape(R.reshape({a.name}, ({rows} * 3,)), ({rows}, 3))",
            f'R.add({a.name}, R.astype(R.sum(R.shape_to_tensor({shape})), "float32"))',
            f"R.broadcast_to(R.sum({a.name}), {shape})",
        ]
        self.result(scope, f"R.match_cast({self.random.choice(options)}, {tensor(a.shape)})", a)

    def data_dependent(self, scope):
        self.symbols.append(count := self.name("k"))
        places = f"R.nonzero(R.flatten({self.matrix(scope).name}))"
        found = self.temporary(scope, f'R.match_cast({places}, R.Tensor((1, {count}), "int64"))')
        column = f'R.astype(R.permute_dims({found}), "float32")'
        self.result(scope, f"R.broadcast_to({column}, ({count}, 3))", Value("", (count, 3)))

    def overwrite_anything(self, scope, among=()):
        """Also a parameter, an alias, or a field of a tuple."""
        a = self.random.choice(among) if among else self.matrix(scope)
        self.kernels.add("bump")
        type, way = tensor(a.shape), self.random.random()
        if way < 0.2 and not scope.pure and not scope.in_dataflow:
            closure = f"R.make_closure(cls.bump, ({a.name},))"
            calls = [f"cls.bump({a.name})", f"R.invoke_closure({closure}, (), ty_args=R.Tuple())"]
            self.temporary(scope, self.random.choice(calls))
        elif way < 0.4:
            self.result(scope, doubled_in_place(a.name, type), a)
        else:
            self.result(scope, f"R.call_tir_inplace(cls.bump, ({a.name},), [0], {type})", a)

    def clash(self, scope):
        """A value and its twin, a write to one of them or to an operand, and a read of both."""
        start = len(scope.values)
        self.random.choice([self.compute, self.compute, self.constant, self.kernel])(scope)
        first, repeat = scope.values[-1], scope.repeatable[-1:]
        if self.random.random() < 0.3:
            self.overwrite_anything(scope)
        if repeat and self.random.random() < 0.7:
            self.bind(scope, *repeat[0])
        else:
            self.random.choice([self.alias, self.call, self.nested_tuple])(scope)
        second = self.matrix(scope, first.shape)
        self.overwrite_anything(scope, [v for v in scope.values[start:] if v.shape])
        self.result(scope, f"R.subtract({first.name}, R.abs({second.name}))", first)

    def recursion(self, scope):
        a, name, param, left = self.matrix(scope), self.name("f"), self.name("a"), self.name("i")
        captured, type = self.matrix(scope, a.shape), tensor(a.shape)
        less = f'R.subtract({left}, R.const(1, "int32"))'
        for line in (
            "@R.function",
            f"def {name}({left}: {COUNTER}, {param}: {type}) -> {type}:",
            f'    if R.greater({left}, R.const(0, "int32")):',
            f"        {name}_r = {name}({less}, R.subtract({captured.name}, R.abs({param})))",
            "    else:",
            f"        {name}_r = {param}",
            f"    return {name}_r",
        ):
            self.write(scope, line)
        self.result(scope, f'{name}(R.const({self.random.randrange(4)}, "int32"), {a.name})', a)

    def function_as_value(self, scope):
        local = [v for v in scope.values if v.params and v.pure and "." not in v.name]
        if not local or not (a := self.matrix(scope, (f := self.random.choice(local)).params[0])):
            return self.closure(scope)
        held = self.temporary(scope, self.random.choice([f.name, f"({a.name}, {f.name})[1]"]))
        return self.result(scope, f"{held}({a.name})", a)

    def tuple_branch(self, scope):
        name, fields = self.name(), (self.matrix(scope), self.matrix(scope))
        for header in (f"if {self.condition(scope)}:", "else:"):
            self.write(scope, header)
            self.statements(inner := scope.inner(), self.random.randrange(2))
            a, b = (self.matrix(inner, field.shape).name for field in fields)
            self.write(inner, f"{name} = ({a}, {b})")
        scope.values.append(whole := Value(name, fields=fields))
        self.project(scope, whole)
