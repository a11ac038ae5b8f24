"""SQL over Parquet and Arrow files, in a fixed memory budget."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from headrace import _native
from headrace._engine import Engine
from headrace._errors import (
    BusyError,
    CancelledError,
    ClosedError,
    CorruptFileError,
    Error,
    InvalidArgumentError,
    InvalidValueError,
    OutOfMemoryError,
    SqlError,
    StorageError,
    TimedOutError,
    UnsupportedError,
)
from headrace._result import Result

__version__: str = _native.version
__all__ = [
    "BusyError",
    "CancelledError",
    "ClosedError",
    "CorruptFileError",
    "Engine",
    "Error",
    "InvalidArgumentError",
    "InvalidValueError",
    "OutOfMemoryError",
    "Result",
    "SqlError",
    "StorageError",
    "TimedOutError",
    "UnsupportedError",
]

# Tracebacks and pickles name the classes as users do.
for _name in __all__:
    globals()[_name].__module__ = __name__

if TYPE_CHECKING:
    from headrace import dask as dask
else:

    def __getattr__(name: str) -> ModuleType:
        if name != "dask":
            raise AttributeError(f"module 'headrace' has no attribute {name!r}")
        try:
            return importlib.import_module("headrace.dask")
        except ModuleNotFoundError as missing:
            raise ModuleNotFoundError(
                f"headrace.dask needs {missing.name}: install headrace with its [dask] extra",
                name=missing.name,
            ) from missing
