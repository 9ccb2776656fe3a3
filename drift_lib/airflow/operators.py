"""The tasks. Each turns Airflow's context into plain values for a function of `work`, and passes on only keys."""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.branch import BaseBranchOperator
from airflow.sdk import BaseOperator, BaseSensorOperator, PokeReturnValue

from drift_lib.airflow import launch
from drift_lib.airflow.choice import Run
from drift_lib.airflow.exceptions import AirflowFailException, AirflowSkipException
from drift_lib.errors import UserError

_POKE_SECONDS = 300


class MonitorTask(BaseOperator):
    def __init__(self, *, path: str, own_dag: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.path, self.own_dag = path, own_dag

    def call(self, step: str, **arguments: Any) -> Any:
        try:
            return launch.call(step, self.path, arguments, self.executor)
        except UserError as error:
            raise AirflowFailException(str(error)) from None  # trying again would not mend it

    def sibling(self, name: str) -> str:
        """The id of another task of this monitor, which in a task group has a prefix."""
        return self.task_id.removesuffix(self.task_id.rpartition(".")[2]) + name

    def pull(self, context: Any, task: str, key: str = "return_value") -> Any:
        return context["ti"].xcom_pull(task_ids=self.sibling(task), key=key)

    def run_of(self, context: Any) -> Run:
        run = context["dag_run"]
        date, start, end, asked = (
            None if moment is None else int(moment.timestamp())
            for moment in (run.logical_date, run.data_interval_start, run.data_interval_end, run.run_after)
        )
        kind = next((each for each in ("scheduled", "backfill") if run.run_type == each), "manual")
        return Run(
            kind=kind,
            asked=asked or 0,
            date=date,
            start=start,
            end=end,
            window=context["params"].get("window") if self.own_dag else None,
            own_dag=self.own_dag,
        )


class WaitingTask(MonitorTask, BaseSensorOperator):
    """Holds no worker while it waits. It knows when to stop, so Airflow's timeout is out of reach."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(mode="reschedule", poke_interval=_POKE_SECONDS, timeout=timedelta(days=3650), **kwargs)


class WaitForData(WaitingTask):
    """Waits out `delay`, then `ready`. When `ready.timeout` has passed, the window goes on as late."""

    def poke(self, context: Any) -> PokeReturnValue:
        answer = self.call("wait", run=self.run_of(context), updated=self._asset_updated(context))
        if "seconds" in answer:
            self.poke_interval = min(answer["seconds"], _POKE_SECONDS) if answer["poll"] else answer["seconds"]
            self.log.info("The data is not complete. Looking again in %d seconds.", self.poke_interval)
            return PokeReturnValue(False)
        return PokeReturnValue(True, answer)

    def _asset_updated(self, context: Any) -> int | None:
        if not self.inlets:
            return None
        events = context["inlet_events"][self.inlets[0]]
        if not isinstance(events, list):  # as it is in Airflow 3.1, which fetches them all
            events = events.ascending(False).limit(1)
        return max((int(event.timestamp.timestamp()) for event in events), default=0)


class Profile(MonitorTask):
    def execute(self, context: Any) -> list[int]:
        waited = self.pull(context, "wait_for_data")
        if not waited["windows"]:
            raise AirflowSkipException("There is no new window.")
        return list(self.call("profile", run=self.run_of(context), **waited))


class Measure(MonitorTask):
    def __init__(self, *, layer: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.layer = layer

    def execute(self, context: Any) -> None:
        self.call("measure", layer=self.layer, windows=self.pull(context, "profile"))


class Decide(MonitorTask, BaseBranchOperator):
    def choose_branch(self, context: Any) -> list[str]:
        waited, profiled = self.pull(context, "wait_for_data"), self.pull(context, "profile")
        if waited is None and not self.own_dag:
            # The job before the group may have been skipped or have failed, and then there is nothing to judge.
            raise AirflowSkipException("No window was chosen.")
        windows = profiled or (waited["windows"] if waited else None)
        decided = self.call("decide", run=self.run_of(context), windows=windows, profiled=bool(profiled))
        chosen = ["notify" if decided["messages"] else "all_clear"]
        if decided["incidents"]:
            context["ti"].xcom_push(key="incidents", value=decided["incidents"])
            chosen.append("critical_incident")
        return [self.sibling(name) for name in chosen]


class Conclude(WaitingTask):
    """Sends what is due and the heartbeat. A backfill sends neither."""

    def __init__(self, *, deliver: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.deliver = deliver

    def poke(self, context: Any) -> bool:
        run = self.run_of(context)
        if run["kind"] == "backfill" or not (seconds := self.call("conclude", run=run, deliver=self.deliver)):
            return True
        self.poke_interval = seconds
        self.log.info("A message waits for its channel's hours, which begin in %d seconds.", seconds)
        return False


class EmitIncidents(MonitorTask):
    def execute(self, context: Any) -> None:
        windows = self.pull(context, "profile") or (self.pull(context, "wait_for_data") or {}).get("windows", [])
        context["outlet_events"][self.outlets[0]].extra = {
            "incidents": self.pull(context, "decide", "incidents"),
            "windows": [datetime.fromtimestamp(window, UTC).isoformat() for window in windows],
        }


class Broken(BaseOperator):
    def __init__(self, *, problem: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.problem = problem

    def execute(self, context: Any) -> None:
        raise AirflowFailException(self.problem)
