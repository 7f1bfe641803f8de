"""However an input was saved, the condensers of logs and data read the same in it."""

import bz2
import gzip
import json
import lzma

import pytest

from tests.support.condensing import given
from tests.support.credentials import github_token, private_key
from wisp.condense import hot_paths, json_shape
from wisp.condense.advisories import dependency_audit
from wisp.condense.logs import condense_log
from wisp.condense.secrets import scan

AUDIT = json.dumps([{"name": "web", "version": "1", "vulns": [{"id": "PYSEC-1"}]}], indent=2)
INPUTS = {
    condense_log: "start\n10:00:01 ERROR job 1 failed\n  see the manual\n10:00:02 INFO job 2 done\n",
    json_shape: '{"a": [1, 2]}\n{"a": [3], "b": "x"}\n',
    dependency_audit: AUDIT,
    hot_paths: "main;read 3\nmain;write 4\n",
    scan: f"first\n{private_key()}\ntoken = {github_token()}\n",
}
FORMS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "byte order mark": lambda data: b"\xef\xbb\xbf" + data,
    "colour": lambda data: b"\x1b[1;32m" + data.replace(b"\n", b"\x1b[0m\n\x1b[31m").replace(b" ", b" \x1b[K"),
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "progress": lambda data: b"[ 10%] loading\r[100%] loading\r" + data,
}


async def result(module, data, call):
    report = await module.CONDENSER.run(given(data), module.CONDENSER.arguments(path="/a"), call)
    return {key: value for key, value in report.structured.items() if key != "bytes"}


@pytest.mark.parametrize("module", INPUTS, ids=lambda module: module.CONDENSER.name)
@pytest.mark.parametrize("save", FORMS.values(), ids=FORMS)
async def test_the_form_changes_no_result(module, save, call):
    clean = INPUTS[module].encode()
    assert await result(module, save(clean), call) == await result(module, clean, call)


@pytest.mark.parametrize(
    ("module", "word"),
    [(condense_log, "manual"), (json_shape, "x"), (dependency_audit, "web"), (hot_paths, "read"), (scan, "first")],
)
async def test_bytes_that_are_not_utf8_change_only_their_own_word(module, word, call):
    latin = INPUTS[module].replace(word, f"{word}é")
    read = json.dumps(await result(module, latin.encode("latin-1"), call))
    assert read.replace("\\ufffd", "\\u00e9") == json.dumps(await result(module, latin.encode(), call))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
async def test_a_log_keeps_its_letters_in_the_encodings_that_windows_saves(encoding, call):
    log = "10:00:01 ERROR Zahlung über 5 € für Müller\n10:00:02 INFO fertig\n"
    assert await result(condense_log, log.encode(encoding), call) == await result(condense_log, log.encode(), call)
