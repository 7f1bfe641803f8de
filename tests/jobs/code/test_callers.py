import pytest

from tests.support.threads import lay_out
from wisp.journal.outcomes import Place

PROJECT = {
    "pyproject.toml": '[project.scripts]\nshop = "shop.cli:start_up"\n',
    "shop/__init__.py": "",
    "shop/cli.py": "import json\nimport pickle\nfrom shop.disk import load_all\n\n\n"
    "def start_up():\n    json.loads(load_all())\n    pickle.loads(b'')\n",
    "shop/disk.py": "def loads():\n    return loads()\n\n\ndef load_all():\n    return read_one(), len('')\n\n\n"
    "def read_one(): ...\n\n\ndef only_tested(): ...\n",
    "shop/kinds.py": "class Base:\n    def evict(self): ...\n    def __len__(self): ...\n"
    "class Lru(Base):\n    def evict(self): ...\nclass Fifo(Base):\n    def evict(self): ...\n"
    "class Plain(Base):\n    def __init__(self): ...\nLru().evict()\nFifo().evict()\nPlain()\n",
    "test_disk.py": "from shop.disk import only_tested\nonly_tested()\n",
    "greeter.scala": "def say_hello =\n  1\nsay_hello\n",
    "web.js": "const pad = require('left-pad');\n",
}


@pytest.mark.parametrize(
    ("words", "reply", "verdict", "locations", "says"),
    [
        (
            "is only_tested used outside tests",
            "callers of only_tested",
            "done",
            ["test_disk.py:2"],
            "only in tests",
        ),
        ("does any test call read_one", "callers of read_one", "done", ["shop/disk.py:6"], "in no test"),
        ("is loads still used", "callers of loads", "done", ["shop/disk.py:2"], "only by itself"),
        ("who imports load_all", None, "done", ["shop/cli.py:7"], "imported or exported at shop/cli.py:3"),
        ("who calls read_one and load_all", "callers of load_all", "done", ["shop/cli.py:7", "shop/disk.py:6"], ""),
        ("is read_one dead code", "list of all dead code", "done", ["shop/disk.py:6"], ""),
        (
            "is read_one used in cli.py",
            "callers of read_one, cli.py",
            "done",
            ["shop/disk.py:6"],
            "None of these",
        ),
        (
            "load_all calls?",
            "functions called inside load_all",
            "done",
            ["shop/disk.py:9", "shop/cli.py:7"],
            "len",
        ),
        ("who calls readOne", None, "done", ["shop/disk.py:6"], ""),
        ("who calls json.loads", None, "done", ["shop/cli.py:7"], "not defined in this project"),
        ("who calls Lru.evict", None, "done", ["shop/kinds.py:10"], ""),
        ("who calls Plain.__init__", None, "done", ["shop/kinds.py:12"], ""),
        ("who imports disk", "callers of disk", "done", ["shop/cli.py:3", "test_disk.py:1"], "imported by 2 files"),
        ("who uses left-pad", "callers of left-pad", "done", ["web.js:1"], ""),
        ("dead code in disk.py", "list of all dead code", "done", ["shop/disk.py:12"], "Only the tests use"),
        ("who calls start_up", None, "unsure", ["pyproject.toml:2"], ""),
        ("what imports cli.py", "callers of cli.py", "unsure", ["pyproject.toml:2"], "No file imports"),
        ("who calls Base.__len__", None, "unsure", [], "the language itself calls it"),
        ("who calls say_hello", None, "unsure", ["greeter.scala:1", "greeter.scala:3"], "found as text"),
    ],
)
async def test_the_answer_fits_the_question(run_job, project, words, reply, verdict, locations, says):
    lay_out(project, PROJECT)
    outcome = await run_job("callers", words, *filter(None, [reply]))
    found = [finding.location for finding in outcome.findings if isinstance(finding, Place)]
    assert (outcome.verdict, found) == (verdict, locations)
    assert says in run_job.reply.text
