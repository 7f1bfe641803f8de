"""Finding worked queries whose questions have the form of the person's, such as "which X has the most Y".

A small model often gets even a simple query wrong, but it copies the form of one that it has just seen. A prompt lists
them by form, with the `tables` that they read:

    [query.tables]
    kilns = "CREATE TABLE kilns (kiln TEXT, bricks INT);"

    [query.forms.count]
    oneRow = true  # One figure, or the top of a ranking, answers it.
    examples = [["how many kilns are there", "SELECT COUNT(*) FROM kilns"]]
"""

import re
from collections.abc import Sequence
from functools import cache

from attrs import frozen

from wisp.base.wire import Json
from wisp.jobs.asking import wording_of
from wisp.jobs.similar_requests import Example, ExampleIndex
from wisp.workspace.tables.name_words import MONTHS, key_words, words_of

_SHOWN = 3
_NEARLY_SURE = 0.97
_COLUMN = re.compile(r"(\w+)\"? (INT|REAL|TEXT|DATE)")
_TEXT = re.compile(r"'([^'%…]+)'")


@frozen
class Guidance:
    """What the worked queries say of a question: the `examples` most like it, and what its answer should be like."""

    examples: Sequence[Json] = ()
    wants_one_row: bool = False


def guidance_for(prompt: str, question: str, tables: str) -> Guidance:
    """Compare a question with those of a prompt's worked queries. `tables` describes the real tables."""
    forms = wording_of(prompt).get("forms")
    if not forms:
        return Guidance()
    index, examples = _worked_queries(prompt)
    skeleton = _skeleton_of(question, tables)
    chances = index.chances(skeleton, forms)
    return Guidance(
        [examples[each] for each in index.most_like(skeleton, forms)[-_SHOWN:]],
        wants_one_row=sum(chances[form] for form in forms if forms[form].get("oneRow")) > _NEARLY_SURE,
    )


@cache
def _worked_queries(prompt: str) -> tuple[ExampleIndex, dict[Example, Json]]:
    """Index a prompt's worked queries by their skeletons, and give each as the prompt takes an example."""
    wording = wording_of(prompt)
    first_tables = wording["examples"][0]["tables"]  # Later examples may only say that theirs are the same.
    examples = {}
    for name, form in wording["forms"].items():
        for question, sql in form["examples"]:
            tables = next(text for table, text in wording["tables"].items() if f"FROM {table}" in sql)
            skeleton = _skeleton_of(question, f"{tables if _COLUMN.search(tables) else first_tables} {sql}")
            examples[Example(skeleton, name)] = {"tables": tables, "question": question, "reply": f"{sql};"}
    return ExampleIndex(list(examples), by_rarity=True), examples


def _skeleton_of(question: str, sql: str) -> str:
    """Put "column", "amount" or "value" for each run of words that names one in `sql`, and one month for any."""
    kinds = dict.fromkeys(MONTHS, "january")
    kinds |= {word: "value" for text in _TEXT.findall(sql) for word in key_words(text) if not word[0].isdigit()}
    for name, kind in _COLUMN.findall(sql):
        kinds |= dict.fromkeys(key_words(name), "amount" if kind in ("INT", "REAL") else "column")
    words: list[str] = []
    for written in re.findall(r"[^\W_]+", re.sub("['’]", "", question)):
        word = kinds.get(words_of(written)[0], written.lower())
        if [word] != words[-1:]:
            words.append(word)
    return " ".join(words)
