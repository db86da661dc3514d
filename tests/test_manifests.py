"""The image, the Kubernetes manifests and the launcher's file: their schemas, and what docs/deploying.md promises.

KubeRay's CRDs are 3 MB, so they are checked only if KUBERAY_CRDS names KubeRay's ray-operator/config/crd/bases.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import jsonschema
import kubernetes_validate
import pytest
import typer.main
import yaml

from inkmill.cli import app
from tests.support import ROOT

KUBERNETES = ROOT / "cluster" / "kubernetes"
KUSTOMIZATION = yaml.safe_load((KUBERNETES / "kustomization.yaml").read_text())
LAUNCHER = yaml.safe_load((ROOT / "cluster" / "launcher" / "aws.yaml").read_text())
DOCKERFILE = (ROOT / "cluster" / "Dockerfile").read_text()
RAY_KINDS = ["RayCluster", "RayJob", "RayService"]
RAY_PODS = {"podSelector": {"matchLabels": {"ray.io/is-ray-node": "yes"}}}


def rendered():
    """What Kustomize makes of the folder, by kind and name."""
    found = [
        item for name in KUSTOMIZATION["resources"] for item in yaml.safe_load_all((KUBERNETES / name).read_text())
    ]
    for item in found:
        if item["kind"] != "Namespace":
            item["metadata"]["namespace"] = KUSTOMIZATION["namespace"]
    kinds = {item["kind"]: item for item in found}
    for replacement in KUSTOMIZATION["replacements"]:
        source = replacement["source"]
        for target in replacement["targets"]:
            parent, key = target["fieldPaths"][0].split(".")
            kinds[target["select"]["kind"]][parent][key] = kinds[source["kind"]][source["fieldPath"]]
    return {(item["kind"], item["metadata"]["name"]): item for item in found}


def mappings(tree):
    if isinstance(tree, dict):
        yield tree
        yield from mappings(list(tree.values()))
    elif isinstance(tree, list):
        for branch in tree:
            yield from mappings(branch)


def one(kind):
    (item,) = [item for item in OBJECTS.values() if item["kind"] == kind]
    return item


OBJECTS = rendered()
CLUSTER = one("RayCluster")["spec"]
SERVE = yaml.safe_load(one("RayService")["spec"]["serveConfigV2"])
PODS = list({id(item): item for item in mappings(OBJECTS) if "containers" in item.get("spec", {})}.values())


def test_every_manifest_is_applied_with_one_part():
    assert {path.name for path in KUBERNETES.iterdir()} == {"kustomization.yaml", *KUSTOMIZATION["resources"]}
    parts = dict(zip(RAY_KINDS, ["cluster", "job", "service"], strict=True))
    for (kind, _), item in OBJECTS.items():
        assert item["metadata"]["labels"]["part"] == parts.get(kind, "base")


@pytest.mark.skipif(not shutil.which("kubectl"), reason="needs kubectl")
def test_kustomize_renders_what_these_tests_read():
    output = subprocess.run(["kubectl", "kustomize", KUBERNETES], check=True, capture_output=True).stdout
    assert {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(output)} == OBJECTS


def test_objects_and_pods_fit_the_kubernetes_schemas():
    assert len(PODS) == 5
    pods = [{"apiVersion": "v1", "kind": "Pod", **template} for template in PODS]
    for item in [item for item in OBJECTS.values() if item["kind"] not in RAY_KINDS] + pods:
        kubernetes_validate.validate(item, "1.37", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError, match="runAsNonroot"):
        misspelt = pods[0]["spec"] | {"securityContext": {"runAsNonroot": True}}
        kubernetes_validate.validate(pods[0] | {"spec": misspelt}, "1.37", strict=True)


@pytest.mark.skipif("KUBERAY_CRDS" not in os.environ, reason="needs KubeRay's CRDs in the folder KUBERAY_CRDS")
@pytest.mark.parametrize("kind", RAY_KINDS)
def test_rays_objects_fit_kuberays_crds(kind):
    definition = Path(os.environ["KUBERAY_CRDS"], f"ray.io_{kind.lower()}s.yaml").read_text()
    versions = yaml.load(definition, yaml.CSafeLoader)["spec"]["versions"]
    (schema,) = [version["schema"]["openAPIV3Schema"] for version in versions if version["name"] == "v1"]
    for part in mappings(schema):
        if part.get("type") == "object" and "properties" in part:
            part.setdefault("additionalProperties", False)
    validator = jsonschema.Draft4Validator(schema)
    validator.validate(one(kind))
    assert not validator.is_valid(one(kind) | {"spec": one(kind)["spec"] | {"unknown": 1}})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Ray's own use of Pydantic.
def test_the_serve_config_fits_rays_schema():
    from ray.serve.schema import ServeDeploySchema

    ServeDeploySchema.model_validate(SERVE, extra="forbid")
    assert SERVE["http_options"] == {"host": "0.0.0.0", "port": 8000}


def test_the_launchers_file_fits_rays_schema():
    jsonschema.validate(LAUNCHER, json.loads((files("ray") / "autoscaler" / "ray-schema.json").read_text()))


def test_the_rayjobs_entry_point_parses_with_the_real_cli():
    """This ties rayjob.yaml to the command's options, such as `--workers 1-4`. Nothing is run."""
    program, *words = shlex.split(one("RayJob")["spec"]["entrypoint"])
    assert program == "inkmill" and "--resume" in words
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    options = command.make_context(program, words).params
    assert str(options["photos"]).startswith("s3://")  # A `Path` would fold the two slashes into one.


def test_mlflow_takes_its_options_and_answers_to_the_name_that_nodes_use():
    from mlflow.cli import server
    from mlflow.server.security_utils import get_default_allowed_hosts, is_allowed_host_header

    (container,) = one("Deployment")["spec"]["template"]["spec"]["containers"]
    options = server.make_context("server", container["command"][2:]).params
    assert options["serve_artifacts"]
    for host in (urlsplit(one("ConfigMap")["data"]["MLFLOW_TRACKING_URI"]).netloc, "127.0.0.1:5001"):
        assert is_allowed_host_header(options["allowed_hosts"].split(","), host)
    (start,) = LAUNCHER["head_setup_commands"]
    assert not server.make_context("server", start.partition(" mlflow server ")[2].split()).params["allowed_hosts"]
    assert is_allowed_host_header(get_default_allowed_hosts(), "172.31.0.5:5000")


def test_nothing_is_published_outside_kubernetes():
    inner = {"ConfigMap", "Deployment", "Namespace", "NetworkPolicy", "PersistentVolumeClaim", "Service"}
    assert {kind for kind, _ in OBJECTS} == {*inner, "ServiceAccount", *RAY_KINDS}
    for part in mappings(OBJECTS):
        assert not part.keys() & {"enableIngress", "externalIPs", "hostNetwork", "hostPath", "hostPort", "nodePort"}
        assert not [value for value in part.values() if value in ("LoadBalancer", "NodePort")]


def test_only_those_who_need_them_reach_ray_and_mlflow():
    policies = {name: item["spec"] for (kind, name), item in OBJECTS.items() if kind == "NetworkPolicy"}
    assert policies.keys() == {"closed", "mlflow", "ray", "serve"}
    assert policies["closed"] == {"podSelector": {}, "policyTypes": ["Ingress"]}
    assert policies["mlflow"]["podSelector"] == one("Deployment")["spec"]["selector"]
    assert policies["mlflow"]["ingress"] == [{"from": [RAY_PODS], "ports": [{"port": 5000}]}]
    assert policies["serve"]["ingress"] == [{"from": [{"namespaceSelector": {}}], "ports": [{"port": 8000}]}]
    nodes, dashboard = policies["ray"]["ingress"]
    assert nodes == {"from": [RAY_PODS]} and dashboard["ports"] == [{"port": 8265}]
    submitter, operator = dashboard["from"]
    labels = one("RayJob")["spec"]["submitterPodTemplate"]["metadata"]["labels"]
    assert submitter == {"podSelector": {"matchLabels": labels}}
    assert operator["namespaceSelector"]["matchLabels"] and operator["podSelector"]["matchLabels"]
    assert CLUSTER["authOptions"]["mode"] == "token"


def test_the_launcher_opens_only_ssh():
    """Ray's own rules admit SSH and the group's members. Any others would have to be named here."""
    for part in mappings(LAUNCHER):
        assert not part.keys() & {"IpPermissions", "NetworkInterfaces", "SecurityGroupIds"}
    assert "--dashboard-host=127.0.0.1" in LAUNCHER["head_start_ray_commands"][-1].split()
    assert LAUNCHER["auth_mode"] == "token"


def test_nothing_runs_as_root():
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.M) == ["1000:1000"]
    unprivileged = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    assert CLUSTER["autoscalerOptions"]["securityContext"] == unprivileged
    for pod in PODS:
        user = {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}}
        assert pod["spec"]["securityContext"].items() >= user.items()
        assert all(container["securityContext"] == unprivileged for container in pod["spec"]["containers"])
    assert not re.search(r"--user|--privileged|sudo", json.dumps(LAUNCHER))


def test_workers_scale_from_zero_and_the_head_takes_no_work():
    assert CLUSTER["enableInTreeAutoscaling"] and CLUSTER["headGroupSpec"]["rayStartParams"]["num-cpus"] == "0"
    groups, types = (
        {group["groupName"]: group for group in CLUSTER["workerGroupSpecs"]},
        LAUNCHER["available_node_types"],
    )
    assert types["head"]["resources"] == {"CPU": 0}
    for name in ("cpu", "gpu"):
        assert groups[name]["replicas"] == groups[name]["minReplicas"] == 0 < groups[name]["maxReplicas"]
        assert types[name]["min_workers"] == 0 < types[name]["max_workers"]
    (container,) = groups["gpu"]["template"]["spec"]["containers"]
    assert container["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert container["image"].endswith(":cuda") and types["gpu"]["docker"]["worker_image"].endswith(":cuda")


def test_no_secret_is_written_down():
    """Neither a variable nor an option that would hold one is so much as named."""
    for text in (DOCKERFILE, json.dumps(list(OBJECTS.values())), json.dumps(LAUNCHER)):
        assert not re.search(r"(_|--)(?i:(api-)?key|token|secret|password)|://[^/\s]*@", text)


def test_the_image_matches_the_project_and_the_manifests():
    assert f"FROM python:{(ROOT / '.python-version').read_text().strip()}-slim " in DOCKERFILE
    assert f"ARG RAY={CLUSTER['rayVersion']}\n" in DOCKERFILE
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {"pyproject.toml", project["project"]["readme"], *wheel["packages"], *wheel["force-include"]}
    assert needed <= set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))


def test_the_shell_commands_parse():
    commands = re.findall(r"^RUN (.*)", DOCKERFILE.replace("\\\n", ""), re.M)
    commands += [command for key, listed in LAUNCHER.items() if key.endswith("_commands") for command in listed]
    subprocess.run(["bash", "-n"], input="\n".join(commands), text=True, check=True)
