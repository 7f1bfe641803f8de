import pytest

from tests.support.approvers import Person
from tests.support.jobs import picks
from tests.support.threads import conversation, lay_out
from wisp.approval.request import Approved, Denied
from wisp.journal.outcomes import Done, NotDone, Place, Unsure

SHOP = {
    "README.md": "Call `with_tax` at shop.example.com.\n",
    "uv.lock": "with_tax shop.example.com\n",
    "shop/__init__.py": "",
    "shop/prices.py": "\ufeffdef with_tax(net):\r\n    return net * 1.2  # shop.example.com\r\n",
    "shop/cart.py": "from shop.prices import with_tax\n\n\nclass Cart:\n"
    "    def update(self):\n        return with_tax(5)\n",
    "test_cart.py": "from shop.cart import Cart\n\n\ndef test_total():\n    assert Cart().update() == 6\n",
}


@pytest.fixture(autouse=True)
def shop(project):
    lay_out(project, SHOP)


def changed(project, files=SHOP):
    now = {name: (project / name).read_bytes().decode() if (project / name).exists() else None for name in files}
    return {name: text for name, text in now.items() if text != files[name]}


async def test_a_rename_keeps_each_files_form_and_leaves_prose_and_lock_files(run_job, project):
    outcome = await run_job("rename", "rename with_tax to gross_of")
    assert isinstance(outcome, Done) and "passes (1 test)" in outcome.checked and "README.md:1" in run_job.reply.text
    assert changed(project) == {
        name: SHOP[name].replace("with_tax", "gross_of") for name in ("shop/prices.py", "shop/cart.py")
    }


@pytest.mark.parametrize(("style", "new"), [("camel case", "withTax"), ("leading underscore", "_with_tax")])
async def test_a_name_is_put_in_another_style(run_job, model, project, style, new):
    model.standing["rename.style"] = picks(style)
    assert isinstance(await run_job("rename", "with_tax to camelCase"), Done)
    assert f"def {new}(" in changed(project)["shop/prices.py"]


async def test_a_rename_that_breaks_a_test_is_taken_back(run_job, project):
    lay_out(
        project, {"test_more.py": "import shop.prices\ndef test_it():\n    assert vars(shop.prices)['with' + '_tax']\n"}
    )
    outcome = await run_job("rename", "rename with_tax to gross_of")
    assert isinstance(outcome, NotDone) and "taken back" in outcome.summary and not changed(project)


async def test_a_place_of_unknown_scope_is_listed_and_with_no_tests_nothing_changes(run_job, project):
    lay_out(project, {"other.py": "def refresh(thing):\n    thing.update()\n"})
    outcome = await run_job("rename", "call Cart's update method total", "update -> total")
    assert isinstance(outcome, Unsure) and Place("other.py", 2, ("    thing.update()",), "refresh") in outcome.findings
    lay_out(project, SHOP)
    (project / "test_cart.py").unlink()
    outcome = await run_job("rename", "call Cart's update method total", "update -> total")
    assert isinstance(outcome, NotDone) and list(changed(project)) == ["test_cart.py"]


@pytest.mark.parametrize(
    ("words", "reply", "why"),
    [
        ("rename with_tax to Cart", "with_tax -> Cart", "taken"),
        ("rename with_vat to gross_of", "with_vat -> gross_of", "nothing named with_vat"),
        ("rename twin to single", "twin -> single", "2 separate things"),
        ("rename greet to hail", "greet -> hail", "does not know the scopes"),
    ],
)
async def test_a_rename_that_cannot_be_right_changes_nothing(run_job, project, words, reply, why):
    lay_out(project, {"a.py": "def twin(): ...\n", "b.py": "def twin(): ...\n", "c.scala": "def greet = 1\n"})
    outcome = await run_job("rename", words, reply)
    assert isinstance(outcome, NotDone) and why in outcome.summary and not run_job.reply.changes


async def test_a_java_class_takes_its_files_name_along(run_job, project):
    lay_out(project, {"j/Bag.java": "public class Bag {\n  Bag() {}\n}\n"})
    await run_job("rename", "rename Bag to Sack", "Bag -> Sack")
    assert [path.read_text() for path in (project / "j").glob("Sack.java")] == ["public class Sack {\n  Sack() {}\n}\n"]
    assert not (project / "j/Bag.java").exists()


async def test_a_move_goes_to_the_file_that_has_that_name(run_job, project):
    assert isinstance(await run_job("move", "move with_tax to cart.py"), Done)
    assert "def with_tax" in changed(project)["shop/cart.py"] and not (project / "cart.py").exists()


@pytest.mark.parametrize("keeps", ["keep the old export", "words that it made up", "none"])
async def test_a_moved_name_stays_exported_from_its_old_file_on_request(run_job, model, project, keeps):
    lay_out(project, {"web/text.js": "function trim (s) {}\nfunction pad (s) {}\nmodule.exports = { trim, pad }\n"})
    model.standing["move.old_place"] = keeps
    await run_job("move", "pad should live in web/pad.js, but please do keep the old export")
    assert "function pad" in (project / "web/pad.js").read_text()
    assert ("module.exports = { trim, pad }" in (project / "web/text.js").read_text()) == (
        keeps == "keep the old export"
    )


async def test_a_new_value_in_a_named_file_is_handed_on_and_not_moved_there(run_job, model, project):
    lay_out(project, {"limits.js": "const limits = {\n  pageSize: 10\n}\n"})
    model.standing["rename.changes"] = '"behaviour"'
    await run_job("move", "increase pageSize to 30 in limits.js", "value", *["pageSize: 30"] * 3)
    assert "pageSize: 30" in (project / "limits.js").read_text()


async def test_a_move_of_one_foreign_name_to_another_is_a_replacement(run_job, model, project):
    lay_out(project, {"where.py": "import os\n\nHERE = os.getcwd()\n"})
    model.otherwise = "-"
    await run_job("move", "swap os.getcwd for os.getcwdb in where.py", "os.getcwd -> os.getcwdb")
    assert run_job.reply.outcomes[0].task.job == "replace"


async def test_a_module_is_renamed_with_its_imports_or_not_at_all(run_job, project):
    lay_out(project, {"test_more.py": "import os\ndef test_it():\n    assert 'prices.py' in os.listdir('shop')\n"})
    assert isinstance(await run_job("rename", "rename prices.py to tax.py", "prices.py -> tax.py"), NotDone)
    assert not changed(project) and not (project / "shop/tax.py").exists()
    (project / "test_more.py").unlink()
    assert isinstance(await run_job("rename", "rename prices.py to tax.py", "prices.py -> tax.py"), Done)
    assert changed(project) == {"shop/prices.py": None, "shop/cart.py": SHOP["shop/cart.py"].replace("prices", "tax")}


@pytest.mark.parametrize(
    ("where", "replies", "files"),
    [
        ("everywhere", ["everywhere"], ["README.md", "shop/prices.py"]),
        ("in the readme", ["only README.md"], ["README.md"]),
        ("but not in shop/", ["except shop", picks("not there")], ["README.md"]),
        ("also in the readme", ["everywhere", picks("there and elsewhere")], ["README.md", "shop/prices.py"]),
        ("in README.md", ["everywhere", picks("there")], ["README.md"]),
    ],
)
async def test_a_string_is_replaced_where_the_request_says(run_job, project, where, replies, files):
    texts = {"old": "shop.example.com", "new": "shop.example.org"}
    words = f"replace shop.example.com with shop.example.org {where}"
    assert isinstance(await run_job("replace", words, texts, *replies), Done)
    assert changed(project) == {name: SHOP[name].replace(".com", ".org") for name in files}


async def test_a_text_that_the_person_did_not_write_is_not_used(run_job, project):
    invented = {"old": "example", "new": "sample"}
    outcome = await run_job("replace", "replace shop.example.com with sample", invented, invented)
    assert isinstance(outcome, NotDone) and not changed(project)


LATIN = "# coding: latin-1\nTEA = 'thé'\n\n\ndef greet():\n    return 'café'\n"


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": LATIN.encode("latin-1")},
        {"a.py": LATIN.encode("latin-1"), "b.py": "TEA = 'thé'\n".encode()},
        {"a.py": "def greet():\n    return 'café'\n".encode(), "b.py": LATIN.split("\n\n")[0].encode("latin-1")},
    ],
)
async def test_a_move_never_mixes_two_encodings(run_job, project, files):
    lay_out(project, files)
    outcome = await run_job("move", "move greet to b.py")
    assert isinstance(outcome, NotDone) and "iconv" in outcome.summary
    assert {path.name: path.read_bytes() for path in project.glob("[ab].py")} == files


async def test_a_move_spares_a_file_that_was_saved_at_its_destination_meanwhile(run_job, project):
    lay_out(project, {"test_more.py": "def test_it():\n    open('shop/tax.py', 'a').write('mine = 1')\n"})
    outcome = await run_job("rename", "rename prices.py to tax.py", "prices.py -> tax.py")
    assert isinstance(outcome, NotDone) and not changed(project)
    assert (project / "shop/tax.py").read_text() == "mine = 1"


@pytest.mark.parametrize(("target", "verdict"), [("shop/money/tax.py", "done"), ("../tax.py", "not-done")])
async def test_a_module_is_moved_unasked_where_edits_are_allowed(each_sandbox, model, project, target, verdict):
    lay_out(project, {"spare.py": "RATE = 1\n"})
    model.script(f"spare.py -> {target}")
    person = Person()
    async with conversation(project, person, allow_edits=True) as thread:
        reply = await thread.respond(f"rename spare.py to {target}", job="rename")
    assert reply.verdict == verdict
    assert (project / target).exists() == (not person.asked) == (verdict == "done")


async def test_breaking_one_test_is_not_made_up_for_by_curing_another(run_job, project):
    tests = "from a import V\ndef test_old():\n    assert V[0] == 'f'\ndef test_new():\n    assert V[0] == 'b'\n"
    lay_out(project, {"a.py": "V = 'foo'\n", "test_a.py": tests})
    outcome = await run_job("replace", "replace foo with bar", {"old": "foo", "new": "bar"})
    assert isinstance(outcome, NotDone) and (project / "a.py").read_text() == "V = 'foo'\n"


async def test_what_is_saved_while_the_tests_run_is_no_part_of_the_turn(model, project):
    lay_out(project, {"test_more.py": "def test_it():\n    open('drawing', 'w').write('mine')\n"})
    async with conversation(project, yes=True) as thread:
        await thread.respond("rename with_tax to gross_of", job="rename")
        assert (await thread.respond("undo that", job="undo")).verdict == "done"
    assert not changed(project) and (project / "drawing").read_text() == "mine"


async def test_a_parameter_is_renamed_and_not_a_method_of_its_name(run_job, project):
    lay_out(project, {"other.py": "def add_up(update):\n    return update\n"})
    await run_job("rename", "rename the parameter update of add_up to extra", "update -> extra")
    assert (project / "other.py").read_text() == "def add_up(extra):\n    return extra\n" and not changed(project)


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        ("rename Basket.update to total", "Basket.update -> total"),
        ("rename the update method of Basket to total", "update -> total"),
        ("rename os.environ.update to total", "os.environ.update -> total"),
    ],
)
async def test_another_owners_method_is_not_renamed_in_place_of_the_one_named(run_job, project, words, reply):
    lay_out(project, {"other.py": "import os\nclass Basket: ...\nos.environ.update()\n"})
    assert isinstance(await run_job("rename", words, reply), NotDone) and not changed(project)


async def test_an_owner_is_not_renamed_in_place_of_its_member(run_job, project):
    await run_job("rename", "rename Cart's update to total", "Cart -> total", picks("update"))
    assert changed(project) == {
        name: SHOP[name].replace("update", "total") for name in ("shop/cart.py", "test_cart.py")
    }


async def test_a_string_that_is_the_old_name_is_doubted_if_no_test_ran(run_job, project):
    lay_out(project, {"other.py": "import shop.prices\nRULE = vars(shop.prices)['with_tax']\n"})
    (project / "test_cart.py").unlink()
    assert "other.py:2" in (await run_job("rename", "rename with_tax to gross_of")).doubt


async def test_two_names_are_renamed_or_the_second_is_doubted(run_job, project):
    lay_out(project, {"other.py": "def one_a(): ...\ndef two_a(): ...\ndef three_a(): ...\ndef four_a(): ...\n"})
    (project / "test_cart.py").unlink()
    both = await run_job("rename", "rename one_a to one_b and two_a to two_b", "one_a -> one_b, two_a -> two_b")
    first = await run_job("rename", "rename three_a to three_b and four_a to four_b", "three_a -> three_b")
    assert isinstance(both, Done) and "four_a" in first.doubt
    assert (project / "other.py").read_text().count("_b") == 3


async def test_documents_get_the_new_name_if_the_request_says_so(run_job, project):
    words = "rename with_tax to gross_of, in the readme too"
    assert isinstance(await run_job("rename", words, "with_tax -> gross_of", picks("docs or comments too")), Done)
    assert list(changed(project)) == ["README.md", "shop/prices.py", "shop/cart.py"]


async def test_the_person_is_asked_about_each_place_of_unknown_scope(model, project):
    lay_out(project, {"other.py": "def refresh(cart, table):\n    cart.update()\n    table.update()\n"})
    model.script("Cart.update -> total")
    person = Person([Approved(), Denied("no")])
    async with conversation(project, person, allow_edits=True) as thread:
        reply = await thread.respond("rename Cart.update to total", job="rename")
    assert [request.preview for request in person.asked] == ["other.py:2: cart.update()", "other.py:3: table.update()"]
    assert reply.verdict == "done" and "cart.total()\n    table.update()" in (project / "other.py").read_text()


async def test_a_place_of_unknown_scope_is_renamed_if_the_tests_need_it(run_job, project):
    test = "from shop.cart import Cart\ndef use(it):\n    return it.update()\ndef test_it():\n    assert use(Cart())\n"
    lay_out(project, {"test_more.py": test})
    assert isinstance(await run_job("rename", "rename Cart.update to total", "Cart.update -> total"), Done)
    assert (project / "test_more.py").read_text() == test.replace("update", "total")


async def test_two_definitions_move_and_not_into_a_test_file_of_that_name(run_job, project):
    lay_out(project, {"shop/misc.py": "def one(): ...\ndef two(): ...\n", "tests/helpers.py": "X = 1\n"})
    await run_job("move", "move one and two to helpers.py", "one -> helpers.py, two -> helpers.py")
    assert (project / "shop/helpers.py").read_text() == "def one(): ...\n\n\ndef two(): ...\n"
    assert (project / "tests/helpers.py").read_text() == "X = 1\n"


async def test_a_java_class_moves_to_another_package(run_job, project):
    files = {
        "src/a/b/Bag.java": "package a.b;\n\npublic class Bag {\n  Coin coin;\n}\n",
        "src/a/b/Coin.java": "package a.b;\n\npublic class Coin {\n  Bag bag;\n}\n",
        "src/a/Main.java": "package a;\n\nimport a.b.Bag;\n\nclass Main {\n  Bag one;\n  a.b.Bag two;\n}\n",
    }
    lay_out(project, files)
    await run_job("move", "move Bag to the package a.c", "Bag -> a.c")
    assert changed(project, files) == {
        "src/a/b/Bag.java": None,
        "src/a/b/Coin.java": "package a.b;\n\nimport a.c.Bag;\n\npublic class Coin {\n  Bag bag;\n}\n",
        "src/a/Main.java": files["src/a/Main.java"].replace("a.b.", "a.c."),
    }
    assert (project / "src/a/c/Bag.java").read_text().startswith("package a.c;\n\nimport a.b.Coin;\n\npublic class Bag")


async def test_a_move_that_was_planned_as_a_rename_does_not_take_the_files_suffix_for_a_name(run_job, project):
    lay_out(project, {"shop/taxes.py": "RATE = 20\n"})
    outcome = await run_job("rename", "put with_tax in taxes.py instead", *["with_tax -> taxes.py"] * 2)
    assert isinstance(outcome, Done) and "def with_tax" in (project / "shop/taxes.py").read_text()


async def test_a_local_name_for_a_modules_function_is_renamed_with_it(run_job, project):
    files = {
        "sums.js": "function addUp (a) {\n  return a\n}\nmodule.exports = { addUp }\n",
        "main.js": "const sums = require('./sums')\nconst addUp = sums.addUp\naddUp(1)\n",
    }
    lay_out(project, files)
    outcome = await run_job("rename", "rename addUp to totalOf")
    assert changed(project, files) == {name: text.replace("addUp", "totalOf") for name, text in files.items()}, outcome


async def test_of_two_classes_that_are_named_only_the_one_that_is_meant_changes(run_job, project):
    source = "".join(f"class {name}:\n    def get_size(self):\n        pass\n" for name in ("Bag", "Box"))
    lay_out(project, {"sizes.py": source})
    await run_job("rename", "get_size to area in Bag only and not in Box", "get_size -> area", picks("Bag"))
    assert (project / "sizes.py").read_text() == source.replace("get_size", "area", 1)


async def test_a_script_with_no_suffix_is_renamed_in_and_follows_a_move(run_job, project):
    script = "#!/usr/bin/env python3\nfrom tool.work import start\n\nstart()\n"
    lay_out(project, {"tool/__init__.py": "", "tool/work.py": "def start():\n    pass\n", "bin/tool": script})
    lay_out(project, {"tool/jobs.py": "SIZE = 1\n", "NOTICE": "start here\n"})
    assert isinstance(await run_job("rename", "rename `start` to start_up"), Done)
    assert (project / "bin/tool").read_text() == script.replace("start", "start_up")
    await run_job("move", "move start_up to jobs.py", "start_up -> jobs.py")
    assert "from tool.jobs import start_up" in (project / "bin/tool").read_text()
