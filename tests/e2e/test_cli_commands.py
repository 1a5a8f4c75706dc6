"""Each command of the CLI, against a real server."""

import contextlib
import json
import random
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from cli import APPLICANTS, TRAIN_COMMAND, Cli

LENDING = {
    "actions": [
        {"name": "approve", "loss": {"good": -20, "bad": 500}},
        {"name": "reject", "loss": {"good": 1, "bad": 0}},
    ]
}


def get_live_version(cli, model="credit"):
    return int(json.loads(cli("model", "show", model, "--json").stdout)["number"])


def test_train_reports_each_column_type_and_the_live_version(cli):
    cli.write_file("t.csv", "id,Age,home,y\n" + "a,20,own,good\nb,31,rent,bad\nc,45,own,bad\n" * 4)
    train_command = ["train", "m", "t.csv", "--label", "Y", "--ignore", "ID"]

    first = cli(*train_command)
    second = cli(*train_command, "--categorical", "age")

    table = [line.split() for line in first.stderr.splitlines()]
    assert ["Age", "number", "flagged"] in table
    assert ["home", "category,", "2", "levels", "flagged"] in table
    assert '"bad" 0.666667, "good" 0.333333' in first.stderr
    assert "m@1, which is live" in first.stderr
    assert first.stdout == ""
    assert "category, 3 levels" in second.stderr
    assert "minrisk model promote m@2" in second.stderr
    assert get_live_version(cli, "m") == 1


def test_train_forwards_its_options(cli):
    cli(*TRAIN_COMMAND)
    cli(
        *TRAIN_COMMAND,
        "--promote",
        "--family=gmm",
        "--set",
        "covariance=diagonal",
        "--set=components=2",
    )

    show_output = json.loads(cli("model", "show", "credit", "--json").stdout)

    assert show_output["number"] == "2"
    assert show_output["outline"]["training"]["options"] == {
        "label": "outcome",
        "family": "gmm",
        "ignore": ["application_id", "applied_on", "sex"],
        "settings": {"covariance": "COVARIANCE_DIAGONAL", "components": 2},
    }


def test_a_row_weight_is_equivalent_to_repeating_the_row(cli):
    cli.write_file("t.csv", "x,w,y\na,3,good\na,1,bad\nb,1,good\nb,1,bad\n")
    cli("train", "m", "t.csv", "--label=y", "--weight=w", "--family=naive_bayes", "--textbook")

    [row] = cli.get_rows("predict", "m", cli.write_file("q.csv", "x\na\n"))

    assert list(row) == ["p_bad", "p_good", "model_version", "flags"]
    assert float(row["p_good"]) == pytest.approx(0.75, abs=1e-12)


def test_versions_are_promoted_rolled_back_and_deleted(cli):
    for _ in range(3):
        cli(*TRAIN_COMMAND)
    cli("model", "promote", "credit@2")
    cli("model", "promote", "credit@3", "--alias", "staging")
    assert cli.get_rows("model", "list") == [
        {"model": "credit", "latest_version": "3", "aliases": "live=2 staging=3"}
    ]
    assert cli.get_rows("predict", "credit@staging", APPLICANTS)[0]["model_version"] == "3"

    cli("model", "rollback", "credit")
    assert get_live_version(cli) == 1
    latest = cli.get_rows("model", "history", "credit")[0]
    assert list(latest.values())[1:] == ["live", "2", "1", "rollback", "(anonymous)"]

    cli("model", "delete", "credit@staging")
    cli("model", "delete", "credit@3")
    assert [row["version"] for row in cli.get_rows("model", "list", "credit")] == ["2", "1"]
    assert "FAILED_PRECONDITION" in cli.get_error("model", "delete", "credit")
    cli("model", "delete", "credit", "--force")
    assert cli.get_rows("model", "list") == []


def test_an_incompatible_promotion_requires_force(cli):
    cli(*TRAIN_COMMAND, "--ignore", "income")
    cli(*TRAIN_COMMAND)

    assert "income" in cli.get_error("model", "promote", "credit@2")
    cli("model", "promote", "credit@2", "--force")
    assert get_live_version(cli) == 2


def test_an_exported_model_imports_and_returns_the_same_predictions(cli):
    cli(*TRAIN_COMMAND, "--family", "parzen")
    assert "contains its training rows" in cli("model", "show", "credit").stdout

    cli("model", "import", "copy", "-", stdin=cli("model", "export", "credit").stdout)

    assert cli.get_rows("predict", "copy", APPLICANTS) == cli.get_rows(
        "predict", "credit", APPLICANTS
    )


def test_an_empty_import_is_rejected_as_invalid_json(cli):
    assert "JSON" in cli.get_error("model", "import", "m", cli.write_file("empty.json", ""))


def test_policy_put_prints_the_action_thresholds(cli):
    result = cli(
        "policy", "put", "lending", cli.write_file("p.json", "\ufeff" + json.dumps(LENDING))
    )

    assert f"approve where P(bad) is from 0 to {21 / 521:.6g}" in result.stdout
    assert "most probable class" in cli("policy", "show", "zero_one").stdout
    assert cli.get_rows("policy", "list")[0]["actions"] == "approve reject"
    show_output = cli("policy", "show", "lending@1").stdout
    assert ["approve", "bad", "500"] in [line.split() for line in show_output.splitlines()]
    assert json.loads(cli("policy", "show", "lending", "--json").stdout)["policy"] == LENDING


def test_list_commands_fetch_every_page(cli):
    cli.write_file("p.json", json.dumps(LENDING))
    names = [f"p{i:03}" for i in range(101)]
    for name in names:
        cli("policy", "put", name, "p.json")

    listing = json.loads(cli("policy", "list", "--json").stdout)

    assert [policy["name"] for policy in listing["policies"]] == names


def test_a_finished_job_can_be_listed_and_watched(cli):
    cli(*TRAIN_COMMAND)

    [job] = cli.get_rows("job", "list")

    assert (job["model"], job["state"], job["version"]) == ("credit", "succeeded", "1")
    assert "credit@1" in cli("job", "watch", job["job"]).stderr


@pytest.mark.parametrize("cancel_method", ["ctrl-c", "job cancel"])
def test_training_can_be_cancelled(cli, cancel_method):
    random_float = random.Random(1).random
    rows = (
        f"{random_float()},{random_float()},{random_float()},{'ab'[i % 2]}\n" for i in range(50_000)
    )
    cli.write_file("t.csv", "u,v,w,y\n" + "".join(rows))
    long_running_flags = [
        "--set=components=50",
        "--set=tolerance=1e-300",
        "--set=max_iterations=10000",
    ]

    with cli.start(
        "train", "m", "t.csv", "--label=y", "--family=gmm", *long_running_flags
    ) as train_process:
        assert "Waiting for job 1.\n" in train_process.stderr
        if cancel_method == "ctrl-c":
            train_process.send_signal(signal.SIGINT)
        else:
            cli("job", "cancel", 1)
        assert "job 1 was cancelled" in train_process.stderr.read()

    assert train_process.returncode == 1
    assert cli.get_rows("job", "list")[0]["state"] == "cancelled"
    assert cli.get_rows("model", "list") == []


def test_the_progress_bar_is_written_to_a_terminal_but_not_to_a_pipe(cli):
    assert "[" + "#" * 24 + "] 100%" in cli.run_on_terminal(*TRAIN_COMMAND)
    assert "#" * 24 not in cli(*TRAIN_COMMAND).stderr


def test_health_distinguishes_a_running_server_from_an_unreachable_one(cli, tmp_path):
    assert cli("health").stdout == "serving\n"
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"

        option_error = cli.get_error("health", "--server", address)
        variable_error = Cli(cli.program, address, tmp_path).get_error(*TRAIN_COMMAND)

    for error in (option_error, variable_error):
        assert f"no server responds at {address}" in error
        assert "minrisk-server" in error


@pytest.mark.parametrize("command", [["model", "list"], TRAIN_COMMAND], ids=["unary", "upload"])
def test_a_command_retries_a_failed_connection_attempt(cli, server, tmp_path, command):
    def forward_bytes(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def proxy_second_connection():
        listener.accept()[0].close()
        host, port = server.address.split(":")
        with listener.accept()[0] as downstream, socket.create_connection((host, port)) as upstream:
            response_future = executor.submit(forward_bytes, upstream, downstream)
            forward_bytes(downstream, upstream)
            response_future.result()

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as executor:
        listener.settimeout(10)
        proxy_future = executor.submit(proxy_second_connection)
        Cli(cli.program, f"127.0.0.1:{listener.getsockname()[1]}", tmp_path)(*command)
        proxy_future.result()


def test_usage_errors_exit_with_code_2_and_suggest_the_closest_match(cli):
    assert 'Did you mean "--family"?' in cli(*TRAIN_COMMAND, "--famly", "gmm", code=2).stderr
    assert 'Did you mean "rollback"?' in cli("model", "rolback", code=2).stderr
    assert 'Did you mean "model promote"?' in cli("promote", "credit@2", code=2).stderr
    assert "--policy is required" in cli("decide", "credit", APPLICANTS, code=2).stderr
    assert "is not UTF-8" in cli("model", "show", "caf\udce9", code=2).stderr
    assert "promote" in cli("model", code=2).stderr
    assert "minrisk train credit" in cli("train", "--help").stdout
    assert cli("--version").stdout.startswith("minrisk 0.")


def test_a_new_alias_similar_to_a_reserved_alias_prints_a_suggestion(cli):
    cli(*TRAIN_COMMAND, "--family=naive_bayes")

    def promote_alias(alias):
        return cli("model", "promote", "credit@1", f"--alias={alias}").stderr

    assert 'Did you mean "challenger"?' in promote_alias("chalenger")
    assert "Did you mean" not in promote_alias("challenger") + promote_alias("staging")
