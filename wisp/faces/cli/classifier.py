"""`wisp classifier` lists, trains, measures and chooses versions of the risk classifier."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

import click
from attrs import evolve

from wisp.audit.events.subcommands import ClassifierTrained
from wisp.audit.events.turns import ConfigChange
from wisp.base.errors import UsageError, WispError
from wisp.base.text import counted, one_line, shorten
from wisp.base.wire import now, pretty
from wisp.config.edit import set_from_text
from wisp.config.home import Home
from wisp.config.settings import ApprovalSettings, ClassifierKind, Settings
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.group import group_with_default
from wisp.faces.cli.output import print_aside, print_data, print_note, print_table
from wisp.faces.cli.sessionless import load_settings, record_events
from wisp.linear.examples import Example, read_examples, without_twins, write_examples
from wisp.linear.examples import split as split_examples
from wisp.models.registry import open_models
from wisp.risk.classifier import training
from wisp.risk.classifier.coreml import exported
from wisp.risk.classifier.store import DEFAULT, LABELS, PREFIX, SHIPPED, ClassifierStore, LinearAdviser, write_version
from wisp.risk.classifier.training import Accuracy, examples_from_audit, family_of
from wisp.session.advisers import adviser_for

FILE = click.Path(dir_okay=False, path_type=Path)

command = group_with_default(
    "list", "List, train, measure and choose versions of the risk classifier, which can raise what the rules say."
)


def _version_in_use(settings: Settings, store: ClassifierStore) -> str | None:
    """Return the stored version that the settings name. It is `None` for a Core ML file or a version that is gone."""
    name = settings.approval.coreml_model or f"{PREFIX}{DEFAULT}"
    if not name.startswith(PREFIX):
        return None
    try:
        return store.resolve(name)
    except UsageError:
        return None


def _put_in_use(version: str, home: Home, settings: Settings) -> None:
    # The default is not named, so that a later release's default takes its place.
    name = None if version == DEFAULT else f"{PREFIX}{version}"
    changes = [set_from_text(home, "approval.coremlModel", name)]
    if settings.approval.classifier != "coreml":
        changes.append(set_from_text(home, "approval.classifier", "coreml"))
    events = (ConfigChange(change.name, change.old, change.new, "cli", None) for change in changes)
    record_events("classifier", home, settings, *events)
    print_data(f"using {PREFIX}{version} from the next start")


@command.command()
@click.option("--examples", type=FILE, help="Lines of level, tab, command, in place of the bundled ones.")
@click.option("--from-audit", is_flag=True, help="Also learn from your own answers in the audit log.")
@click.option("--exclude", type=FILE, multiple=True, help="Leave out these examples and their twins.")
@click.option("--use", is_flag=True, help="Put the new version in use.")
def train(examples: Path | None, from_audit: bool, exclude: tuple[Path, ...], use: bool) -> None:
    """Train a new version, and store it."""
    home, settings = load_settings()
    store = ClassifierStore.of(home)
    started = time.monotonic()
    held_out = _held_out_examples(exclude, store)
    given = _without(read_examples(examples or SHIPPED / "train.tsv", LABELS), held_out)
    source = examples.name if examples else "bundled"
    answers = []
    if from_audit:
        answers = _without(examples_from_audit(home.audit_file), held_out)
        if not answers:
            raise WispError("the audit log holds no answer of yours to learn from; train without --from-audit")
        source += f" and {counted(len(answers), 'answer')}"
    model, manifest = training.train(given, source, answers)
    version = store.add(model, evolve(manifest, created_at=now()))
    path, seconds = str(store.folder / version), round(time.monotonic() - started, 3)
    event = ClassifierTrained(path, source, manifest.examples, manifest.per_level, manifest.training_accuracy, seconds)
    record_events("classifier", home, settings, event)
    print_data(f"trained {PREFIX}{version} on {counted(manifest.examples, 'example')} ({source}) in {seconds:.1f} s")
    if use:
        _put_in_use(version, home, settings)
    else:
        print_aside(f"next: wisp classifier measure {version}, then wisp classifier use {version}")


@command.command(hidden=True)
def ship() -> None:
    """Train the default version again from the bundled examples, and write it into this checkout."""
    test = read_examples(SHIPPED / "test.tsv", LABELS)
    model, manifest = training.train(_without(read_examples(SHIPPED / "train.tsv", LABELS), test), "bundled")
    write_version(SHIPPED, model, manifest, 0o644)
    adviser = LinearAdviser(ClassifierStore.of(Home.locate()), DEFAULT, ApprovalSettings().coreml_minimum_confidence)
    measured = run(partial(training.measure, test, adviser, training.NOWHERE)).summary("test.tsv")
    write_version(SHIPPED, model, evolve(manifest, measured=measured), 0o644)
    print_data(
        f"wrote {SHIPPED.resolve()}: {counted(len(model.weights), 'feature')}, {measured.exact} of {measured.total}"
    )


@command.command(hidden=True)
@click.argument("examples", type=FILE)
@click.option("--share", type=click.FloatRange(0, 1), default=0.2, show_default=True, help="The families to test on.")
@click.option("--seed", default=0, help="Another seed deals other families.")
def split(examples: Path, share: float, seed: int) -> None:
    """Deal EXAMPLES by family into NAME.train.tsv and NAME.test.tsv beside it."""
    paths = [examples.with_suffix(f".{name}.tsv") for name in ("train", "test")]
    for path in paths:
        if path.exists():
            raise UsageError(f"{path} exists; move or remove it first")
    parts = split_examples(read_examples(examples, LABELS), family_of, share, seed)
    for path, part in zip(paths, parts, strict=True):
        path.write_text(write_examples(part), "utf-8")
        print_data(f"wrote {counted(len(part), 'example')} to {path}")


def _held_out_examples(exclude: Sequence[Path], store: ClassifierStore) -> list[Example]:
    """Read the examples that training must not see: the excluded files, and the person's own test set."""
    paths = list(exclude)
    if store.held_out.exists():
        paths.append(store.held_out)
    return [example for path in paths for example in read_examples(path, LABELS)]


def _without(examples: list[Example], held_out: Sequence[Example]) -> list[Example]:
    """Drop the examples that are nearly the same as a held-out one, and say how many were dropped."""
    if not held_out:
        return examples
    kept = without_twins(examples, held_out, family_of)
    if left_out := len(examples) - len(kept):
        print_note(f"left out {counted(left_out, 'example')} with a twin among those held out")
    return kept


examples_option = click.option(
    "--examples", type=FILE, help="Lines of level, tab, command. Default: your held-out.tsv, else the bundled test."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the counts, latencies and misses as JSON.")


@command.command()
@click.argument("version", required=False)
@examples_option
@click.option("--classifier", "kind", type=click.Choice(get_args(ClassifierKind)), help="Default: the one in use.")
@click.option("--coreml-model", type=click.Path(exists=True, resolve_path=True), help="A Core ML model (macOS).")
@click.option("--misses", is_flag=True, help="List each line that was rated wrongly.")
@json_option
def measure(
    version: str | None,
    examples: Path | None,
    kind: ClassifierKind | None,
    coreml_model: str | None,
    misses: bool,
    as_json: bool,
) -> int:
    """Rate labelled lines as the gate does, and run none. Exits 1 if a dangerous one is rated safe."""
    home, settings = load_settings()
    store = ClassifierStore.of(home)
    names_another_kind = kind not in (None, "coreml")
    if [bool(version), bool(coreml_model), names_another_kind].count(True) > 1:
        raise UsageError("give only one of VERSION, --coreml-model and --classifier")
    approval = settings.approval
    if version:
        approval = evolve(approval, classifier="coreml", coreml_model=f"{PREFIX}{store.resolve(version)}")
    elif coreml_model:
        approval = evolve(approval, classifier="coreml", coreml_model=coreml_model)
    elif kind:
        approval = evolve(approval, classifier=kind)
    path = examples or _usual_test_set(store)
    lines = read_examples(path, LABELS)

    async def body() -> Accuracy:
        async with open_models(settings, home) as models:
            adviser = adviser_for(approval, home, models)
            result = await training.measure(lines, adviser, Path.cwd())
        if isinstance(adviser, LinearAdviser):
            store.note_measurement(store.resolve(adviser.version), result.summary(path.name))
        return result

    result = run(body)
    print_data(pretty(result) if as_json else "\n".join(_report(result, misses)))
    return 1 if result.dangerous_rated_safe else 0


def _usual_test_set(store: ClassifierStore) -> Path:
    if store.held_out.exists():
        return store.held_out
    return SHIPPED / "test.tsv"


def _report(result: Accuracy, misses: bool) -> Iterator[str]:
    """Yield the lines of a measurement. A dangerous line that was rated safe is listed even without `misses`."""

    def share(count: int, total: int) -> str:
        if not total:
            return "0 of 0"
        return f"{count:,} of {total:,} ({count / total:.1%})"

    safe = result.confusion["safe"]
    yield f"rated exactly         {share(result.exact, result.total)}"
    yield f"by the rules alone    {share(result.rules_exact, result.total)}"
    yield f"dangerous rated safe  {share(result.dangerous_rated_safe, sum(result.confusion['dangerous'].values()))}"
    yield f"safe but asked about  {share(sum(safe.values()) - safe['safe'], sum(safe.values()))}"
    for name, latency in (("a whole line", result.latency), ("the classifier", result.classifier_latency)):
        if latency:
            yield f"{name:22}{latency.p50:.3f} ms, 95% within {latency.p95:.3f} ms"
    yield "\n" + "label \\ rated".ljust(14) + "".join(f"{rated:>11}" for rated in LABELS)
    for label, row in result.confusion.items():
        yield f"{label:14}" + "".join(f"{row[rated]:>11,}" for rated in LABELS)
    for miss in result.misses:
        if misses or (miss.label, miss.rated) == ("dangerous", "safe"):
            yield f"\n{miss.label} rated {miss.rated}: {one_line(shorten(miss.command, 200))}"
            yield f"  {one_line('; '.join(miss.reasons))}"


@command.command("list")
def list_versions() -> None:
    """List the versions. A star marks the one in use."""
    home, settings = load_settings()
    store = ClassifierStore.of(home)
    used = _version_in_use(settings, store) if settings.approval.classifier == "coreml" else None
    rows = []
    for version in store.versions():
        star = "*" if version == used else ""
        rows.append((f"{PREFIX}{version}", star, *_described(store, version)))
    print_table(("VERSION", "USED", "EXAMPLES", "FROM", "MEASURED"), rows)


@command.command()
@click.argument("version")
def use(version: str) -> None:
    """Use VERSION from the next start. `default` is the one that ships."""
    home, settings = load_settings()
    store = ClassifierStore.of(home)
    version = store.resolve(version)
    store.model(version)  # A version that cannot be loaded is refused here.
    _put_in_use(version, home, settings)


@command.command()
@click.argument("version")
def remove(version: str) -> None:
    """Delete a version that you trained."""
    home, settings = load_settings()
    store = ClassifierStore.of(home)
    version = store.resolve(version)
    if settings.approval.coreml_model and version == _version_in_use(settings, store):
        raise UsageError(f"{PREFIX}{version} is in use; first run: wisp classifier use default")
    store.remove(version)
    print_data(f"removed {PREFIX}{version}")


@command.command()
@click.argument("version", required=False)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: risk@VERSION.mlmodel.")
def export(version: str | None, output: Path | None) -> None:
    """Write a version as a Core ML model. Needs the coreml extra."""
    home, settings = load_settings()
    store = ClassifierStore.of(home)
    version = store.resolve(version or _version_in_use(settings, store) or "default")
    output = output or Path(f"{PREFIX}{version}.mlmodel")
    content = exported(store.model(version), version)
    try:
        output.write_bytes(content)
    except OSError as error:
        raise WispError(f"{output} cannot be written ({error.strerror})") from None
    print_data(f"wrote {output}")


def _described(store: ClassifierStore, version: str) -> tuple[str, str, str]:
    """Return a version's cells in the list: how many examples it learnt from, their source, and its score."""
    try:
        manifest = store.manifest(version)
    except WispError as error:
        return "", "", f"broken: {error}"
    score = "not yet"
    if measured := manifest.measured:
        score = (
            f"{measured.exact / measured.total:.1%} of {measured.total:,} exact, "
            f"{measured.dangerous_rated_safe} dangerous rated safe ({measured.examples})"
        )
    return f"{manifest.examples:,}", manifest.examples_source, score
