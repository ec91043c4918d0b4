import shutil
import sqlite3
from contextlib import closing

from search.tracking import bulk


def test_the_bulk_writer_steps_aside_when_mlflow_has_changed_its_tables(empty_store, monkeypatch):
    shutil.copy(empty_store, "mlflow.db")
    assert bulk.can_insert()
    with monkeypatch.context() as patch:
        patch.delattr("mlflow.store.tracking.dbmodels.models.SqlLatestMetric")
        assert not bulk.can_insert()
    with closing(sqlite3.connect("mlflow.db")) as store:
        assert store.execute("SELECT count(*) FROM runs").fetchall() == [(0,)]
        store.execute("ALTER TABLE params RENAME COLUMN value TO text")
    assert not bulk.can_insert()
