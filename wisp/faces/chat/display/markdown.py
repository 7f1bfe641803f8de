"""Render Markdown for a terminal a line at a time, so that a reply can be shown while it is being written."""

import re
from functools import cache

from attrs import define, field
from markdown_it import MarkdownIt
from rich.text import Text

from wisp.base.text import visible
from wisp.faces.chat.display.text import ACCENT, Rows, styled, wrap

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^`\s]*)[^`]*")
_HEADING = re.compile(r" {0,3}#{1,6} +(.*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_ITEM = re.compile(r"( *)(?:[-*+]|(\d{1,9}[.)])) +(.*)")
_QUOTE = re.compile(r" {0,3}> ?(.*)")
_TABLE_RULE = re.compile(r"[-:| ]*-[:| ]*")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}

_LONGEST_MARKED_UP = 4000
_LEXED_TOGETHER = 3  # The first lines of a string or a comment that spans several, kept to colour its later ones.


@define
class MarkdownStream:
    """Takes Markdown in fragments, and gives each row once nothing that follows can change it."""

    partial: str = ""  # The line that has yet to end.
    fence: str | None = None  # The fence of the code block that is open.
    language: str = ""
    code: list[str] = field(factory=list)  # The earlier lines of a string or a comment that is open.
    table: list[str] = field(factory=list)  # A table's lines are held until its last, which may widen a column.

    def feed(self, text: str, width: int) -> Rows:
        """Return the rows that this fragment completes."""
        *lines, self.partial = (self.partial + text).split("\n")
        return [row for line in lines for row in self._take(_clean(line), width)]

    def pending(self, width: int) -> Rows:
        """Return the rows for what has come but may still change."""
        line = _clean(self.partial[-_LONGEST_MARKED_UP:])
        if self.table:
            return _table(self.table, width)
        if not line.strip(" `~"):
            return []
        return wrap(Text(line), width, "  ") if self.fence else _prose(line, width)

    def finish(self, width: int) -> Rows:
        """Return the rows that are left when the text ends."""
        rows = self.feed("\n", width) if self.partial else []
        return rows + self._end_table(width)

    def _take(self, line: str, width: int) -> Rows:
        if self.fence:
            if line.strip().startswith(self.fence) and not line.strip().strip(self.fence[0]):
                self.fence = None
                return []
            coloured, unfinished = _highlight([*self.code, line], self.language)
            self.code = [*self.code[:_LEXED_TOGETHER], line] if unfinished else []
            return [Text.assemble("  ", coloured)]  # Not wrapped, so that it can be copied.
        if line.lstrip().startswith("|"):
            self.table.append(line.strip())
            return []
        rows = self._end_table(width)
        if opening := _FENCE.fullmatch(line):
            self.fence, self.language, self.code = opening[1], opening[2], []
            return rows
        return rows + _prose(line, width)

    def _end_table(self, width: int) -> Rows:
        lines, self.table = self.table, []
        return _table(lines, width)


def render_markdown(text: str, width: int) -> Rows:
    stream = MarkdownStream()
    return stream.feed(text, width) + stream.finish(width)


def _clean(line: str) -> str:
    return visible(line.removesuffix("\r")).expandtabs(4)


def _prose(line: str, width: int) -> Rows:
    if len(line) > _LONGEST_MARKED_UP:
        return wrap(Text(line), width)
    if heading := _HEADING.fullmatch(line):
        return wrap(_inline(heading[1], "bold"), width)
    if _RULE.fullmatch(line):
        return [Text.assemble(("─" * min(width, 40), "dim"))]
    if item := _ITEM.fullmatch(line):
        return wrap(_inline(item[3]), width, Text.assemble(item[1], (item[2] or "•", ACCENT), " "))
    if quote := _QUOTE.fullmatch(line):
        bar = Text.assemble(("│ ", "dim"))
        return wrap(_inline(quote[1], "italic"), width, bar, bar)
    words = line.lstrip()
    return wrap(_inline(words), width, line.removesuffix(words))


def _inline(source: str, style: str = "") -> Text:
    """Render the emphasis, code and links within one line."""
    text, styles = Text(), [style]
    closers: Rows = []  # What to write when each open span ends.
    for token in _parser().parseInline(source)[0].children or ():
        if token.nesting < 0:
            styles.pop()
            text.append(closers.pop())
        elif not token.nesting:
            text.append(token.content, " ".join([*styles, ACCENT if token.type == "code_inline" else ""]).strip())
        elif token.markup and (token.markup[0] == "_" or re.search(r"[\w/)]$", text.plain[-1:])):
            # Far more often a name, a sum or a path than emphasis: __init__, 2*3*4, src/*/x*.
            text.append(token.markup)
            styles.append("")
            closers.append(Text(token.markup))
        else:
            styles.append(_STYLES[token.type.removesuffix("_open")])
            target = token.attrs.get("href")
            closers.append(styled(f" ({target})" if target else "", "dim"))
    return text


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("zero").enable(["backticks", "emphasis", "strikethrough", "link"])


def _highlight(code: list[str], language: str) -> tuple[Text, bool]:
    """Return the last of these lines in colour, and whether it ends inside a string or a comment."""
    if not language or len(code[-1]) > _LONGEST_MARKED_UP:
        return Text(code[-1]), False
    from rich.syntax import Syntax  # Slow to import, and many conversations hold no code.

    lexer = Syntax("", language).lexer
    if not lexer:
        return Text(code[-1]), False
    theme, tokens = Syntax.get_theme("ansi_dark"), list(lexer.get_tokens("\n".join(code) + "\n"))
    text = Text.assemble(*((part, theme.get_style_for_token(kind)) for kind, part in tokens))
    last_line = text[-1 - len(code[-1]) : -1]
    last_token_type = tokens[-1][0]
    return last_line, not {"String", "Multiline"}.isdisjoint(last_token_type)


def _table(lines: list[str], width: int) -> Rows:
    """Render a table in columns if they fit, and otherwise as it was written."""
    has_rule = len(lines) > 1 and len(lines[1]) < _LONGEST_MARKED_UP and _TABLE_RULE.fullmatch(lines[1])
    if has_rule:
        headings, body = _cells(lines[0], "bold"), [_cells(line) for line in lines[2:]]
        widths = [max(cell.cell_len for cell in column) for column in zip(headings, *body, strict=False)]
        is_regular = all(len(row) == len(widths) for row in (headings, *body))
        if is_regular and sum(widths) + 2 * len(widths) <= width:
            rule = [Text.assemble(("─" * room, "dim")) for room in widths]
            return [_padded(row, widths) for row in (headings, rule, *body)]
    return [row for line in lines for row in wrap(Text(line), width)]


def _cells(line: str, style: str = "") -> list[Text]:
    return [_inline(cell.strip(), style) for cell in line.strip("|").split("|")]


def _padded(cells: list[Text], widths: list[int]) -> Text:
    return Text("  ").join(cell + " " * (room - cell.cell_len) for cell, room in zip(cells, widths, strict=True))
