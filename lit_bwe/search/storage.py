"""Opens a study's database. Its URL may hold a password, so no message here repeats it."""

import inspect
import json
import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage, RetryHeartbeatStaleTrialCallback
from optuna.trial import TrialState
from sqlalchemy import exc

from lit_bwe.errors import UserError
from lit_bwe.runs.run import dotted
from lit_bwe.runs.study import DATABASE, FORMAT
from lit_bwe.search.definition import Sweep

log = logging.getLogger(__name__)

MISSED_HEARTBEATS = 3
RETRIES = 2
PASSING_ERRORS = (exc.OperationalError, exc.InterfaceError, exc.PendingRollbackError)


class Database(RDBStorage):
    """Repeats a call that failed for a passing reason, such as a restart, a lost connection or a lock."""

    patience_seconds = 600

    def __init__(self, url: sqlalchemy.URL, heartbeat_seconds: int) -> None:
        self.usual_grace = MISSED_HEARTBEATS * heartbeat_seconds
        super().__init__(
            url.render_as_string(hide_password=False),
            engine_kwargs={"pool_pre_ping": True},
            heartbeat_interval=heartbeat_seconds,
            grace_period=self.usual_grace,
            heartbeat_stale_trial_callback=RetryHeartbeatStaleTrialCallback(max_retry=RETRIES),
        )
        for name, _ in inspect.getmembers(RDBStorage, inspect.isfunction):
            setattr(self, name, partial(self._patiently, getattr(self, name)))

    def _patiently(self, method: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        start, told = time.monotonic(), False
        while True:
            try:
                return method(*arguments, **options)
            except StorageInternalError as error:
                waited = round(time.monotonic() - start)
                if waited >= self.patience_seconds or not isinstance(error.__cause__, PASSING_ERRORS):
                    raise
                if not told:
                    log.warning("waiting for the study's database: %s", cause(error))
            told = True
            time.sleep(1)
            # No machine could send heartbeats meanwhile, so their trials are not dead.
            self.grace_period = max(self.grace_period or 0, self.usual_grace + waited + 1)


def cause(error: Exception) -> str:
    return str(getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)).splitlines()[0]


def database_url(storage: str | None, folder: Path) -> sqlalchemy.URL:
    if storage is None:
        return sqlalchemy.URL.create("sqlite", database=str(folder.resolve() / DATABASE))
    advice = "--storage must look like postgresql://USER@HOST/DATABASE or sqlite:///FILE"
    # With a bare @ in it, the password's tail would be taken for the host, and printed as one.
    if storage.count("@") > 1:
        raise UserError(f"{advice}; write an @ in a user name or password as %40")
    try:
        url = sqlalchemy.make_url(storage)
    except (exc.ArgumentError, ValueError):
        raise UserError(advice) from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite" or url.host:
        raise UserError(advice)
    return url


@contextmanager
def open_study(sweep: Sweep, url: sqlalchemy.URL) -> Iterator[tuple[optuna.Study, Database]]:
    try:
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
            if connection.dialect.name == "postgresql":  # machines that start together would race to make the tables
                connection.execute(sqlalchemy.text("SELECT pg_advisory_xact_lock(hashtext('lit_bwe'))"))
            database = Database(url, sweep.heartbeat_seconds)
            study = join_or_create(sweep, database)
        try:
            yield study, database
        finally:
            database.engine.dispose()
    except (exc.DBAPIError, StorageInternalError) as error:
        raise UserError(f"the study's database failed: {cause(error)}") from None


def join_or_create(sweep: Sweep, database: Database) -> optuna.Study:
    identity = json.loads(json.dumps(sweep.identity()))
    if sweep.name in optuna.get_all_study_names(database):
        study = optuna.load_study(study_name=sweep.name, storage=database)
        if study.user_attrs.get("format") not in range(1, FORMAT + 1):
            raise UserError(f"study {sweep.name} was made by another program or a newer lit_bwe: use --name")
        before, now = dict(dotted(study.user_attrs["identity"])), dict(dotted(identity))
        values = ((key, before.get(key, "unset"), now.get(key, "unset")) for key in before | now)
        if not (changes := "; ".join(f"{key} was {old} and is now {new}" for key, old, new in values if old != new)):
            return study
        if any(trial.state == TrialState.RUNNING or trial.user_attrs.get("history") for trial in study.trials):
            raise UserError(
                f"study {sweep.name} cannot be resumed, as its trials would not compare: {changes}. "
                "Undo that, or start another study with --name"
            )
        # Nothing in it ever trained, so a corrected mistake starts afresh.
        optuna.delete_study(study_name=sweep.name, storage=database)
    directions: list[Any] = [f"{best}imize" for best in sweep.objective.values()]
    study = optuna.create_study(study_name=sweep.name, storage=database, directions=directions)
    for key, value in {"format": FORMAT, "id": uuid.uuid4().hex, "identity": identity}.items():
        study.set_user_attr(key, value)
    return study
