"""The error for another package's unstable hook that no longer works as this one expects."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from headrace._errors import UnsupportedError


def changed_hook(package: str, finding: str) -> UnsupportedError:
    return UnsupportedError(
        f"{package} {version(package)} has changed a hook that headrace uses ({finding}); "
        "install a release that headrace's extras allow"
    )


@contextmanager
def using_hook(package: str) -> Iterator[None]:
    """Blames the package for any failure within, since a changed hook may raise anything."""
    try:
        yield
    except (UnsupportedError, MemoryError):
        raise
    except Exception as error:
        raise changed_hook(package, repr(error)) from error
