"""Walks tree-sitter's syntax tree of a line, and reports each simple command in it.

The walk must account for every character. Where it cannot, it raises `Unreadable`, so that nothing runs unseen.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import tree_sitter
import tree_sitter_bash
from attrs import define, evolve, frozen
from tree_sitter import Node

from wisp.risk.syntax.command import Redirect, SimpleCommand, TooLarge, Unreadable, Word, count_leading
from wisp.risk.syntax.words import Substitutions, read_document, read_words

# The grammar mistakes escapes, control characters and the dash of `python - <<EOF` for blanks. It gets a copy
# with dots in their place, which also makes its byte offsets those of our characters.
_CONFUSING = re.compile(r"(?<!<<)(?<!<<-)(?<!<< )\\[^\n']|[^\t\n -~]|\\\Z|(?<= )-(?= +\d*[<>])")
# It also fails on `<<EOF 2>&1 | tail`. That redirection touches no file, so the copy has blanks there.
_ERRORS_JOINED = re.compile(r"""(<<-? ?['"]?\w+['"]?) 2>&1(?= )""")
_BLANK = re.compile(r"(?:[ \t\n]|\\\n)*")
_OPERATOR = re.compile(r"\d*(&>>?|[<>]&|>>|>\||<<<|[<>])")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\[[^\]]*\])?\+?=")
# dash runs `((…))` as two subshells, and what follows `||` in `[[…]]` as a command. These forms do no harm there.
_COUNTING = re.compile(r"\(\(\s*(\+\+\w+|[$#{}\w]+\s*(\+\+|--|([-+*/%<>!=]?=|[<>%])[-+*%=\s\w$#{}]+))\s*\)\)")
_TEST_RUNS_MORE = re.compile(r"\|(?!\||\s*(! )?-[a-z] )|>")
# The grammar misses one that starts an indented line of a here-document.
_PLAIN_SUBSTITUTION = re.compile(r"\$\((?![^)]{0,200}\bcase\b)([\w ./%+=:-]{1,200})\)")
_INNERMOST = re.compile(r"\$\([^()]*\)")

_SEQUENCES = {"program", "list", "negated_command"}
_GROUPS = {
    *("subshell", "compound_statement", "do_group", "if_statement", "elif_clause", "else_clause", "while_statement"),
    *("for_statement", "c_style_for_statement", "case_statement", "case_item", "function_definition"),
}
_SIMPLE = {"command", "declaration_command", "unset_command", "variable_assignment", "variable_assignments"}
_REDIRECTS = {"file_redirect", "herestring_redirect", "heredoc_redirect"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution", "arithmetic_expansion"}
_STATEMENTS = _SEQUENCES | _GROUPS | _SIMPLE | {"pipeline", "redirected_statement", "test_command"}


@frozen
class Listener:
    """What a walk reports to.

    `command` is told of a simple command, and `script` of nested shell code. Each returns all the commands that these
    come to. `loop` is told the values of a loop's variable. Past `deadline`, in CPU time, the walk gives up.
    """

    command: Callable[[SimpleCommand], list[SimpleCommand]]
    script: Callable[[str], list[SimpleCommand]]
    loop: Callable[[str, list[Word]], None]
    deadline: float


@frozen
class _Setting:
    """What a statement gets from around it. The grammar leaves `push` of `git >o push` with the redirection."""

    fed_by: tuple[SimpleCommand, ...] = ()
    redirects: tuple[Redirect, ...] = ()
    stray_words: tuple[Word, ...] = ()


@cache
def _language() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_bash.language())


def walk(source: str, listener: Listener, fed_by: tuple[SimpleCommand, ...] = ()) -> list[SimpleCommand]:
    """Tell `listener` of each simple command in `source`, in the order that they would start."""
    masked = _CONFUSING.sub(lambda match: "." * len(match[0]), source)
    masked = _ERRORS_JOINED.sub(r"\1     ", masked)
    content = masked.encode()

    def read(offset: int, _: tree_sitter.Point) -> bytes:
        # Recovering from errors can take the grammar minutes. Ending its input is what stops it.
        return content[offset : offset + 256] if time.thread_time() < listener.deadline else b""

    root = tree_sitter.Parser(_language()).parse(read).root_node
    if time.thread_time() >= listener.deadline:
        raise TooLarge
    if root.has_error or masked[: root.start_byte].strip() or masked[root.end_byte :].strip():
        raise Unreadable
    return _Walk(source, masked, root, listener).statement(root, _Setting(fed_by))


@define
class _Walk:
    source: str
    masked: str
    root: Node
    listener: Listener

    @property
    def substitutions(self) -> Substitutions:
        return Substitutions(self._substitution_at, self.listener.script)

    def statement(self, node: Node, setting: _Setting) -> list[SimpleCommand]:
        """Report the commands of any kind of statement, and return them."""
        if node.type in _SIMPLE:
            return self._simple(node, setting)
        if node.type == "test_command" or self._text(node).startswith("(("):
            return self._test(node, setting)
        self._check_gaps(node)
        if node.type == "redirected_statement":
            return self._redirected(node, setting)
        if node.type in _GROUPS:
            return self._group(node, setting)
        if node.type not in _SEQUENCES and node.type != "pipeline":
            raise Unreadable
        return self._sequence(node, setting)

    def _sequence(self, node: Node, setting: _Setting) -> list[SimpleCommand]:
        """Read a list or a pipeline."""
        children = [child for child in node.named_children if child.type != "comment"]
        commands: list[SimpleCommand] = []
        fed_by = setting.fed_by
        for child in children:
            # The grammar hangs a redirection on a whole list or pipeline. It belongs to the last command.
            own_setting = evolve(setting, fed_by=fed_by) if child == children[-1] else _Setting(fed_by)
            stage = self.statement(child, own_setting)
            commands += stage
            if node.type == "pipeline":
                fed_by = tuple(stage) or (SimpleCommand(self._text(child)),)
        return commands

    def _group(self, node: Node, setting: _Setting) -> list[SimpleCommand]:
        """Read a loop, a conditional or a block. Its header runs nothing but its substitutions."""
        if setting.stray_words:
            raise Unreadable
        own = [child for child in node.children if child.type in _REDIRECTS]
        setting, after = self._with_redirects(own, setting)
        commands: list[SimpleCommand] = []
        header: list[Word] = []
        for child in node.named_children:
            if child.type in _STATEMENTS:
                if variable := node.child_by_field_name("variable"):
                    self.listener.loop(self._text(variable), header[1:])
                commands += self.statement(child, setting)
            elif child.type != "comment" and child not in own:
                operators = "<>()&|" if node.type == "c_style_for_statement" else ""
                header += self._words(child.start_byte, child.end_byte, operators)
        if after or (setting.redirects and not commands):
            raise Unreadable
        return commands

    def _redirected(self, node: Node, setting: _Setting) -> list[SimpleCommand]:
        body = node.child_by_field_name("body")
        inner, after = self._with_redirects([child for child in node.named_children if child != body], setting)
        commands = self.statement(body, inner) if body else self._emit("", [], inner)
        for rest in after:
            fed_by = tuple(commands) if rest.type == "pipeline" else setting.fed_by
            commands += self.statement(rest, _Setting(fed_by))
        return commands

    def _simple(self, node: Node, setting: _Setting) -> list[SimpleCommand]:
        """Read one simple command, with its words and its redirections."""
        match node.named_children:
            case [name, timed] if timed.type == "subshell" and self._text(name) == "time":
                self._check_gaps(node)
                return self.statement(timed, setting)
        own = [child for child in node.children if child.type in _REDIRECTS]
        arrays = node.type != "command" and "=(" in self._text(node)
        words: list[Word] = []
        redirects: list[Redirect] = []
        at = node.start_byte
        for child in own:
            words += self._words(at, child.start_byte)
            found, after = self._with_redirects([child], _Setting())
            if after:
                raise Unreadable
            words += found.stray_words
            redirects += (evolve(redirect, written="") for redirect in found.redirects)
            at = child.end_byte
        words += self._words(at, node.end_byte, "()\n" if arrays else "")
        if arrays and node.type == "variable_assignment":
            self.listener.loop(words[0].text.rstrip("+="), words[1:])
            return []
        return self._emit(self._text(node), words, evolve(setting, redirects=(*redirects, *setting.redirects)))

    def _test(self, node: Node, setting: _Setting) -> list[SimpleCommand]:
        """Read `[ … ]`, `[[ … ]]` or `(( … ))` as the command `test`."""
        text = self._text(node)
        if _COUNTING.fullmatch(text):
            return self._emit(text, [Word("test")], setting)
        unquoted = re.sub(r"""'[^']*'|"[^"]*"|\$\([^()]*\)""", "x", self.masked[node.start_byte : node.end_byte])
        if text.startswith("((") or (text.startswith("[[") and _TEST_RUNS_MORE.search(unquoted)):
            raise Unreadable
        words = self._words(node.start_byte, node.end_byte, "()<&|" if text.startswith("[[") else "")
        return self._emit(text, [Word("test"), *words[1:-1]], setting)

    def _emit(self, text: str, words: list[Word], setting: _Setting) -> list[SimpleCommand]:
        """Make a simple command of `words`, and tell the listener."""
        words = [*words, *setting.stray_words]
        first = count_leading(words, lambda word: _ASSIGNMENT.match(word.text))
        if words[:first] and text and not _ASSIGNMENT.match(text) and not _OPERATOR.match(text):
            first = 0  # What looked like an assignment was quoted, so it is a program's name after all.
        written = " ".join(filter(None, [text, *(redirect.written for redirect in setting.redirects)]))
        return self.listener.command(
            SimpleCommand(written, tuple(words[first:]), tuple(words[:first]), setting.redirects, fed_by=setting.fed_by)
        )

    def _with_redirects(self, nodes: Sequence[Node], setting: _Setting) -> tuple[_Setting, list[Node]]:
        """Add redirections to `setting`. Also returns the statements that the grammar files under a here-document."""
        redirects: list[Redirect] = []
        stray: list[Word] = []
        after: list[Node] = []
        for node in nodes:
            if node.type == "heredoc_redirect":
                self._check_gaps(node)
                inside = [child for child in node.children if child.type in _REDIRECTS]
                found, _ = self._with_redirects(inside, _Setting())
                redirects += [*found.redirects, self._document(node)]
                stray += found.stray_words
                for child in node.named_children:
                    if child.type in _STATEMENTS:
                        after.append(child)
                    elif child not in inside and not child.type.startswith(("heredoc_", "comment", "file_descriptor")):
                        stray += self._words(child.start_byte, child.end_byte)
                continue
            operator = _OPERATOR.match(self.source, node.start_byte)
            if not operator:
                raise Unreadable
            words = self._words(operator.end(), node.end_byte)
            # dash reads `a &> f b` as `a &` and then `> f b`.
            if not words or (words[1:] and operator[1].startswith("&")):
                raise Unreadable
            redirects.append(Redirect(operator[1].replace("<<<", "<<"), words[0], self._text(node)))
            stray += words[1:]
        return _Setting(setting.fed_by, (*redirects, *setting.redirects), (*stray, *setting.stray_words)), after

    def _document(self, node: Node) -> Redirect:
        """Read a here-document, and check it against the shell's own rule for where one ends."""
        pieces = {child.type: child for child in node.children}
        if not {"heredoc_start", "heredoc_body", "heredoc_end"} <= pieces.keys():
            raise Unreadable
        opening = self._text(pieces["heredoc_start"])
        delimiter = re.fullmatch(r"""(['"])([^'"\\\n]+)\1|(\\?)([\w.!-]+)""", opening)
        if not delimiter:
            raise Unreadable
        quote, quoted_name, backslash, bare_name = delimiter.groups()
        before = pieces["heredoc_body"].prev_sibling or node
        start = self.source.find("\n", before.end_byte) + 1
        operator, indent = ("<<-", r"\t*") if "<<-" in pieces else ("<<", "")
        last = re.compile(rf"^{indent}{re.escape(quoted_name or bare_name)}$", re.MULTILINE)
        closing = last.search(self.source, start)
        if not start or not closing or closing.end() != node.end_byte:
            raise Unreadable
        text = self.source[start : closing.start()]
        if quote or backslash:  # Nothing in the body is expanded.
            body = Word(text)
        elif last.search(text.replace("\\\n", "")) or text.endswith("\\\n"):
            raise Unreadable
        else:
            body = read_document(self.source, start, closing.start(), self.substitutions)
        return Redirect("<<", body, f"{operator}{opening}\n{self.source[start : closing.end()]}")

    def _substitution_at(self, start: int) -> tuple[int, list[SimpleCommand]]:
        """Read the substitution that begins at `start`. Returns where it ends, and the commands that it runs."""
        if plain := _PLAIN_SUBSTITUTION.match(self.source, start):
            return plain.end(), self.listener.script(plain[1])
        node = self.root.descendant_for_byte_range(start, start + 2)
        while node and node.type not in _SUBSTITUTIONS:
            node = node.parent
        if not node or self.masked[node.start_byte : start].strip() or node.start_byte > start:
            raise Unreadable
        if self.source.startswith("$((", start) and self.source.endswith("))", start, node.end_byte):
            words = self._words(start + 3, node.end_byte - 2, "()<>&|\n")
            if node.type == "arithmetic_expansion" and "'" not in _INNERMOST.sub("", self._text(node)[3:]):
                return node.end_byte, [command for word in words for command in word.inner]
        if node.type == "arithmetic_expansion":
            raise Unreadable
        return node.end_byte, self.listener.script(self.source[start + 2 : node.end_byte - 1])

    def _check_gaps(self, node: Node) -> None:
        """Raise `Unreadable` if the grammar skipped any text in `node`, or saw a comment where the shell sees none."""
        for start, end in _gaps(node):
            if not _BLANK.fullmatch(self.masked, start, end):
                raise Unreadable
        for child in node.children:
            if child.type == "comment" and not self._starts_word(child.start_byte):
                raise Unreadable

    def _starts_word(self, at: int) -> bool:
        while self.masked.endswith("\\\n", 0, at):
            at -= 2
        return at == 0 or self.masked[at - 1] in " \t\n;&|("

    def _words(self, start: int, end: int, operators: str = "") -> list[Word]:
        return read_words(self.source, start, end, self.substitutions, operators)

    def _text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte]


def _gaps(node: Node) -> Iterator[tuple[int, int]]:
    at = node.start_byte
    for child in node.children:
        yield at, child.start_byte
        at = child.end_byte
    yield at, node.end_byte
