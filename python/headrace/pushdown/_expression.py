"""A pyarrow Expression, taken apart.

It has no accessors, and its text leaves things out. But it pickles as an Arrow file of one row,
whose columns are its constants, and whose schema's metadata lists its nodes in prefix order. That
form is not documented, so anything unexpected in it is an error, and so is a known filter that
reads differently.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from headrace import _native
from headrace._hooks import changed_hook, using_hook


@dataclass(eq=False)
class Field:
    path: list[str]  # A column, then the fields of structs in it.


@dataclass(eq=False)
class Constant:
    scalar: pa.Scalar


@dataclass(eq=False)
class Call:
    function: str
    arguments: list["Node"] = field(default_factory=list)
    options: pa.StructScalar | None = None

    def function_options(self) -> pc.FunctionOptions | None:
        if self.options is None:
            return None
        batch = pa.record_batch([pa.repeat(self.options, 1)], names=[""])
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, batch.schema) as writer:
            writer.write_batch(batch)
        return pc.FunctionOptions.deserialize(sink.getvalue())


Node: TypeAlias = Field | Constant | Call


def _metadata(schema: pa.Schema) -> Iterator[tuple[str, str]]:
    """Keys repeat, so `schema.metadata`, a dict, will not do. Arrow's C interface keeps them."""
    texts = _native.list_metadata(schema.__arrow_c_schema__())
    return zip(texts[::2], texts[1::2], strict=True)


def parse(expression: pc.Expression) -> Node:
    """A chain of ANDs or of ORs, which may be thousands deep, becomes one call."""
    if not isinstance(expression, pc.Expression):
        raise TypeError(f"a filter is a pyarrow Expression, not a {type(expression).__name__}")
    _check_form()
    return _parse(expression)


@cache
def _check_form() -> None:
    """Parses a filter that has each kind of node, and each option that `_filter` reads."""
    known = (pc.field("a", "b") < 1) & pc.field("c").isin([2]) | pc.field("d").is_null(True)
    with using_hook("pyarrow"):
        match _parse(known):
            case Call(
                "or_kleene",
                [
                    Call(
                        "and_kleene",
                        [
                            Call("less", [Field(["a", "b"]), Constant(bound)]),
                            Call("is_in", [Field(["c"])], pa.StructScalar() as of_set),
                        ],
                    ),
                    Call("is_null", [Field(["d"])], pa.StructScalar() as of_null),
                ],
            ) if (
                bound.as_py() == 1
                and _settings(of_set) == {"value_set": [2], "null_matching_behavior": 0}
                and _settings(of_null) == {"nan_is_null": True}
            ):
                return
    raise changed_hook("pyarrow", f"the filter {known} has another form")


def _settings(options: pa.StructScalar) -> dict[str, object]:
    return {name: value for name, value in options.as_py().items() if name != "_type_name"}


def _parse(expression: pc.Expression) -> Node:
    constants = pa.ipc.open_file(expression.__reduce__()[1][0]).get_batch(0)
    entries = _metadata(constants.schema)
    open_calls = [Call("")]
    for key, value in entries:
        call = open_calls[-1]
        match key:
            case "field_ref":
                call.arguments.append(Field([value]))
            case "nested_field_ref":
                call.arguments.append(Field([next(entries)[1] for _ in range(int(value))]))
            case "literal":
                call.arguments.append(Constant(constants.column(int(value))[0]))
            case "call" if value == call.function and value in ("and_kleene", "or_kleene"):
                open_calls.append(call)
            case "call":
                open_calls.append(Call(value))
                call.arguments.append(open_calls[-1])
            case "options":
                call.options = constants.column(int(value))[0]
            case "end" if value == call.function:
                open_calls.pop()
            case _:
                raise changed_hook("pyarrow", f"a filter has {key} {value!r}")
    if len(open_calls) != 1 or len(open_calls[0].arguments) != 1:
        raise changed_hook("pyarrow", "a filter has no single root")
    return open_calls[0].arguments[0]
