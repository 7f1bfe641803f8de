"""The Python and JavaScript that `probe_scripts.py` fills in and joins, to make a script of probes."""

# It imports the changed definition, and all that the nearest tests and their fixtures can use. A model expects to find
# a new function in the package, like those that the tests use, so it is put there too.
PYTHON_HEADER = """\
import importlib as _importlib, sys as _sys
from pathlib import Path
_sys.path[:0] = {roots!r}
_module = _importlib.import_module({module!r})
for _name in [{module!r}, *{helpers!r}]:
    try:
        _names = vars(_importlib.import_module(_name)).items()
    except ImportError:
        continue
    globals().update(each for each in _names if not each[0].startswith(("_", "test", "Test")))
globals()[{name!r}] = getattr(_module, {name!r}, None)
vars(_sys.modules[{module!r}.partition(".")[0]]).setdefault({name!r}, globals()[{name!r}])
try:
    import pytest
except ImportError:
    pass
"""
# A model uses names from all over the project without importing them.
PYTHON_FALLBACKS = """\
for _name, _statement in {imports!r}:
    try:
        _name in globals() or exec(_statement)
    except BaseException:
        pass
"""
# It gives the probes objects that the tests made. Of a method that returns nothing, the result is what it changes.
PYTHON_OBJECTS = """\
import base64 as _base64, pickle as _pickle

def example(number=0, pickles={pickles!r}):
    return _pickle.loads(_base64.b64decode(pickles[number]))

def _effect_on(thing, call):
    def state():
        return {{name: repr(value) for name, value in {{"self": thing, **getattr(thing, "__dict__", {{}})}}.items()}}
    before, result = state(), call(thing)
    if hasattr(result, "__next__"):
        return [each for _, each in zip(range(20), result)]
    changes = [f"{{name}} = {{now}}" for name, now in state().items() if before.get(name) != now]
    return result if result is not None or not changes else "now " + ", ".join(changes)
"""
# It gives the probes `run`, which starts a program in this process, as a shell would in the probe's own folder.
COMMAND_HEADER = """\
import collections as _collections, importlib as _importlib, io as _io, pathlib as _pathlib, re as _re, runpy as _runpy
import shlex as _shlex, sys as _sys, warnings as _warnings
_sys.path.insert(0, {root!r})
_warnings.filterwarnings("ignore", module="runpy")
# Every run has the same streams, since a logger keeps the one that it first saw.
_streams = [_io.TextIOWrapper(_io.BytesIO(), "utf-8", write_through=True) for _ in range(3)]

class _Ran(_collections.namedtuple("_Ran", "status stdout stderr files")):
    def __repr__(self):
        shown = [f"{{name}} {{value!r}}" for name, value in zip(self._fields[1:], self[1:]) if value]
        return ", ".join([f"exit {{self.status}}", *shown])

def run(line, files={{}}, stdin=""):
    for name, text in files.items():
        _pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
        _pathlib.Path(name).write_text(text)
    usual = _sys.argv, _sys.stdin, _sys.stdout, _sys.stderr
    for stream, text in zip(_streams, (stdin, "", "")):
        stream.seek(0), stream.truncate(), stream.write(text), stream.seek(0)
    _sys.argv, _sys.stdin, _sys.stdout, _sys.stderr = _shlex.split(line), *_streams
    try:
        if {function!r}:
            _sys.exit(getattr(_importlib.import_module({module!r}), {function!r})())
        _runpy.run_module({module!r}, run_name="__main__")
        status = 0
    except SystemExit as end:
        status = end.code or 0
        if not isinstance(status, int):
            print(status, file=_sys.stderr)
            status = 1
    finally:
        _sys.argv, _sys.stdin, _sys.stdout, _sys.stderr = usual
    stdout, stderr = (each.buffer.getvalue().decode(errors="replace") for each in _streams[1:])
    stderr = _re.sub(r"(?i)^usage: .*\\n( .*\\n)*", "", stderr)
    now = {{str(path): path.read_text(errors="replace") for path in _pathlib.Path().rglob("*") if path.is_file()}}
    written = {{name: text for name, text in now.items() if files.get(name, "") != text}}
    return _Ran(int(status), stdout, stderr, written)

# The line of usage that --help prints, without its options.
def usage_of(command):
    usage = _re.search(r"(?i)usage: +(.*(\\n .*)*)", run(f"{{command}} --help").stdout)[1]
    return " ".join(_re.sub(r"\\[-(?:[^][]|\\[[^]]*\\])*\\]", "", usage).split())
"""
# A model often leaves out a file that the program reads by default.
MISSING_FILES = """
def _make_what_is_read(event, values):
    if event == "open" and isinstance(values[0], str) and values[1] in ("r", "rb"):
        path = _pathlib.Path(values[0]).absolute()
        if path.parent == _pathlib.Path.cwd():
            path.touch()

_sys.addaudithook(_make_what_is_read)
"""
PYTHON_REPORTER = """
import contextlib as _contextlib, json as _json, os as _os, tempfile as _tempfile, traceback as _traceback

_altered = []

def _watched(function):
    def call(*values, **named):
        before = [repr(each) for each in (*values, *named.values())]
        result = function(*values, **named)
        _altered.extend(repr(each) for each, old in zip((*values, *named.values()), before) if repr(each) != old)
        return result
    return call

@_contextlib.contextmanager
def _reported(number):
    values = []
    try:
        yield values.append
        is_not_called_yet = hasattr(values[0], "__code__")
        result = {{"text": repr(values[0])[:{longest}], "ending": "unsound" if is_not_called_yet else "returned"}}
    except Exception as error:
        *_, frame = frames = _traceback.extract_tb(error.__traceback__)
        ending = "unsound" if frame.filename == __file__ else "raised" if frame.line.startswith("raise") else "crashed"
        result = {{"text": repr(error)[:{longest}], "ending": ending, "line": frame.line}}
        result["stack"] = [(each.filename, each.lineno) for each in frames[:40]]
    result["altered"] = _altered.pop()[:{longest}] if _altered else ""
    _altered.clear()
    _os.write(1, f"\\n{mark}{{number}} {{_json.dumps(result)}}\\n".encode())
"""
PYTHON_PROBE = """
def test_call_{number}({fixtures}):
    with _reported({number}) as _report:
{set_up_in_a_block}
        _report(({call}))

def test_probe_{number}({fixtures}):
{set_up}
{assertion}
    _os.mkdir({mark})
"""
PYTHON_RUNNER = """
for _name in [_name for _name in globals() if _name.startswith(("test_call_", "test_probe_"))]:
    with _contextlib.suppress(BaseException):
        _os.chdir(_tempfile.mkdtemp())
        globals()[_name]()
"""
JAVASCRIPT_HEADER = "import assert from 'node:assert';\n"
JAVASCRIPT_REPORTER = """
import {{ mkdirSync as _mark }} from 'node:fs';
import {{ inspect as _inspect }} from 'node:util';

const _text = (value) => _inspect(value, {{ breakLength: Infinity, depth: 4 }}).slice(0, {longest});
let _altered;

const _watched = (called) => (...values) => {{
    const before = values.map(_text), result = called(...values);
    _altered = values.map(_text).find((text, index) => text !== before[index]);
    return result;
}};

async function _report(number, call) {{
    let result;
    _altered = undefined;
    try {{
        result = {{ text: _text(await call()), altered: _altered }};
    }} catch (error) {{
        const frame = String(error?.stack).split('\\n').find((line) => /^ +at /.test(line)) ?? '';
        const isAccident = /is not (?:defined|a function|iterable)|^Cannot /.test(error?.message);
        const isOwn = frame.includes(import.meta.url) && !frame.includes('eval at');
        result = {{ text: String(error), ending: isOwn ? 'unsound' : isAccident ? 'crashed' : 'raised' }};
    }}
    console.log(`\\n{mark}${{number}} ${{JSON.stringify(result)}}`);
}}
"""
JAVASCRIPT_PROBE = """
await _report({number}, async () => {{
{set_up}
    return ({call});
}});
try {{
{set_up}
{assertion}
    _mark({mark});
}} catch {{}}
"""
JAVASCRIPT_BINDING = """\
globalThis[{alias}] = await import({url}).then((m) => m[{name}] ?? m.default?.[{name}] ?? m.default ?? m);
"""
# A CommonJS module's private function is reached by running the module's text once more, with a line that hands it out.
PRIVATE_BINDING = """\
try {{
    const saved = (await import('node:fs')).readFileSync({path}, 'utf8');
    const text = (globalThis._standIns?.[{path}] ?? saved).replace(/^#!.*/, '');
    const require = (await import('node:module')).createRequire({url});
    globalThis.{name} = new Function('require', 'module', 'exports',
        text + '\\n;return typeof {name} === "undefined" ? module.exports : {name};')(
        require, {{ exports: {{}} }}, {{}});
}} catch {{}}
"""
# These have a script load other texts in the place of some files.
PYTHON_STAND_INS = """\
import importlib.machinery as _machinery, os as _os

def _get_code(loader, name, usual=_machinery.SourceFileLoader.get_code, texts={texts!r}):
    text = texts.get(_os.path.realpath(loader.path))
    return usual(loader, name) if text is None else compile(text, loader.path, "exec", dont_inherit=True)

_machinery.SourceFileLoader.get_code = _get_code
"""
JAVASCRIPT_STAND_INS = """\
{{
    const texts = {texts};
    const {{ default: Module, register }} = await import('node:module');
    const compile = Module.prototype._compile;
    Module.prototype._compile = function (text, file, ...rest) {{
        return compile.call(this, texts[file] ?? text, file, ...rest);
    }};
    register?.('data:text/javascript,' + encodeURIComponent(`
        const texts = ${{JSON.stringify(texts)}};
        export async function load(url, context, next) {{
            const loaded = await next(url, context);
            const source = texts[decodeURIComponent(new URL(url).pathname)];
            return source && loaded.format === 'module' ? {{ ...loaded, source }} : loaded;
        }}`));
    globalThis._standIns = texts;
}}
"""
