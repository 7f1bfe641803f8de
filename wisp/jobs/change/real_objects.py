"""Objects of a Python class as the project's tests make them, on which to try a new method.

A model makes up what such an object holds. A wrong method then passes its probes, and a right one crashes.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

import trio
from attrs import evolve, frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.resources import resource_text
from wisp.base.wire import Malformed, from_json, parse
from wisp.jobs.change import probe_templates as templates
from wisp.jobs.change.nearest_tests import nearest_test_files, python_of
from wisp.jobs.change.probe_scripts import Probe
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.scratch import Scratch
from wisp.jobs.change.subject import Subject, header_of, module_of
from wisp.privacy.redaction import mask_secrets

_MOST_TEST_FILES = 6
_LARGEST_FILE = 4 << 20
_LONGEST_DESCRIPTION, _LONGEST_LABEL = 200, 55


@frozen
class RealObject:
    """An object's `repr`, and its pickle in base 64. Only a probe's script ever loads that."""

    description: str
    pickled: str

    @property
    def says_what_it_holds(self) -> bool:
        return " object at 0x" not in self.description and len(self.description) <= _LONGEST_DESCRIPTION


async def real_objects_for(subject: Subject, survey: Survey, scratch: Scratch) -> list[RealObject]:
    """Run the nearest tests, and return some objects of a method's class, from the largest to the smallest."""
    if subject.top_name == subject.called_as:
        return []
    tests = await trio.to_thread.run_sync(nearest_test_files, subject.file.path, subject.top_name, survey)
    if not tests:
        return []
    await scratch.context.step(f"taking a {subject.top_name} from the tests")
    output = scratch.work / "objects.json"
    arguments = *module_of(subject.file.path, survey.code), subject.top_name, tests[:_MOST_TEST_FILES], str(output)
    script = f"{resource_text('tracers/keep_objects.py')}\nkeep_objects{arguments!r}\n"
    await scratch.run(f"{python_of(scratch.context.directory)} -B", "objects.py", script, in_project=True)

    def read() -> list[RealObject]:
        with suppress(OSError, WispError, Malformed), open_regular(output) as file:
            return from_json(parse(file.read(_LARGEST_FILE)), list[RealObject])
        return []

    found = sorted(await trio.to_thread.run_sync(read), key=lambda each: -len(each.pickled))
    return [evolve(each, description=mask_secrets(" ".join(each.description.split()))) for each in found]


def header_for(objects: Sequence[RealObject]) -> str:
    """Return the lines of a probes' script with which `example(0)` gives the first of these objects."""
    return templates.PYTHON_OBJECTS.format(pickles=[each.pickled for each in objects])


def calls_on(objects: Sequence[RealObject], subject: Subject) -> list[Probe]:
    """Return a call of a method or a property on each object. There are none if it needs arguments.

    They assert nothing, and serve to compare the drafts.
    """
    header = "".join(map(str.strip, header_of(subject.file, subject.definition)))
    if not re.match(r"def \w+\(self,?\)", header):
        return []
    member = subject.as_used_in(f".{subject.definition.name}()")
    probes = []
    for number, each in enumerate(objects):
        label = re.sub(r"^[a-z_.]+\.(?=[A-Z])", "", each.description)
        if not each.says_what_it_holds or len(label) > _LONGEST_LABEL:
            label = f"<{subject.top_name} {number + 1} of the tests>"
        probes.append(Probe("", "pass", f"_effect_on(example({number}), lambda it: it{member})", label=label + member))
    return probes
