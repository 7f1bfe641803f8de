"""Finding the class that a request speaks of, and the special method that it describes, as `in` does `__contains__`."""

import re

from wisp.jobs.asking import choice
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.context import JobContext
from wisp.workspace.code_map import Symbol, whole_word
from wisp.workspace.terms import FILLERS, parts_of, stem_of

_MOST_CLASSES = 3
# What Python runs each method for. Offered one that the request gives no sign of, a model still picks it.
_SPECIAL_METHODS = {
    "__str__": r"\b(?:str|print)",
    "__repr__": r"\brepr\b",
    "__len__": r"\blen\b",
    "__contains__": r"\bin\b",
    "__iter__": r"\b(?:for|iter|loop)",
    "__getitem__": r"\w\[|\bindex",
    "__eq__": r"==|\bequal",
    "__hash__": r"\b(?:hash|set)",
    "__lt__": r"<|\bsort",
    "__bool__": r"\b(?:bool|truthy|falsy)",
    "__add__": r"\+",
}


def named_classes(survey: Survey) -> list[Symbol]:
    """Return the classes that the request names, or of which it names an object that the project makes. It blocks."""
    classes = _classes(survey)
    named = [one for one in classes if whole_word(one.definition.name).search(survey.request.words)]
    names = [name for name in re.findall(r"\w+", survey.request.words) if "_" in name or name in survey.request.names]
    for value in (one for name in names for one in survey.code.named(name) if one.definition.kind == "value"):
        named += [one for one in classes if re.search(rf"\b{re.escape(one.definition.name)}\(", value.lines[0])]
    return list(dict.fromkeys(named))


def class_of_the_methods_named(survey: Survey) -> list[Symbol]:
    """Return the one class, if there is one, that has every function which the request names. It blocks."""
    functions = [one for one in survey.named if one.definition.kind == "function" and survey.is_likely(one.file.path)]
    owners = {(one.file.path, one.definition.owner) for one in functions}
    return [one for one in _classes(survey) if {(one.file.path, one.definition.name)} == owners]


def described_classes(survey: Survey) -> list[Symbol]:
    """Return the few classes whose last word the request has, as "on carts" has that of `ShopCart`. It blocks.

    One that extends another of them is left out, since a method of them all belongs in the base. Those of an earlier
    word come first.
    """
    bases = [base for one in survey.code.symbols() for base in one.definition.bases]
    words = [stem_of(word) for word in parts_of(survey.request.words) if word.lower() not in FILLERS]
    places = {}
    for one in _classes(survey):
        last = [stem_of(part) for part in parts_of(one.definition.name)[-1:]]
        if last and last[0] in words:
            places[one] = words.index(last[0]), -bases.count(one.definition.name), -len(one.lines)
    names = {one.definition.name for one in places}
    topmost = [one for one in places if names.isdisjoint(one.definition.bases)]
    return sorted(topmost, key=places.__getitem__)[:_MOST_CLASSES]


async def special_method(words: str, context: JobContext) -> str | None:
    """Ask which special method of Python a request is about, if any."""
    options = {name: "" for name, sign in _SPECIAL_METHODS.items() if re.search(sign, words)}
    return await context.ask(choice("change.special_method", {"words": words}, options)) if options else None


def _classes(survey: Survey) -> list[Symbol]:
    """Return the product's classes that have members, and the functions that build an object with several methods.

    Go's methods stand outside their type, so it has none.
    """
    wanted = survey.candidates(lambda path: path in survey.request.files or survey.is_likely(path))
    files = [file for file in wanted if file.path in survey.code.files and not file.path.endswith(".go")]
    classes = []
    for file in files:
        methods = [each for each in file.definitions if each.kind != "value" and each.is_member]
        owners = {each.owner for each in methods}
        for owner in (each for each in file.definitions if each.name in owners):
            if owner.kind == "type" or sum(each.owner == owner.name for each in methods) > 1:
                classes.append(Symbol(file, owner))
    return classes
