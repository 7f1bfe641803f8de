"""A sandbox that breaks everyday tools gets turned off, so they are run for real."""

import json
import shutil
import sys

import pytest


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


async def test_pytest_with_a_process_pool_and_a_terminal(box, project):
    (project / "test_pool.py").write_text(
        "import os\n"
        "from concurrent.futures import ProcessPoolExecutor\n"
        "def test_pool(tmp_path):\n"
        "    assert list(ProcessPoolExecutor(2).map(abs, [-1, -2])) == [1, 2]\n"
        "    assert os.isatty(os.openpty()[1])\n"
    )
    assert "1 passed" in await box.output(f"{sys.executable} -m pytest -q")


@needs("cargo")
async def test_cargo(box):
    assert await box.output("cargo init -q --vcs none --name hello && cargo run -q --offline") == "Hello, world!"


@needs("npm")
async def test_npm(box, project):
    (project / "lib").mkdir()
    (project / "lib" / "package.json").write_text(json.dumps({"name": "lib", "version": "1.0.0"}))
    (project / "package.json").write_text(json.dumps({"dependencies": {"lib": "file:lib"}}))
    await box.output("npm install --offline --install-links --no-audit --no-update-notifier")
    assert (project / "node_modules" / "lib" / "package.json").is_file()


@needs("node")
async def test_a_server_and_its_clients_in_one_process(box, project):
    (project / "serve.js").write_text(
        "const server = require('http').createServer((_, reply) => reply.end('x')).listen(0, async () => {\n"
        "  const get = async () => (await fetch(`http://localhost:${server.address().port}`)).text();\n"
        "  console.log((await Promise.all(Array.from({length: 50}, get))).join('').length);\n"
        "  require('os').networkInterfaces();\n"
        "  process.exit();\n"
        "});\n"
    )
    assert await box.output("node serve.js") == "50"
