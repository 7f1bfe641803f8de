import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wisp.journal.outcomes import Done, Place
from wisp.privacy.known import KnownSecrets
from wisp.risk.private_files import private_files, secrets_in
from wisp.risk.verdict import Level
from wisp.shell.output_buffer import Capture

MASK = "[REDACTED:private-file]"
VALUE = "purple-walrus"
KEY = "q7Zx2Lm9Vb4Kt8Wd3Rj6Hs1Np5Cf0Gy"


@pytest.mark.parametrize(
    "text",
    [
        f"COLOUR={VALUE}",
        f"export COLOUR='{VALUE}'  # the shed",
        f'COLOUR = "{VALUE}"\r\n',
        f"COLOUR={VALUE} # the shed",
        f"# COLOUR={VALUE}",
        f"shed:\n  colour: {VALUE}",
        f"colours:\n  - {VALUE}",
        f'{{"shed": {{"colour": "{VALUE}", "size": 3}}}}',
        f'{{"colours": ["red", "{VALUE}"]}}',
        f"DATABASE_URL=postgres://me:{VALUE}@db/shop",
        f"{VALUE}\n",
    ],
)
def test_a_value_is_found_whatever_its_name_and_the_files_format(text):
    assert KnownSecrets.in_text(text).mask(f"it is {VALUE}.") == f"it is {MASK}."


def test_plain_settings_leave_other_text_alone():
    settings = "DEBUG=true\nPORT=8000\nHOST=localhost\nNODE_ENV=development\nAPI=http://localhost:3000/api\nPIN=4821\n"
    secrets = KnownSecrets.in_text(
        f"# for the laptop only\n{settings}TOKEN=your-token-here\nAPP=bookshop", {"bookshop"}
    )
    text = "import bookshop  # for the laptop only\nPORT=8000 on localhost in development: line 4821, your-token-here"
    assert secrets.mask(text) == text
    assert secrets.mask("PIN=4821 {'PIN': '4821'}") == f"PIN={MASK} {{'PIN': '{MASK}'}}"


def test_a_short_password_is_masked_as_a_word_and_not_inside_one():
    assert KnownSecrets.in_text("DB_PASSWORD=tiger").mask("\x1b[31mtiger tigers") == f"\x1b[31m{MASK} tigers"


def test_a_key_is_masked_when_it_is_cut_or_encoded():
    secrets = KnownSecrets.in_text(f"A={KEY}\nB=p@ss/wörd+1")
    assert secrets.mask(f"'{KEY[:13]}...{KEY[-14:]}'") == f"'{MASK}...{MASK}'"
    assert secrets.mask(f"{quote('p@ss/wörd+1', safe='')} {json.dumps('p@ss/wörd+1')}") == f'{MASK} "{MASK}"'
    for user in ("a", "ab", "abc"):
        assert len(secrets.mask(base64.b64encode(f"{user}:{KEY}".encode()).decode()).replace(MASK, "")) <= 12


def test_what_a_setting_used_to_be_is_masked_in_a_diff():
    assert KnownSecrets.in_text(f"A={KEY}").mask(f"-A={VALUE}\n+A={KEY}\n") == f"-A={MASK}\n+A={MASK}\n"


def test_a_vocabulary_with_a_suspect_name_hides_no_words():
    words = [f"{first}{second}ation" for first in "abcdefghijklmnopq" for second in ("rr", "ll", "cc", "dd") * 4]
    assert not KnownSecrets.in_text("\n".join(words))


def test_every_string_of_an_outcome_is_masked():
    outcome = Done(VALUE, (Place("a.log", 1, (f"x {VALUE}",)),), checked="a")
    masked = KnownSecrets.in_text(f"A={VALUE}").mask_within(outcome)
    assert masked == Done(MASK, (Place("a.log", 1, (f"x {MASK}",)),), checked="a")


@given(st.integers(1, 40))
def test_a_stream_is_masked_however_it_is_cut(size):
    copied = bytearray()
    capture = Capture(copy=copied.extend, secrets=KnownSecrets.in_text(f"A={VALUE}"))
    data = b"\xff " + f"é {VALUE}\nand {VALUE}".encode()
    for start in range(0, len(data), size):
        capture.feed(data[start : start + size])
    capture.close()
    assert copied == b"\xff " + f"é {MASK}\nand {MASK}".encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_private_files_are_found_in_ignored_folders_and_read_as_they_were_saved(encoding, home, project):
    (project / "deploy").mkdir()
    (project / ".gitignore").write_text("deploy/\n")
    (project / "deploy/.env.example").write_text("REGION=northern-isles\n")
    (project / "deploy/.env").write_text(f"A={VALUE}\r\nREGION=northern-isles\r\n# café\r\n", encoding)
    files = private_files([project], project, Level.MODERATE)
    assert files == {project / "deploy/.env"}
    assert secrets_in(files, project).mask(f"{VALUE} northern-isles") == f"{MASK} northern-isles"
