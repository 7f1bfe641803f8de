"""Changes to a program's command line, which wisp tries by running the program."""

import pytest

from tests.support.threads import lay_out
from wisp.journal.outcomes import Done, NotDone

pytestmark = pytest.mark.usefixtures("python_on_the_path")

SHOUT = """\
import argparse
import sys


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("path")
    parser.add_argument("--twice", action="store_true")
    args = parser.parse_args()
    with open(args.path) as file:
        text = file.read()
    print(text * (1 + args.twice))


if __name__ == "__main__":
    main()
"""
REST = "args = parser.parse_args()\nwith open(args.path) as file:\n    text = file.read()\n"
PRINT = "print(text * (1 + args.twice))"
SWITCH = ' action="store_true")'
LOUD = ' a.txt --loud", files={"a.txt": "hi"})\nassert result.status == 0\nassert "HI" in result.stdout'


@pytest.fixture(autouse=True)
def files(project):
    lay_out(project, {"shout.py": SHOUT})


async def test_an_option_is_declared_and_used_and_shown_by_a_run(each_sandbox, run_job, model, project):
    used = f"{REST}if args.loud:\n    text = text.upper()\n{PRINT}"
    replies = [*[LOUD] * 4, *[SWITCH] * 4, *[used] * 4]
    outcome = await run_job("change", "add -l/--loud for capitals", "edit", *replies)
    assert isinstance(outcome, Done) and "exit 0, stdout 'HI\\n'" in run_job.reply.text
    assert "Usage: shout path" in str(model.requests[1])
    assert 'parser.add_argument("-l", "--loud", action="store_true")\n    args =' in (project / "shout.py").read_text()


async def test_an_option_that_is_only_accepted_is_not_done(run_job, model, project):
    idle = f"{REST}if args.loud:\n    text = text.strip()\n{PRINT}"
    model.otherwise = idle
    outcome = await run_job("change", "add --loud for capitals", "edit", *[LOUD] * 4, *[SWITCH] * 4)
    assert isinstance(outcome, NotDone) and (project / "shout.py").read_text() == SHOUT


async def test_an_option_is_declared_in_one_function_and_used_in_another(run_job, project):
    make = 'def make():\n    parser = argparse.ArgumentParser()\n    parser.add_argument("--name")\n    return parser\n'
    greet = "def greet(argv):\n    args = make().parse_args(argv)\n    return args.name\n"
    source = f"import argparse\n\n\n{make}\n\n{greet}"
    lay_out(project, {"cli.py": source})
    loud = greet.replace("return args.name", "return args.name.upper() if args.loud else args.name")
    probe = "\n    assert greet(['--name', 'al', '--loud']) == 'AL'"  # Nothing starts this program.
    replies = [*[SWITCH] * 4, *[loud] * 4, *[probe] * 4]
    assert isinstance(await run_job("change", "add --loud to cli.py, for capitals", "edit", *replies), Done)
    declaration = '    parser.add_argument("--loud", action="store_true")\n'
    expected = source.replace(greet, loud).replace("    return parser", f"{declaration}    return parser")
    assert (project / "cli.py").read_text() == expected


async def test_a_rewrite_may_not_declare_an_option_and_never_read_it(run_job, model, project):
    source = "def show(parser):\n    parser.add_argument('--all')\n"
    lay_out(project, {"store.py": "def show_missing_key(default):\n    return default\n", "shout.py": source})
    model.otherwise = source + "    parser.add_argument('--default')"
    outcome = await run_job("change", "add --default to show, for a missing key", "edit")
    assert isinstance(outcome, NotDone) and "never reads the option --default" in outcome.summary
    assert "shout.py" in run_job.steps[0]


async def test_a_click_command_gets_a_decorator_and_a_parameter(run_job, model, project):
    tool = "import click\n\n\n@click.command()\n@click.option('--to')\ndef greet(to):\n    click.echo('hi')\n"
    lay_out(project, {"cli/tool.py": tool, "cli/AGENTS.md": "Name options in full.\n", "web/AGENTS.md": "Use tabs.\n"})
    changed = tool.replace("def greet(to)", "@click.option('--word', default='hi')\ndef greet(to, word)")
    changed = changed.replace("echo('hi')", "echo(word)")
    probe = ' --word yo")\nassert result.stdout == "yo\\n"'
    replies = [*[probe] * 4, *[" default='hi')"] * 4, *[changed.removeprefix("import click\n\n\n")] * 4]
    outcome = await run_job("change", "add a --word option to greet in tool.py", "edit", *replies)
    asked = str(model.requests[-1])
    assert "@click.command()" in asked and "Name options in full." in asked and "Use tabs." not in asked
    assert isinstance(outcome, Done) and (project / "cli/tool.py").read_text() == changed


async def test_version_needs_no_model_and_goes_where_flags_are_declared(run_job, model, project):
    (project / "shout.py").unlink()
    tasks = "def release(session):\n    session.run('build', '--version', '--flag')\n"
    lay_out(project, {"tasks.py": tasks, "shout/__init__.py": '__version__ = "1.2"\n', "shout/__main__.py": SHOUT})
    outcome = await run_job("change", "python -m shout needs a --version flag", "edit")
    assert isinstance(outcome, Done) and outcome.checked == "`--version` prints 1.2"
    assert "version=__version__" in (project / "shout/__main__.py").read_text()


async def test_a_version_that_nothing_could_try_is_only_suggested(run_job, project):
    lay_out(project, {"shout.py": "def add_options(parser):\n    parser.add_argument('--all')\n"})
    assert isinstance(await run_job("change", "it needs --version", "edit"), NotDone)
    assert "metadata.version('shout')" in run_job.reply.text and "version" not in (project / "shout.py").read_text()


async def test_a_plain_script_gets_an_option(run_job, project):
    script = 'import argparse\n\nparser = argparse.ArgumentParser()\nparser.add_argument("word")\n'
    rest = "args = parser.parse_args()\nprint(args.word)"
    lay_out(project, {"shout.py": f"{script}{rest}\n"})
    loud = rest.replace("args.word", "args.word.upper() if args.loud else args.word")
    probe = ' hi --loud")\nassert "HI" in result.stdout'
    outcome = await run_job("change", "add --loud for capitals", "edit", *[probe] * 4, *[SWITCH] * 4, *[loud] * 4)
    assert isinstance(outcome, Done) and (project / "shout.py").read_text().endswith(f"{loud}\n")


async def test_a_flag_for_another_program_is_no_new_option(run_job, model, project):
    lay_out(project, {"copies.py": "def clone_repo(url):\n    return ['git', 'clone', url]\n"})
    model.otherwise = "def clone_repo(url):\n    return ['git', 'clone', '--bare', url]"
    await run_job("change", "clone_repo should use --bare", "edit")
    assert "--bare" in (project / "copies.py").read_text() and (project / "shout.py").read_text() == SHOUT


async def test_a_traceback_shows_the_lines_to_change_in_a_long_function(run_job, model, project):
    options = "".join(
        f'    parser.add_argument("--o{n}", help="the input file, if one is missing")\n' for n in range(60)
    )
    lay_out(project, {"shout.py": SHOUT.replace("    args =", f"{options}    args =")})
    model.standing["change.through"] = '"command line"'
    model.standing["change.line"] = (
        "-args = parser.parse_args()\n+args = parser.parse_args()\n"
        "+if not os.path.exists(args.path):\n+    sys.exit(args.path)"
    )
    model.otherwise = "-"
    makes_the_file = ' gone.txt", files={"gone.txt": ""})\nassert result.status == 1\nassert "gone" in result.stderr'
    words = "the cli crashes if theres no such file, print its path and exit 1"
    outcome = await run_job("change", words, "guard", *[makes_the_file] * 4)
    assert isinstance(outcome, Done) and "exit 1, stderr 'gone.txt\\n'" in run_job.reply.text


async def test_click_prints_the_version_by_its_own_decorator(run_job, project):
    lay_out(project, {"shout.py": 'import click\n\n__version__ = "3"\n\n\n@click.command()\ndef shout():\n    pass\n'})
    assert (await run_job("change", "add -V/--version", "edit")).checked.endswith(", version 3")


async def test_a_crash_that_the_request_does_not_speak_of_does_not_give_the_place(run_job, model, project):
    source = SHOUT.replace("file.read()", "parse(file.read())") + "\n\ndef parse(text):\n    return int(text)\n"
    source += "".join(f"\n\ndef other{n}():\n    pass\n" for n in range(4))
    lay_out(project, {"shout.py": source.replace('if __name__ == "__main__":\n    main()\n', "")})
    model.otherwise = "-"
    probe = ' a --twice", files={"a": "x"})\nassert result.stdout'
    await run_job("change", "--twice should print a gap", "edit", *[probe] * 4)
    assert run_job.steps[1].endswith(" main in shout.py")


async def test_an_option_stays_out_of_an_exclusive_group_and_is_not_read_as_a_key(run_job, project):
    group = '    group = parser.add_mutually_exclusive_group()\n    group.add_argument("--soft")\n'
    lay_out(
        project,
        {"shout.py": SHOUT.replace('    parser.add_argument("path")', f'{group}    parser.add_argument("path")')},
    )
    used = f"{REST}if args.get('loud', False):\n    text = text.upper()\n{PRINT}"
    outcome = await run_job("change", "add --loud for capitals", "edit", *[LOUD] * 4, *[SWITCH] * 4, *[used] * 4)
    changed = (project / "shout.py").read_text()
    assert isinstance(outcome, Done) and 'parser.add_argument("--loud"' in changed and "if args.loud:" in changed
