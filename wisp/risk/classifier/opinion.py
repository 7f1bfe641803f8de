"""Joins a classifier's opinion to the rules' verdict, and caches the opinions."""

from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Protocol

from attrs import Factory, define, evolve, frozen

from actors import Actor, Address, Request, spawn
from wisp.base.errors import WispError
from wisp.risk.verdict import Classifier, Level, Part, Verdict

CACHED_OPINIONS = 256

_Key = tuple[str, Level, Path]


@frozen
class Opinion:
    level: Level
    reason: str
    metadata: Mapping[str, object] = Factory(dict)


class Adviser(Protocol):
    """A model that gives its opinion on how risky a command is."""

    @property
    def source(self) -> str:
        """Its name among a verdict's sources."""

    async def advise(self, part: Part) -> Opinion:
        """Give an opinion on `part`, or raise `WispError` if the model cannot."""


def with_confidence(level: Level, confidence: float, least: float, model: str, why: str = "") -> Opinion:
    """Make the opinion of a model that says how sure it is. If it is less sure than `least`, that is moderate."""
    metadata = {"coreml.model": model, "coreml.label": level.value, "coreml.confidence": round(confidence, 3)}
    if confidence < least:
        unsure = f"the classifier is unsure ({confidence:.0%} {level})"
        return Opinion(Level.MODERATE, unsure, metadata | {"coreml.fallback": "low-confidence"})
    return Opinion(level, f"the classifier rates it {level} ({confidence:.0%}{why})", metadata)


def joined(verdict: Verdict, opinion: Opinion, source: str) -> Verdict:
    """Join an opinion to a verdict. The higher level wins, and the opinion's reason is given only if it raised it."""
    if opinion.level.rank > verdict.level.rank:
        own = verdict.reasons if verdict.level is not Level.SAFE else ()
        verdict = Verdict(opinion.level, (opinion.reason, *own))
    return evolve(verdict, sources=("rules", source), metadata={**verdict.metadata, **opinion.metadata})


@define
class _Cache(Actor):
    opinions: OrderedDict[_Key, Opinion] = Factory(OrderedDict)


@frozen
class _Recall(Request[_Cache, Opinion | None]):
    key: _Key

    async def handle(self, cache: _Cache, /) -> Opinion | None:
        if self.key in cache.opinions:
            cache.opinions.move_to_end(self.key)
        return cache.opinions.get(self.key)


@frozen
class _Remember(Request[_Cache, None]):
    key: _Key
    opinion: Opinion

    async def handle(self, cache: _Cache, /) -> None:
        cache.opinions[self.key] = self.opinion
        if len(cache.opinions) > CACHED_OPINIONS:
            cache.opinions.popitem(last=False)


@frozen
class _CachingClassifier:
    adviser: Adviser
    cache: Address[_Cache]

    async def judge(self, part: Part, directory: Path) -> Verdict:
        """Join the rules' verdict with the classifier's opinion. If the classifier fails, that is moderate."""
        if part.verdict.level is Level.DANGEROUS:
            return part.verdict
        key = (part.command, part.verdict.level, directory)
        if known := await self.cache.ask(_Recall(key)):
            opinion = evolve(known, metadata={**known.metadata, "classifier.cached": True})
        else:
            try:
                opinion = await self.adviser.advise(part)
            except WispError as error:
                opinion = Opinion(Level.MODERATE, f"the classifier failed: {error}", {"classifier.failure": str(error)})
            else:
                await self.cache.ask(_Remember(key, opinion))
        return joined(part.verdict, opinion, self.adviser.source)


@asynccontextmanager
async def open_classifier(adviser: Adviser | None) -> AsyncIterator[Classifier | None]:
    """Give the gate's classifier for `adviser`, with a cache that lasts for the block."""
    async with spawn(_Cache()) as cache:
        yield _CachingClassifier(adviser, cache) if adviser else None
