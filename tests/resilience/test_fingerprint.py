"""What is stored cannot change unnoticed, nor without a migration."""

import pytest

from collective_ai.runtime.state.migrations import STATE_FORMAT
from tests.resilience import fingerprint
from tests.resilience import stored_site as site

RECORD = "run `python -m tests.resilience.fingerprint`"
STEPS = (
    f"Add the change to runtime/state/migrations/to_format_{STATE_FORMAT}, then {RECORD}."
    if STATE_FORMAT > fingerprint.RELEASED_FORMAT
    else f"Format {STATE_FORMAT} is released, so begin format {STATE_FORMAT + 1}, with a migration "
    "and a fixture: see `state.migrations`."
)


def require_same(before, after, advice):
    changed = [f"- {line}" for line in before - after] + [f"+ {line}" for line in after - before]
    if changed:
        pytest.fail("\n".join([advice, *sorted(changed, key=lambda line: line[2:])]), pytrace=False)


def recorded(stored_format):
    return set(fingerprint.file_of(stored_format).read_text().splitlines())


def test_what_is_stored_is_as_recorded(tmp_path):
    lines = fingerprint.current_lines(site.unpack_site(1, tmp_path))
    require_same(recorded(STATE_FORMAT), lines, f"What is stored has changed. {STEPS}")


@pytest.mark.parametrize("stored_format", range(1, fingerprint.RELEASED_FORMAT + 1))
def test_a_released_format_converts_to_exactly_what_the_cores_save(tmp_path, stored_format):
    converted = fingerprint.converted_states(site.unpack_site(stored_format, tmp_path))
    before = fingerprint.state_lines(converted)
    saved = fingerprint.saved_again(converted, fingerprint.settings_of(tmp_path))
    advice = f"The migrations give the lines with -, and the code saves those with +. {STEPS}"
    require_same(before, fingerprint.state_lines(saved), advice)


def test_the_first_formats_fixture_is_as_recorded(tmp_path):
    _, states = fingerprint.backup_states(site.unpack_site(1, tmp_path))
    require_same(recorded(1), fingerprint.state_lines(states), "A released fixture has changed.")
