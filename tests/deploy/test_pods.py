"""Runs the chart's pods with their arguments, environment, Secrets and probes."""

import json
import signal
import ssl

import pytest
from cluster import Pod
from containers import (
    BIN,
    DECIDE,
    PUT_POLICY,
    TRAIN,
    CliClient,
    CommandError,
    fetch_url,
    make_certificate,
    run_command,
    wait_until,
)


def test_commands_in_the_chart_notes_succeed_on_the_default_install(namespace):
    notes = namespace.install_chart().partition("in another terminal:")[2]
    commands = "\n".join(line for line in notes.splitlines() if line.startswith("  "))
    environment = {**namespace.environment, "PATH": f"{BIN}:{namespace.environment['PATH']}"}
    with Pod(namespace, "serve"):
        output = run_command("bash", "-euc", commands, env=environment, cwd=namespace.directory)
        backend = namespace.make_client().copy_with(token=output.split()[-1])
        backend("model", "list")
        with pytest.raises(CommandError, match="admin"):
            backend(*PUT_POLICY)


def test_default_install_requires_a_token_and_persists_models_across_a_restart(namespace):
    namespace.install_chart()
    admin = namespace.make_client()
    with Pod(namespace, "serve") as pod:
        with pytest.raises(CommandError, match="token"):
            admin.copy_with(token="")("model", "list")
        admin(*TRAIN)
        admin(*PUT_POLICY)
        decisions = admin(*DECIDE)
        assert "approve" in decisions
        assert pod.stop() == 0
    with Pod(namespace, "serve"):
        assert admin(*DECIDE) == decisions


def test_running_pod_reloads_a_rotated_token_and_certificate(namespace):
    namespace.install_chart()
    old = namespace.make_client()
    with Pod(namespace, "serve") as pod:
        certificate, key = make_certificate(namespace.directory / "renewed")
        tls = {"tls.crt": certificate.read_text(), "tls.key": key.read_text()}
        namespace.run_kubectl(
            "patch", "secret/minrisk-tls", "--patch", json.dumps({"stringData": tls})
        )
        namespace.put_secret("minrisk-admin-token", {"token": "the-rotated-admin-token"})
        pod.mount_volumes()
        new = CliClient(certificate, "the-rotated-admin-token", old.server)
        wait_until(lambda: new("token", "list"))
        with pytest.raises(CommandError, match="token"):
            new.copy_with(token=old.token)("token", "list")


def test_mutual_tls_is_required_for_calls_but_not_for_probes_or_the_health_check(namespace):
    certificate, _ = make_certificate(namespace.directory / "backend")
    namespace.put_secret("clients", {"ca.crt": certificate.read_text()})
    namespace.install_chart("tls.clientCaSecret=clients")
    admin = namespace.make_client()
    with Pod(namespace, "serve") as pod:
        pod.run_command("minrisk-ready")
        admin.copy_with(flags=("--cert=/tls/backend.crt", "--key=/tls/backend.key"))(
            "model", "list"
        )
        with pytest.raises(CommandError):
            admin("model", "list")


def test_http_port_uses_the_same_certificate_and_tokens_as_grpc(namespace):
    namespace.install_chart("http.enabled=true")
    admin = namespace.make_client()
    tls = ssl.create_default_context(cafile=admin.ca)
    with Pod(namespace, "serve") as pod:
        url = f"https://127.0.0.1:{pod.get_port('https')}/v2"
        assert fetch_url(url, tls=tls)[0] == 401
        assert fetch_url(url, headers={"Authorization": f"Bearer {admin.token}"}, tls=tls)[0] == 200


def test_replicas_share_postgresql_and_a_terminating_replica_serves_while_unready(namespace, stack):
    url = f"postgresql://minrisk:{stack.read_secret('database_password')}@postgres/minrisk"
    namespace.put_secret("database", {"url": url})
    namespace.install_chart(
        "postgresql.existingSecret=database,serve.replicas=2,serve.shutdownDelay=15"
    )
    admin = namespace.make_client("minrisk-headless")
    with stack.run_postgres(), Pod(namespace, "train", "192.0.2.4"):
        with Pod(namespace, "serve", "192.0.2.2") as old:
            admin(*TRAIN)
            admin(*PUT_POLICY)
            decisions = admin(*DECIDE)
            old.send_signal(signal.SIGTERM)
            wait_until(lambda: not old.passes_probe("readiness"))
            assert old.passes_probe("liveness")
            assert admin(*DECIDE) == decisions
            assert old.process.wait(old.spec["terminationGracePeriodSeconds"]) == 0
        with Pod(namespace, "serve", "192.0.2.3"):
            assert admin(*DECIDE) == decisions


def test_running_pod_reloads_a_rotated_database_password_from_the_service_file(namespace, stack):
    def put_password(password):
        url = "postgresql://minrisk@postgres/minrisk?service=minrisk"
        service = f"[minrisk]\npassword={password}\n"
        namespace.put_secret("database", {"url": url, "pg_service.conf": service})

    put_password(stack.read_secret("database_password"))
    namespace.install_chart("postgresql.existingSecret=database")
    with stack.run_postgres() as postgres, Pod(namespace, "serve", "192.0.2.2") as pod:
        postgres.run_psql("--command=ALTER ROLE minrisk PASSWORD 'renewed'")
        put_password("renewed")
        pod.mount_volumes()
        postgres.stop(signal.SIGINT)
        assert pod.passes_probe("readiness")
        postgres.start()
        wait_until(lambda: namespace.make_client("minrisk-headless")(*PUT_POLICY))
