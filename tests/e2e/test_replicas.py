"""Several servers on one PostgreSQL database, and their behaviour when it or a server fails."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from api_client import (
    LENDING_POLICY,
    await_job,
    call_rpc,
    expect_rpc_error,
    get_job_state,
    import_model,
    make_model,
    predict_row,
    scrape_metrics,
    start_long_job,
    start_training,
    train_model,
    wait_until,
)
from cli import Cli
from conftest import suspend_processes


@pytest.fixture
def start_replica(start_server, postgres):
    return lambda *flags: start_server(*flags, registry=postgres)


def decide_row(server, policy="lending"):
    return call_rpc(server, "Decide", model="credit", policy=policy, row={"income": 1})


def raises_rpc_error(operation):
    try:
        operation()
    except grpc.RpcError:
        return True
    return False


def start_blocked_job(server):
    """Returns a running job that cannot store its version until `unblock_job` is called."""
    server.run_sql("ALTER TABLE versions ADD CONSTRAINT blocked CHECK (false) NOT VALID")
    job = start_training(server)
    wait_until(lambda: get_job_state(call_rpc(server, "GetJob", id=job.id).job) == "RUNNING")
    return job


def unblock_job(server):
    server.run_sql("ALTER TABLE versions DROP CONSTRAINT blocked")


def test_concurrently_started_replicas_serialize_versions_and_alias_moves(start_replica):
    def try_promote(server, number):
        return not raises_rpc_error(
            lambda: call_rpc(server, "Promote", model="credit", version=number, expected_version=1)
        )

    with ThreadPoolExecutor(6) as pool:
        servers = list(pool.map(lambda _: start_replica(), range(3))) * 2
        versions = list(pool.map(lambda each: import_model(each, "credit", make_model()), servers))
        successes = list(pool.map(try_promote, servers, range(2, 7)))

    assert sorted(version.number for version in versions) == [1, 2, 3, 4, 5, 6]
    assert successes.count(True) == 1
    wait_until(
        lambda: {predict_row(each).model_version for each in servers} == {successes.index(True) + 2}
    )


def test_a_new_name_resolves_immediately_on_another_replica(start_replica):
    writer, reader = start_replica(), start_replica()

    for number in (1, 2):
        import_model(writer, f"model{number}", make_model())
        assert predict_row(reader, f"model{number}").model_version == 1
        import_model(writer, "credit", make_model())
        assert predict_row(reader, f"credit@{number}").model_version == number
        call_rpc(writer, "Promote", model="credit", version=number, alias=f"alias{number}")
        assert predict_row(reader, f"credit@alias{number}").model_version == number
        call_rpc(writer, "PutPolicy", name=f"policy{number}", policy=LENDING_POLICY)
        assert decide_row(reader, f"policy{number}").policy_revision == 1


def test_a_resumed_replica_applies_missed_revisions_and_deletions(start_replica):
    writer, reader = start_replica(), start_replica()
    for name in ("credit", "credit", "other"):
        import_model(writer, name, make_model())
    call_rpc(writer, "PutPolicy", name="lending", policy=LENDING_POLICY)
    wait_until(
        lambda: (
            not raises_rpc_error(
                lambda: (predict_row(reader, "credit@2"), predict_row(reader, "other"))
            )
        )
    )

    with suspend_processes(reader.process.pid):
        call_rpc(writer, "PutPolicy", name="lending", policy=LENDING_POLICY | {"unsure": "reject"})
        call_rpc(writer, "DeleteVersion", model="credit", version=2)
        call_rpc(writer, "DeleteModel", model="other", force=True)

    wait_until(lambda: decide_row(reader).policy_revision == 2)
    wait_until(lambda: raises_rpc_error(lambda: predict_row(reader, "credit@2")))
    wait_until(lambda: raises_rpc_error(lambda: predict_row(reader, "other")))


def test_a_job_runs_on_another_replica_and_the_watching_replica_serves_its_version(start_replica):
    first, second = start_replica("--work=serve"), start_replica("--work=serve")
    queued_job = start_training(first)
    wait_until(lambda: scrape_metrics(second)["minrisk_unfinished_jobs"] == 1)
    assert get_job_state(call_rpc(second, "GetJob", id=queued_job.id).job) == "QUEUED"

    assert not start_replica("--work=train").address

    for _ in range(5):
        job = await_job(second, start_training(first, promote=True))
        response = call_rpc(second, "Predict", model="credit", row={"income": 1, "home": "own"})
        assert response.model_version == job.version


def test_progress_and_cancellation_propagate_across_replicas(start_replica):
    server = start_replica("--work=serve")
    start_replica("--work=train")
    job, _ = start_long_job(server)
    assert call_rpc(server, "ListJobs").jobs[0].stage

    assert get_job_state(call_rpc(server, "CancelJob", id=job.id).job) == "CANCELLED"

    assert train_model(server).version == 1


def test_a_stalled_workers_job_is_reassigned_and_creates_one_version(start_replica):
    server, stalled = start_replica("--work=serve"), start_replica("--work=train")
    job = start_blocked_job(server)

    with suspend_processes(stalled.process.pid):
        unblock_job(server)
        new_worker = start_replica("--work=train")
        assert await_job(server, job).version == 1
        new_worker.wait_for_event("job_succeeded")
        new_worker.stop()

    assert train_model(server, "other").version == 1
    assert len(call_rpc(server, "ListVersions", model="credit").versions) == 1


def test_an_outage_fails_only_writes_and_recovery_needs_no_restart(start_replica, cluster):
    server = start_replica()
    import_model(server, "credit", make_model())
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)
    job = start_blocked_job(server)

    cluster.stop()
    wait_until(lambda: scrape_metrics(server)["minrisk_registry_up"] == 0)
    for _ in range(20):
        with expect_rpc_error("UNAVAILABLE", "storage"):
            import_model(server, "credit", make_model())
    assert decide_row(server).model_version == 1
    cluster.start()
    unblock_job(server)

    assert await_job(server, job).version == 2
    wait_until(lambda: scrape_metrics(server)["minrisk_registry_up"] == 1)
    events = [json.loads(line)["event"] for line in server.log_path.read_text().splitlines()]
    assert events.count("registry_down") == 1
    assert events.count("storage_failed") < 5


def test_the_cli_decides_a_file_during_an_outage(start_replica, cluster, bin_dir, tmp_path):
    server = start_replica()
    import_model(server, "credit", make_model())
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)
    cli = Cli(bin_dir / "minrisk", server.address, tmp_path)
    command = ["decide", "credit", cli.write_file("q.csv", "income\n1\n"), "--policy=lending"]
    before = cli.get_rows(*command), call_rpc(server, "GetVersion", model="credit")

    cluster.stop()
    during = cli.get_rows(*command), call_rpc(server, "GetVersion", model="credit")
    cluster.start()

    assert during == before


def test_a_change_lost_in_failover_is_dropped_though_its_number_is_reused(start_replica, cluster):
    writer, reader = start_replica(), start_replica()
    for _ in range(2):
        import_model(writer, "credit", make_model())
    call_rpc(writer, "Promote", model="credit", version=2)
    wait_until(lambda: predict_row(reader).model_version == 2)
    cluster.stop()
    wait_until(lambda: scrape_metrics(reader)["minrisk_registry_up"] == 0)

    with suspend_processes(reader.process.pid):
        cluster.start()
        writer.run_sql(  # The state of a standby that has not replicated the promotion.
            """UPDATE aliases SET number = 1; UPDATE changes SET number = number - 1;
               UPDATE sequences SET last = last - 1 WHERE name = 'changes'"""
        )
        import_model(writer, "other", make_model())

    wait_until(lambda: predict_row(reader).model_version == 1)
    wait_until(lambda: not raises_rpc_error(lambda: predict_row(reader, "other")))


def list_backend_pids(server):
    condition = "application_name = 'minrisk' AND datname = current_database()"
    return map(int, server.run_sql(f"SELECT pid FROM pg_stat_activity WHERE {condition}").split())


def test_calls_fail_fast_once_the_database_is_known_to_be_unresponsive(start_replica, cluster):
    server = start_replica()
    for _ in range(2):
        import_model(server, "credit", make_model())

    def get_load_error():
        with expect_rpc_error("UNAVAILABLE") as error:
            predict_row(server, "credit@2")
        return error.value.details()

    with cluster.suspend():
        wait_until(lambda: scrape_metrics(server)["minrisk_registry_up"] == 0)
        wait_until(lambda: "it does not respond" in get_load_error())

    wait_until(lambda: not raises_rpc_error(lambda: predict_row(server, "credit@2")))


def test_shutdown_does_not_wait_for_an_unresponsive_database(start_server, postgres, cluster):
    server = start_server("--shutdown-grace=0", registry=f"{postgres}&connect_timeout=600")

    with cluster.suspend():
        server.wait_for_event("storage_failed")
        assert server.stop() == 0


def test_an_unresponsive_database_fails_writes_with_unavailable_but_not_predictions(start_replica):
    server = start_replica()
    import_model(server, "credit", make_model())

    with suspend_processes(*list_backend_pids(server)):
        with expect_rpc_error("UNAVAILABLE", "storage"):
            import_model(server, "credit", make_model())
        assert predict_row(server).model_version == 1

    wait_until(lambda: not raises_rpc_error(lambda: import_model(server, "credit", make_model())))


def delay_statements(server, event):
    """Delays `event` statements by 3 s. Returns a predicate for whether one is in progress."""
    server.run_sql(
        f"""CREATE FUNCTION inject_delay() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_sleep(3); RETURN NEW; END';
            CREATE TRIGGER inject_delay AFTER {event} EXECUTE FUNCTION inject_delay()"""
    )
    return lambda: server.run_sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'")


def test_a_stalled_transaction_is_aborted_and_unblocks_other_replicas(start_replica):
    stalled, other = start_replica("--work=serve"), start_replica("--work=serve")
    is_in_progress = delay_statements(other, "INSERT ON policy_revisions")

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(call_rpc, stalled, "PutPolicy", name="lending", policy=LENDING_POLICY)
        wait_until(is_in_progress)
        with suspend_processes(stalled.process.pid):
            wait_until(
                lambda: not raises_rpc_error(lambda: import_model(other, "credit", make_model()))
            )

    assert future.exception().code().name == "UNAVAILABLE"
    assert not call_rpc(other, "ListPolicies").policies


def test_a_worker_that_stalls_in_a_heartbeat_does_not_keep_its_job_locked(start_replica):
    server, stalled = start_replica("--work=serve"), start_replica("--work=train")
    job, _ = start_long_job(server)
    wait_until(delay_statements(server, "UPDATE ON tasks"))

    with suspend_processes(stalled.process.pid):
        wait_until(lambda: not raises_rpc_error(lambda: call_rpc(server, "CancelJob", id=job.id)))

    assert get_job_state(call_rpc(server, "GetJob", id=job.id).job) == "CANCELLED"
