"""Random MATCH_RECOGNIZE clauses, and a naive matcher that follows the rules word for word.

A pattern is a tuple, whose first item is its kind. An expression is its SQL and a function of a
`View`. The rows have the columns k, id, x and s, and are parted by k and ordered by id.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

VARIABLES = "ABC"
SETS = {"": VARIABLES, "A": "A", "B": "B", "C": "C", "U": "AB"}
MODES = ["ONE ROW PER MATCH"] * 2 + [
    f"ALL ROWS PER MATCH {option}"
    for option in ("", "SHOW EMPTY MATCHES", "OMIT EMPTY MATCHES", "WITH UNMATCHED ROWS")
]
QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1), "{2}": (2, 2), "{2,}": (2, None)}
QUANTIFIERS |= {"{,2}": (0, 2), "{1,3}": (1, 3)}
AGGREGATES = {
    "sum({}x)": lambda xs, _: sum(xs) if xs else None,
    "max({}x)": lambda xs, _: max(xs, default=None),
    "count({}x)": lambda xs, _: len(xs),
    "count({}*)": lambda _, rows: len(rows),
}


class SkipError(Exception):
    pass


@dataclass
class View:
    """A match of `rows` from `begin` on, of whose `labels` the first `seen` have been reached."""

    rows: list
    begin: int
    labels: tuple
    seen: int
    number: int

    def members(self, name, final=False):
        labels = self.labels if final else self.labels[: self.seen]
        return [self.begin + i for i, label in enumerate(labels) if label[0] in SETS[name]]

    def value(self, column, position):
        if column != "classifier":
            return self.rows[position][column] if 0 <= position < len(self.rows) else None
        inside = 0 <= position - self.begin < len(self.labels)
        return self.labels[position - self.begin][0] if inside else None


@dataclass
class Expression:
    sql: str
    compute: Callable


def random_navigation(rng, column, names, semantics=""):
    name = rng.choice(names)
    sql = f"classifier({name})" if column == "classifier" else f"{name}.{column}".lstrip(".")
    end = rng.choice(["FIRST", "LAST"] if semantics else ["", "", "FIRST", "LAST"])
    offset = rng.choice([0, 0, 1, 2]) if end else 0
    if end:
        sql = f"{semantics} {end}({sql}{f', {offset}' if offset else ''})".strip()
    shift = rng.choice([0, 0, 0, -1, -2, 1])
    if shift:
        sql = f"{'PREV' if shift < 0 else 'NEXT'}({sql}{', 2' if shift == -2 else ''})"

    def compute(view):
        members = view.members(name, semantics == "FINAL")
        if offset >= len(members):
            return None
        return view.value(column, members[offset if end == "FIRST" else -1 - offset] + shift)

    return Expression(sql, compute)


def random_aggregate(rng, names, semantics=""):
    name, form = rng.choice(names), rng.choice(list(AGGREGATES))

    def compute(view):
        rows = [view.rows[i] for i in view.members(name, semantics == "FINAL")]
        return AGGREGATES[form]([row["x"] for row in rows if row["x"] is not None], rows)

    return Expression(f"{semantics} {form.format(name and name + '.')}".strip(), compute)


def compare(rng, left, right):
    sign, test = rng.choice([("<", "__lt__"), (">=", "__ge__"), ("<>", "__ne__")])

    def compute(view):
        a, b = left.compute(view), right.compute(view)
        return a is not None and b is not None and getattr(a, test)(b)

    return Expression(f"{left.sql} {sign} {right.sql}", compute)


def constant(value):
    return Expression(repr(value), lambda _: value)


def nearby(shift):
    sql = {0: "x", -1: "PREV(x)", 2: "NEXT(x, 2)"}[shift]
    return Expression(sql, lambda view: view.value("x", view.begin + view.seen - 1 + shift))


def random_deadline(rng, names):
    origin, steps = random_navigation(rng, "id", names), rng.randint(0, 3)
    form, most = rng.choice(
        [("id <= {} + {}", steps), ("id - {} < {}", steps - 1), ("{} + {} > id", steps - 1)]
    )

    def compute(view):
        start = origin.compute(view)
        return start is not None and view.value("id", view.begin + view.seen - 1) - start <= most

    return Expression(form.format(origin.sql, steps), compute)


def random_condition(rng, names, depends):
    if depends and rng.random() < 0.3:
        return random_deadline(rng, names)
    kind = rng.randrange(10 if depends else 5)
    if kind < 3:
        return compare(rng, nearby(0), constant(rng.randint(1, 3)))
    if kind == 3:
        return compare(rng, nearby(0), nearby(rng.choice([-1, 2])))
    if kind in (4, 5):
        parts = [random_condition(rng, names, depends) for _ in range(2)]
        word, join = rng.choice([("AND", all), ("OR", any)])
        sql = f"({parts[0].sql} {word} {parts[1].sql})"
        return Expression(sql, lambda view: join(part.compute(view) for part in parts))
    if kind == 6:
        return compare(rng, random_aggregate(rng, names), constant(rng.randint(1, 5)))
    if kind == 7:
        if rng.random() < 0.2:
            return compare(rng, Expression("match_number()", lambda view: view.number), constant(2))
        return compare(rng, random_navigation(rng, "classifier", names), constant("B"))
    return compare(rng, nearby(0), random_navigation(rng, "x", names))


def random_measure(rng, names):
    semantics = rng.choice(["", "", "RUNNING", "FINAL"])
    kind = rng.randrange(6)
    if kind < 3:
        return random_navigation(rng, rng.choice(["id", "s", "classifier"]), names, semantics)
    if kind < 5:
        return random_aggregate(rng, names, semantics)

    def path(view):
        return [view.value("classifier", i) for i in view.members("", semantics == "FINAL")] or None

    return Expression(f"{semantics} array_agg(classifier())", path)


def random_pattern(rng, depth, excludes):
    kind = rng.randrange(12) if depth else 0
    if kind < 2:
        special = rng.random() < 0.1
        return (rng.choice(["^", "$", "()"]),) if special else ("variable", rng.choice(VARIABLES))
    parts = [random_pattern(rng, depth - 1, excludes) for _ in range(rng.choice([2, 2, 3]))]
    if kind < 6:
        return ("repeat", parts[0], rng.choice(list(QUANTIFIERS)), rng.random() < 0.3)
    if kind == 6 and excludes:
        return ("exclude", parts[0])
    if kind == 7 and depth < 3:
        return ("permute", *parts)
    return ("either" if kind < 9 else "sequence", *parts)


def write_pattern(pattern):
    kind, *parts = pattern
    if kind == "variable":
        return parts[0]
    if kind == "repeat":
        return f"({write_pattern(parts[0])}{parts[1]}{'?' * parts[2]})"
    written = [write_pattern(part) for part in parts]
    forms = {
        "exclude": "{{- {} -}}",
        "permute": "PERMUTE({})",
        "either": "({})",
        "sequence": "({})",
    }
    separator = {"permute": ", ", "either": " | "}.get(kind, " ")
    return forms[kind].format(separator.join(written)) if parts else kind


@dataclass
class Clause:
    pattern: tuple
    conditions: dict
    measures: list
    mode: str = "ONE ROW PER MATCH"
    skip: str = "PAST LAST ROW"
    has_subset: bool = False

    def sql(self, table):
        measures = "".join(f", {each.sql} AS m{i}" for i, each in enumerate(self.measures))
        conditions = ", ".join(f"{name} AS {each.sql}" for name, each in self.conditions.items())
        return (
            f"SELECT * FROM {table} MATCH_RECOGNIZE (PARTITION BY k ORDER BY id "
            f"MEASURES match_number() AS n{measures} {self.mode} AFTER MATCH SKIP {self.skip} "
            f"PATTERN ({write_pattern(self.pattern)}) {'SUBSET U = (A, B)' * self.has_subset} "
            f"DEFINE {conditions})"
        )

    def ways(self, pattern, view, labels, hidden=False):
        """Yields each way to extend `labels` by the pattern, the most preferred first."""
        kind, *parts = pattern
        position = view.begin + len(labels)
        if kind == "variable":
            longer = (*labels, (parts[0], hidden))
            trial = View(view.rows, view.begin, longer, len(longer), view.number)
            condition = self.conditions.get(parts[0])
            if position < len(view.rows) and (condition is None or condition.compute(trial)):
                yield longer
        elif kind == "repeat":
            yield from self.turns(parts, 0, view, labels, hidden)
        elif kind == "either":
            for part in parts:
                yield from self.ways(part, view, labels, hidden)
        elif kind == "permute":
            for order in itertools.permutations(parts):
                yield from self.ways(("sequence", *order), view, labels, hidden)
        elif parts:
            for longer in self.ways(parts[0], view, labels, hidden or kind == "exclude"):
                yield from self.ways(("sequence", *parts[1:]), view, longer, hidden)
        elif position == {"^": 0, "$": len(view.rows)}.get(kind, position):
            yield labels

    def turns(self, repeat, count, view, labels, hidden):
        part, quantifier, is_reluctant = repeat
        least, most = QUANTIFIERS[quantifier]
        if count >= least and is_reluctant:
            yield labels
        if most is None or count < most:
            for longer in dict.fromkeys(self.ways(part, view, labels, hidden)):
                if most is None and count + 1 >= least and longer == labels:
                    yield labels  # A turn that takes no row ends a repeat without a bound.
                else:
                    yield from self.turns(repeat, count + 1, view, longer, hidden)
        if count >= least and not is_reluctant:
            yield labels

    def resume(self, view):
        if not view.labels or self.skip == "TO NEXT ROW":
            return view.begin + 1
        if self.skip == "PAST LAST ROW":
            return view.begin + len(view.labels)
        members = view.members(self.skip[-1])
        if not members or (target := members[0 if "FIRST" in self.skip else -1]) == view.begin:
            raise SkipError
        return target

    def give(self, view, position):
        row = view.rows[position]
        values = [view.number and each.compute(view) for each in self.measures]
        if self.mode.startswith("ONE"):
            return (row["k"], view.number, *values)
        return (row["k"], row["id"], view.number, *values, row["x"], row["s"])

    def match(self, rows):
        """Yields the result for one partition."""
        begin, covered, number = 0, 0, 1
        while begin < len(rows):
            labels = next(self.ways(self.pattern, View(rows, begin, (), 0, number), ()), None)
            if labels is None:
                if "UNMATCHED" in self.mode and begin >= covered:
                    yield self.give(View(rows, begin, (), 0, None), begin)
                begin += 1
                continue
            view = View(rows, begin, labels, len(labels), number)
            if self.mode.startswith("ONE") or (not labels and "OMIT" not in self.mode):
                yield self.give(view, begin)
            for i, (_, hidden) in enumerate(labels if self.mode.startswith("ALL") else ()):
                if not hidden:
                    yield self.give(View(rows, begin, labels, i + 1, number), begin + i)
            covered = max(covered, begin + len(labels))
            begin, number = self.resume(view), number + 1


def random_clause(rng):
    mode = rng.choice(MODES)
    used = []
    while not used:
        pattern = random_pattern(rng, rng.choice([2, 3, 3]), "UNMATCHED" not in mode)
        used = [name for name in VARIABLES if name in write_pattern(pattern)]
    has_subset = used[:2] == ["A", "B"]
    names = ["", *used, *"U" * has_subset]
    depends = rng.random() < 0.6
    defined = [name for name in used if rng.random() < 0.8] or used[:1]
    skip = rng.choice(["PAST LAST ROW"] * 4 + ["TO NEXT ROW"] * 3 + ["TO", "TO FIRST", "TO LAST"])
    return Clause(
        pattern,
        {name: random_condition(rng, names, depends) for name in defined},
        [random_measure(rng, names) for _ in range(4)],
        mode,
        skip if skip.endswith("ROW") else f"{skip} {rng.choice(names[1:])}",
        has_subset,
    )


def random_partition(rng, key, size):
    values = [None, 0, 1, 1, 2, 2, 3, 3]
    return [
        {"k": key, "id": i, "x": rng.choice(values), "s": rng.choice([None, "p", f"row {i}"])}
        for i in range(size)
    ]
