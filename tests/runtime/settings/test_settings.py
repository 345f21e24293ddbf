import pytest

from collective_ai.runtime.protocol.frame_codec import FRAME_BYTES_MAX
from collective_ai.runtime.settings import Settings, SettingsError
from collective_ai.runtime.settings.deployment import LOG_BYTES_MIN


def test_each_partitions_log_must_hold_two_frames():
    assert LOG_BYTES_MIN > 2 * FRAME_BYTES_MAX
    assert Settings.load(storage__log_bytes="8MiB").partitions == 4
    with pytest.raises(
        SettingsError, match="log_bytes must be at least 10 MiB with partitions = 5"
    ):
        Settings.load(storage__log_bytes="8MiB", partitions=5)


@pytest.mark.parametrize("stream", ["input", "log", "results", "public", "rejects", "state"])
def test_no_budget_is_zero_which_the_server_takes_for_unlimited(stream):
    with pytest.raises(SettingsError, match=f"storage.{stream}_bytes"):
        Settings.load(**{f"storage__{stream}_bytes": 0})


@pytest.mark.parametrize(
    ("variable", "cause"),
    [("HTTP__PROT", "http.prot: there is no such setting"), ("SOURCES", 'JSON.*"sources"')],
)
def test_a_bad_variable_is_named(monkeypatch, variable, cause):
    monkeypatch.setenv(f"COLLECTIVE_{variable}", "x")
    with pytest.raises(SettingsError, match=cause):
        Settings.load()


def test_the_file_wins_over_a_deployments_defaults(tmp_path, monkeypatch):
    defaults = 'focus.dashboard_url = "http://a/"\nfocus.alertmanager_urls = ["http://b/"]'
    monkeypatch.setenv("COLLECTIVE_DEFAULTS", defaults)
    (file := tmp_path / "collective.toml").write_text('[focus]\ndashboard_url = "http://c/"')
    focus = Settings.load(file).focus
    assert [str(focus.dashboard_url), *map(str, focus.alertmanager_urls)] == [
        "http://c/",
        "http://b/",
    ]
