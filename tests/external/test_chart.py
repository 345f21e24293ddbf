"""The Helm chart, against a real API server. There is no kubelet, so no pod runs."""

import base64
import json
import os
import re
import secrets
import ssl
import subprocess
from functools import partial
from itertools import product

import httpx
import nats
import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from collective_ai.runtime.nats.layout import SERVICES, streams
from collective_ai.runtime.nats.tasks import retry_forever
from collective_ai.runtime.settings import Settings
from tests.harness.programs import ROOT, run
from tests.harness.system import free_ports, wait_for

CHART = ROOT / "deploy" / "helm" / "collective"
EVERYTHING = {
    "config": "partitions = 8",
    "env": [{"name": "OTEL_SERVICE_NAME", "value": "collective"}],
    "services": {"learner": {"secrets": ["peer-key"], "nodeSelector": {"pool": "batch"}}},
    "nodeSelector": {"pool": "main"},
    "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
    "priorityClassName": "system-cluster-critical",
    "serviceAccount": {"create": True, "annotations": {"role": "collective"}},
    "commonLabels": {"owner": "sre"},
    "podLabels": {"tier": "monitoring"},
    "networkPolicy": {"httpFrom": [{"podSelector": {}}]},
    "podAnnotations": {"team": "plant"},
    "nats": {
        "mqttPort": 1883,
        "publishers": {"line3": "plant2/line3"},
        "storage": {"className": "fast", "size": "20Gi"},
        "tlsSecret": "nats-tls",
    },
    "ingress": {"enabled": True, "host": "gaps.example", "tlsSecret": "tls", "className": "web"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True},
    "grafanaDashboards": {"enabled": True},
}
EXISTING_NATS = {
    "existingSecret": "ours",
    "nats": {
        "existing": {
            "url": "tls://nats.example:4222",
            "auth": "credentials",
            "tlsSecret": "nats-tls",
            "clientCertificate": True,
        }
    },
}
VALUES = {"defaults": {}, "everything": EVERYTHING, "existing": EXISTING_NATS}


def helm(*arguments, values):
    return run("helm", *arguments, "--values=-", input=json.dumps(values))


def rendered(values, kind):
    objects = yaml.safe_load_all(helm("template", "test", CHART, values=values))
    return [each for each in objects if each and each["kind"] == kind]


def operator_resource(kind):
    """Stands in for the Prometheus operator's definition, without its schema."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def cluster(programs):
    """A client of the API server, and `helm` pointed at it."""
    folder, token, port = programs.folder, secrets.token_hex(), free_ports()
    etcd = f"http://127.0.0.1:{free_ports()}"
    programs.start(
        *("etcd", "etcd", f"--data-dir={folder}/etcd", "--unsafe-no-fsync"),
        *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
        f"--listen-peer-urls=http://127.0.0.1:{free_ports()}",
    )
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    (folder / "key").write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    programs.start(
        *("apiserver", "kube-apiserver", f"--etcd-servers={etcd}", f"--cert-dir={folder}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
        *("--endpoint-reconciler-type=none", f"--token-auth-file={folder}/tokens"),
        f"--service-account-key-file={folder}/key",
        f"--service-account-signing-key-file={folder}/key",
        *("--service-account-issuer=test", "--service-cluster-ip-range=10.0.0.0/24"),
    )
    url, headers = f"https://127.0.0.1:{port}", {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=url, headers=headers, verify=False, timeout=30) as api:
        wait_for(lambda: api.get("/readyz").is_success)
        for kind in ("ServiceMonitor", "PrometheusRule"):
            definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
            api.post(definitions, json=operator_resource(kind)).raise_for_status()
        wait_for(lambda: api.get("/apis/monitoring.coreos.com/v1/prometheusrules").is_success)
        flags = ["--kubeconfig=/dev/null", f"--kube-apiserver={url}", f"--kube-token={token}"]
        yield api, partial(helm, *flags, "--kube-insecure-skip-tls-verify")


@pytest.mark.parametrize("name", VALUES)
def test_lint_passes(name):
    helm("lint", "--strict", CHART, values=VALUES[name])


@pytest.mark.parametrize("name", VALUES)
def test_the_api_server_accepts_it_and_its_pods_are_restricted(cluster, name):
    api, helm = cluster
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.post("/api/v1/namespaces", json={"metadata": {"name": name, "labels": labels}})
    namespace = f"/api/v1/namespaces/{name}"
    api.post(f"{namespace}/serviceaccounts", json={"metadata": {"name": "default"}})

    notes = helm("install", "test", CHART, f"--namespace={name}", values=VALUES[name])

    assert ("until networkPolicy.httpFrom names it" in notes) == (name == "everything")
    apps = f"/apis/apps/v1/namespaces/{name}"
    deployments = api.get(f"{apps}/deployments").json()["items"]
    servers = api.get(f"{apps}/statefulsets").json()["items"]
    assert len(deployments) == 5
    assert [each["spec"]["replicas"] for each in servers] == ([] if name == "existing" else [3])
    for each in servers:  # as its controller would
        each["spec"]["template"]["spec"]["volumes"].append({"name": "data", "emptyDir": {}})
    for each in deployments + servers:
        pod = {"metadata": {"name": "pod"}, "spec": each["spec"]["template"]["spec"]}
        answer = api.post(f"{namespace}/pods", params={"dryRun": "All"}, json=pod)
        assert answer.is_success, answer.text


def test_secrets_are_random_and_outlast_an_upgrade(cluster):
    api, helm = cluster
    release = ("collective", CHART, "--namespace=upgraded")
    secret = "/api/v1/namespaces/upgraded/secrets/collective"
    helm("install", *release, "--create-namespace", values={})
    before = api.get(secret).json()["data"]

    helm("upgrade", *release, values={"nats": {"publishers": {"line3": "plant2/line3"}}})

    after = api.get(secret).json()["data"]
    assert after == before | {"line3-password": after["line3-password"]}
    assert len({base64.b64decode(each) for each in after.values()}) == len(after)


@pytest.mark.parametrize("name", VALUES)
def test_the_services_understand_their_variables(name, monkeypatch, tmp_path):
    file = tmp_path / "mounted"
    file.touch()
    for deployment in rendered(VALUES[name], "Deployment"):
        for variable in deployment["spec"]["template"]["spec"]["containers"][0]["env"]:
            value = variable.get("value", "")
            monkeypatch.setenv(variable["name"], str(file) if value.startswith("/") else value)
        settings = Settings.load()
        assert (settings.nats.replicas, settings.http.token_file) == (3, file)
        assert file in (settings.nats.password_file, settings.nats.credentials_file)


def test_pods_are_placed_and_labelled_as_the_values_say():
    for each in rendered(EVERYTHING, "Deployment") + rendered(EVERYTHING, "StatefulSet"):
        pod, name = each["spec"]["template"], each["metadata"]["name"]
        assert each["metadata"]["labels"]["owner"] == pod["metadata"]["labels"]["owner"] == "sre"
        assert pod["metadata"]["labels"]["tier"] == "monitoring"
        assert pod["spec"]["nodeSelector"]["pool"] == ("batch" if "learner" in name else "main")
        assert pod["spec"]["serviceAccountName"] == "test-collective"
        assert {"affinity", "priorityClassName"} <= pod["spec"].keys()


def test_by_default_a_prometheus_of_any_namespace_reaches_http_and_not_nats():
    [policy] = rendered({}, "NetworkPolicy")
    callers = {rule["ports"][0]["port"]: rule["from"] for rule in policy["spec"]["ingress"]}
    assert {"namespaceSelector": {}} in callers[8470]
    assert not any("namespaceSelector" in each for each in callers[4222])


@pytest.mark.parametrize("gib", [4, 20, 35, 36, 50])
def test_the_budgets_fit_the_volume(gib, monkeypatch):
    deployment = rendered({"nats": {"storage": {"size": f"{gib}Gi"}}}, "Deployment")[0]
    for variable in deployment["spec"]["template"]["spec"]["containers"][0]["env"]:
        if variable["name"] == "COLLECTIVE_DEFAULTS":
            monkeypatch.setenv(variable["name"], variable["value"])
    settings = Settings.load()
    sizes = [each["max_bytes"] for name in ("any", *SERVICES) for each in streams(settings, name)]
    assert 0.6 < (sum(sizes) + settings.learner.history_bytes) / (gib * 2**30) < 0.98


def start_nats(programs, secret):
    """The StatefulSet's three servers, with each pod's name and ports moved to loopback."""
    (files,) = (
        each["data"] for each in rendered(EVERYTHING, "ConfigMap") if "account.conf" in each["data"]
    )
    (servers,) = rendered(EVERYTHING, "StatefulSet")
    (container,) = servers["spec"]["template"]["spec"]["containers"]
    (programs.folder / "account.conf").write_text(files["account.conf"])
    key, certificate = (programs.folder / name for name in ("tls.key", "tls.crt"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=nats"
    names = "subjectAltName=IP:127.0.0.1"
    run(*request.split(), "-addext", names, "-keyout", key, "-out", certificate)
    (programs.folder / "ca.crt").write_text(certificate.read_text())
    first = free_ports(12)
    for pod in range(3):
        name, variables = f"nats-{pod}", dict(os.environ)
        for each in container["env"]:
            key = each.get("valueFrom", {}).get("secretKeyRef", {}).get("key")
            value = each.get("value") or secret.get(key, name)
            value = re.sub(r"\$\((\w+)\)", lambda use, known=variables: known[use[1]], value)
            variables[each["name"]] = re.sub(
                r"test-collective-nats-(\d).test-collective-routes:6222",
                lambda route: f"127.0.0.1:{first + 3 + int(route[1])}",
                value,
            )
        config = files["server.conf"].replace("/data", str(programs.folder / name))
        config = config.replace("/run/secrets/tls", str(programs.folder))
        for offset, port in [(0, 4222), (3, 6222), (6, 8222), (9, 1883)]:
            config = config.replace(f"0.0.0.0:{port}", f"127.0.0.1:{first + offset + pod}")
        path = programs.folder / f"{name}.conf"
        path.write_text(config)
        programs.start(name, "nats-server", "--config", path, variables=variables)
    for pod, probe in product(range(3), ("startupProbe", "livenessProbe", "readinessProbe")):
        (path,) = re.findall(r"/healthz[\w?=-]*", json.dumps(container[probe]))
        url = f"http://127.0.0.1:{first + 6 + pod}{path}"
        wait_for(lambda url=url: httpx.get(url).is_success, what=url)
    return [f"tls://127.0.0.1:{first + pod}" for pod in range(3)]


async def test_its_nats_forms_a_cluster_and_confines_a_publisher(programs):
    encoded = rendered(EVERYTHING, "Secret")[0]["data"]
    secret = {key: base64.b64decode(value).decode() for key, value in encoded.items()}
    urls = start_nats(programs, secret)
    trusted = ssl.create_default_context(cafile=programs.folder / "ca.crt")
    connect = partial(nats.connect, tls=trusted)
    async with (
        await connect(urls[0], user="admin", password=secret["admin-password"]) as admin,
        await connect(urls[1], user="line3", password=secret["line3-password"]) as line3,
    ):
        assert admin._server_info["tls_required"]
        jetstream = admin.jetstream(timeout=20)
        config = {"name": "READINGS", "subjects": ["readings.>"], "num_replicas": 3}
        await retry_forever(
            lambda: jetstream.add_stream(**config)
        )  # until the leader knows its peers
        send = partial(line3.jetstream(timeout=20).publish, "readings.plant2.line3.heat", b"2")
        await retry_forever(send)  # until this server knows of the stream
        await line3.publish("readings.plant2.line4.heat", b"1")
        await line3.publish("readings.plant2.line3.heat", b"1", reply="readings.plant2.line4.heat")
        await send()
        stored = await jetstream.stream_info("READINGS", subjects_filter=">")
    assert list(stored.state.subjects) == ["readings.plant2.line3.heat"]


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("nats.replicas=2", "replicas"),
        ("nats.storage.size=2Gi", "at least 4Gi"),
        ("nats.publishers.focus=plant1", "is taken"),
        ("nats.publishers.all=*", "publishers"),
        ("nats.existing.url=nats://nats:4222", "needs existingSecret"),
        ("ingress.enabled=true", "ingress.host is needed"),
    ],
)
def test_unusable_values_are_refused(setting, complaint):
    done = subprocess.run(["helm", "template", CHART, "--set", setting], capture_output=True)
    assert done.returncode and complaint in done.stderr.decode()


def test_a_change_from_one_server_to_a_cluster_is_refused(cluster):
    _, helm = cluster
    release = ("collective", CHART, "--namespace=grown")
    helm("install", *release, "--create-namespace", values={"nats": {"replicas": 1}})
    helm("upgrade", *release, values={"nats": {"replicas": 1}})
    with pytest.raises(AssertionError, match="cannot change between one server and a cluster"):
        helm("upgrade", *release, values={"nats": {"replicas": 3}})
