import pytest

from collective_services.tools.backup.folder import BackupError, write_manifest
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
