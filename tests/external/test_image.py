"""The Dockerfile, built by Buildah on a base image from debootstrap, so with no registry."""

import json
import os
import re
import shutil
import ssl
from collections import namedtuple
from functools import partial

import httpx
import pytest

from tests.harness.programs import ROOT, run
from tests.harness.system import free_ports, publish, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap and chroot need root")

# What `docker run --read-only --tmpfs /tmp --volume $2:/mnt` mounts, on the root folder $1.
READ_ONLY_ROOT = """
mount --bind "$1" "$1"
mount -o remount,bind,ro "$1"
mount --rbind /dev "$1/dev"
mount --rbind /proc "$1/proc"
mount -t tmpfs -o size=64m,noexec shm "$1/dev/shm"
mount -t tmpfs -o noexec tmp "$1/tmp"
mount --bind "$2" "$1/mnt"
shift 2
exec "$@"
"""

SPIKE = [(1772352000 + 60 * n, 90 if n == 500 else 20 + n * 7 % 10 / 10) for n in range(600)]


Image = namedtuple("Image", "root config")


def compiled(output):
    """The kernels that Numba, told to report on its cache, did not find there."""
    assert "[cache] data loaded" in output
    return re.findall(r"data saved to '.*/(.*)'", output)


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
    buildah("from", "--name=base", "scratch")
    buildah("add", "base", debian_with_python(), "/")
    # pip in the image then trusts whom this machine trusts.
    buildah("add", "base", os.path.realpath(ssl.get_default_verify_paths().cafile), "/trusted.pem")
    buildah("config", "--env=PIP_CERT=/trusted.pem", "--env=PATH=/usr/bin:/bin", "base")
    buildah("commit", "--rm", "base", "base")
    dockerfile = ROOT / "deploy" / "Dockerfile"
    buildah("bud", "--build-arg=BASE_IMAGE=localhost/base", "-f", dockerfile, "-t", "image", ROOT)
    buildah("from", "--name=built", "image")
    config = json.loads(buildah("inspect", "--type=image", "image"))["OCIv1"]["config"]
    return Image(buildah("mount", "built").strip(), config)


@pytest.fixture
def container(image, tmp_path):
    """The command that enters the image as its own user, with `tmp_path` at /mnt."""
    root, config = image
    tmp_path.chmod(0o777)
    variables = ("NUMBA_DEBUG_CACHE=1", "PYTHONUNBUFFERED=1", "COLLECTIVE_HTTP__HOST=127.0.0.1")
    return (
        *("unshare", "--mount", "sh", "-ec", READ_ONLY_ROOT, "sh", root, tmp_path),
        *("chroot", f"--userspec={config['User']}", root, "env", "-i", *config["Env"], *variables),
    )


def test_the_root_is_read_only_even_where_anyone_may_write(container):
    assert "Read-only file system" in run(*container, "sh", "-c", "! touch /var/tmp/file 2>&1")


def test_what_it_adds_to_its_base_stays_small(image):
    megabytes = int(run("du", "--summarize", "--bytes", f"{image.root}/opt").split()[0]) / 1e6
    print(f"the image adds {megabytes:.0f} MB")
    assert megabytes < 430


def test_it_has_the_library_that_peers_need(container):
    run(*container, "python3", "-c", "import ctypes; ctypes.CDLL('libatomic.so.1')")


def test_replay_finds_a_spike_as_a_plain_user_without_compiling(container, image, tmp_path):
    rows = "".join(f"{ts},{value}\n" for ts, value in SPIKE)
    (tmp_path / "pump.csv").write_text("ts,temperature\n" + rows)

    replay = ("replay", "/mnt/pump.csv", "--gaps", "/mnt/gaps.jsonl")
    output = run(*container, *image.config["Entrypoint"], *replay)

    gaps = tmp_path / "gaps.jsonl"
    assert 90 in [json.loads(line)["actual"] for line in gaps.read_text().splitlines()]
    assert gaps.stat().st_uid == 10001
    assert compiled(output) == []


def test_the_services_run_and_serve_the_dashboard_without_compiling(
    container, image, programs, nats_server
):
    port = free_ports(6)
    up = programs.start(
        *("up", *container, *image.config["Entrypoint"]),
        *("up", "--nats", nats_server.url, "--port", port, "--data", "/tmp/data"),
    )
    with up, httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30) as focus:
        wait_for(lambda: focus.get("/api/v1/status").json().get("ready"))
        readings = [{"heat": value, "ts": ts} for ts, value in SPIKE]
        publish(nats_server.url, [("readings.pump", readings)])
        wait_for(lambda: focus.get("/api/v1/gaps").json()["total"])
        for path in ("/", "/assets/uplot.js", "/api/v1/series/history?room=pump&event_type=heat"):
            wait_for(lambda path=path: focus.get(path).is_success)
    assert compiled(programs.log("up")) == []
