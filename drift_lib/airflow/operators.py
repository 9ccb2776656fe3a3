"""The Airflow operators of a monitor.

Each turns Airflow's context into plain values and calls a step in `work.py`. Tasks pass each other the keys of windows
and incidents through XCom, and never rows or results.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.branch import BaseBranchOperator
from airflow.sdk import BaseOperator, BaseSensorOperator, PokeReturnValue

from drift_lib.airflow import launch
from drift_lib.airflow.choice import Run
from drift_lib.airflow.exceptions import AirflowFailException, AirflowSkipException
from drift_lib.errors import DriftError, NoSuchWindow, UserError

_POKE_SECONDS = 300  # A task that waits for `ready` checks it this often.
_NO_TIMEOUT = timedelta(days=3650)  # The sensors decide for themselves when to stop, so Airflow must never do it.
_FAILURE = "failure"  # The XCom key under which a task tells `decide` why it has failed.
_UNKNOWN_FAILURE = "The task `{task}` failed. Its log tells why."


class MonitorTask(BaseOperator):
    """A task of the monitor whose file is at `path`. `own_dag` is false in a task group inside another DAG."""

    def __init__(self, *, path: str, own_dag: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.path = path
        self.own_dag = own_dag

    def call(self, context: Any, step: str, **arguments: Any) -> Any:
        """Run a step of `work.py`. A mistake in the set-up fails the task at once, as a retry would not fix it."""
        try:
            return launch.call(step, self.path, {"run": self.run_of(context), **arguments}, self.executor)
        except DriftError as error:
            is_mistake = isinstance(error, UserError)
            failure = {"error": str(error), "may_pass": not is_mistake, "bad_request": isinstance(error, NoSuchWindow)}
            context["ti"].xcom_push(key=_FAILURE, value=failure)
            if is_mistake:
                raise AirflowFailException(str(error)) from None
            raise

    def sibling(self, name: str) -> str:
        """Return the id of another task of this monitor. In a task group, ids start with the group's prefix."""
        group_id, dot, _ = self.task_id.rpartition(".")
        return f"{group_id}{dot}{name}"

    def pull(self, context: Any, task: str, key: str = "return_value") -> Any:
        """Return an XCom value of another task of this monitor."""
        return context["ti"].xcom_pull(task_ids=self.sibling(task), key=key)

    def run_of(self, context: Any) -> Run:
        """Return the current DAG run as plain values."""
        dag_run = context["dag_run"]
        return Run(
            kind=_run_kind(dag_run.run_type),
            asked=_unix_seconds(dag_run.run_after) or 0,
            date=_unix_seconds(dag_run.logical_date),
            start=_unix_seconds(dag_run.data_interval_start),
            end=_unix_seconds(dag_run.data_interval_end),
            window=context["params"].get("window") if self.own_dag else None,
            own_dag=self.own_dag,
        )


def _run_kind(run_type: str) -> str:
    if run_type == "scheduled":
        return "scheduled"
    if run_type == "backfill":
        return "backfill"
    return "manual"


def _unix_seconds(moment: datetime | None) -> int | None:
    return None if moment is None else int(moment.timestamp())


class WaitingTask(MonitorTask, BaseSensorOperator):
    """A sensor that is rescheduled between checks, so that it holds no worker while it waits."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(mode="reschedule", poke_interval=_POKE_SECONDS, timeout=_NO_TIMEOUT, **kwargs)


class WaitForData(WaitingTask):
    """Waits for `delay` to pass and for `ready` to hold. After `ready.timeout`, the run goes on with a late window."""

    def poke(self, context: Any) -> PokeReturnValue:
        answer = self.call(context, "wait", updated=self._asset_updated(context))
        if "seconds" not in answer:
            return PokeReturnValue(is_done=True, xcom_value=answer)
        self.poke_interval = min(answer["seconds"], _POKE_SECONDS) if answer["poll"] else answer["seconds"]
        self.log.info("The data is not complete. Looking again in %d seconds.", self.poke_interval)
        return PokeReturnValue(is_done=False)

    def _asset_updated(self, context: Any) -> int | None:
        """Return the time of the last event of `ready.asset`: 0 if it has had none, and None if no asset is set."""
        if not self.inlets:
            return None
        events = context["inlet_events"][self.inlets[0]]
        if not isinstance(events, list):  # Airflow 3.1 gives a list of all events. Later versions give a query.
            events = events.ascending(False).limit(1)
        return max((int(event.timestamp.timestamp()) for event in events), default=0)


class Profile(MonitorTask):
    """Reads the rows of the run's windows, and stores their profiles in the warehouse."""

    def execute(self, context: Any) -> list[int]:
        plan = self.pull(context, "wait_for_data")
        if not plan["windows"] and not plan["unfinished"]:
            raise AirflowSkipException("There is no new window.")
        profiled = self.call(context, "profile", windows=plan["windows"], late=plan["late"])
        if profiled["unread"]:
            context["ti"].xcom_push(key="unread", value={"windows": profiled["unread"], "outage": profiled["outage"]})
        return sorted({*profiled["windows"], *plan["unfinished"]})


class Measure(MonitorTask):
    """Computes one layer's metrics for the windows that were profiled."""

    def __init__(self, *, layer: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.layer = layer

    def execute(self, context: Any) -> None:
        if windows := self.pull(context, "profile"):
            self.call(context, "measure", layer=self.layer, windows=windows)


class Decide(MonitorTask, BaseBranchOperator):
    """Judges the windows, updates the incidents, and chooses which of the final tasks run."""

    def choose_branch(self, context: Any) -> list[str]:
        windows, outage = self._what_happened(context)
        try:
            decision = self.call(context, "decide", windows=windows, outage=outage)
        except Exception as error:
            self._report(context, error)
            raise
        next_tasks = ["notify" if decision["messages"] else "all_clear"]
        if decision["incidents"]:
            context["ti"].xcom_push(key="incidents", value=decision["incidents"])
            next_tasks.append("critical_incident")
        return [self.sibling(name) for name in next_tasks]

    def _what_happened(self, context: Any) -> tuple[list[int] | None, dict[str, Any] | None]:
        """Return the run's windows if it has chosen them, and its outage if it has one."""
        plan = self.pull(context, "wait_for_data")
        if plan is None:
            # The job before a task group may have been skipped or have failed. Then there is nothing to judge.
            if not self.own_dag and not self.pull(context, "wait_for_data", _FAILURE):
                raise AirflowSkipException("No window was chosen.")
            return None, self._outage_of(context, "wait_for_data")
        profiled = self.pull(context, "profile")
        if profiled is None and (plan["windows"] or plan["unfinished"]):
            return plan["windows"], self._outage_of(context, "profile")
        unread = self.pull(context, "profile", "unread") or {"windows": [], "outage": None}
        if outage := plan["outage"] or unread["outage"]:
            context["ti"].xcom_push(key="problem", value=outage["error"])
        return sorted([*(profiled or []), *unread["windows"]]), outage

    def _outage_of(self, context: Any, task: str) -> dict[str, Any]:
        failure = self.pull(context, task, _FAILURE)
        if failure is None:
            return {"error": _UNKNOWN_FAILURE.format(task=task), "may_pass": True}
        if failure["bad_request"]:
            raise AirflowSkipException(failure["error"])
        return {"error": failure["error"], "may_pass": failure["may_pass"]}

    def _report(self, context: Any, error: Exception) -> None:
        """Page if this was the last try, since `notify` will not run."""
        task_instance = context["ti"]
        is_last_try = isinstance(error, AirflowFailException) or task_instance.try_number > task_instance.max_tries
        if is_last_try and self.run_of(context)["kind"] != "backfill":
            is_plain = isinstance(error, DriftError | AirflowFailException)
            text = str(error) if is_plain else _UNKNOWN_FAILURE.format(task="decide")
            launch.call("report_failure", self.path, {"error": text}, self.executor)


class Conclude(WaitingTask):
    """Sends the queued messages if `deliver` is set, and then the heartbeat. A backfill sends neither."""

    def __init__(self, *, deliver: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.deliver = deliver

    def poke(self, context: Any) -> bool:
        is_live = self.run_of(context)["kind"] != "backfill"
        if is_live and (seconds := self.call(context, "conclude", deliver=self.deliver)):
            self.poke_interval = seconds
            return False
        # A run that had to leave out some windows has judged the others. It fails only now that people have been told.
        if problem := self.pull(context, "decide", "problem"):
            raise AirflowFailException(problem)
        return True


class EmitIncidents(MonitorTask):
    """Emits an asset event that lists the incidents which this run opened or escalated."""

    def execute(self, context: Any) -> None:
        windows = self.pull(context, "profile")
        if not windows:
            wait_result = self.pull(context, "wait_for_data") or {}
            windows = wait_result.get("windows", [])
        context["outlet_events"][self.outlets[0]].extra = {
            "incidents": self.pull(context, "decide", "incidents"),
            "windows": [datetime.fromtimestamp(window, UTC).isoformat() for window in windows],
        }


class Broken(WaitingTask):
    """Tells the monitor's channels why its file could not be made into tasks, and fails with that reason."""

    def __init__(self, *, problem: str, **kwargs: Any) -> None:
        super().__init__(own_dag=False, **kwargs)
        self.problem = problem

    def poke(self, context: Any) -> bool:
        try:
            is_live = self.run_of(context)["kind"] != "backfill"
            seconds = is_live and launch.call("report_broken_file", self.path, {"error": self.problem}, self.executor)
        except DriftError as error:
            self.log.warning("Nobody could be told: %s", error)
            seconds = None
        if not seconds:
            raise AirflowFailException(self.problem)
        self.poke_interval = seconds
        return False
