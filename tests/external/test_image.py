"""The Dockerfile, built by Buildah on a base image from debootstrap, so with no registry."""

import json
import os
import shutil
import ssl
from functools import partial

import pytest

from tests.external.programs import ROOT, run

pytestmark = [
    pytest.mark.timeout(1800),
    pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap and chroot need root"),
]


def debian_with_python():
    tree = ROOT / ".tools" / "debian"
    if not tree.exists():
        draft = tree.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        run("debootstrap", "--variant=minbase", "--include=python3-venv", "bookworm", draft)
        shutil.rmtree(draft / "var/cache/apt")
        draft.rename(tree)
    return tree


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    store = tmp_path_factory.mktemp("buildah")
    yield partial(
        run,
        *("buildah", "--storage-driver=vfs", f"--root={store}/root", f"--runroot={store}/run"),
        env=os.environ | {"BUILDAH_ISOLATION": "chroot"},
    )
    shutil.rmtree(store)


@pytest.fixture(scope="module")
def image(buildah):
    """The built image's configuration. A container made from it is named `built`."""
    buildah("from", "--name=base", "scratch")
    buildah("add", "base", debian_with_python(), "/")
    # pip in the image then trusts whom this machine trusts.
    buildah("add", "base", os.path.realpath(ssl.get_default_verify_paths().cafile), "/trusted.pem")
    buildah("config", "--env=PIP_CERT=/trusted.pem", "--env=PATH=/usr/bin:/bin", "base")
    buildah("commit", "--rm", "base", "base")
    dockerfile = ROOT / "deploy" / "Dockerfile"
    buildah("bud", "--build-arg=BASE_IMAGE=localhost/base", "-f", dockerfile, "-t", "image", ROOT)
    buildah("from", "--name=built", "image")
    return json.loads(buildah("inspect", "--type=image", "image"))["OCIv1"]["config"]


def test_replay_finds_a_spike_as_a_plain_user_without_compiling(buildah, image, tmp_path):
    values = [20 + row * 7 % 10 / 10 for row in range(600)]
    values[500] = 90
    rows = "".join(f"{1772352000 + 60 * row},{value}\n" for row, value in enumerate(values))
    (tmp_path / "pump.csv").write_text("ts,temperature\n" + rows)
    tmp_path.chmod(0o777)

    output = buildah(
        *("run", f"--volume={tmp_path}:/data", "--env=NUMBA_DEBUG_CACHE=1", "built", "--"),
        *(*image["Entrypoint"], "replay", "/data/pump.csv", "--gaps", "/data/gaps.jsonl"),
    )

    gaps = tmp_path / "gaps.jsonl"
    assert 90 in [json.loads(line)["actual"] for line in gaps.read_text().splitlines()]
    assert gaps.stat().st_uid == 10001
    assert "[cache] data loaded" in output
    assert "[cache] data saved" not in output
    written = buildah("run", "--user=0", "built", "--", "find", "/", "-xdev", "-user", "10001")
    assert written.split() in ([], ["/data"])


def test_the_dashboards_files_survive_slimming(buildah, image):
    check = (
        "from collective_services.focus.io.routes.dashboard import FOLDER, plotly_path;"
        "print((FOLDER / 'index.html').is_file(), plotly_path().is_file())"
    )
    assert buildah("run", "built", "--", "python3", "-c", check).split() == ["True", "True"]
