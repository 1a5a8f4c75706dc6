"""Tests the chart's manifests against a real API server."""

import shutil

import pytest
import yaml
from cluster import CHART, render_chart
from containers import ROOT, CommandError, run_command

POSTGRESQL = "postgresql.existingSecret=database"
ALL_OPTIONS = [
    POSTGRESQL,
    "adminToken.existingSecret=token,tls.existingSecret=tls,tls.clientCaSecret=clients",
    "image.repository=registry.example/minrisk,image.pullSecrets={pull}",
    "http.enabled=true,service.type=LoadBalancer,service.annotations.a=b",
    "serve.autoscaling.enabled=true,serve.maxUnavailable=25%,serve.env.MINRISK_IDLE_MODEL_MEMORY=64",
    "serve.podLabels.a=b,serve.podAnnotations.a=b,serve.priorityClassName=high",
    "train.nodeSelector.pool=batch,train.tolerations[0].operator=Exists",
    "networkPolicy.postgresql.to[0].ipBlock.cidr=10.1.0.0/16",
]
SETTINGS = {
    "default": [],
    "existing claim": ["sqlite.existingClaim=mine,networkPolicy.enabled=false,listenHost=[::]"],
    "storage class": ["sqlite.storageClass=fast,tls.extraNames={minrisk.example}"],
    "replicas": [POSTGRESQL, "serve.replicas=3"],
    "all options": ALL_OPTIONS,
}


def render_objects(kind, *settings):
    return [
        manifest
        for manifest in yaml.safe_load_all(render_chart(*settings))
        if manifest["kind"] == kind
    ]


def matches_selector(selector, metadata):
    return selector.items() <= metadata["labels"].items()


def test_chart_passes_lint_and_matches_the_project_version():
    run_command("helm", "lint", "--strict", CHART)
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert f"project(minrisk VERSION {version} " in (ROOT / "CMakeLists.txt").read_text()


@pytest.mark.parametrize("name", SETTINGS)
def test_restricted_namespace_accepts_the_manifests(namespace, name):
    namespace.validate_chart(*SETTINGS[name])


@pytest.mark.parametrize(
    ("file", "original_text", "invalid_text", "expected_error"),
    [
        ("_pod.tpl", "readinessProbe", "readynessProbe", "unknown field"),
        ("_pod.tpl", "Escalation: false", "Escalation: true", "violate PodSecurity"),
        ("_pod.tpl", "{name: tmp,", "{name: temp,", "Not found"),
        ("_pod.tpl", "/readyz, port: metrics", "/readyz, port: 94640", "between 1 and 65535"),
        ("_helpers.tpl", "component: serve", "component: server", "does not match template"),
        ("network-policy.yaml", "[Ingress, Egress]", "[Ingress, Outgress]", "Unsupported value"),
    ],
)
def test_validation_detects_an_injected_error(
    namespace, file, original_text, invalid_text, expected_error
):
    chart = shutil.copytree(CHART, namespace.directory / "chart")
    template = chart / "templates" / file
    template.write_text(template.read_text().replace(original_text, invalid_text))
    with pytest.raises(CommandError, match=expected_error):
        namespace.validate_chart(chart=chart)


@pytest.mark.parametrize(
    ("setting", "expected_error"),
    [
        ("serve.replicas=2", "SQLite registry serves one replica"),
        ("serve.autoscaling.enabled=true", "SQLite registry serves one replica"),
        ("serve.replica=2", "replica.* not allowed"),
        ("serve.env.MINRISK_INSECURE=1", "may not set MINRISK_INSECURE"),
        ("serve.env.MINRISK_REGISTRY=postgresql://", "may not set MINRISK_REGISTRY"),
        ("networkPolicy.clients=null", "clients"),
    ],
)
def test_invalid_setting_is_rejected(setting, expected_error):
    with pytest.raises(CommandError, match=expected_error):
        render_chart(setting)


def test_kubernetes_version_below_1_27_is_rejected():
    assert "kind: Deployment" in run_command(
        "helm", "template", CHART, "--kube-version=1.27.3-eks-a5565ad"
    )
    with pytest.raises(CommandError, match="requires kubeVersion"):
        run_command("helm", "template", CHART, "--kube-version=1.26.15")


def test_rolling_update_keeps_old_pods_until_dns_caches_expire():
    resolver_seconds = cache_seconds = 30
    spec = render_objects("Deployment", POSTGRESQL)[0]["spec"]
    assert spec["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    assert spec["minReadySeconds"] >= resolver_seconds + cache_seconds


@pytest.mark.parametrize("name", SETTINGS)
def test_every_pod_has_hardened_security_settings(name):
    for deployment in render_objects("Deployment", *SETTINGS[name]):
        pod = deployment["spec"]["template"]["spec"]
        assert "insecure" not in str(pod).lower()
        assert pod["enableServiceLinks"] is False
        assert pod["automountServiceAccountToken"] is False
        assert pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


def test_services_route_calls_only_to_serving_pods_on_ports_the_network_policy_allows():
    pods = [manifest["spec"]["template"] for manifest in render_objects("Deployment", *ALL_OPTIONS)]
    (policy,) = render_objects("NetworkPolicy", *ALL_OPTIONS)
    target_ports = {}
    for service in render_objects("Service", *ALL_OPTIONS):
        for pod in pods:
            if matches_selector(service["spec"]["selector"], pod["metadata"]):
                ports = {
                    p["name"]: p["containerPort"] for p in pod["spec"]["containers"][0]["ports"]
                }
                route = service["metadata"]["name"], pod["spec"]["containers"][0]["args"][0]
                target_ports[route] = [
                    ports[port["targetPort"]] for port in service["spec"]["ports"]
                ]
    assert target_ports == {
        ("minrisk", "--work=serve"): [50051, 8443],
        ("minrisk-headless", "--work=serve"): [50051, 8443],
        ("minrisk-metrics", "--work=serve"): [9464],
        ("minrisk-metrics", "--work=train"): [9464],
    }
    assert all(
        matches_selector(policy["spec"]["podSelector"]["matchLabels"], p["metadata"]) for p in pods
    )
    allowed_ports = [[port["port"] for port in rule["ports"]] for rule in policy["spec"]["ingress"]]
    assert allowed_ports == [[50051, 8443], [9464]]


def test_monitoring_scrapes_each_pod_once_and_its_rules_select_that_job():
    settings = ["monitoring.enabled=true,monitoring.labels.release=prometheus"]
    (monitor,) = render_objects("ServiceMonitor", *settings)
    (rules,) = render_objects("PrometheusRule", *settings)
    selector = monitor["spec"]["selector"]["matchLabels"]
    (service,) = [s for s in render_objects("Service") if matches_selector(selector, s["metadata"])]
    (endpoint,) = monitor["spec"]["endpoints"]
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]
    assert all(
        matches_selector({"release": "prometheus"}, manifest["metadata"])
        for manifest in (monitor, rules)
    )

    job = endpoint["relabelings"][0]["replacement"]
    original = (ROOT / "deploy/prometheus/alerts.yml").read_text()
    assert rules["spec"] == yaml.safe_load(original.replace('job="minrisk"', f'job="{job}"'))


def test_upgrade_preserves_generated_secrets_and_a_manually_changed_token(namespace):
    namespace.install_chart()
    tls, token = namespace.read_secret("minrisk-tls"), namespace.read_secret("minrisk-admin-token")
    namespace.install_chart("http.enabled=true")
    assert namespace.read_secret("minrisk-admin-token") == token

    namespace.put_secret("minrisk-admin-token", {"token": "a-token-of-our-own"})
    namespace.install_chart(POSTGRESQL)
    assert namespace.read_secret("minrisk-admin-token") == {"token": "a-token-of-our-own"}
    assert namespace.read_secret("minrisk-tls") == tls


def test_adding_a_dns_name_requires_deleting_the_tls_secret(namespace):
    namespace.install_chart()
    with pytest.raises(CommandError, match="delete the Secret minrisk-tls"):
        namespace.install_chart("tls.extraNames={minrisk.example}")
    namespace.run_kubectl("delete", "secret", "minrisk-tls")
    namespace.install_chart("tls.extraNames={minrisk.example}")
    certificate = namespace.read_secret("minrisk-tls")["tls.crt"]
    for name in "minrisk.example", f"minrisk.{namespace.name}.svc":
        assert "does match" in run_command("openssl", "x509", "-checkhost", name, input=certificate)


def test_volume_persists_after_uninstall_and_is_reused_by_the_next_install(namespace):
    namespace.install_chart()
    before = namespace.get_resource("pvc", "minrisk-data")["metadata"]
    namespace.run_helm("uninstall", "minrisk")
    assert namespace.get_resource("deployments,secrets")["items"] == []
    namespace.install_chart()
    after = namespace.get_resource("pvc", "minrisk-data")["metadata"]
    assert after["uid"] == before["uid"]
    assert "deletionTimestamp" not in after
