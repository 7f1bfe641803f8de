"""How well and how fast `condense_log` groups labelled logs, against Drain3.

tools/uv run --with drain3 python -m tools.benchmarks.logs FOLDER [COPIES]

FOLDER holds `NAME.log` and `NAME.events`, the true group of each line. A line is right when its group has the same
first line, last line and size as its true one. Drain3 only groups lines, so wisp's speed is given as a multiple of
its speed twice: for grouping, and with the report's slot values, examples and search for credentials as well.
COPIES makes each log that many times as long for the timing, with other numbers in each copy.
"""

import gc
import random
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from pathlib import Path

from tools.benchmarks.cpu_time import least_cpu_times
from wisp.condense.input import Input
from wisp.condense.logs.condense_log import LogArguments, condense_log
from wisp.condense.logs.digest import Digest
from wisp.condense.logs.grouping import Grouper

# Addresses, hexadecimal and numbers, as in Drain3's example configuration.
MASKS = {"IP": r"\.".join([r"\d{1,3}"] * 4), "HEX": "0x[0-9a-fA-F]+", "NUM": r"[-+]?\d+"}
WHOLE_WORD = "((?<=[^A-Za-z0-9])|^)({})((?=[^A-Za-z0-9])|$)"

Groups = set[tuple[int, int, int]]


def groups_of(labels: Iterable[object]) -> Groups:
    lines = defaultdict(list)
    for number, label in enumerate(labels, 1):
        lines[label].append(number)
    return {(group[0], group[-1], len(group)) for group in lines.values()}


def by_drain(log: bytes) -> list[int]:
    config = import_module("drain3.template_miner_config").TemplateMinerConfig()
    mask = import_module("drain3.masking").MaskingInstruction
    config.masking_instructions = [mask(WHOLE_WORD.format(what), name) for name, what in MASKS.items()]
    miner = import_module("drain3").TemplateMiner(config=config)
    return [miner.add_log_message(line)["cluster_id"] for line in log.decode().splitlines()]


def by_wisp(log: bytes, max_groups: int = 30) -> Groups:
    digest = condense_log(Input.of(log), LogArguments(max_groups=max_groups)).data
    assert isinstance(digest, Digest)
    return {(group.first_line, group.last_line, group.count) for group in digest.groups}


def grouped(log: bytes) -> object:
    grouper = Grouper()
    for block in Input.of(log).blocks():
        grouper.add(block.data.decode(), block.first_line)
    return grouper.groups()


def renumbered(log: bytes, seed: int) -> bytes:
    digits = b"123456789"
    return log.translate(bytes.maketrans(digits, bytes(random.Random(seed).sample(digits, 9)))) if seed else log


def measure(path: Path, copies: int) -> tuple[float, ...]:
    """The lines, those that wisp and Drain3 get right, and the seconds for Drain3, wisp's grouping and its report."""
    sample, labels = path.read_bytes(), path.with_suffix(".events").read_text().split()
    log, true = b"".join(renumbered(sample, copy) for copy in range(copies)), groups_of(labels)
    answers = by_wisp(sample, len(labels)), groups_of(by_drain(sample))
    right = [copies * sum(size for *_, size in true & found) for found in answers]
    # Drain3 takes the same time for each line, so two copies tell how long it would take for all.
    start = b"".join(renumbered(sample, copy) for copy in range(min(2, copies)))
    works = partial(by_drain, start), partial(grouped, log), partial(by_wisp, log)
    drain, *ours = least_cpu_times(*works, rounds=max(2, 9 // copies))
    return copies * len(labels), *right, drain * copies / min(2, copies), *ours


def main(folder: Path, copies: int) -> None:
    gc.set_threshold(50_000)  # As the wisp command does; Drain3 gets the same.
    rows = {path.stem: measure(path, copies) for path in sorted(folder.glob("*.log"))}
    rows["all"] = tuple(map(sum, zip(*rows.values(), strict=True)))
    print(f"{'':12}{'right':>7}{'Drain3':>8}{'its lines/s':>13}{'grouping':>10}{'with the report':>17}")
    for name, (lines, ours, theirs, drain, grouping, report) in rows.items():
        speeds = f"{lines / drain:13,.0f}{drain / grouping:9.1f}x{drain / report:16.1f}x"
        print(f"{name:12}{ours / lines:7.1%}{theirs / lines:8.1%}{speeds}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
