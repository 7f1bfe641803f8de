"""Each project prints the same after a move as before it."""

import shutil
import subprocess
import sys

import pytest

from tests.support.threads import lay_out
from wisp.base.errors import WispError
from wisp.workspace.code_map import CodeMap
from wisp.workspace.files import project_files
from wisp.workspace.names.uses import Names
from wisp.workspace.refactoring.file_move import with_file_moved
from wisp.workspace.refactoring.move_plan import moved

PYTHON = {
    "shop/__init__.py": "from .prices import net\n",
    "shop/prices.py": "import math\nimport os\n\nRATE = 2\n\n\n# Net.\ndef net(x):\n"
    "    return math.floor(x / RATE)\n\n\ndef both(x):\n    return net(x), os.sep\n",
    "shop/cart.py": '"""Carts."""\n\nfrom .prices import (\n    both,\n    net,\n)\n\nFIRST = net(4), both(6)\n',
    "shop/empty.py": '"""Nothing."""\n',
    "main.py": "import shop.cart\nfrom shop import prices\nfrom shop.prices import net as n\n\n"
    "print(shop.net(9), prices.net(5), n(3), shop.cart.FIRST)\n",
}
COMMON_JS = {
    "lib/prices.js": "'use strict';\nconst path = require('path');\nconst RATE = 2;\n\n"
    "function net(x) { return x / RATE + path.sep; }\n\nmodule.exports = { net, RATE };\n",
    "lib/cart.js": "const { net } = require('./prices');\nmodule.exports = {\n  first: net(4),\n};\n",
    "main.js": "const prices = require('./lib/prices');\nconst { net, RATE } = require('./lib/prices');\n"
    "console.log(prices.net(2), net(6), RATE, require('./lib/cart').first);\n",
}
MODULES = {
    "package.json": '{"type": "module"}',
    "prices.js": "const RATE = 2;\n\nexport function net(x) { return x / RATE; }\nexport const ten = () => net(20);\n",
    "all.js": "export { net } from './prices.js';\n",
    "main.js": "import { net, ten } from './prices.js';\nimport * as all from './all.js';\n"
    "console.log(net(2), ten(), all.net(4));\n",
}
C = {
    "a.h": "int net(int x);\n",
    "a.c": '#include <stdlib.h>\n#include "a.h"\n\nstatic int rate(void) { return 2; }\n\n'
    "int net(int x) { return abs(x) / rate(); }\n",
    "b.c": "int other(void) { return 1; }\n",
    "main.c": '#include <stdio.h>\n#include "a.h"\nint main(void) { printf("%d", net(-8)); }\n',
}
RUST = {
    "src/main.rs": "mod cart;\nmod prices;\n\nuse prices::{both, net};\n\n"
    'fn main() {\n    println!("{} {} {}", net(8), both(), cart::first());\n}\n',
    "src/prices.rs": "use std::cmp::max;\n\nconst RATE: i32 = 2;\n\npub(crate) fn net(x: i32) -> i32 {\n"
    "    max(x / RATE, 1)\n}\n\npub(crate) fn both() -> i32 {\n    net(RATE)\n}\n",
    "src/cart.rs": "use crate::prices::net;\n\npub fn first() -> i32 {\n    net(4)\n}\n",
}
RUN = {
    ".py": f"{sys.executable} -B main.py",
    ".js": "node main.js",
    ".c": "cc -Werror *.c -o main && ./main",
    ".rs": "rustc --edition 2021 -D warnings src/main.rs && ./main",
}


def output(project, path):
    line = RUN[path[path.rindex(".") :]]
    if not shutil.which(line.split()[0]):
        pytest.skip(f"needs {line.split()[0]}")
    ran = subprocess.run(line, shell=True, cwd=project, capture_output=True, text=True)
    assert not ran.returncode, ran.stderr
    return ran.stdout


def move(project, name, destination):
    code = CodeMap.of(project, project_files(project))
    with Names(code) as names:
        return moved(names, names.references(code.named(name)[0]), destination).texts


@pytest.mark.parametrize(
    ("files", "destination"),
    [
        (PYTHON, "shop/new.py"),
        (PYTHON, "shop/empty.py"),
        (PYTHON, "shop/cart.py"),
        (COMMON_JS, "lib/cart.js"),
        (COMMON_JS, "new.js"),
        (MODULES, "util/new.js"),
        (C, "b.c"),
        (RUST, "src/cart.rs"),
        (RUST, "src/new.rs"),
    ],
)
def test_a_definition_moves_with_its_imports(project, files, destination):
    lay_out(project, files)
    before = output(project, destination)
    lay_out(project, move(project, "net", destination))
    assert output(project, destination) == before
    assert [one.file.path for one in CodeMap.of(project, project_files(project)).named("net")] == [destination]


def test_a_move_takes_the_comment_and_leaves_no_unused_import(project):
    lay_out(project, PYTHON)
    texts = move(project, "net", "shop/new.py")
    assert (
        texts["shop/new.py"] == "import math\n\n\nRATE = 2\n\n\n# Net.\ndef net(x):\n    return math.floor(x / RATE)\n"
    )
    assert (
        texts["shop/prices.py"] == "import os\nfrom shop.new import net\n\n\ndef both(x):\n    return net(x), os.sep\n"
    )


def test_a_go_function_moves_within_its_package(project):
    source = 'package a\n\nimport (\n\t"fmt"\n\t"os"\n)\n\nfunc F() { fmt.Println() }\n\nfunc G() { os.Exit(1) }\n'
    lay_out(project, {"a.go": source})
    assert move(project, "F", "b.go") == {
        "a.go": 'package a\n\nimport (\n\t"os"\n)\n\nfunc G() { os.Exit(1) }\n',
        "b.go": 'package a\n\nimport "fmt"\n\nfunc F() { fmt.Println() }\n',
    }


@pytest.mark.parametrize(
    ("other", "why"),
    [
        ("def net(): ...\n", "net is taken"),
        ("from shop.cart import FIRST as net\n", "net is taken"),
        ("RATE = 3\n", "RATE is taken"),
        ("from cmath import pi as math\n", "means something else"),
    ],
)
def test_a_move_that_would_clash_is_refused(project, other, why):
    lay_out(project, PYTHON | {"shop/z.py": other})
    with pytest.raises(WispError, match=why):
        move(project, "prices.net", "shop/z.py")


def test_a_name_leaves_all_if_its_old_module_cannot_import_it_back(project):
    lay_out(project, {"a.py": "__all__ = ['X', 'net']\nX = 1\ndef net(): ...\n", "b.py": "from a import X\n"})
    assert move(project, "net", "b.py")["a.py"] == "__all__ = ['X']\nX = 1\n"


def test_a_move_is_refused_if_its_destination_imports_one_of_its_users(project):
    lay_out(
        project, {"a.py": "def net(): ...\n", "b.py": "from a import net\nX = net()\n", "c.py": "from b import X\n"}
    )
    with pytest.raises(WispError, match=r"b\.py and c\.py would have to import each other"):
        move(project, "net", "c.py")


def test_a_star_import_is_not_trusted_to_bring_in_what_the_moved_code_needs(project):
    kinds = "from rates import RATE\n__all__ = []\n"
    files = {"rates.py": "RATE = 1\n", "kinds.py": kinds, "b.py": "from kinds import *\n"}
    lay_out(project, files | {"a.py": "from rates import RATE\ndef net():\n    return RATE\n"})
    assert "from rates import RATE" in move(project, "net", "b.py")["b.py"]


def test_a_c_function_keeps_its_headers_in_another_folder_or_does_not_move(project):
    lay_out(project, C | {"a.h": "#define HALF 2\n", "a.c": '#include "a.h"\nint net(int x) { return x / HALF; }\n'})
    assert move(project, "net", "lib/b.c")["lib/b.c"].startswith('#include "../a.h"\n')
    lay_out(project, {"a.c": '#if 1\n#include "a.h"\n#endif\nint net(int x) { return x / HALF; }\n'})
    with pytest.raises(WispError, match=r"needs a\.h"):
        move(project, "net", "b.c")


COUNTS = "seen = 0\n\n\ndef net():\n    global seen\n    seen += 1\n"


@pytest.mark.parametrize(
    ("path", "text", "why"),
    [
        ("a.py", COUNTS + "def other():\n    return seen\n", "shares the variable seen"),
        ("a.js", "let on = 0;\nfunction net() { return on; }\nfunction set() { on = 1; }\n", "shares the variable on"),
        ("a.py", "net = 0\ndef set_it():\n    global net\n    net = 1\n", "assigned again"),
        ("a.py", "def net():\n    return __file__\n", "would lead elsewhere"),
        ("a.js", "function net() { return require('./b'); }\n", "would lead elsewhere"),
        ("a.py", "from math import *\ndef net():\n    return pi\n", "pi would be undefined"),
        ("a.py", "if 1:\n    ON = 1\ndef net():\n    return ON\nnet()\n", "on a condition"),
    ],
)
def test_a_move_that_would_change_what_the_code_does_is_refused(project, path, text, why):
    lay_out(project, {path: text})
    with pytest.raises(WispError, match=why):
        move(project, "net", f"lib/new{path[1:]}")


def test_a_variable_goes_with_the_only_function_that_sets_it(project):
    lay_out(project, {"a.py": "KEPT = 1\n" + COUNTS})
    assert move(project, "net", "b.py") == {"a.py": "KEPT = 1\n", "b.py": COUNTS}


@pytest.mark.parametrize(
    ("files", "old", "new"),
    [
        (PYTHON, "shop/prices.py", "shop/costs.py"),
        (PYTHON, "shop/cart.py", "basket.py"),
        (COMMON_JS, "lib/cart.js", "basket.js"),
    ],
)
def test_a_file_moves_with_the_imports_of_it_and_in_it(project, files, old, new):
    lay_out(project, files)
    before = output(project, new)
    texts, _ = with_file_moved(CodeMap.of(project, project_files(project)), old, new)
    (project / old).rename(project / new)
    lay_out(project, texts)
    assert output(project, new) == before
