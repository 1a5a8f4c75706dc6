"""A Kubernetes API server without nodes, and an emulation of how a kubelet runs a Deployment."""

import base64
import json
import os
import subprocess
from contextlib import ExitStack, contextmanager

from containers import (
    IMAGE_ENVIRONMENT,
    ROOT,
    CliClient,
    Container,
    fetch_url,
    make_certificate,
    make_owned_directory,
    run_command,
    wait_until,
)

CHART = ROOT / "deploy/helm/minrisk"


@contextmanager
def run_api_server(directory):
    """Runs etcd and kube-apiserver, and yields the path of a kubeconfig."""
    certificate, key = make_certificate(directory / "api")
    (directory / "tokens.csv").write_text("test-token,test,1,system:masters\n")
    etcd = ["etcd", f"--data-dir={directory}/etcd"]
    api = [
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/16",
        f"--tls-cert-file={certificate}",
        f"--tls-private-key-file={key}",
        f"--token-auth-file={directory}/tokens.csv",
        "--service-account-issuer=test",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
    ]
    config = directory / "kubeconfig"
    for setting in [
        f"set-cluster test --server=https://127.0.0.1:6443 --certificate-authority={certificate}",
        "set-credentials test --token=test-token",
        "set-context test --cluster=test --user=test",
        "use-context test",
    ]:
        run_command("kubectl", f"--kubeconfig={config}", "config", *setting.split())
    with ExitStack() as stack:
        for command in etcd, api:
            log = stack.enter_context((directory / f"{command[0]}.log").open("w"))
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(process.kill)
        wait_until(lambda: run_command("kubectl", f"--kubeconfig={config}", "get", "--raw=/readyz"))
        yield config


def render_chart(*settings, chart=CHART):
    return run_command(
        "helm", "template", "minrisk", chart, *(f"--set={setting}" for setting in settings)
    )


class Namespace:
    """A new namespace at the restricted Pod Security level, for a release named minrisk."""

    def __init__(self, kubeconfig, directory):
        self.name = directory.name
        self.directory = directory
        self.environment = {**os.environ, "KUBECONFIG": str(kubeconfig)}
        self.run_kubectl("create", "namespace", self.name)
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        self.run_kubectl("label", "namespace", self.name, *levels)

    def run_kubectl(self, *arguments, **options):
        return run_command("kubectl", "-n", self.name, *arguments, env=self.environment, **options)

    def run_helm(self, *arguments):
        return run_command("helm", "-n", self.name, *arguments, env=self.environment)

    def install_chart(self, *settings):
        """Installs or upgrades the release, and returns the output with the rendered NOTES.txt."""
        values = [f"--set={setting}" for setting in settings]
        return self.run_helm("upgrade", "--install", "minrisk", CHART, *values)

    def validate_chart(self, *settings, chart=CHART):
        manifests = self.run_helm("template", "minrisk", chart, *(f"--set={s}" for s in settings))
        strict_flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
        self.run_kubectl("apply", *strict_flags, "--filename=-", input=manifests)

    def get_resource(self, *arguments):
        return json.loads(self.run_kubectl("get", *arguments, "--output=json"))

    def read_secret(self, name):
        data = self.get_resource("secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def put_secret(self, name, data):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        self.run_kubectl("apply", "--filename=-", input=json.dumps({**secret, "stringData": data}))

    def make_client(self, server="127.0.0.1"):
        """Returns an admin client that uses the generated Secrets."""
        ca = self.directory / "ca.crt"
        ca.write_text(self.read_secret("minrisk-tls")["ca.crt"])
        return CliClient(ca, self.read_secret("minrisk-admin-token")["token"], server)


class Pod(Container):
    """One replica of a Deployment in the API server. `__enter__` waits until its probes pass."""

    def __init__(self, namespace, component, address="0.0.0.0"):
        self.namespace = namespace
        self.spec = namespace.get_resource("deployment", f"minrisk-{component}")["spec"][
            "template"
        ]["spec"]
        (self.container,) = self.spec["containers"]
        security = self.spec["securityContext"]
        super().__init__(
            namespace.directory,
            ["minrisk-server", *self.container["args"]],
            {**IMAGE_ENVIRONMENT, **dict(map(self._resolve_variable, self.container["env"]))},
            user=security["runAsUser"],
            group=security["fsGroup"],
            address=address,
        )
        self.mount_volumes()

    def mount_volumes(self):
        """Mounts the volumes. A repeated call updates the Secret files, as the kubelet does."""
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            assert "subPath" not in mount, "the kubelet does not update a subPath mount"
            directory = make_owned_directory(self.directory / mount["name"], 0, self.group, 0o2770)
            (self.read_only_mounts if mount.get("readOnly") else self.writable_mounts)[
                mount["mountPath"]
            ] = directory
            if secret := volumes[mount["name"]].get("secret"):
                for key, value in self.namespace.read_secret(secret["secretName"]).items():
                    (directory / "new").write_text(value)
                    (directory / "new").chmod(secret["defaultMode"])
                    (directory / "new").replace(directory / key)

    def get_port(self, name):
        return next(p["containerPort"] for p in self.container["ports"] if p["name"] == name)

    def passes_probe(self, probe):
        http_get = self.container[f"{probe}Probe"]["httpGet"]
        host = self.address.replace("0.0.0.0", "127.0.0.1")
        return (
            fetch_url(f"http://{host}:{self.get_port(http_get['port'])}{http_get['path']}")[0]
            == 200
        )

    def __enter__(self):
        with ExitStack() as stack:
            stack.push(self.start())
            wait_until(lambda: all(map(self.passes_probe, ["startup", "readiness", "liveness"])))
            stack.pop_all()
        return self

    def _resolve_variable(self, variable):
        if "value" in variable:
            return variable["name"], variable["value"]
        source = variable["valueFrom"]["secretKeyRef"]
        return variable["name"], self.namespace.read_secret(source["name"])[source["key"]]
