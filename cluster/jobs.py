"""Ray Jobs, as the `inkmill` command uses it from outside the cluster."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient

from inkmill import launch
from inkmill.errors import InkmillError
from inkmill.jobs.client import Client, Summary

_ANSWER_SECONDS = 15
_STOP_SECONDS = 600  # Ray would kill a stopped job after three, which is no time to save.


class RayJobs(Client):
    def __init__(self, url: str, shown: str) -> None:
        self.shown = shown
        logging.getLogger("ray").setLevel(logging.ERROR)
        logging.disable(logging.INFO)
        for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # Ray would prefer these to the address given.
            os.environ.pop(name, None)
        with self._explained():
            requests.head(url, timeout=_ANSWER_SECONDS)  # Ray would miss the token first, and wait without a limit.
            self._client = JobSubmissionClient(url)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            mend = "put its token in ~/.ray/auth_token or RAY_AUTH_TOKEN, or set RAY_AUTH_MODE=disabled if it has none"
            raise InkmillError(f"the cluster at {self.shown} refused us; {mend}") from None
        except ConnectionError, requests.RequestException, aiohttp.ClientError:
            mend = "give the dashboard's address, usually on port 8265, and check any tunnel"
            raise InkmillError(f"no Ray dashboard answers at {self.shown}; {mend}") from None
        except RuntimeError as error:
            raise InkmillError(f"the cluster at {self.shown} failed: {str(error).strip().splitlines()[-1]}") from None

    def submit(self, job: str, entry_point: str, variables: dict[str, str]) -> None:
        variables = variables | {"RAY_JOB_STOP_WAIT_TIME_S": str(_STOP_SECONDS)}
        with TemporaryDirectory() as scratch, self._explained():
            environment = {"working_dir": str(launch.stage(Path(scratch))), "env_vars": variables}
            self._client.submit_job(entrypoint=entry_point, submission_id=job, runtime_env=environment)

    def summaries(self) -> list[Summary]:
        with self._explained():
            return [_summary(job) for job in self._client.list_jobs() if job.submission_id]

    def summary(self, job: str) -> Summary:
        with self._explained():
            return _summary(self._client.get_job_info(job))

    def log(self, job: str) -> str:
        with self._explained():
            return self._client.get_job_logs(job)

    def tail(self, job: str, read: Callable[[str], object]) -> None:
        async def pass_on() -> None:
            async for text in self._client.tail_job_logs(job):
                read(text)

        with self._explained():
            asyncio.run(pass_on())

    def stop(self, job: str) -> None:
        with self._explained():
            self._client.stop_job(job)

    def forget(self, job: str) -> None:
        with self._explained():
            self._client.delete_job(job)


def _summary(job: JobDetails) -> Summary:
    return Summary(
        id=str(job.submission_id),
        status=job.status.value.lower(),
        command=job.entrypoint,
        started=(job.start_time or 0) / 1000,
        exit_status=job.driver_exit_code,
        message=job.message or "",
    )
