"""The vote among sampled queries: which of them give the same result, and whether enough of them do."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from attrs import frozen

from wisp.workspace.tables import sql_engine
from wisp.workspace.tables.attempts import Attempt

# To win, a result needs so many more queries than its nearest rival, and so many times as many.
_LEAST_LEAD = 3
_LEAST_RATIO = 3


@frozen
class Vote:
    """`groups` are the attempts that count, grouped by result, the largest group first.

    Of all the `attempts`, so many `failed` in a way that another query may avoid, and so many were `stopped` by the
    file or by a limit. Those count against every result.
    """

    groups: list[list[Attempt]]
    attempts: int
    failed: int
    stopped: int

    @property
    def is_settled(self) -> bool:
        if not self.groups or self.groups[0][0].flaws:
            return False
        best, votes = self.groups[0][0], len(self.groups[0])
        least_lead = _LEAST_LEAD
        if best.found_nothing and not best.absent:
            least_lead += 1
        return votes - self._against >= least_lead and votes >= _LEAST_RATIO * self._against

    @property
    def may_be_settled_by_more(self) -> bool:
        """Whether it lacks only votes. Where the queries disagree, more of them would only disagree again."""
        if self.is_settled or self.stopped:
            return False
        if 2 * self.failed >= self.attempts:
            return True
        return not self.groups[0][0].flaws and self._against <= 1 and self._against < len(self.groups[0])

    @property
    def _against(self) -> int:
        rivals = [group for group in self.groups[1:] if not _name_the_same(group[0], self.groups[0][0])]
        return max(map(len, rivals), default=0) + self.stopped


def count_votes(attempts: Sequence[Attempt]) -> Vote:
    """Group the attempts by their results. One with a flaw counts if all have one, or if it did no harm."""
    ran = [each for each in attempts if each.rows]
    sound = [each for each in ran if not each.flaws]
    # Most wrong conditions match nothing, so such queries agree by chance. They count only against a lone find.
    finding = [each for each in sound if not each.found_nothing]
    counting = finding if len(finding) >= _LEAST_LEAD else sound or ran
    harmless = [each for each in ran if each.flaws and any(_agree(each.rows, other.rows) for other in finding)]
    stopped = sum(each.is_final for each in attempts)
    return Vote(_grouped([*counting, *harmless]), len(attempts), len(attempts) - len(ran) - stopped, stopped)


def _grouped(attempts: Sequence[Attempt]) -> list[list[Attempt]]:
    """Group the attempts that agree. Each group is led by the shortest query that gives its commonest result."""
    groups = []
    rest = list(attempts)
    while rest:
        alike = {each: [other for other in rest if _agree(each.rows, other.rows)] for each in rest}
        same = Counter(each.rows and each.rows.rows for each in rest)
        leaders = [each for each in rest if not each.flaws] or rest
        leader = max(leaders, key=lambda each: (len(alike[each]), same[each.rows and each.rows.rows], -len(each.sql)))
        groups.append(sorted(alike[leader], key=lambda each: each != leader))
        rest = [each for each in rest if each not in alike[leader]]
    return groups


def _name_the_same(one: Attempt, other: Attempt) -> bool:
    """Whether two rankings put the same name at the top, and differ only in its figure."""
    if not (one.picks_rows and other.picks_rows and one.rows and other.rows):
        return False
    names, other_names = ([row[0] for row in each.rows if len(row) > 1] for each in (one.rows, other.rows))
    return len(names) == 1 and names == other_names and any(map(str.isalpha, names[0] or ""))


def _agree(one: sql_engine.Rows | None, other: sql_engine.Rows | None) -> bool:
    """Whether two results have the same rows in any order. One may have more columns, as a name with its total does."""
    if one is None or other is None or one.left_out != other.left_out:
        return False
    narrow, wide = sorted((_columns(one), _columns(other)), key=len)
    matched = []
    for column in narrow:
        twins = [each for each in wide if sorted(each) == sorted(column)]
        if not twins:
            return False
        wide.remove(twins[0])
        matched.append(twins[0])
    return sorted(zip(*narrow, strict=True)) == sorted(zip(*matched, strict=True))


def _columns(result: sql_engine.Rows) -> list[list[str]]:
    """Turn a result into its columns. A list of names says the same with its repeats as without, so those go."""
    rows = list(result.rows)
    if not any(cell and cell[-1].isdigit() for row in rows for cell in row):
        rows = list(dict.fromkeys(rows))
    return [[_comparable(row[at]) for row in rows] for at in range(len(result.columns))]


def _comparable(cell: str | None) -> str:
    """Put a cell in lower case, and round a number, since two ways to one number differ in the last digits."""
    if cell and "." in cell:
        with suppress(ValueError):
            return f"{float(cell):.10g}"
    return (cell or "").lower()
