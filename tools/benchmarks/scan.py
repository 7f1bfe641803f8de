"""What the credential rules find in the installed dependencies' source, and their speed against detect-secrets.

tools/uv run --with detect-secrets python -m tools.benchmarks.scan [FOLDER]

Published libraries hold no live credential, so every finding counts as false.
"""

import sys
from importlib import import_module
from pathlib import Path

import trio

from tools.benchmarks.cpu_time import least_cpu_times
from wisp.condense.input import Input
from wisp.condense.secrets.model_pass import ModelPass
from wisp.condense.secrets.scan import ScanArguments, scan_secrets

# The peer is slow, so the speeds are compared on every so many files.
EVERY = 40


def by_wisp(files: list[Path]) -> list[str]:
    reports = ((path, scan_secrets(Input.of(path.read_bytes()), ScanArguments(), ModelPass())[0]) for path in files)
    return [f"{path}\t{row}" for path, report in reports for row in report.body]


def by_peer(files: list[Path]) -> None:
    with import_module("detect_secrets.settings").default_settings() as settings:
        # It would send what it finds to the issuers, to see whether it works.
        settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
        found = import_module("detect_secrets").SecretsCollection()
        for path in files:
            found.scan_file(str(path))


def lines_in(files: list[Path]) -> int:
    return sum(path.read_bytes().count(b"\n") for path in files)


def main(folder: Path) -> None:
    files = sorted(folder.rglob("*.py"))
    findings = by_wisp(files)
    print(*findings, f"{len(findings)} findings in {lines_in(files):,} lines", sep="\n")
    sample = files[::EVERY]
    ours, theirs = least_cpu_times(lambda: by_wisp(sample), lambda: by_peer(sample), rounds=2)
    lines = lines_in(sample)
    print(f"lines a second: wisp {lines / ours:,.0f}, detect-secrets {lines / theirs:,.0f}, ratio {theirs / ours:.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(trio.__file__).parents[1])
