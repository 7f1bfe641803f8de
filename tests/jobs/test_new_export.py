"""Exporting a name. Each export is really imported."""

import shutil

import pytest

from tests.support.threads import lay_out
from wisp.journal.outcomes import Done, NotDone

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")
INIT = 'from .cart import Cart\n\n__all__ = ["Cart"]\n'
PACKAGE = {"shop/__init__.py": INIT, "shop/cart.py": "class Cart:\n    pass\n", "shop/tax.py": "RATE = 20\n"}


@pytest.mark.parametrize(("reply", "name"), [("RATE", "RATE"), ("RATE as tax_rate", "tax_rate")])
async def test_a_python_name_is_imported_into_its_package_and_listed(reply, name, run_job, project):
    lay_out(project, PACKAGE)
    outcome = await run_job("change", f"export {reply}", "export", reply)
    assert isinstance(outcome, Done) and outcome.checked == f"`{name}` was imported from shop/__init__.py"
    expected = f'from .cart import Cart\nfrom .tax import {reply}\n\n__all__ = ["{name}", "Cart"]\n'
    assert (project / "shop/__init__.py").read_text() == expected


async def test_what_is_exported_already_is_left_alone(run_job, project):
    lay_out(project, PACKAGE)
    outcome = await run_job("change", "export Cart", "export", "Cart")
    assert isinstance(outcome, Done) and "already" in outcome.summary and not outcome.changes


async def test_an_export_that_stops_the_package_from_loading_is_not_kept(run_job, project):
    lay_out(project, PACKAGE | {"shop/tax.py": "import absent\n\nRATE = 20\n"})
    assert isinstance(await run_job("change", "export RATE", "export", "RATE"), NotDone)
    assert (project / "shop/__init__.py").read_text() == INIT


@needs_node
@pytest.mark.parametrize(
    ("tax", "index", "after"),
    [
        (
            "const RATE = 20\n",
            "const a = 1\n\nmodule.exports = { a }\n",
            "const { RATE } = require('./tax')\n\nconst a = 1\n\nmodule.exports = { a, rate: RATE }\n",
        ),
        (
            "module.exports = {\n  RATE: 20\n}\n",
            "const { RATE } = require('./tax')\nmodule.exports = () => RATE\n",
            "const { RATE } = require('./tax')\nmodule.exports = () => RATE\n\nmodule.exports.rate = RATE\n",
        ),
    ],
)
async def test_a_javascript_name_is_exported_from_the_entry_in_its_style(tax, index, after, run_job, project):
    lay_out(project, {"tax.js": tax, "index.js": index})
    assert isinstance(await run_job("change", "expose RATE as rate", "export", "RATE as rate"), Done)
    assert (project / "index.js").read_text() == after
