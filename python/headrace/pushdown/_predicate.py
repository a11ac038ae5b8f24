"""A Polars predicate as SQL, read from the JSON that Polars makes of it."""

import json
import struct
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import polars as pl

from headrace.pushdown import _sql
from headrace.pushdown._sql import Condition, Kind, Value

_OPERATORS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_BETWEEN = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_UNITS = {"Milliseconds": "ms", "Microseconds": "us", "Nanoseconds": "ns"}
_INTEGERS = {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
_MEMBERS = [{"left", "op", "right"}, {"input", "function"}]
_KINDS = {
    pl.Boolean: Kind.BOOLEAN,
    pl.Decimal: Kind.EXACT_NUMBER,
    pl.Float32: Kind.FLOAT,
    pl.Float64: Kind.FLOAT,
    pl.String: Kind.TEXT,
    pl.Categorical: Kind.TEXT,
    pl.Enum: Kind.TEXT,
    pl.Binary: Kind.BYTES,
    pl.Date: Kind.DATE,
    pl.Time: Kind.TIME,
    pl.Datetime: Kind.TIMESTAMP,
}


def _constant(node: Any) -> Value | None:
    match node:
        case {"Literal": {"Scalar": dict(scalar)}} if len(scalar) == 1:
            [(name, value)] = scalar.items()
        case _:
            return None
    match name, value:
        case ("Boolean", bool()) | ("String", str()) | ("Float64", float()):
            return _sql.constant(value)
        case _, int() if name in _INTEGERS:
            return _sql.constant(value)
        case "Float32", float():  # JSON has its shortest digits, and null for NaN or infinity.
            return _sql.constant(struct.unpack("f", struct.pack("f", value))[0])
        case "Decimal", [int(unscaled), _, int(scale)]:
            return _sql.constant(Decimal(f"{unscaled}e{-scale}"))
        case "Binary", list():
            return _sql.constant(bytes(value))
        case "Date", int():
            return _sql.date(value)
        case "Time", int():
            return _sql.time(value, "ns")
        case "Datetime", [int(count), str(unit), _] if unit in _UNITS:
            return _sql.timestamp(count, _UNITS[unit])
    return None


def _members(node: Any) -> list[Value | None]:
    match node:
        case {"Literal": {"Scalar": {"List": list(stream)}}}:
            members = pl.read_ipc_stream(bytes(stream)).to_series()
        case _:
            return []
    if members.has_nulls():
        return []
    if members.dtype == pl.Date:
        return [_sql.date(days) for days in members.to_physical()]
    if members.dtype == pl.Datetime:
        return [_sql.timestamp(count, members.dtype.time_unit) for count in members.to_physical()]
    return [_sql.constant(member) for member in members]


def _if_known(node: dict[str, Any]) -> dict[str, Any]:
    """A further member might change what a node means, so such a node matches no pattern."""
    return node if len(node) == 1 or node.keys() in _MEMBERS else {}


class Translator:
    """Reads Polars' JSON, whose form may change: what it does not know, it leaves to Polars."""

    def __init__(self, reference: Callable[[str], str], schema: pl.Schema) -> None:
        self._reference = reference
        self._schema = schema

    def condition(self, predicate: pl.Expr) -> tuple[str, bool]:
        """A condition that is true wherever the predicate is, and whether it is so only there."""
        where = _sql.Conjunction()
        is_exact = True
        try:
            terms = [json.loads(predicate.meta.serialize(format="json"), object_hook=_if_known)]
            while terms:
                match terms.pop():
                    case {"BinaryExpr": {"op": "And" | "LogicalAnd", "left": left, "right": right}}:
                        terms += right, left
                    case term:
                        is_exact &= where.add(self._translate(term))
        except (pl.exceptions.PolarsError, RecursionError):
            is_exact = False  # It holds a Python function that cannot be pickled, or is too deep.
        return where.text, is_exact

    def _resolve(self, node: Any) -> tuple[str, pl.DataType] | None:
        match node:
            case {"Column": str(name)} if name in self._schema:
                return self._reference(name), self._schema[name]
            case {"Function": {"input": [of], "function": {"StructExpr": {"FieldByName": name}}}}:
                if name and (parent := self._resolve(of)) and parent[1] == pl.Struct:
                    return _sql.field(parent[0], name), parent[1].to_schema()[name]
        return None

    def _column(self, node: Any, *, is_ordered: bool = False) -> Value | None:
        if (resolved := self._resolve(node)) is None:
            return None
        text, dtype = resolved
        kind = Kind.EXACT_NUMBER if dtype.is_integer() else _KINDS.get(dtype.base_type())
        if kind is None or (is_ordered and dtype == pl.Enum):  # Ordered by position.
            kind = Kind.OTHER
        return Value(text, kind)

    def _compare(self, left: Any, operator: str, right: Any) -> Condition | None:
        column = self._column(left, is_ordered=operator not in ("=", "<>"))
        return _sql.compare(column, operator, _constant(right)) if column else None

    def _translate(self, node: Any) -> Condition | None:
        match node:
            case {"BinaryExpr": {"op": str(name), "left": left, "right": right}}:
                if name in ("And", "LogicalAnd"):
                    return _sql.all_of(self._translate(left), self._translate(right))
                if name in ("Or", "LogicalOr"):
                    return _sql.any_of(self._translate(left), self._translate(right))
                if operator := _OPERATORS.get(name):
                    mirrored = _sql.MIRRORED[operator]
                    return self._compare(left, operator, right) or self._compare(
                        right, mirrored, left
                    )
                return None
            case {
                "Function": {"input": list(inputs), "function": {"Boolean": test} | {"Sql": test}}
            }:
                return self._test(test, inputs)
        column = self._column(node)
        return _sql.is_true(column) if column else None

    def _test(self, test: Any, inputs: list[Any]) -> Condition | None:
        match test, inputs:
            case "Not", [term]:
                return _sql.negate(self._translate(term))
            case {"IsBetween": {"closed": str(closed)}}, [of, low, high] if closed in _BETWEEN:
                above, below = _BETWEEN[closed]
                return _sql.all_of(self._compare(of, above, low), self._compare(of, below, high))
            case "IsNull", [of] if column := self._column(of):
                return _sql.is_null(column)
            case "IsNotNull", [of] if column := self._column(of):
                return _sql.is_not_null(column)
            case "IsNan", [of] if column := self._column(of):
                return _sql.is_nan(column)
            case {"IsIn": {"nulls_equal": False}}, [of, members] if column := self._column(of):
                return _sql.is_in(column, _members(members))
        return None
