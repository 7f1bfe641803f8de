import os

import pytest

from tests.support.threads import lay_out
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.files import project_files


def mapped(project, cache=None):
    return CodeMap.of(project, project_files(project), cache)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.py",
            'N = 3  # why\nclass A:\n    # About f.\n    @x(\n    )\n    def f(self):\n        y = """\nx\n"""\n\ng(a)',
            [("N", 1, 1), ("A", 2, 9), ("A.f", 3, 9)],
        ),
        (
            "a.js",
            "var x = require('x');\n/** About. */\n\nmodule.exports = function (a) {\n  var b = 1;\n};\n"
            "A.prototype.g = () => 1;\nconst api = {\n  get() {}\n};",
            [("module.exports", 2, 6), ("A.g", 7, 7), ("api", 8, 10), ("api.get", 9, 9)],
        ),
        (
            "a.ts",
            "export const f = async (a) => {\n  if (a) {\n  }\n};\nclass B {\n  @log\n  g(a: string): void {\n  }\n}",
            [("f", 1, 4), ("B", 5, 9), ("B.g", 6, 8)],
        ),
        (
            "a.c",
            "#define N 3\nint f(int a);\nstatic char *\ng(void)\n{\n#ifdef X\n  int y;\n#endif\n}\nstruct s x;",
            [("N", 1, 1), ("g", 3, 9), ("x", 10, 10)],
        ),
        ("a.go", "package a\n// Run runs.\nfunc (s *S[T]) Run(a int) error {\n\treturn nil\n}", [("S.Run", 2, 5)]),
        (
            "a.rs",
            "/// A.\n#[derive(Debug)]\nstruct A;\nimpl<'a> B for &'a A {\n    #[inline]\n    fn f() {}\n}",
            [("A", 1, 3), ("A.f", 5, 6)],
        ),
        (
            "A.java",
            "class A {\n  int n;\n  @Override\n  void f() {\n  }\n}",
            [("A", 1, 6), ("A.n", 2, 2), ("A.f", 3, 5)],
        ),
        ("a.scala", "class A {\n  def f() = {\n  }\n}", [("A", 1, 4), ("f", 2, 3)]),
        ("a.md", "# One\n```\n# not\n```\n## Two\ntext", [("One", 1, 4), ("Two", 5, 6)]),
        ("a.rst", "One\n===\n# not\n\nTwo\n---\ntext", [("One", 1, 4), ("Two", 5, 7)]),
    ],
)
def test_a_definition_reaches_from_its_comments_and_decorators_to_its_end(name, text, expected):
    assert [(one.full_name, one.top, one.last) for one in SourceFile.of(name, text).definitions] == expected


@pytest.mark.parametrize(
    ("importer", "text", "others", "expected"),
    [
        (
            "tests/t.py",
            "from shop import cart\nimport json",
            "src/shop/__init__.py src/shop/json.py",
            "src/shop/cart.py",
        ),
        ("shop/a/b.py", "from ..cart import total", "cart.py", "shop/cart.py"),
        ("test/t.js", "const shop = require('../')", "index.js", "lib/main.js"),
        ("test/t.js", "require('shop'); require('fs')", "fs.js", "lib/main.js"),
        ("src/a.ts", "export { x } from './b.js'", "b.ts", "src/b.ts"),
        ("src/a.c", '#include "shop/b.h"\n#include <stdio.h>', "b.h", "include/shop/b.h"),
        ("main.go", 'package main\nimport "example.com/shop/cart"', "cart/a_test.go", "cart/a.go"),
        ("src/a/b.rs", "use crate::{cart::{self, Total as T}};", "src/lib.rs", "src/cart/mod.rs"),
        ("src/a/A.java", "import static b.B.f;\nimport java.util.List;", "src/List.java", "src/b/B.java"),
    ],
)
def test_an_import_leads_to_its_file(project, importer, text, others, expected):
    manifests = {"package.json": '{"name": "shop", "main": "lib/main"}', "go.mod": "module example.com/shop\n"}
    lay_out(project, {importer: text, expected: "", **dict.fromkeys(others.split(), ""), **manifests})
    code = mapped(project)
    assert code.imported_by(importer) == [expected]
    assert code.importers_of(expected) == [importer]


def test_the_map_follows_an_edit_that_keeps_size_and_time_and_survives_a_damaged_cache(project, tmp_path):
    lay_out(project, {"a.py": b"\xef\xbb\xbfimport b\r\nclass A(B):\r\n    def f(self): pass\r\n", "b.py": "x = 1\n"})
    first = mapped(project, tmp_path / "maps")
    assert [one.place for one in first.named("A.f()")] == ["a.py:3"]
    assert mapped(project, tmp_path / "maps").files == first.files
    before = (project / "b.py").stat()
    (project / "b.py").write_text("y = 1\n")
    os.utime(project / "b.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert mapped(project, tmp_path / "maps").named("b.y")
    [stored] = (tmp_path / "maps").iterdir()
    stored.write_text("[1]")
    assert mapped(project, tmp_path / "maps").named("y")


def test_built_files_are_left_out_and_one_that_is_too_large_is_named(project):
    lay_out(project, {"a.min.js": "function f(){};" * 1000, "dist/b.js": "", "c.py": "x = 1\n" * 400_000})
    assert (mapped(project).files, mapped(project).skipped) == ({}, ("c.py",))
