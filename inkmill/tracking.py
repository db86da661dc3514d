"""MLflow: runs, and the registry of bundles. No other module imports it."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, urlsplit

from inkmill import storage, transfer
from inkmill.errors import InkmillError, suggest
from inkmill.located import Located
from inkmill.locks import locked
from inkmill.places import Place

# MLflow reads these as it loads. By default it reports to outside hosts, and waits four minutes for a dead server.
for _name, _value in {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}.items():
    os.environ.setdefault(_name, _value)

from mlflow import MlflowClient  # noqa: E402
from mlflow.entities import Metric, Param, RunInfo, RunTag  # noqa: E402
from mlflow.entities.model_registry import ModelVersion  # noqa: E402
from mlflow.exceptions import MlflowException  # noqa: E402
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository  # noqa: E402

logging.getLogger("mlflow").setLevel(logging.ERROR)

EXPERIMENT = "inkmill"
_PARENT = "mlflow.parentRunId"


def _parameters(values: Mapping[str, Any]) -> list[Param]:
    return [Param(key, str(value)) for key, value in values.items()]


class Tracking:
    """The server at `MLFLOW_TRACKING_URI`, or else the database in Inkmill's home."""

    def __init__(self) -> None:
        self.external = os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = self.external or f"sqlite:///{quote(str(storage.database()))}"
        # Two processes that create one SQLite database at once both fail.
        with self._explained(), locked(storage.home() / "mlflow.lock", wait=True):
            self.client = MlflowClient(self.uri, self.uri)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except MlflowException as error:
            where = urlsplit(self.uri)
            place = where.netloc.rpartition("@")[2] or where.path  # Without any password.
            raise InkmillError(
                f"MLflow at {place} failed ({error.error_code}); check that it runs, and check MLFLOW_TRACKING_URI"
            ) from error

    def open_run(self, known: str | None, name: str, parameters: Mapping[str, Any], tags: Mapping[str, Any]) -> str:
        """The `known` run. A new one, if there is none or it lives on another server."""
        run_id = known if known and self._has_run(known) else self._start_run(name, parameters)
        self.continue_run(run_id, tags)
        return run_id

    def _has_run(self, run_id: str) -> bool:
        with self._explained():
            try:
                return bool(self.client.get_run(run_id))
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
        return False

    def _start_run(self, name: str, parameters: Mapping[str, Any]) -> str:
        with self._explained():
            with locked(storage.home() / "mlflow.lock", wait=True):
                if experiment := self.client.get_experiment_by_name(EXPERIMENT):
                    experiment_id = experiment.experiment_id
                    if experiment.lifecycle_stage == "deleted":
                        self.client.restore_experiment(experiment_id)
                else:
                    served = self.uri.startswith("http")
                    artifacts = None if served else (storage.home() / "artifacts").as_uri()
                    experiment_id = self.client.create_experiment(EXPERIMENT, artifacts)
            run_id: str = self.client.create_run(experiment_id, run_name=name).info.run_id
            self.client.log_batch(run_id, params=_parameters(parameters))
        return run_id

    def children(self, run_id: str) -> list[RunInfo]:
        with self._explained():
            experiment_id = self.client.get_run(run_id).info.experiment_id
            return [run.info for run in self.client.search_runs([experiment_id], f"tags.`{_PARENT}` = '{run_id}'")]

    def child_run(self, run_id: str, name: str, parameters: Mapping[str, Any] = {}) -> str:
        """The run of this name under another, which is made if there is none."""
        known = [child for child in self.children(run_id) if child.run_name == name]
        with self._explained():
            experiment_id = self.client.get_run(run_id).info.experiment_id
            child = known[0] if known else self.client.create_run(experiment_id, None, {_PARENT: run_id}, name).info
            if parameters:
                self.client.log_batch(child.run_id, params=_parameters(parameters))
            return str(child.run_id)

    def continue_run(self, run_id: str, tags: Mapping[str, Any]) -> None:
        with self._explained():
            if self.client.get_run(run_id).info.lifecycle_stage == "deleted":
                self.client.restore_run(run_id)
            self.client.log_batch(run_id, tags=[RunTag(key, str(value)) for key, value in tags.items()])
            self.client.update_run(run_id, status="RUNNING")

    def log(self, run_id: str, events: list[dict[str, Any]]) -> None:
        """Mirror the figures and alarms of a run's record."""
        metrics = [
            Metric(name, value, int(1000 * event["time"]), event["step"])
            for event in events
            for name, value in event.get("figures", {}).items()
        ]
        alarms = [RunTag("alarm", f"step {event['step']}: {event['alarm']}") for event in events if event.get("alarm")]
        with self._explained():
            self.client.log_batch(run_id, metrics, tags=alarms[-1:])

    def log_file(self, run_id: str, file: Place, folder: str | None = None) -> None:
        with self._explained(), transfer.borrowed(file) as local:
            self.client.log_artifact(run_id, str(local), folder)

    def end_run(self, run_id: str, status: str) -> None:
        with self._explained():
            self.client.set_terminated(run_id, status)

    def register(self, run_id: str, name: str, folder: Place, step: int) -> int:
        """Make the bundle a version of `name`, once. Each step has its own path, so a version never changes."""
        path = f"models/step-{step}"
        with self._explained():
            source = f"{self.client.get_run(run_id).info.artifact_uri}/{path}"
            for known in self.client.search_model_versions(f"run_id = '{run_id}'"):
                if (known.name, known.source) == (name, source):
                    return int(known.version)
            self.client.log_artifacts(run_id, str(transfer.cached(folder)), path)
            try:
                self.client.create_registered_model(name)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            return int(self.client.create_model_version(name, source, run_id, tags={"step": step}).version)

    def models(self) -> list[dict[str, Any]]:
        with self._explained():
            found = list(page := self.client.search_registered_models())
            while page.token:
                found += (page := self.client.search_registered_models(page_token=page.token))
        return [
            {
                "name": model.name,
                "versions": sorted(int(version.version) for version in self._versions(model.name)),
                "aliases": {alias: int(version) for alias, version in model.aliases.items()},
            }
            for model in found
        ]

    def _versions(self, name: str) -> list[ModelVersion]:
        with self._explained():
            return list(self.client.search_model_versions(f"name = {name!r}"))

    def find(self, name: str, version: str | None, alias: str | None) -> ModelVersion:
        """The newest version, unless one is named."""
        versions = {int(known.version): known for known in self._versions(name)}
        if not versions:
            names = [model["name"] for model in self.models()]
            mend = suggest(name, names) if names else "train one with `inkmill train`, or give a bundle's folder"
            raise InkmillError(f"{name!r} is neither a bundle folder nor a registered model; {mend}")
        if alias and alias != "latest":
            with self._explained():
                aliases = self.client.get_registered_model(name).aliases
            if alias not in aliases:
                mend = suggest(alias, aliases) if aliases else f"set it with `inkmill models promote {name} {alias}`"
                raise InkmillError(f"the model {name!r} has no alias {alias!r}; {mend}")
            version = aliases[alias]
        number = max(versions) if version is None else int(version)
        if number not in versions:
            raise InkmillError(f"the model {name!r} has no version {number}; its newest is {name}/{max(versions)}")
        return versions[number]

    def promote(self, found: ModelVersion, alias: str) -> None:
        with self._explained():
            try:
                self.client.set_registered_model_alias(found.name, alias, found.version)
            except MlflowException as error:
                if error.error_code != "INVALID_PARAMETER_VALUE":
                    raise
                raise InkmillError(
                    f"{alias!r} cannot be an alias; use letters, digits, '_' and '-', but not 'latest' or 'v1'"
                ) from None

    def fetch(self, name: str, version: str | None, alias: str | None) -> Located:
        """A registered bundle, downloaded once. It is a plain folder, so no stored code runs."""
        found = self.find(name, version, alias)
        folder = storage.home() / "models" / transfer.key(self.uri, found.source, found.creation_timestamp)
        with self._explained(), locked(folder.with_suffix(".lock"), wait=True):
            if not folder.exists():
                with storage.whole_folder(folder) as partial:
                    get_artifact_repository(str(found.source), self.uri).download_artifacts("", str(partial))
        return Located(folder, name, str(found.version))

    def ui_command(self, port: int) -> list[str]:
        options = ["--backend-store-uri", self.uri, "--no-serve-artifacts", "--workers", "1"]
        artifacts = ["--default-artifact-root", (storage.home() / "artifacts").as_uri()]
        return [
            sys.executable,
            "-m",
            "mlflow",
            "server",
            *options,
            *artifacts,
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
        ]
