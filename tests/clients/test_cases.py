"""Every client returns the expected responses of cases.json.

A case's `settings` override the admin settings. It runs against each server that uses them.
"""

import json

import grpc
import oracle
import pytest
from deployment import TEST_DIRECTORY
from driver import Driver

CASES = json.loads((TEST_DIRECTORY / "cases.json").read_text())
USED_SETTINGS = {
    "plaintext": set(),
    "tls": {"token", "ca"},
    "mutual_tls": {"token", "ca", "cert", "key"},
}


def select_cases(outcome_key):
    return [
        pytest.param(security, case, id=f"{security}-{case['name']}")
        for security, used in USED_SETTINGS.items()
        for case in CASES
        if outcome_key in case and used.issuperset(case.get("settings", ()))
    ]


@pytest.fixture
def result(language, security, case, get_driver, get_programs, get_deployment):
    if "settings" not in case:
        return get_driver(language, security)(case)
    settings = get_deployment(security).override_settings(case["settings"])
    with Driver(get_programs(language).driver, settings) as driver:
        return driver(case)


def format_reason(reason):
    """Returns the text of `reason`, the only form in which a Python frame has it."""
    if isinstance(reason, str):
        return reason
    return f"{reason['code']}: {reason['text']}" if reason.get("code") else reason["feature"]


@pytest.mark.parametrize(("security", "case"), select_cases("expect"))
def test_responses_match_the_oracle(case, result):
    assert "error" not in result
    request = case["request"]
    for row, expected, response in zip(
        case["rows"], case["expect"], result["responses"], strict=True
    ):
        assert response["posterior"] == pytest.approx(
            oracle.compute_posterior(request, row), abs=1e-9
        )
        assert response.get("flags", []) == expected.get("flags", [])
        assert int(response["modelVersion"]) == 1
        if "action" not in expected:
            continue
        assert response["action"] == expected["action"]
        assert response["risks"] == pytest.approx(oracle.compute_risks(request, row), abs=1e-6)
        assert int(response.get("policyRevision", 0)) == ("policy" in request)
        buy_advice = [advice.get("buy", False) for advice in response.get("advice", [])]
        assert buy_advice == expected.get("buy", [])
        has_reasons = request.get("withReasons") and expected["action"] != "approve"
        reasons = [format_reason(reason) for reason in response.get("reasons", [])]
        assert reasons == (oracle.compute_reasons(row) if has_reasons else [])


@pytest.mark.parametrize(("security", "case"), select_cases("expect"))
def test_numeric_fields_are_bit_identical_to_the_cpp_client(security, case, result, get_driver):
    def get_numeric_fields(response):
        advice = [it.get("value", 0) for it in response.get("advice", [])]
        return [advice, *(response.get(key) for key in ("posterior", "risks", "score", "novelty"))]

    expected = map(get_numeric_fields, get_driver("cpp", security).get_responses(case))
    assert list(map(get_numeric_fields, result["responses"])) == list(expected)


@pytest.mark.parametrize(("security", "case"), select_cases("error"))
def test_an_error_has_its_code_message_and_cells(case, result):
    error, expected = result["error"], case["error"]
    assert error["code"] == grpc.StatusCode[expected["code"]].value[0], error
    assert error["message"]
    assert expected["message_contains"] in error["message"]
    assert error["cells"] == expected["cells"]


@pytest.mark.parametrize("security", USED_SETTINGS)
def test_a_model_round_trips_through_export_and_import_streams(language, security, get_driver):
    driver = get_driver(language, security)
    [version] = driver.get_responses(
        {"call": "copyModel", "request": {"model": "loans"}, "rows": []}
    )
    case = CASES[0] | {"request": {"model": f"copy@{version['number']}"}}
    assert (
        driver.get_responses(case)[0]["posterior"] == driver.get_responses(CASES[0])[0]["posterior"]
    )
