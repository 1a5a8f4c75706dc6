"""Shared helpers for the decision log tests."""

from api_client import LENDING_POLICY, call_rpc, import_model, make_model, scrape_metrics

DAY = "86400s"


def set_up_logging(server, retention=DAY):
    """Stores a model that rejects every row and the policy "lending", and enables logging."""
    import_model(server, "credit", make_model(p_bad=0.2))
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)
    call_rpc(server, "SetLogging", model="credit", enabled=True, retention=retention)
    return server


def promote_new_version(server, **overrides):
    """Imports and promotes a version that approves every row."""
    number = import_model(server, "credit", make_model(p_bad=0.01, **overrides)).number
    call_rpc(server, "Promote", model="credit", version=number, force=True)


def make_decide_fields(request_id="", **row):
    fields = {"model": "credit", "policy": "lending", "request_id": request_id}
    return {**fields, "row": {"income": 1, **row}}


def decide_row(server, request_id="", **row):
    return call_rpc(server, "Decide", **make_decide_fields(request_id, **row))


def decide_batch(server, rows, request_id="", **fields):
    fields = {"model": "credit", "policy": "lending", **fields}
    return call_rpc(server, "DecideBatch", rows=rows, request_id=request_id, **fields)


def get_decision(server, decision_id, method="GetDecision"):
    return call_rpc(server, method, model="credit", decision_id=decision_id)


def list_decisions(server, **fields):
    """Returns the decisions from all pages of ListDecisions."""
    decisions, token = [], ""
    while True:
        page = call_rpc(server, "ListDecisions", model="credit", page_token=token, **fields)
        decisions += page.decisions
        if not (token := page.next_page_token):
            return decisions


def list_decision_ids(server, **fields):
    return [decision.decision_id for decision in list_decisions(server, **fields)]


def report_outcomes(server, outcomes):
    entries = [{"decision_id": key, "class_name": name} for key, name in outcomes]
    call_rpc(server, "ReportOutcomes", model="credit", outcomes=entries)


def sum_metric(server, metric):
    return sum(
        value for series, value in scrape_metrics(server).items() if series.startswith(metric)
    )


def read_registry_bytes(server):
    return b"".join(file.read_bytes() for file in server.registry_path.parent.glob("minrisk.db*"))
