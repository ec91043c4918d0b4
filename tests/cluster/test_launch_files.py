import argparse
import json
import shlex
from importlib import metadata
from pathlib import Path

import jsonschema
import yaml

from search.cli import search
from search.settings.ray_job import lasting

CONFIGS = Path(__file__).parents[2] / "configs" / "cluster"


def test_the_launcher_file_fits_rays_schema():
    schema = metadata.distribution("ray").locate_file("ray/autoscaler/ray-schema.json")
    launcher = yaml.safe_load((CONFIGS / "launcher.yaml").read_text())
    validator = jsonschema.Draft7Validator(json.loads(schema.read_text()))
    assert [error.message for error in validator.iter_errors(launcher)] == []
    assert "ssh_private_key" in launcher["auth"]  # Without it, the head can start no worker.


def test_the_ray_job_runs_a_valid_command_that_writes_to_its_volume():
    job = yaml.safe_load((CONFIGS / "rayjob.yaml").read_text())["spec"]
    program, command, *arguments = shlex.split(job["entrypoint"])
    assert (program, command) == ("mlhl", "search")
    search.add_arguments(parser := argparse.ArgumentParser())
    [head] = job["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"]
    assert Path(parser.parse_args(arguments).out).is_relative_to(
        head["volumeMounts"][0]["mountPath"]
    )


def test_paths_in_a_jobs_working_folder_move_to_one_that_lasts(tmp_path, monkeypatch):
    (job := tmp_path / "runtime_resources" / "working_dir_files" / "_ray_pkg_1").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(job)
    assert lasting(Path("runs/a")) == tmp_path / "mlhl-jobs" / "runs" / "a"
    assert lasting(tmp_path / "result") == tmp_path / "result"
    monkeypatch.chdir(tmp_path)
    assert lasting(Path("runs/a")) == Path("runs/a")
