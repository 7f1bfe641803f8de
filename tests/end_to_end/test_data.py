import gzip
import subprocess

import pytest

from tests.support.cli import PATIENCE, WISP


def piped(project, content, sql):
    command = [WISP, "--job", "table", sql]
    return subprocess.run(command, cwd=project, input=content, capture_output=True, timeout=PATIENCE)


def test_a_piped_table_may_be_packed_and_saved_by_windows(model, project):
    content = gzip.compress("item\tprice\r\ntea\t£1,200\r\ncake\t£34\r\n".encode("utf-16"))
    done = piped(project, content, "SELECT sum(price) FROM input")
    assert done.returncode == 0 and b"\n1234\n" in done.stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"PK\3\4" + bytes(range(256)), b"not text"), (gzip.compress(b"a\n1\n" * 99, mtime=0)[:-9], b"cut short")],
)
def test_piped_input_that_cannot_be_read_whole_is_refused(model, project, content, cause):
    done = piped(project, content, "SELECT count(*) FROM input")
    assert done.returncode == 64 and cause in done.stderr and not done.stdout
