"""Where a nats-server is downloaded from. Nothing is unpacked before it has been verified.

Each download is given an empty folder, and returns the path of the program in it.
"""

import getpass
import hashlib
import io
import platform
import subprocess
import tarfile
from collections.abc import Callable
from pathlib import Path

import httpx

# To move to another release, take its checksums from the SHA256SUMS file beside its archives, and
# change the image in docker-compose.yml and the chart too.
RELEASE = "2.14.5"
RELEASES_URL = "https://github.com/nats-io/nats-server/releases/download"
SHA256_BY_PLATFORM = {
    "linux-amd64": "5e3b603d47c447bda1f77f9ac16dbf91c90aac4ff3681f8fbbc7201e4ed99355",
    "linux-arm64": "673a98d3faa79dde3f9ebf16d6dfac36a5f694e7ad2015e4954dd7939c85cd4c",
    "darwin-amd64": "f95c98d6b6ed2b63c5681b46b092c9585c99767d547cf495730c329234625e96",
    "darwin-arm64": "ddd907854d9a2de834af133fa396915fe6442fe6d8909ae31390d1ea7a0fea50",
}
GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
TIMEOUT_SECONDS = 30

DEBIAN_MARKER = Path("/etc/debian_version")
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class DownloadFailed(Exception):
    pass


def downloads() -> list[Callable[[Path], Path]]:
    """In the order to try. A server behind a firewall can often reach only its package mirror."""
    is_debian = DEBIAN_MARKER.exists() and platform.freedesktop_os_release()["ID"] == "debian"
    return [from_debian_unstable, from_release_archive] if is_debian else [from_release_archive]


def this_platform() -> str:
    machine = platform.machine()
    return f"{platform.system().lower()}-{GO_ARCHITECTURES.get(machine, machine)}"


def from_release_archive(folder: Path) -> Path:
    """The NATS project's own build, checked against the pinned checksum."""
    if (expected := SHA256_BY_PLATFORM.get(this_platform())) is None:
        raise DownloadFailed(f"no release archive is pinned for {this_platform()}")
    name = f"nats-server-v{RELEASE}-{this_platform()}"
    url = f"{RELEASES_URL}/v{RELEASE}/{name}.tar.gz"
    try:
        reply = httpx.get(url, follow_redirects=True, timeout=TIMEOUT_SECONDS).raise_for_status()
    except httpx.HTTPError as error:
        raise DownloadFailed(f"{url}: {error}".splitlines()[0]) from None
    if hashlib.sha256(reply.content).hexdigest() != expected:
        raise DownloadFailed(f"{url} does not match its pinned checksum")
    with tarfile.open(fileobj=io.BytesIO(reply.content)) as archive:
        member = archive.extractfile(f"{name}/nats-server")
        assert member is not None
        program = folder / "nats-server"
        program.write_bytes(member.read())
    program.chmod(0o755)
    return program


def from_debian_unstable(folder: Path) -> Path:
    """Debian's stable releases have older servers, but unstable's build runs on them.

    apt checks Debian's signature. It keeps its lists in `folder`, so the system's are untouched.
    """
    failure = DownloadFailed("apt knows no Debian mirror")
    for mirror in _debian_mirrors(folder):
        source = f"deb [signed-by={DEBIAN_KEYRING}] {mirror} sid main\n"
        (folder / "sources.list").write_text(source)
        apt = ("apt-get", "-qq", "--config-file", _write_apt_configuration(folder))
        try:
            _run(folder, *apt, "update", "--error-on=any")
            _run(folder, *apt, "download", "nats-server")
            _run(folder, "dpkg", "--extract", *folder.glob("nats-server_*.deb"), "unpacked")
            return folder / "unpacked/usr/sbin/nats-server"
        except DownloadFailed as error:
            failure = error
    raise failure


def _debian_mirrors(folder: Path) -> list[str]:
    """The sources from which this machine gets its own release of Debian."""
    suites = (platform.freedesktop_os_release().get("VERSION_CODENAME"), "stable", "testing", "sid")
    fields = "$(REPO_URI) $(RELEASE)"
    listing = _run(folder, "apt-get", "indextargets", "--no-release-info", "--format", fields)
    sources = (line.partition(" ") for line in listing.splitlines())
    return list(dict.fromkeys(mirror for mirror, _, suite in sources if suite in suites))


def _write_apt_configuration(folder: Path) -> Path:
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    path = folder / "apt.conf"
    path.write_text(
        f'Dir::State::Lists "{folder}/lists";\n'
        f'Dir::Cache "{folder}";\n'
        f'Dir::Etc::SourceList "{folder}/sources.list";\n'
        'Dir::Etc::SourceParts "-";\n'
        'Acquire::Languages "none";\n'
        f'APT::Sandbox::User "{getpass.getuser()}";\n'
        # The system's hooks would act on the system's own cache.
        "#clear APT::Update;\n"
    )
    return path


def _run(folder: Path, *command: str | Path) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise DownloadFailed(f"{command[0]}: {' '.join(result.stderr.split())}")
    return result.stdout
