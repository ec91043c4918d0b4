import pandas as pd
import pytest
from faults.harness import moods, search

from mlhl.errors import InputError
from search.execute.executor import open_executor
from search.loop.scheduler import FAILURES_TO_STOP
from search.record.folder import Folder


def causes(outcome):
    return {trial.params["model__mood"]: trial.error for trial in outcome.trials}


def test_a_trial_that_raises_fails_alone_with_its_traceback():
    outcome = search(**moods("raises", "fine"))
    assert causes(outcome) == {"raises": "RuntimeError: no luck at 1.0", "fine": None}
    assert "moody.py" in outcome.trials[0].details
    assert outcome.result["best_params"]["model__mood"] == "fine"


def test_a_search_whose_trials_all_fail_stops_early_with_the_first_cause():
    with pytest.raises(InputError, match=r"All 8 trials failed.* no luck at 1\n"):
        search(**moods("raises", sharpness=range(1, 50)))
    assert len(Folder("out").trials()) == FAILURES_TO_STOP
    assert not Folder("out").result.exists()


def test_rare_and_absent_labels_fail_no_trial_of_a_calibrated_svm(caplog):
    table = pd.read_csv("data.csv")[:20].assign(y1=0, y2=[1] + [0] * 19)
    table.to_csv("data.csv", index=False)
    outcome = search(space={"low_level": "br-svm", "graph": "none"}, folds=5, trials=4)
    assert [trial.error for trial in outcome.trials] == [None] * 4
    assert not outcome.estimator.predict(table.filter(like="x"))[:, 1].any()
    assert caplog.text.count("y1") == 1


@pytest.fixture(scope="module")
def executor():
    with open_executor(workers=1) as executor:
        yield executor


def test_a_trial_that_takes_its_worker_down_fails_alone(executor):
    found = causes(search(**moods("raises", "overeats", "crashes", "fine"), executor=executor))
    assert found["raises"] == "RuntimeError: no luck at 1.0"
    assert "MemoryError" in found["overeats"]
    assert found["crashes"].startswith("WorkerCrashedError")
    assert found["fine"] is None


def test_a_trial_that_hangs_is_stopped(executor):
    found = causes(search(**moods("hangs", "fine"), trial_time=1, executor=executor))
    assert found["hangs"].startswith("Timeout: stopped after 1 s")
    assert found["fine"] is None  # Though it waited for a new worker.
