"""Writers that record the writes that the server acknowledged, and verify its state against them.

Each writer has one request in flight. If that fails it stays pending, and `check_new_writes`
retries it with the same request ID. The server's state must then equal the recorded writes.
"""

import contextlib
import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
from api_client import call_rpc, get_job_state, get_stub, import_model, make_table

from .processes import measure_wait
from .tagged_models import (
    DECIDE_FIELDS,
    make_tagged_model,
    make_tagged_train_request,
    matches_tag,
    request_prediction,
)

BATCH_ROWS = 20


def list_entries(server, method, field, **fields):
    """Yields the entries of `field` from all pages of the list RPC `method`."""
    token = ""
    while True:
        page = call_rpc(server, method, model="credit", page_token=token, **fields)
        yield from getattr(page, field)
        if not (token := page.next_page_token):
            return


def check_history(server, moves, newest_count=None):
    """Asserts that the alias history (its last `newest_count` moves) is `moves` and is linear."""
    stored = itertools.islice(list_entries(server, "ListAliasMoves", "moves"), newest_count)
    assert list(stored) == moves[::-1][:newest_count], "alias history mismatch"
    target_versions = [0, *(move.to_version for move in moves)]
    assert [move.from_version for move in moves] == target_versions[:-1], "nonlinear history"


class AcknowledgedWriteLog:
    def __init__(self, server, seed):
        self.server = server
        self.random = random.Random(seed)
        self.sequence_numbers = itertools.count(1)
        self.pending = {}  # By writer: a function that sends its request and records the response.
        self.retry_counts = Counter()  # By writer.
        self.tags = {import_model(server, "credit", make_tagged_model(0)).number: 0}  # By version.
        self.moves = list(list_entries(server, "ListAliasMoves", "moves"))
        self.jobs = {}  # Tags of the jobs not yet observed as finished, by job ID.
        self.finished_jobs = {}
        self.decisions = {}  # Version and probability, by decision ID.
        call_rpc(server, "SetLogging", model="credit", enabled=True, retention="86400s")
        self._advance_checkpoint()

    @contextlib.contextmanager
    def run_writers(self):
        """Runs each writer until it fails. Yields their futures, whose results are the errors."""
        stop = threading.Event()

        def run_writer(prepare):
            while not stop.is_set():
                self.pending[prepare.__name__] = prepare(next(self.sequence_numbers))
                try:
                    self.pending[prepare.__name__]()
                except grpc.RpcError as error:
                    return error
                del self.pending[prepare.__name__]
            return None

        writers = [
            self.prepare_train,
            self.prepare_import,
            self.prepare_promote,
            self.prepare_decide,
            self.prepare_decide_batch,
        ]
        with ThreadPoolExecutor(len(writers)) as pool:
            futures = [pool.submit(run_writer, writer) for writer in writers]
            try:
                yield futures
            finally:
                stop.set()
        for future in futures:
            future.result()

    def prepare_train(self, tag):
        def send_write():
            job = get_stub(self.server, "Train")(make_tagged_train_request(tag), timeout=60).job
            self.jobs[job.id] = tag
            time.sleep(0.02)  # Approximately the job's duration, so that the queue stays short.

        return send_write

    def prepare_import(self, tag):
        def send_write():
            version = import_model(self.server, "credit", make_tagged_model(tag), f"import-{tag}")
            self._record_version(version.number, tag)
            time.sleep(0.01)

        return send_write

    def prepare_promote(self, number):
        live_version = self.moves[-1].to_version
        candidates = [version for version in list(self.tags)[-10:] if version != live_version]
        if not candidates:
            return lambda: time.sleep(0.001)
        move = {"version": self.random.choice(candidates), "expected_version": live_version}
        move |= {"model": "credit", "request_id": f"promote-{number}"}
        move["force"] = True  # Trained versions have a score, and imported ones do not.
        return lambda: self.moves.append(call_rpc(self.server, "Promote", **move).move)

    def prepare_decide(self, number):
        def send_write():
            response = call_rpc(self.server, "Decide", **DECIDE_FIELDS, request_id=f"one-{number}")
            self.decisions[response.decision_id] = (
                response.model_version,
                response.posterior["bad"],
            )

        return send_write

    def prepare_decide_batch(self, number):
        fields = {
            "model": "credit",
            "policy": "zero_one",
            "rows": make_table(income=[1] * BATCH_ROWS),
        }

        def send_write():
            response = call_rpc(self.server, "DecideBatch", **fields, request_id=f"batch-{number}")
            p_bad = response.posterior[0].numbers.values
            for decision_id, probability in zip(response.decision_ids, p_bad, strict=True):
                self.decisions[decision_id] = (response.model_version, probability)
            time.sleep(0.01)

        return send_write

    def check_new_writes(self):
        """Retries the pending requests, and verifies the writes since the last checkpoint."""
        self._check_batch_atomicity()
        for writer in list(self.pending):
            self.pending.pop(writer)()
            self.retry_counts[writer] += 1
        self._check_versions(after=self.checked_version)
        check_history(self.server, self.moves, len(self.moves) - self.checked_moves + 1)
        assert request_prediction(self.server).model_version == self.moves[-1].to_version
        unchecked = itertools.islice(self.decisions.items(), self.checked_decisions, None)
        self._check_decisions(dict(unchecked), start_time=self.checked_time)
        self._advance_checkpoint()

    def check_all_writes(self):
        """Waits for the jobs, verifies all writes, and returns the job counts by outcome."""
        self.check_new_writes()
        measure_wait(lambda: not self._poll_jobs())
        self._check_versions(after=0)
        check_history(self.server, self.moves)
        self._check_decisions(self.decisions)
        for job in self.finished_jobs.values():
            assert call_rpc(self.server, "GetJob", id=job.id).job == job
        return Counter(
            job.error.message or get_job_state(job) for job in self.finished_jobs.values()
        )

    def _advance_checkpoint(self):
        self.checked_version = max(self.tags)
        self.checked_moves = len(self.moves)
        self.checked_decisions = len(self.decisions)
        now = time.time_ns()
        self.checked_time = f"{time.strftime('%FT%T', time.gmtime(now // 10**9))}.{now % 10**9:09}Z"

    def _record_version(self, number, tag):
        assert self.tags.setdefault(number, tag) == tag, "a version number was assigned twice"

    def _poll_jobs(self):
        """Records the finished jobs, and returns the unfinished ones."""
        for job in [call_rpc(self.server, "GetJob", id=job_id).job for job_id in self.jobs]:
            if job.HasField("end_time"):
                self.finished_jobs[job.id] = job
                tag = self.jobs.pop(job.id)
                if job.version:
                    self._record_version(job.version, tag)
        return self.jobs

    def _check_versions(self, after):
        # A job can finish at any time, so versions are listed before the jobs are polled.
        acknowledged = {number for number in self.tags if number > after}
        numbers = (
            version.number for version in list_entries(self.server, "ListVersions", "versions")
        )
        stored = set(itertools.takewhile(lambda number: number > after, numbers))
        self._poll_jobs()
        assert acknowledged <= stored, "an acknowledged version is missing"
        assert stored <= self.tags.keys(), "a stored version matches no request"
        for number in stored:
            response = request_prediction(self.server, f"credit@{number}")
            assert matches_tag(response.posterior["bad"], self.tags[number]), "version tag mismatch"

    def _list_decisions(self, **time_range):
        return list(
            list_entries(self.server, "ListDecisions", "decisions", page_size=1000, **time_range)
        )

    def _check_batch_atomicity(self):
        decision_ids = (
            entry.decision_id for entry in self._list_decisions(start_time=self.checked_time)
        )
        row_counts = Counter(
            decision_id.partition("#")[0] for decision_id in decision_ids if "#" in decision_id
        )
        assert set(row_counts.values()) <= {BATCH_ROWS}, "a batch is partially logged"

    def _check_decisions(self, acknowledged, **time_range):
        stored = [
            (entry.decision_id, (entry.response.model_version, entry.response.posterior["bad"]))
            for entry in self._list_decisions(**time_range)
        ]
        assert sorted(stored) == sorted(acknowledged.items()), "decision log mismatch"
        for version, probability in acknowledged.values():
            assert matches_tag(probability, self.tags[version]), "response tag mismatch"
