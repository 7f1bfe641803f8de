"""Each sample writes one name as `MINE` where it is the one traced, `NAME` where not, and `MAYBE` if none can tell."""

import re

import pytest

from tests.support.threads import lay_out
from wisp.base.errors import WispError
from wisp.workspace.code_map import CodeMap
from wisp.workspace.files import project_files
from wisp.workspace.names.uses import Names
from wisp.workspace.refactoring.rename_plan import renamed, require_a_free_name

SAMPLES = {
    "a Python method": (
        "Position.get",
        {
            "shop/__init__.py": "",
            "shop/a.py": "import os\nclass Position:\n    def MINE(self): ...\nclass Other:\n    def NAME(self): ...\n"
            "class Sub(Position):\n    def MINE(self):\n        return super().MINE()\n"
            "def f(p: Position, q):\n    '''NAME it.'''\n"
            "    p.MINE(), Other().NAME(), os.environ.NAME('NAME'), {}.NAME(1), q.MAYBE(), getattr(q, 'MAYBE')\n",
            "test_a.py": "from unittest import mock\nmock.patch('shop.a.Position.MINE')\n",
        },
    ),
    "a Python function": (
        "a.total",
        {
            "src/shop/__init__.py": "from .a import MINE\n__all__ = ['MINE']\n",
            "src/shop/a.py": "def MINE(x) -> int:\n    '''\n    >>> MINE(1)\n    '''\ndef g(NAME):\n    return NAME\n",
            "b.py": "import shop\nfrom shop import MINE as t\nshop.MINE(dict(NAME=t(1)))\n",
            "c.py": "from numpy import NAME\nNAME()\n",
        },
    ),
    "a Python module named like a built-in one": (
        "time.ago",
        {
            "shop/__init__.py": "from shop.time import MINE\n",
            "shop/time.py": "def MINE(): ...\n",
            "b.py": "import shop\nfrom shop import time\nshop.MINE(), time.MINE()\n",
        },
    ),
    "a Python method with a stub": (
        "Cart.add_up",
        {"a.py": "class Cart:\n    def MINE(self): ...\n", "a.pyi": "class Cart:\n    def MINE(self) -> int: ...\n"},
    ),
    "a JavaScript method with typings": (
        "Cart.addUp",
        {"lib/a.js": "class Cart {\nMINE() {}\n}\n", "types/index.d.ts": "export class Cart {\nMINE(): number;\n}\n"},
    ),
    "a Rust function with an example": (
        "shop",
        {"src/lib.rs": "/// Use NAME.\n/// ```\n/// use NAME::MINE;\n/// MINE();\n/// ```\npub fn MINE() {}\n"},
    ),
    "a Go function's comment": ("Total", {"a.go": "package a\n\n// MINE adds up.\n// NAME.\nfunc MINE() {}\n"}),
    "a private JavaScript function": ("trim2", {"a.js": "function MINE() {}\nif (options.NAME) MINE();\n"}),
    "CommonJS": (
        "a.total",
        {
            "a.js": "var MINE = function MINE() {};\nmodule.exports = { MINE: MINE };\n",
            "b.js": "const a = require('./a');\nconst { MINE } = require('./a');\na.MINE(MINE, { NAME: 1 });\n"
            "function f(NAME) { return NAME; }\nrequire('./a').MINE();\nrequire('other').NAME();\n",
        },
    ),
    "a JavaScript prototype": (
        "Router.find",
        {
            "a.js": "function Router() {}\nRouter.prototype.MINE = function () { return this.MINE(); };\n"
            "module.exports = Router;\n",
            "b.js": "const R = require('./a');\nconst r = new R();\nr.MINE();\n[1].NAME(f);\nother.MAYBE();\n",
        },
    ),
    "a JavaScript method that a constructor sets": (
        "Door.close",
        {"a.js": "class Door {\nconstructor() { this.MINE = () => 1; }\n}\nnew Door().MINE();\nprototype.MAYBE();\n"},
    ),
    "TypeScript": (
        "Shape.area",
        {
            "a.ts": "export interface Shape { MINE(): number }\nexport class Box implements Shape { MINE() {} }\n"
            "export class Town { NAME() {} }\n",
            "index.ts": "export * from './a';\n",
            "b.ts": "import { Shape, Town } from './index';\nconst f = (s: Shape, t: Town) => s.MINE() + t.NAME();\n",
        },
    ),
    "C": (
        "a.step",
        {
            "a.h": "int MINE(int NAME);\n#define TWICE(x) MINE(MINE(x))\nstruct s { int NAME; };\n",
            "a.c": "int MINE(int n) { return n; }\n",
            "b.c": "int f(struct s *p) { return MINE(p->NAME); }\nint g(void) { int NAME = 1; return NAME; }\n",
            "c.c": "static int NAME(void) { return 0; }\nint h(void) { return NAME(); }\n",
        },
    ),
    "a static C function with a prototype": (
        "step",
        {"a.h": "static int MINE(void);\n", "a.c": "static int MINE(void) { return 0; }\n"},
    ),
    "a C type in a source file that another includes": (
        "word",
        {"a.c": "typedef int MINE;\n", "b.c": '#include "a.c"\nMINE one;\n', "c.c": "typedef long NAME;\nNAME two;\n"},
    ),
    "Go": (
        "Cart.Add",
        {
            "go.mod": "module example.com/shop\n",
            "cart/a.go": "package cart\ntype Cart struct{}\ntype Adder interface{ MINE() }\nfunc (c *Cart) MINE() {}\n"
            "func New() *Cart { return nil }\n",
            "main.go": 'package main\nimport (\n"sync"\n"example.com/shop/cart"\n)\n'
            "func f(a cart.Adder) {\nvar w sync.WaitGroup\nc := cart.New()\nc.MINE()\na.MINE()\nw.NAME(1)\n}\n",
        },
    ),
    "Rust": (
        "Cart.len",
        {
            "src/lib.rs": "mod cart;\nuse cart::Cart;\n"
            "fn f(c: &Cart, v: Vec<u8>) -> usize { c.MINE() + v.NAME() + Cart::MINE(c) + g().MAYBE() }\n",
            "src/cart.rs": "pub struct Cart { NAME: usize }\nimpl Cart {\npub fn MINE(&self) -> usize "
            "{ self.NAME }\n}\n",
        },
    ),
    "a type after Rust's arrow": ("Cart", {"src/lib.rs": "struct MINE;\nfn f() -> MINE { MINE }\n"}),
    "Java": (
        "Cart.size",
        {
            "a/Cart.java": "package a;\npublic class Cart {\nint NAME;\nint MINE() { return NAME + MINE(); }\n}\n",
            "b/B.java": "package b;\nimport a.Cart;\nimport java.util.List;\nclass B extends Cart {\n"
            "@Override\nint MINE() {}\nint f(Cart c, List<Cart> l) { return c.MINE() + l.NAME() + MINE(); }\n}\n",
        },
    ),
}


def traced(project, name, files):
    lay_out(project, files)
    code = CodeMap.of(project, project_files(project))
    return Names(code), min(code.named(name), key=lambda one: one.definition.kind != "function")


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_rename_reaches_what_is_certain_and_lists_what_is_not(project, sample):
    full_name, marked = SAMPLES[sample]
    name = full_name.rpartition(".")[2]
    files = {path: re.sub("MINE|MAYBE|NAME", name, text) for path, text in marked.items()}
    names, symbol = traced(project, full_name, files)
    with names:
        found = names.references(symbol)
    assert files | renamed(found, "MINE", found.sure) == {
        path: re.sub("MAYBE|NAME", name, text) for path, text in marked.items()
    }
    assert len(found.unsure) == sum(text.count("MAYBE") for text in marked.values())


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "class A:\n    def on_end(self): ...\n    def go(self, k):\n        getattr(self, f'on_{k}')()\n"),
        ("a.js", "class A {\non_end() {}\ngo(k) {\nthis['on_' + k]();\n}}\n"),
        ("a.c", "void on_end(void) {}\n\n\n#define GO(k) on_##k()\nGO(end)\n"),
    ],
)
def test_a_name_that_code_may_put_together_is_unsure(project, path, text):
    names, symbol = traced(project, "on_end", {path: text})
    with names:
        assert [use.at.line for use in names.references(symbol).unsure] == [4]


def test_a_use_under_another_name_is_a_caller_and_shorthand_keeps_its_key(project):
    files = {
        "a.js": "export function total() {}\nconst o = { total };\n",
        "b.js": "import { total as t } from './a.js';\nt();\n",
    }
    names, symbol = traced(project, "total", files)
    found = names.references(symbol)
    assert [(use.file.path, use.at.line) for use in found.sure if use.role == "call"] == [("b.js", 2)]
    assert renamed(found, "sum", found.sure) == {
        "a.js": "export function sum() {}\nconst o = { total: sum };\n",
        "b.js": "import { sum as t } from './a.js';\nt();\n",
    }


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "why"),
    [
        ("a.py", "def f(): ...\ndef g(): ...\n", "f", "g", "taken, at a.py:2"),
        ("a.py", "def f(): ...\ndef g(x):\n    return f(x)\n", "f", "x", "taken"),
        ("a.py", "def f(): ...\ndef g(x):\n    return len(x)\n", "f", "len", "taken"),
        ("a.py", "class A:\n    def f(self):\n        self.g = 1\n", "f", "g", "taken"),
        ("a.py", "class A:\n    def f(self): ...\nclass B(A):\n    def g(self): ...\n", "f", "g", "taken"),
        ("a.py", "import threading\nclass A(threading.Thread):\n    def run(self): ...\n", "run", "go", "outside"),
        ("a.py", "def f(): ...\n", "f", "class", "would not parse"),
        ("a.rs", "struct A;\nimpl Iterator for A {\nfn next(&mut self) {}\n}\n", "next", "more", "outside"),
        ("a.js", "function f() {}\n", "f", "a-b", "not a name"),
    ],
)
def test_a_rename_that_would_change_what_the_code_means_is_refused(project, path, text, old, new, why):
    names, symbol = traced(project, old, {path: text})
    with names, pytest.raises(WispError, match=why):
        found = names.references(symbol)
        require_a_free_name(names, found, new)
        renamed(found, new, found.sure)
