"""Opens a study's database. Its URL may hold a password, so no message here repeats it."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.storages import RDBStorage, RetryHeartbeatStaleTrialCallback
from optuna.study import StudyDirection
from optuna.trial import TrialState

from lit_bwe.errors import UserError
from lit_bwe.runs.study import FORMAT
from lit_bwe.search.definition import Sweep

MISSED_HEARTBEATS = 3
RETRIES = 2


def database_url(storage: str | None, folder: Path) -> sqlalchemy.URL:
    if storage is None:
        return sqlalchemy.URL.create("sqlite", database=str(folder.resolve() / "study.db"))
    advice = "--storage must look like postgresql://USER@HOST/DATABASE or sqlite:///FILE"
    # With a bare @ in it, the password's tail would be taken for the host, and printed as one.
    if storage.count("@") > 1:
        raise UserError(f"{advice}; write an @ in a user name or password as %40")
    try:
        url = sqlalchemy.make_url(storage)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise UserError(advice) from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite" or url.host:
        raise UserError(advice)
    return url


@contextmanager
def database_errors() -> Iterator[None]:
    try:
        yield
    except (sqlalchemy.exc.DBAPIError, optuna.exceptions.StorageInternalError) as error:
        cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
        raise UserError(f"the study's database failed: {str(cause).splitlines()[0]}") from None


@contextmanager
def one_at_a_time(url: sqlalchemy.URL) -> Iterator[None]:
    """Machines that start together would otherwise race to create the tables and the study."""
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(sqlalchemy.text("SELECT pg_advisory_xact_lock(hashtext('lit_bwe'))"))
        yield


def open_study(sweep: Sweep, url: sqlalchemy.URL) -> tuple[optuna.Study, RDBStorage]:
    """Create the sweep's study, or join it if it searches the same thing."""
    with one_at_a_time(url):
        storage = RDBStorage(
            url.render_as_string(hide_password=False),
            engine_kwargs={"pool_pre_ping": True},
            heartbeat_interval=sweep.heartbeat_seconds,
            grace_period=MISSED_HEARTBEATS * sweep.heartbeat_seconds,
            heartbeat_stale_trial_callback=RetryHeartbeatStaleTrialCallback(max_retry=RETRIES),
        )
        identity = json.loads(json.dumps(sweep.identity()))
        if sweep.name in optuna.get_all_study_names(storage):
            study = optuna.load_study(study_name=sweep.name, storage=storage)
            if study.user_attrs.get("format") not in range(1, FORMAT + 1):
                raise UserError(f"study {sweep.name} was made by another program or a newer lit_bwe: use --name")
            changes = list(differences(study.user_attrs["identity"], identity))
            if not changes:
                return study, storage
            if holds_results(study):
                raise UserError(
                    f"study {sweep.name} cannot be resumed, as its trials would not compare: {'; '.join(changes)}. "
                    "Undo that, or start another study with --name"
                )
            # Nothing in it ever trained, so a corrected mistake starts afresh.
            optuna.delete_study(study_name=sweep.name, storage=storage)
        directions = [StudyDirection[f"{best}imize".upper()] for best in sweep.objective.values()]
        study = optuna.create_study(study_name=sweep.name, storage=storage, directions=directions)
        for key, value in {"format": FORMAT, "id": uuid.uuid4().hex, "identity": identity}.items():
            study.set_user_attr(key, value)
        return study, storage


def holds_results(study: optuna.Study) -> bool:
    return any(
        trial.state in (TrialState.COMPLETE, TrialState.RUNNING) or trial.user_attrs.get("history")
        for trial in study.trials
    )


def differences(before: Any, now: Any, where: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            yield from differences(before.get(key, "unset"), now.get(key, "unset"), f"{where} {key}".strip())
    elif before != now:
        yield f"{where} was {before} and is now {now}"
