"""The layering check objects to what it should, and to nothing else."""

import pytest

from scripts.check_layers import violations


@pytest.mark.parametrize(
    ("folder", "header", "allowed"),
    [
        ("exec", "scan/scan.h", True),
        ("exec", "exec/plan.h", True),
        ("io", "sys/mman.h", True),
        ("cli", "api/front_end.h", True),
        ("cli", "tools/doctor.h", True),
        ("cli", "headrace.h", True),
        ("cli", "server/server.h", True),
        ("server", "cli/report.h", False),
        ("server", "base/base.h", False),
        ("scan", "exec/plan.h", False),
        ("ipc", "expr/expr.h", False),
        ("scan", "format/format.h", True),
        ("format", "ipc/decode.h", True),
        ("scan", "format/arrow/file.h", False),
        ("table", "ipc/metadata.h", False),
        ("load", "ipc/decode.h", False),
        ("cache", "ipc/codec.h", False),
        ("cli", "base/base.h", False),
        ("cli", "api/engine.h", False),
        ("base", "../exec/plan.h", False),
        ("unlisted", "stdio.h", False),
    ],
)
def test_include(tmp_path, folder, header, allowed):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "file.c").write_text(f'#include "{header}"\n')
    assert len(list(violations(tmp_path))) == (0 if allowed else 1)
