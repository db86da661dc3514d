"""`python -m cluster.survey QUESTIONS`: what each node has and can reach. `inkmill.jobs.checks` judges the answers.

It must say so on a node whose Python is too old for us, so it uses no new syntax, and imports our code last.
"""

import json
import os
import platform
import sys
from importlib import metadata

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

MARK = "inkmill-survey: "
_SECONDS = 90


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _answer(questions: str) -> str:
    asked = json.loads(questions)
    versions = {package: _version(package) for package in asked["packages"]}
    found = {"executable": sys.executable, "versions": dict(versions, python=platform.python_version())}
    try:
        from inkmill.jobs.probe import probe
    except Exception as error:  # The versions will explain it.
        return json.dumps(dict(found, broken=repr(error)))
    return json.dumps(dict(found, **probe(asked)))


def main(questions: str) -> None:
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    ray.init(log_to_driver=False)
    nodes = [node for node in ray.nodes() if node["Alive"]]
    ask = ray.remote(_answer)
    asked = [
        ask.options(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)).remote(
            questions
        )
        for node in nodes
    ]
    ray.wait(asked, num_returns=len(asked), timeout=_SECONDS)
    answers = []
    for number, node in enumerate(nodes):
        own = {"address": node["NodeManagerAddress"], "resources": node["Resources"]}
        try:
            answers.append(dict(own, **json.loads(ray.get(asked[number], timeout=0))))
        except ray.exceptions.RayError:  # A node that is dying will get no work either.
            continue
    print(MARK + json.dumps(answers))


if __name__ == "__main__":
    main(sys.argv[1])
