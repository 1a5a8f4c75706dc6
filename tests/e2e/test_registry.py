import json
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from api_client import (
    LENDING_POLICY,
    await_job,
    call_rpc,
    expect_rpc_error,
    export_model,
    get_job_state,
    import_model,
    make_loans,
    make_model,
    make_table,
    predict_row,
    scrape_metrics,
    start_long_job,
    start_training,
    train_model,
    upload_data_set,
    wait_until,
)


@pytest.fixture
def server(any_server):
    return any_server


@pytest.fixture
def seeded_server(server):
    """A server on which version n of "credit" predicts P(bad) = n / 10, and 1 is live."""
    for number in (1, 2, 3):
        import_model(server, "credit", make_model(p_bad=number / 10))
    return server


def promote_version(server, version, **fields):
    return call_rpc(server, "Promote", model="credit", version=version, **fields).move


def roll_back_alias(server, **fields):
    return call_rpc(server, "Rollback", model="credit", **fields).move


def test_rollbacks_undo_promotions_in_reverse_order_and_every_move_is_recorded(seeded_server):
    for number in (2, 3, 3):
        promote_version(seeded_server, number)
    assert predict_row(seeded_server).model_version == 3

    assert [roll_back_alias(seeded_server).to_version for _ in range(2)] == [2, 1]

    assert predict_row(seeded_server).posterior["bad"] == pytest.approx(0.1)
    with expect_rpc_error("FAILED_PRECONDITION", "no earlier version"):
        roll_back_alias(seeded_server)
    moves = call_rpc(seeded_server, "ListAliasMoves", model="credit").moves
    assert [(move.from_version, move.to_version, move.rollback) for move in moves] == [
        (2, 1, True),
        (3, 2, True),
        (2, 3, False),
        (1, 2, False),
        (0, 1, False),
    ]


def test_exactly_one_concurrent_promotion_succeeds(seeded_server):
    def try_promote(number):
        try:
            return promote_version(seeded_server, number, expected_version=1).to_version
        except grpc.RpcError as error:
            return error.code().name

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(try_promote, [2, 3] * 4))

    assert results.count("ABORTED") == 7
    assert predict_row(seeded_server).model_version in results
    with expect_rpc_error("ABORTED", "expects version 1"):
        roll_back_alias(seeded_server, expected_version=1)


@pytest.mark.parametrize(
    ("change", "message"), [({"feature": "salary"}, '"salary"'), ({"classes": ["a", "b"]}, '"a"')]
)
def test_a_promotion_that_would_break_callers_needs_force(seeded_server, change, message):
    import_model(seeded_server, "credit", make_model(**change))

    with expect_rpc_error("FAILED_PRECONDITION", message, "force"):
        promote_version(seeded_server, 4)

    assert promote_version(seeded_server, 4, force=True).to_version == 4


def test_another_alias_is_served_in_addition_to_live_until_it_is_deleted(seeded_server):
    promote_version(seeded_server, 2, alias="canary", expected_version=0)
    assert predict_row(seeded_server, "credit@canary").model_version == 2
    assert call_rpc(seeded_server, "GetVersion", model="credit@2").version.aliases == ["canary"]
    [model_entry] = call_rpc(seeded_server, "ListModels").models
    assert (dict(model_entry.aliases), model_entry.latest_version) == ({"live": 1, "canary": 2}, 3)

    call_rpc(seeded_server, "DeleteAlias", model="credit", alias="canary")

    with expect_rpc_error("NOT_FOUND", '"canary"'):
        predict_row(seeded_server, "credit@canary")
    with expect_rpc_error("INVALID_ARGUMENT", '"live"'):
        call_rpc(seeded_server, "DeleteAlias", model="credit", alias="live")
    with expect_rpc_error("INVALID_ARGUMENT", "letter"):
        promote_version(seeded_server, 2, alias="7")


def test_an_aliased_version_or_a_rollback_target_cannot_be_deleted(seeded_server):
    promote_version(seeded_server, 2)
    promote_version(seeded_server, 3)

    with expect_rpc_error("FAILED_PRECONDITION", "served"):
        call_rpc(seeded_server, "DeleteVersion", model="credit", version=3)
    with expect_rpc_error("FAILED_PRECONDITION", "rollback"):
        call_rpc(seeded_server, "DeleteVersion", model="credit", version=2)
    call_rpc(seeded_server, "DeleteVersion", model="credit", version=1)

    with expect_rpc_error("NOT_FOUND", "no version 1"):
        predict_row(seeded_server, "credit@1")
    roll_back_alias(seeded_server)
    with expect_rpc_error("FAILED_PRECONDITION", "deleted"):
        roll_back_alias(seeded_server)


def test_version_numbers_are_not_reused_after_a_model_is_deleted(seeded_server):
    with expect_rpc_error("FAILED_PRECONDITION", "force"):
        call_rpc(seeded_server, "DeleteModel", model="credit")
    call_rpc(seeded_server, "DeleteModel", model="credit", force=True)
    with expect_rpc_error("NOT_FOUND"):
        predict_row(seeded_server)
    seeded_server.restart()

    version = import_model(seeded_server, "credit", make_model())

    assert (version.number, version.aliases) == (4, ["live"])


def test_deleting_a_model_fails_its_unfinished_jobs_and_they_do_not_recreate_it(server):
    import_model(server, "slow", make_model())
    call_rpc(server, "SetLogging", model="slow", enabled=True, retention="60s")
    running_job, _ = start_long_job(server)
    queued_job = start_training(server, "slow")
    other_job = start_training(server, "other")

    call_rpc(server, "DeleteModel", model="slow", force=True)

    for job in (running_job, queued_job):
        finished_job = await_job(server, job)
        assert (get_job_state(finished_job), finished_job.error.code) == (
            "FAILED",
            grpc.StatusCode.ABORTED.value[0],
        )
        assert "was deleted" in finished_job.error.message
    assert get_job_state(await_job(server, other_job)) == "SUCCEEDED"
    assert [each.name for each in call_rpc(server, "ListModels").models] == ["other"]


def test_list_methods_are_paginated(seeded_server):
    def list_pages(method, list_field, key, **fields):
        pages, token = [], ""
        while token or not pages:
            page = call_rpc(seeded_server, method, page_size=2, page_token=token, **fields)
            pages.append([getattr(entry, key) for entry in getattr(page, list_field)])
            token = page.next_page_token
        return pages

    for name in "bad":
        import_model(seeded_server, name, make_model())
        call_rpc(seeded_server, "PutPolicy", name=name, policy=LENDING_POLICY)
    promote_version(seeded_server, 3)
    promote_version(seeded_server, 2)

    assert list_pages("ListModels", "models", "name") == [["a", "b"], ["credit", "d"]]
    assert list_pages("ListPolicies", "policies", "name") == [["a", "b"], ["d"]]
    assert list_pages("ListVersions", "versions", "number", model="credit") == [[3, 2], [1]]
    assert list_pages("ListAliasMoves", "moves", "to_version", model="credit") == [[2, 3], [1]]
    with expect_rpc_error("INVALID_ARGUMENT", "page_token"):
        call_rpc(seeded_server, "ListVersions", model="credit", page_token="next")


def test_each_policy_change_creates_a_revision(seeded_server):
    lenient_policy = {
        "actions": [
            {"name": "approve", "loss": {"good": 0, "bad": 0}},
            LENDING_POLICY["actions"][1],
        ]
    }

    revisions = [
        call_rpc(seeded_server, "PutPolicy", name="lending", policy=policy).revision
        for policy in (LENDING_POLICY, LENDING_POLICY, lenient_policy)
    ]

    assert [each.revision for each in revisions] == [1, 1, 2]
    assert {each.action for each in revisions[0].ranges} == {"approve", "reject"}
    assert call_rpc(seeded_server, "GetPolicy", policy="lending@1").revision == revisions[0]
    for policy, expected in [("lending@1", ("reject", 1)), ("lending", ("approve", 2))]:
        response = call_rpc(
            seeded_server, "Decide", model="credit", policy=policy, row={"income": 1}
        )
        assert (response.action, response.policy_revision) == expected


def test_an_invalid_policy_is_not_stored(server):
    with expect_rpc_error("INVALID_ARGUMENT", "built in"):
        call_rpc(server, "PutPolicy", name="zero_one", policy=LENDING_POLICY)
    with expect_rpc_error("INVALID_ARGUMENT", '"approve"'):
        call_rpc(
            server, "PutPolicy", name="twice", policy={"actions": LENDING_POLICY["actions"] * 2}
        )

    assert not call_rpc(server, "ListPolicies").policies


@pytest.mark.parametrize("family", ["naive_bayes", "gmm", "parzen"])
def test_an_export_imports_as_the_same_bytes(server, family):
    train_model(server, options={"family": family})
    original = call_rpc(server, "GetVersion", model="credit").version

    copy = import_model(server, "copy", export_model(server, "credit"))

    assert (copy.checksum, copy.outline) == (original.checksum, original.outline)
    assert copy.contains_rows == (family == "parzen")


def test_a_multi_chunk_model_round_trips(server):
    rows = {"weights": [1] * 100_000, "numbers": [{"values": list(range(100_000))}]}
    density = {"parzen": {"rows": rows, "widths": [1], "mismatch": 1}}
    large_model = make_model() | {"generative": {"densities": [density, density]}}

    assert import_model(server, "large", large_model).size_bytes > 3_000_000
    assert json.loads(export_model(server, "large")) == large_model


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        (b'{"classes": ["a", \xff', "INVALID_ARGUMENT", "JSON"),
        (make_model() | {"prior": [1]}, "INVALID_ARGUMENT", "prior"),
        (make_model() | {"priors": [0.5, 0.6]}, "INVALID_ARGUMENT", "priors"),
        (make_model() | {"format_version": 2}, "FAILED_PRECONDITION", "2"),
    ],
)
def test_an_invalid_import_stores_nothing(server, content, code, message):
    with expect_rpc_error(code, message):
        import_model(server, "credit", content)

    assert not call_rpc(server, "ListModels").models


def test_responses_are_identical_after_a_crash_and_restart(server):
    for family in ("naive_bayes", "gmm", "parzen"):
        train_model(server, options={"family": family}, promote=True)
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)

    def decide_all_versions():
        return [
            call_rpc(
                server,
                "DecideBatch",
                model=name,
                policy="lending",
                rows=make_table(**make_loans(20, 1)),
            )
            for name in ("credit@1", "credit@2", "credit")
        ]

    before = decide_all_versions()
    server.kill()
    server.start()

    assert decide_all_versions() == before


def test_swaps_under_load_fail_no_call_and_each_response_uses_one_version(seeded_server):
    done = threading.Event()

    def generate_load():
        responses = []
        while not done.is_set():
            responses.append(predict_row(seeded_server))
        return responses

    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(generate_load) for _ in range(3)]
        try:
            for swap in range(150):
                number = promote_version(seeded_server, swap % 3 + 1).to_version
                assert predict_row(seeded_server).model_version == number
        finally:
            done.set()
    responses = [response for future in futures for response in future.result()]

    assert {response.model_version for response in responses} == {1, 2, 3}
    assert all(
        each.posterior["bad"] == pytest.approx(each.model_version / 10) for each in responses
    )


FIRST_TWO_FILES = "(SELECT file FROM versions WHERE model = 'credit' AND number < 3)"


@pytest.mark.parametrize(
    "corruption",
    ["chunks SET bytes = substr(bytes, 2)", "versions SET record = substr(record, 1, 3)"],
)
def test_a_corrupt_version_does_not_affect_others_and_can_be_replaced(seeded_server, corruption):
    import_model(seeded_server, "other", make_model())
    seeded_server.run_sql(f"UPDATE {corruption} WHERE file IN {FIRST_TWO_FILES}")
    seeded_server.restart()

    for reference in ("credit", "credit@2"):
        with expect_rpc_error("DATA_LOSS", "damaged"):
            predict_row(seeded_server, reference)
    with expect_rpc_error("DATA_LOSS"):
        promote_version(seeded_server, 2, force=True)
    assert predict_row(seeded_server, "other").model_version == 1
    promote_version(seeded_server, 3, force=True)
    assert predict_row(seeded_server).model_version == 3


def test_a_restored_corrupt_version_recovers_without_a_restart(seeded_server):
    seeded_server.run_sql(f"UPDATE chunks SET position = 7 WHERE file IN {FIRST_TWO_FILES}")
    seeded_server.restart()
    assert scrape_metrics(seeded_server)["minrisk_unusable_versions"] == 1

    seeded_server.run_sql("UPDATE chunks SET position = 0")

    wait_until(lambda: scrape_metrics(seeded_server)["minrisk_unusable_versions"] == 0)
    assert predict_row(seeded_server).model_version == 1


def test_unaliased_versions_stay_cached_only_within_idle_model_memory(start_server):
    def is_served_from_cache(server):
        for _ in range(2):
            import_model(server, "credit", make_model())
        predict_row(server, "credit@2")
        server.run_sql("DELETE FROM chunks")
        assert predict_row(server).model_version == 1
        return predict_row(server, "credit@2").model_version == 2

    assert is_served_from_cache(start_server())
    with expect_rpc_error("DATA_LOSS"):
        is_served_from_cache(start_server("--idle-model-memory=0"))


def test_every_old_policy_revision_remains_usable(seeded_server):
    for loss in range(20):
        actions = [
            {"name": f"action{loss}", "loss": {"good": 0, "bad": 0}},
            LENDING_POLICY["actions"][1],
        ]
        call_rpc(seeded_server, "PutPolicy", name="lending", policy={"actions": actions})
    seeded_server.restart()

    for loss in [*range(20), 0]:
        policy = f"lending@{loss + 1}"
        response = call_rpc(
            seeded_server, "Decide", model="credit", policy=policy, row={"income": 1}
        )
        assert response.action == f"action{loss}"


def test_a_name_with_a_nul_byte_returns_not_found(seeded_server):
    with expect_rpc_error("NOT_FOUND"):
        call_rpc(seeded_server, "GetVersion", model="credit\0")
    with expect_rpc_error("NOT_FOUND"):
        call_rpc(seeded_server, "DeleteDataSet", data_set="\0")

    assert [
        each.name for each in call_rpc(seeded_server, "ListModels", page_token="\0").models
    ] == ["credit"]


def test_deleted_data_is_removed_from_the_sqlite_files(start_server):
    server = start_server()

    def is_on_disk(text):
        files = server.registry_path.parent.glob("minrisk.db*")
        return any(text.encode() in file.read_bytes() for file in files)

    data_set = upload_data_set(server, make_table(surname=["Uploaded-Surname"])).data_set
    import_model(server, "credit", make_model(feature="imported-feature"))
    assert is_on_disk("Uploaded-Surname")
    assert is_on_disk("imported-feature")

    call_rpc(server, "DeleteDataSet", data_set=data_set)
    assert not is_on_disk("Uploaded-Surname")
    call_rpc(server, "DeleteModel", model="credit", force=True)
    assert not is_on_disk("imported-feature")
    train_model(
        server,
        options={"ignore": ["name"]},
        rows=make_table(**make_loans(), name=["Inline-Name"] * 200),
    )
    wait_until(lambda: not is_on_disk("Inline-Name"))
