"""Three replicas on one PostgreSQL: races, swaps under load, and a rolling restart."""

import contextlib
import functools
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from api_client import call_rpc, import_model, scrape_metrics

from .load import check_responses, run_cpp_load, run_python_load
from .processes import measure_wait
from .tagged_models import make_tagged_model, request_prediction
from .write_log import check_history, list_entries

VERSIONS = range(1, 8)
LARGE_COMPONENT_COUNT = 1000
MAX_GROWTH_MIB = 10
TAGS = {number: number for number in VERSIONS}


@pytest.fixture
def start_replicas(start_server, postgres):
    def start_and_import(*flags, components=1):
        replicas = [start_server(*flags, registry=postgres) for _ in range(3)]
        for number in VERSIONS:
            import_model(replicas[0], "credit", make_tagged_model(number, components))
        return replicas

    return start_and_import


def is_version_served(replicas, version):
    return {request_prediction(replica).model_version for replica in replicas} == {version}


def race_promotions(replicas, live_version, **precondition):
    """Sends two concurrent promotions to each replica, and returns the only successful move."""
    candidates = [number for number in VERSIONS if number != live_version]
    barrier = threading.Barrier(len(candidates))

    def try_promote(replica, number):
        barrier.wait()
        try:
            return call_rpc(replica, "Promote", model="credit", version=number, **precondition).move
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.ABORTED:
                raise
            return None

    with ThreadPoolExecutor(len(candidates)) as pool:
        moves = [move for move in pool.map(try_promote, replicas * 2, candidates) if move]
    assert len(moves) == 1, "expected exactly one successful promotion"
    return moves[0]


def test_exactly_one_concurrent_promotion_succeeds_and_history_is_linear(stress, start_replicas):
    replicas = start_replicas()
    moves = list(list_entries(replicas[0], "ListAliasMoves", "moves"))
    race_count = stress.choose_size(short=30, full=500)
    lags = []

    for number in range(race_count):
        live_version = moves[-1].to_version
        moves.append(race_promotions(replicas, live_version, expected_version=live_version))
        if number % 10 == 9:  # The other races start while some replicas are stale.
            lags.append(measure_wait(lambda: is_version_served(replicas, moves[-1].to_version)))

    for replica in replicas:
        check_history(replica, moves)
    stress.record_metric("races of six clients", race_count)
    stress.check_metric("max propagation delay, s", max(lags), maximum=1)


def test_concurrent_promotions_without_a_precondition_are_detected(start_replicas):
    with pytest.raises(AssertionError, match="exactly one successful promotion"):
        race_promotions(start_replicas(), live_version=1)


def count_decide_calls(replica):
    series = scrape_metrics(replica).items()
    return sum(n for name, n in series if "calls_total" in name and '"Decide"' in name)


def test_swaps_and_a_rolling_restart_fail_no_call_and_leak_no_memory(stress, start_replicas):
    # No idle version is cached, so each swap loads one model and evicts one.
    replicas = start_replicas(
        "--idle-model-memory=0", "--max-connection-age=2", components=LARGE_COMPONENT_COUNT
    )
    targets = itertools.cycle([*VERSIONS[1:], 1])
    swap_count = stress.choose_size(short=60, full=1000)

    def swap_versions(count):
        for replica in itertools.islice(itertools.cycle(replicas), count):
            call_rpc(replica, "Promote", model="credit", version=next(targets))
            time.sleep(0.01)
        return [replica.get_rss_mib() for replica in replicas]

    with contextlib.ExitStack() as stack:
        loads = {"C++": stack.enter_context(run_cpp_load(*replicas, rate=1000, threads=8))}
        if stress.full:
            loads["Python"] = stack.enter_context(run_python_load(*replicas))
        warm_rss = swap_versions(swap_count // 5)
        final_rss = swap_versions(swap_count - swap_count // 5)
        for replica in replicas * stress.choose_size(short=1, full=3):
            replica.restart()
            measure_wait(functools.partial(count_decide_calls, replica))
            swap_versions(3)

    stress.record_metric("swaps", swap_count)
    stress.record_metric("replica RSS at 20% and 100% of swaps, MiB", (warm_rss, final_rss))
    for client, calls in loads.items():
        stress.record_metric(f"{client} calls", len(calls))
        stress.record_metric(f"max {client} latency, s", max(record.seconds for record in calls))
        check_responses(calls, TAGS)
        assert {record.version for record in calls} == set(VERSIONS)
    assert (
        max(now - before for before, now in zip(warm_rss, final_rss, strict=True)) <= MAX_GROWTH_MIB
    )


def test_retaining_50_large_models_exceeds_the_memory_growth_threshold(start_server):
    server = start_server()
    import_model(server, "credit", make_tagged_model(0, LARGE_COMPONENT_COUNT))
    before = server.get_rss_mib()

    for number in range(50):
        import_model(server, f"kept-{number}", make_tagged_model(0, LARGE_COMPONENT_COUNT))

    assert server.get_rss_mib() - before > MAX_GROWTH_MIB


def test_a_response_from_another_version_is_detected(start_server):
    server = start_server()
    import_model(server, "credit", make_tagged_model(2))
    with run_cpp_load(server, rate=100) as calls:
        measure_wait(lambda: count_decide_calls(server))

    with pytest.raises(AssertionError, match="response tag mismatch"):
        check_responses(calls, TAGS)
