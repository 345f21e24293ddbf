import pytest

from collective_services.tools.backup.folder import BackupError, stream_file, write_manifest
from collective_services.tools.backup.restore import restore_backup


async def test_no_try_of_a_restore_deletes_a_stream_that_was_there_before(bus, tmp_path):
    (backup := tmp_path / "backup").mkdir()
    described = {"config": (await bus.stream_info("GAPS"))["config"], "state": {}}
    write_manifest(backup, {"prefix": "", "streams": {"GAPS": described}})
    await bus.store("gaps.a.b", b"theirs")
    for _ in range(2):
        with pytest.raises(BackupError, match="already has a stream named GAPS"):
            await restore_backup(bus, backup)
    assert (await bus.get("GAPS", 1)).data == b"theirs"


async def test_a_snapshot_that_the_server_cannot_read_names_both_servers(bus, tmp_path):
    (backup := tmp_path / "backup").mkdir()
    info = await bus.stream_info("GAPS")
    await bus.api("STREAM.DELETE.GAPS")
    stream_file(backup, "GAPS").write_bytes(b"in a later server's format")
    described = {key: info[key] for key in ("config", "state")}
    write_manifest(backup, {"prefix": "", "server": "2.99.0", "streams": {"GAPS": described}})
    with pytest.raises(BackupError, match=r"made by nats-server 2\.99\.0: an older server"):
        await restore_backup(bus, backup)
