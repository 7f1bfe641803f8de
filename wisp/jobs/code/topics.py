"""Finding the files that a question is about, or finding that the project has no such thing."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import trio
from attrs import evolve, frozen

from wisp.base.errors import WispError
from wisp.base.resources import resource_text
from wisp.base.text import counted
from wisp.jobs.asking import Question, Rejected, as_text, either
from wisp.jobs.code.subjects import any_of, files_meant, looks_like_code, unread_files, words_of
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, Task, Unsure
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.definitions import is_prose, is_source
from wisp.workspace.files import is_changelog, is_made, is_test, paths_for
from wisp.workspace.keywords import Keyword, KeywordIndex, Strengths, keywords_of, strongest
from wisp.workspace.search import likeliest_files
from wisp.workspace.tables.schema import is_table
from wisp.workspace.terms import FILLERS, parts_of, stem_of, terms_of
from wisp.workspace.text_file import BinaryFile, text_blocks

_LONGEST_QUESTION = 500
_MOST_CHARACTERS = 3_000_000
_LARGEST_OTHER_FILE = 200_000
_VOTES = 5
_FILLERS_OF_AN_ENGLISH_QUESTION = 3
# If the code has so many of a question's telling words, an ordinary word that it lacks does not rule the thing out.
_WORDS_THAT_OUTWEIGH_ONE = 2
_WEIGHT_OF_A_GENERAL_WORD, _WEIGHT_OF_A_GUESS = 0.35, 0.5
_GUESSING_SAMPLES, _MOST_GUESSES = 3, 8
_ENOUGH_OF_THE_QUESTION = 0.6
_NOTES = (".org", ".adoc")
_CODE = re.compile(r"[A-Z]+\d+")
_LICENCE = re.compile(r"(?i)(?:licen[cs]e|copying|notice)\b")
# Any question about code may have these words, whatever it is about.
_GENERAL_WORDS = """
accept actually after against allowed anything anywhere arent available avoid basically before between big built
calculated called cant cause choose class code come compare computed configured controls count created currently deal
decide default defined determined differ difference doesnt done dont each else ever every exactly exist expect explain
figure file find function get give guard handled happens here implemented inside instead isnt just keep kind know last
let lib library like line live located logic long look made mean mention method might name needed normally number out
over part per pick pls possible prevent project protect provide really repo set show someone something somewhere sort
specified stop supported take tell thats them then they thing through turn under use used using usually value via walk
want way whether while work
already back bit both exact far helper kept multiple otherwise package point right said say several somebody still
stored too unless versus vs whole
away become came chunk end gave gone got piece put quite saw swap took totally went
once one two those these same given off down first new old actual raw particular fall throw leave happen responsible
didnt ours wont wasnt guess idea wondering sometimes
"""
_GENERAL_STEMS = frozenset(map(stem_of, _GENERAL_WORDS.split()))


@frozen
class Candidate:
    """A line or a definition that may answer a question. `held` are the keywords in it, or in what describes it."""

    score: float
    held: Strengths

    @property
    def key(self) -> Hashable:
        """What identifies it in any ranking."""
        raise NotImplementedError


Scored = TypeVar("Scored", bound=Candidate)


@frozen
class Topic:
    """The `files` that have some of a question's words, and an `index` of where.

    `has_code` is false in a folder of documents. `doubt` says why they may be about something else.
    """

    question: str
    files: Sequence[SourceFile]
    index: KeywordIndex
    files_searched: int
    has_code: bool
    doubt: str = ""

    @property
    def telling(self) -> list[Keyword]:
        """The keywords that say what the question is about."""
        return [keyword for keyword in self.index.keywords if keyword.weight == 1]

    def lacking(self, held: Strengths) -> list[Keyword]:
        """Return the telling keywords that a text with these strengths does not have in any form."""
        strengths = dict(zip(self.index.keywords, held, strict=True))
        return [keyword for keyword in self.telling if not strengths[keyword]]

    @property
    def absent(self) -> list[Keyword]:
        """The telling keywords that no file has."""
        return self.lacking(self.index.anywhere)

    @property
    def present(self) -> list[Keyword]:
        """The telling keywords that some file has."""
        return [keyword for keyword in self.telling if keyword not in self.absent]

    @property
    def only_in_documents(self) -> list[Keyword]:
        """The telling keywords that the project's documents have, and that its code and settings do not."""
        if not self.has_code:
            return []
        code = [file.path for file in self.files if not is_prose(Path(file.path))]
        code = [path for path in code if not path.endswith(_NOTES)]
        held = [self.index.in_lines(path, self.index.lines[path]) for path in code]
        in_the_code = strongest([self.index.nothing, *held])
        return [keyword for keyword in self.lacking(in_the_code) if keyword in self.present]

    def shortfall(self, texts: Sequence[Strengths]) -> str:
        """Return a doubt, unless one of these texts holds enough of the question to be about it."""
        best = max((tuple(float(strength > 0) for strength in held) for held in texts), key=self.index.share)
        lacking = [keyword for keyword in self.lacking(best) if keyword not in self.absent]
        if not lacking or self.index.share(best) >= _ENOUGH_OF_THE_QUESTION:
            return ""
        return f"the likeliest place does not have {' or '.join(keyword.word for keyword in lacking)}"


async def topic_of(task: Task, code: CodeMap, context: JobContext) -> Topic | Done | Unsure:
    """Search for the question's words. If the one that matters is nowhere, that is the answer."""
    question = task.in_full[:_LONGEST_QUESTION]
    if not keywords_of(question):
        raise WispError("the question has no word to search for")
    topic = await _search(question, (), task, code, context)
    if len(topic.absent) >= 2 and 2 * len(topic.absent) >= len(topic.telling) and not _is_plainly_english(question):
        asking = Question("find.translate", {"words": question}, as_text, stop="\n", max_tokens=60, may_be_cut=True)
        english = await context.ask(asking)
        if english != question and keywords_of(english):
            translated = await _search(english, (), task, code, context)
            if len(translated.absent) < len(topic.absent) or not topic.present:
                topic = translated
    features = [each for each in (*topic.absent, *topic.only_in_documents) if each.stem in _stems_of_features()]
    # Beside a name or a code that the project has, as in "where is E501 translated", such a word is only a verb.
    if features and not any(looks_like_code(each.word, task) or _CODE.fullmatch(each.word) for each in topic.present):
        return await _under_other_words(features[0], topic, task, code, context)
    if not topic.absent:
        return topic
    if names := [keyword for keyword in topic.absent if await _names_a_technology(keyword, context)]:
        return await _no_such_thing(names, [], topic, context)

    votes = await _votes_for_the_subject(topic, task, context)
    missing = max(topic.absent, key=votes.__getitem__)
    in_doubt = evolve(topic, doubt=f"the project never says {missing.word}")
    if len(topic.present) >= 2 and await trio.to_thread.run_sync(_one_definition_has, topic.present, topic):
        return in_doubt if votes[missing] else topic
    in_the_code = set(topic.present).difference(topic.only_in_documents)
    is_about_what_is_there = sum(votes[keyword] for keyword in in_the_code) > votes.total() / 2
    if is_about_what_is_there or len(in_the_code) >= _WORDS_THAT_OUTWEIGH_ONE:
        return in_doubt
    if await trio.to_thread.run_sync(_rest_is_a_name, topic):
        return in_doubt
    return await _under_other_words(missing, topic, task, code, context)


def _is_plainly_english(question: str) -> bool:
    """Whether it has several of the small words of English. Other languages share one or two, such as "was" or "no"."""
    return len(FILLERS.intersection(re.findall(r"\w{2,}", question.lower()))) >= _FILLERS_OF_AN_ENGLISH_QUESTION


@cache
def _stems_of_features() -> frozenset[str]:
    """Return the usual names of features, such as "retry". Code that had one could hardly avoid the word."""
    return frozenset(map(stem_of, resource_text("feature-words.txt").split()))


async def ranked_with_guesses(
    rank: Callable[[Topic], list[Scored]], topic: Topic, task: Task, code: CodeMap, context: JobContext
) -> tuple[list[Scored], Topic]:
    """Rank by the question's words. Unless the best has them all, rank by guessed words too, and add the scores up.

    Returns the ranking, and the topic with all the words that were used. `rank` may block.
    """
    own = await trio.to_thread.run_sync(rank, topic)
    if own and not topic.absent and all(map(_is_no_loss, own[0].held, topic.index.anywhere)):
        return own, topic
    wider = await _with_guessed_words(topic, task, code, context)
    scores = defaultdict[Hashable, float](float)
    entries: dict[Hashable, Scored] = {}
    for ranking, is_own in ((await trio.to_thread.run_sync(rank, wider), False), (own, True)):
        for entry in ranking:
            scores[entry.key] += entry.score / (ranking[0].score or 1)
            # The question's own words come first among the keywords of both.
            entries[entry.key] = entry if is_own else evolve(entry, held=entry.held[: len(topic.index.keywords)])
    ranked = [evolve(entry, score=scores[key]) for key, entry in entries.items()]
    return sorted(ranked, key=lambda entry: -entry.score), wider


def _is_no_loss(held: float, anywhere: float) -> bool:
    return held > 0 or anywhere == 0


async def _with_guessed_words(topic: Topic, task: Task, code: CodeMap, context: JobContext) -> Topic:
    """Search again with words that the model expects in such code. People say "twice" where code has `duplicate`."""
    question = Question(
        "find.guess",
        {"words": topic.question},
        as_text,
        stop="\n",
        max_tokens=20,
        may_be_cut=True,
        samples=_GUESSING_SAMPLES,
    )
    known = {keyword.stem for keyword in topic.index.keywords} | _GENERAL_STEMS
    votes = Counter[str]()
    spellings = {}
    for reply in sorted(await context.ask_all(question)):
        for word in parts_of(reply):
            if len(word) > 2 and word.lower() not in FILLERS and stem_of(word) not in known:
                votes[stem_of(word)] += 1
                spellings[stem_of(word)] = word.lower()
    guesses = [
        Keyword(spellings[stem], _WEIGHT_OF_A_GUESS * min(1, count / 2))
        for stem, count in votes.most_common(_MOST_GUESSES)
    ]
    return await _search(topic.question, guesses, task, code, context)


async def _search(question: str, added: Sequence[Keyword], task: Task, code: CodeMap, context: JobContext) -> Topic:
    keywords = weighted_keywords(question, code)
    if added:
        await context.step(f"searching also for {' '.join(keyword.word for keyword in added)}")
    else:
        await context.step(f"searching for {' '.join(keyword.word for keyword in keywords if keyword.weight == 1)}")

    def search() -> Topic:
        topic = search_for(question, [*keywords, *added], code, context.may_read, trio.from_thread.check_cancelled)
        named = {path for word in words_of(task) if is_source(Path(word)) for path in files_meant(word, code)}
        return evolve(topic, files=[file for file in topic.files if file.path in named] or topic.files)

    return await trio.to_thread.run_sync(search)


def search_for(
    question: str,
    keywords: Sequence[Keyword],
    code: CodeMap,
    may_read: Callable[[str], bool] = lambda _: False,
    checkpoint: Callable[[], None] = lambda: None,
) -> Topic:
    """Index the files that have most of the keywords: the source, and any other that it `may_read`. It blocks."""
    terms = terms_of(" ".join(spelling for keyword in keywords for spelling in keyword.spellings))
    paths, searched = likeliest_files(terms, _paths_to_search(question, code.top), code.top, checkpoint)
    files = list(_read(paths, code, may_read))
    return Topic(question, files, KeywordIndex(keywords, files, checkpoint), searched, has_code=bool(code.files))


def weighted_keywords(question: str, code: CodeMap) -> list[Keyword]:
    """Return a question's keywords. The project's name and the words that any question has weigh less than others."""
    keywords = keywords_of(question)
    general = _GENERAL_STEMS | ({stem_of(code.top.name)} if not code.named(code.top.name) else set())
    if all(keyword.stem in general for keyword in keywords):
        return keywords
    return [
        evolve(keyword, weight=_WEIGHT_OF_A_GENERAL_WORD) if keyword.stem in general else keyword
        for keyword in keywords
    ]


def _paths_to_search(question: str, top: Path) -> Iterator[str]:
    """Tests, changelogs and licences speak of what the project does not have, so they count only if asked for."""
    asked = {keyword.stem for keyword in keywords_of(question)}
    for path in paths_for(question, top):
        relative = path.removeprefix(f"{top}/")
        name = os.path.basename(relative)
        if name.lower() in question.lower():
            yield path
        elif is_test(relative):
            if "test" in asked:
                yield path
        elif name.endswith(".svg"):  # A picture, in which any word stands by chance.
            continue
        elif not (is_changelog(relative) or is_made(relative) or _LICENCE.match(name) or is_table(Path(name))):
            yield path


def _read(paths: Sequence[str], code: CodeMap, may_read: Callable[[str], bool]) -> Iterator[SourceFile]:
    """Yield the first of these files, as many as there is room for. The map has the source files already."""
    room = _MOST_CHARACTERS
    for path in paths:
        relative = path.removeprefix(f"{code.top}/")
        file = code.files.get(relative)
        if not file and not is_source(Path(path)) and may_read(path):
            with suppress(OSError, BinaryFile):
                if os.path.getsize(path) <= _LARGEST_OTHER_FILE:
                    file = SourceFile.of(relative, "".join(block for _, block in text_blocks(Path(path))))
        if file:
            yield file
            room -= len(file.text)
        if room < 0:
            return


async def _votes_for_the_subject(topic: Topic, task: Task, context: JobContext) -> Counter[Keyword]:
    """Ask which word names the thing that the question is about."""
    by_word = {keyword.word: keyword for keyword in topic.telling}
    names = [word for word in by_word if looks_like_code(word, task)] or list(by_word)
    if len(names) == 1:
        return Counter([by_word[names[0]]])

    async def as_keyword(reply: str) -> Keyword:
        if reply.strip() not in by_word:
            raise Rejected(f"choose one of: {', '.join(by_word)}")
        return by_word[reply.strip()]

    pattern = any_of(list(by_word))
    question = Question(
        "find.key", {"words": topic.question}, as_keyword, pattern=pattern, max_tokens=30, samples=_VOTES
    )
    return Counter(await context.ask_all(question))


async def _under_other_words(
    missing: Keyword, topic: Topic, task: Task, code: CodeMap, context: JobContext
) -> Topic | Done | Unsure:
    """Look for the thing that `missing` names by a synonym. If that fails too, there is no such thing."""
    synonyms = await _synonyms(missing, topic, context)
    wider = await _search(topic.question, [Keyword(word) for word in synonyms], task, code, context)
    others = [keyword for keyword in topic.present if keyword != missing]
    in_use = []
    for keyword in wider.present:
        if keyword.word not in synonyms:
            continue
        in_its_name = keyword if others else None
        if await trio.to_thread.run_sync(_one_definition_has, [*others, keyword], wider, in_its_name):
            in_use.append(keyword.word)
    if in_use:
        return evolve(wider, doubt=f"the code never says {missing.word}, so this goes by {' and '.join(in_use)}")
    return await _no_such_thing([missing], synonyms, topic, context)


async def _names_a_technology(keyword: Keyword, context: JobContext) -> bool:
    """Whether a word is a name such as Redis or PDF. Code that dealt with one could hardly avoid saying it."""
    values = {"word": keyword.word.lower()}
    question = either("find.is_a_name", values, "name", "word")
    return await context.ask(question) == "name"


async def _no_such_thing(
    missing: Sequence[Keyword], synonyms: Sequence[str], topic: Topic, context: JobContext
) -> Done | Unsure:
    absent = " or ".join(f"`{keyword.word}`" for keyword in topic.absent)
    where = f"none of the project's {counted(topic.files_searched, 'file')} has {absent}"
    if missing[0] in topic.present:
        absent = f"`{missing[0].word}`"
        where = f"only the documents have {absent}, and no code or settings do"
    if unread := await unread_files(context):
        return Unsure(f"No code that wisp may read unasked has {absent}.", doubt=unread)
    searched = " or ".join(f"`{word}`" for word in [*(keyword.word for keyword in missing), *synonyms])
    return Done(
        f"There is no such thing here: {where}.",
        checked=f"a search for {searched}, outside the tests and the changelog",
    )


def _rest_is_a_name(topic: Topic) -> bool:
    """Whether the words that the project does have are a definition's whole name, as in "the magic GUID". It blocks."""
    for file in topic.files:
        for one in file.definitions:
            if one.kind == "section" or topic.index.share_of_name(one.name) < 1:
                continue
            if topic.present and topic.lacking(topic.index.in_text(one.name)) == topic.absent:
                return True
    return False


def _one_definition_has(keywords: Sequence[Keyword], topic: Topic, in_its_name: Keyword | None = None) -> bool:
    """Whether one function or value holds all of `keywords`. A whole class would hold them by chance. It blocks."""
    for file in topic.files:
        for definition in file.definitions:
            if definition.kind not in ("function", "value"):
                continue
            if in_its_name and in_its_name in topic.lacking(topic.index.in_text(definition.name)):
                continue
            body = topic.index.in_lines(file.path, range(definition.top, definition.last + 1))
            held = strongest([body, topic.index.in_text(definition.owner)])
            if set(keywords).isdisjoint(topic.lacking(held)):
                return True
    return False


async def _synonyms(keyword: Keyword, topic: Topic, context: JobContext) -> list[str]:
    async def as_words(reply: str) -> list[str]:
        return re.findall(r"[a-z]{3,}", reply.lower())[:3]

    values = {"word": keyword.word, "words": topic.question}
    pattern = "[a-z]{3,14}, [a-z]{3,14}"
    question = Question(
        "find.synonyms", values, as_words, pattern=pattern, stop="\n", max_tokens=24, samples=_GUESSING_SAMPLES
    )
    words = sorted(word for sample in await context.ask_all(question) for word in sample)
    known = {each.stem for each in topic.index.keywords} | _GENERAL_STEMS
    return [word for word in dict.fromkeys(words) if stem_of(word) not in known]
