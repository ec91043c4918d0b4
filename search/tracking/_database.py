"""What mlhl asks of MLflow's database itself, and not of its client.

SQLAlchemy is imported on first use, since a search's driver needs none of this to start.
"""

import functools
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

#: The folder beside a SQLite store that holds its reports and models.
ARTIFACTS = "mlruns"
#: The schemas on which the statements here and in `bulk` have been tested.
_TESTED = frozenset({"a8f7c2d654e9"})
#: As long as MLflow waits for another writer, and soon enough to give up within 30 s.
_LOCK_SECONDS, _CONNECT_SECONDS = 20, 10
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
_OUR_EXPERIMENTS = """
    SELECT DISTINCT artifact_location FROM tags JOIN runs USING (run_uuid)
    JOIN experiments USING (experiment_id) WHERE key = 'mlhl.search'"""


def is_database(uri: str) -> bool:
    return bool(re.match(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?:", uri))


def sqlite_uri(file: Path) -> str:
    import sqlalchemy

    return sqlalchemy.URL.create("sqlite", database=str(file.resolve())).render_as_string()


def sqlite_file(uri: str) -> Path | None:
    import sqlalchemy

    name = sqlalchemy.make_url(uri).database if uri.startswith("sqlite:///") else None
    return Path(name).resolve() if name and name != ":memory:" else None


@functools.cache
def engine(uri: str) -> Any:
    import sqlalchemy

    limits = {
        "sqlite": {"timeout": _LOCK_SECONDS},
        "postgresql": {"connect_timeout": _CONNECT_SECONDS},
    }
    options = limits.get(sqlalchemy.make_url(uri).get_backend_name(), {})
    return sqlalchemy.create_engine(uri, connect_args=options, poolclass=sqlalchemy.NullPool)


def _revision(uri: str) -> str | None:
    from alembic.migration import MigrationContext

    with engine(uri).connect() as connection:
        return MigrationContext.configure(connection).get_current_revision()


def is_tested_sqlite(uri: str) -> bool:
    return sqlite_file(uri) is not None and _revision(uri) in _TESTED


def why_not_current(uri: str) -> str | None:
    """Say what to do about a database that another version of MLflow has made."""
    import sqlalchemy
    from mlflow import __version__
    from mlflow.store.db.utils import _get_latest_schema_revision

    revision = _revision(uri)
    is_new = revision is None and not sqlalchemy.inspect(engine(uri)).has_table("experiments")
    if is_new or revision == _get_latest_schema_revision():
        return None
    return (
        f"{uri} belongs to another version of MLflow than {__version__}, and is left as it is. Set "
        "MLFLOW_TRACKING_URI to its server or to a new store. If it is older and no older MLflow "
        "needs it, you can also back it up and run `mlflow db upgrade` on it"
    )


def follow_move(uri: str, folder: Path, *, is_private: bool) -> None:
    """Point our experiments at their files, if these have moved to ``folder`` with the store.

    The files of a store that is not private may be on a machine of someone else.
    """
    if not is_tested_sqlite(uri):
        return
    with engine(uri).begin() as connection:
        for old in connection.exec_driver_sql(_OUR_EXPERIMENTS).scalars().all():
            path = Path(unquote(old.removeprefix("file://")) if "://" in old else old)
            new = folder / ARTIFACTS / path.name
            if not path.is_absolute() or path.parent.name != ARTIFACTS or path.resolve() == new:
                continue
            if new.is_dir() or (is_private and not path.parents[1].exists()):
                for table, column in _LOCATIONS.items():
                    connection.exec_driver_sql(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                        {"old": old, "new": new.as_uri()},
                    )
