"""The decision log from the command line, and its access control."""

import json
import re
from pathlib import Path

import pytest
from api_client import LENDING_POLICY, call_rpc, import_model, make_model
from cli import APPLICANTS, TRAIN_COMMAND
from decision_log_helpers import list_decisions, promote_new_version, set_up_logging
from test_access import auth  # noqa: F401

DECIDE = ["decide", "credit", APPLICANTS, "--policy=lending"]


def set_up_logged_model(cli):
    cli(*TRAIN_COMMAND, "--family=naive_bayes")
    cli("policy", "put", "lending", cli.write_file("policy.json", json.dumps(LENDING_POLICY)))
    cli("log", "on", "credit", "--retention=400d")
    return cli


@pytest.fixture
def log_cli(cli):
    return set_up_logged_model(cli)


def write_outcomes(cli, pairs):
    return cli.write_file(
        "outcomes.csv", "decision_id,outcome\n" + "".join(f"{a},{b}\n" for a, b in pairs)
    )


def test_a_logged_decision_can_be_listed_shown_replayed_and_erased(log_cli):
    decisions = log_cli.get_rows(*DECIDE)
    first_id = decisions[0]["decision_id"]

    log_rows = log_cli.get_rows("log", "list", "credit")
    assert [(row["decision_id"], row["action"], row["policy"]) for row in log_rows] == [
        (row["decision_id"], row["action"], "lending") for row in decisions
    ]
    shown_decision = json.loads(log_cli("log", "show", "credit", first_id).stdout)
    assert (
        json.loads(log_cli("log", "list", "credit", "--json").stdout)["decisions"][0]
        == shown_decision
    )
    assert shown_decision["response"]["posterior"]["bad"] == float(decisions[0]["p_bad"])
    assert "is the same" in log_cli("log", "replay", "credit", first_id).stdout
    log_cli("log", "erase", "credit", first_id)
    assert "NOT_FOUND" in log_cli.get_error("log", "show", "credit", first_id)
    assert log_cli.get_rows("log", "list", "credit", "--since=2000-01-01") == log_rows[1:]
    assert log_cli.get_rows("log", "list", "credit", "--until=2000-01-01T09:30:00Z") == []


def test_the_outcome_column_defaults_to_the_training_label(cli):
    loans = cli.write_file("t.csv", "x,status\n" + "1,paid\n2,paid\n8,lost\n9,lost\n")
    cli("train", "m", loans, "--label=status")
    cli("log", "on", "m", "--retention=1d")
    decide_output = cli("decide", "m", loans, "--policy=zero_one", "--keep=status").stdout

    assert (
        "Stored 4 outcomes"
        in cli("log", "outcomes", "m", cli.write_file("d.csv", decide_output)).stderr
    )
    assert "--label" in cli.get_error("log", "outcomes", "m", write_outcomes(cli, [("a", "paid")]))


@pytest.mark.parametrize("classes", [("+", "-"), ("=a;@b", "'-"), ("'x", "-1")])
def test_outcomes_are_parsed_from_decide_output_for_any_class_names(cli, server, classes):
    import_model(server, "credit", make_model(classes=classes))
    cli("log", "on", "credit", "--retention=1d")
    rows = cli.write_file("rows.csv", "income,outcome\n" + "".join(f'1,"{c}"\n' for c in classes))
    flags = ["--policy=zero_one", "--keep=outcome", "--request-id=@run"]

    cli("log", "outcomes", "credit", "-", stdin=cli("decide", "credit", rows, *flags).stdout)

    assert tuple(each.outcome for each in list_decisions(server)) == classes


def test_identifiers_and_kept_columns_are_in_the_logged_request(cli, server):
    set_up_logging(server)
    rows = cli.write_file("rows.csv", "loan_id,name,income,sex\n007,Ada,52.50,f\n")

    cli("decide", "credit", rows, "--policy=lending", "--keep=name", "--keep=income")

    [decision] = list_decisions(server)
    assert dict(decision.request.row.items()) == {"loan_id": "007", "name": "Ada", "income": 52.5}


@pytest.mark.parametrize("last_row", ["much,1", "1,-1", '1,"1'])
def test_a_file_with_an_invalid_cell_in_a_later_chunk_logs_nothing(cli, server, last_row):
    set_up_logging(server)
    loss = {"good": 0, "bad": {"per_unit": 1, "field": "amount"}}
    policy = {"actions": [{"name": "approve", "loss": loss}, LENDING_POLICY["actions"][1]]}
    call_rpc(server, "PutPolicy", name="by_amount", policy=policy)
    text = "income,amount\n" + "1,1\n" * 9000 + last_row + "\n"

    result = cli("decide", "credit", "-", "--policy=by_amount", stdin=text, code=1)

    assert "stdin:9002" in result.stderr
    assert (result.stdout, list_decisions(server)) == ("", [])


@pytest.mark.parametrize("flag", ["--score", "--novelty"])
def test_a_flag_that_the_version_does_not_support_logs_nothing(cli, server, flag):
    set_up_logging(server)
    rows = cli.write_file("rows.csv", "income\n1\n")

    assert flag in cli.get_error("decide", "credit", rows, "--policy=lending", flag)
    assert list_decisions(server) == []


def test_an_interrupted_run_resumes_without_logging_a_row_twice(cli, server):
    set_up_logging(server)
    command = [
        "decide",
        "credit",
        cli.write_file("rows.csv", "income\n" + "1\n" * 9000),
        DECIDE[-1],
    ]
    with Path("/dev/full").open("w") as full_disk:
        [flag] = re.findall(r"--request-id \S+", cli(*command, stdout=full_disk, code=1).stderr)
    decision_count_query = "SELECT count(*) FROM decisions WHERE position > 0"
    assert server.run_sql(decision_count_query) == "8192"

    assert len(cli.get_rows(*command, *flag.split())) == 9000
    assert server.run_sql(decision_count_query) == "9000"


def test_a_chunk_with_an_oversized_response_is_split_also_when_resumed(cli, server):
    set_up_logging(server)
    # The response size estimate includes four reasons per row, each with this name and text.
    feature = "x" * 1000
    promote_new_version(server, feature=feature)
    policy = {**LENDING_POLICY, "reasons": {feature: {"text": "y" * 1000}}}
    call_rpc(server, "PutPolicy", name="lending", policy=policy)
    text = f"id,{feature}\n" + "".join(f"{i},1\n" for i in range(8192))
    command = ["decide", "credit", cli.write_file("rows.csv", text), DECIDE[-1], "--request-id=run"]

    rows = cli.get_rows(*command)

    assert rows[-1]["decision_id"] == "run-4096#4096"
    assert cli.get_rows(*command) == rows
    logged_ids = {each.decision_id: each.request.row["id"] for each in list_decisions(server)}
    assert logged_ids == {row["decision_id"]: row["id"] for row in rows}
    assert len(rows) == 8192


def test_list_merges_all_pages_into_one_json_document(cli, server):
    set_up_logging(server)
    assert json.loads(cli("log", "list", "credit", "--json").stdout) == {}
    rows = cli.get_rows(
        "decide", "credit", cli.write_file("rows.csv", "income\n" + "1\n" * 2001), DECIDE[-1]
    )

    decisions = json.loads(cli("log", "list", "credit", "--json").stdout)["decisions"]
    assert [each["decision_id"] for each in decisions] == [row["decision_id"] for row in rows]

    # If writing the first page fails, the CLI fetches no further page.
    event_count_query = "SELECT count(*) FROM audit_events"
    event_count = int(server.run_sql(event_count_query))
    with Path("/dev/full").open("w") as full_disk:
        cli("log", "list", "credit", "--json", stdout=full_disk, code=1)
    assert int(server.run_sql(event_count_query)) == event_count + 1


def test_unmonitored_decisions_are_marked_and_are_not_evaluated(log_cli):
    row_count = len(log_cli.get_rows(*DECIDE, "--unmonitored"))
    log_cli(*DECIDE)
    rows = log_cli.get_rows("log", "list", "credit")
    assert [row["unmonitored"] for row in rows] == ["true"] * row_count + ["false"] * row_count

    outcomes = [(rows[0]["decision_id"], "good"), (rows[1]["decision_id"], "bad")]
    log_cli("log", "outcomes", "credit", write_outcomes(log_cli, outcomes))
    assert "has an outcome" in log_cli.get_error("evaluate", "credit", "--logged")


def test_replay_fails_when_the_response_differs(log_cli, server):
    first_id = log_cli.get_rows(*DECIDE)[0]["decision_id"]
    other_response_query = "SELECT response FROM decisions WHERE position = 2"
    server.run_sql(f"UPDATE decisions SET response = ({other_response_query}) WHERE position = 1")

    assert "differs" in log_cli.get_error("log", "replay", "credit", first_id)


def test_log_commands_report_the_logging_status_and_retention(log_cli):
    assert log_cli("log", "status", "credit").stdout == (
        "credit is logged. Decisions are kept for 400 days.\n"
    )
    assert "36 hours" in log_cli("log", "off", "credit", "--retention=36h").stderr
    assert "decision_id" not in log_cli.get_rows(*DECIDE)[0]
    assert "such as 400d" in log_cli.get_error("log", "on", "credit", "--retention=3m")
    assert "2030-01-31" in log_cli.get_error("log", "list", "credit", "--since=yesterday")


def test_a_file_of_outcomes_is_stored_and_evaluated(log_cli):
    a, b, c = (row["decision_id"] for row in log_cli.get_rows(*DECIDE)[:3])

    def report_outcomes(pairs, *flags, code=0):
        result = log_cli(
            "log", "outcomes", "credit", write_outcomes(log_cli, pairs), *flags, code=code
        )
        return result.stderr, [
            row["outcome"] for row in log_cli.get_rows("log", "list", "credit")[:3]
        ]

    assert report_outcomes([(a, "good"), (b, "bad"), (c, "bad")])[1] == ["good", "bad", "bad"]
    assert report_outcomes([(a, ""), (c, "good")]) == (
        "Stored 1 outcome.\n",
        ["good", "bad", "good"],
    )
    assert "outcomes.csv:3" in report_outcomes([(a, ""), (b, "late")], code=1)[0]
    assert report_outcomes([(a, "")], "--withdraw")[1] == ["", "bad", "good"]
    assert "biased" in log_cli("evaluate", "credit", "--logged").stdout
    assert "has an outcome" in log_cli.get_error(
        "evaluate", "credit", "--logged", "--until=2000-01-01"
    )
    assert "FILE or --logged" in log_cli("evaluate", "credit", code=2).stderr


def test_read_only_commands_log_nothing(log_cli):
    log_cli("report", "credit", "--policy=lending")
    log_cli("explain", "credit", APPLICANTS)

    assert log_cli.get_rows("log", "list", "credit") == []


def test_the_decide_role_cannot_override_losses_or_priors_of_a_logged_model(auth):  # noqa: F811
    set_up_logged_model(auth.admin_cli)
    policies = [[*DECIDE[:-1], f"--policy={name}"] for name in ["policy.json", "zero_one"]]
    for command in [*policies, [*DECIDE, "--equal-priors"]]:
        assert "needs the train role" in auth.decide_cli.get_error(*command)
        first_id = auth.train_cli.get_rows(*command)[0]["decision_id"]
        auth.admin_cli("log", "replay", "credit", first_id)
    auth.decide_cli(*DECIDE)

    callers = [row["caller"] for row in auth.admin_cli.get_rows("log", "list", "credit")]
    assert callers.count("a-train") == 3 * callers.count("a-decide") > 0


def test_audit_events_record_the_actor_and_only_decision_ids(auth):  # noqa: F811
    admin = set_up_logged_model(auth.admin_cli)
    ids = [row["decision_id"] for row in auth.decide_cli.get_rows(*DECIDE)]
    auth.train_cli("log", "outcomes", "credit", write_outcomes(admin, [(ids[0], "bad")]))
    assert "needs the admin role" in auth.train_cli.get_error("evaluate", "credit", "--logged")
    admin("evaluate", "credit", "--logged")
    admin("log", "list", "credit")
    for command in ["show", "replay", "erase"]:
        admin("log", command, "credit", ids[0])

    assert auth.list_audit_events()[6::-1] == [
        ("admin", "SetLogging", "credit on, kept for 9600h"),
        ("a-train", "ReportOutcomes", "credit: 1"),
        ("admin", "Evaluate", "credit@1 on its decision log"),
        ("admin", "ListDecisions", f"credit: {len(ids)} from {ids[0]} to {ids[-1]}"),
        ("admin", "GetDecision", f"credit {ids[0]}"),
        ("admin", "ReplayDecision", f"credit {ids[0]}"),
        ("admin", "EraseDecision", f"credit {ids[0]}"),
    ]


def test_outcome_files_support_the_same_formats_as_other_input_files(log_cli):
    decision_id = log_cli.get_rows(*DECIDE)[0]["decision_id"]
    file = log_cli.write_file(
        "outcomes.txt", f"decision_id\toutcome\n{decision_id}\tbad\n".encode("utf-16")
    )

    log_cli("log", "outcomes", "credit", file, "--encoding=utf-16")

    assert json.loads(log_cli("log", "show", "credit", decision_id).stdout)["outcome"] == "bad"
