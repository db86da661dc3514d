"""Whether a cluster can run a command, by its nodes' own answers, and with which storage and which MLflow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from pydantic import BaseModel

from inkmill import storage
from inkmill.errors import InkmillError
from inkmill.hardware import Hardware, node_of
from inkmill.jobs.probe import TRACKING_VARIABLE
from inkmill.places import holds_secret, place, without_secrets


class Answer(BaseModel):
    """A node's, as `cluster/survey.py` and `probe.py` give it."""

    address: str
    resources: dict[str, float]
    executable: str
    versions: dict[str, str]
    broken: str | None = None
    sees_home: bool = False
    own_root: str | None = None
    storage: str | None = None
    data: dict[str, str] = {}
    tracking: str | None = None
    own_tracking: str | None = None
    own_tracking_fault: str | None = None
    keyed: bool = False


@dataclass(frozen=True)
class Setting:
    head: Answer
    hardware: Hardware
    variables: dict[str, str]  # For the job.
    remarks: list[str]

    @property
    def is_this_machine(self) -> bool:
        """All state stays in the home, so no other machine could join in."""
        return storage.ROOT_VARIABLE not in self.variables


def requirements() -> list[Requirement]:
    ours = metadata.metadata("inkmill")
    listed = [f"python{ours['Requires-Python']}", *(ours.get_all("Requires-Dist") or ())]
    return [requirement for requirement in map(Requirement, listed) if not requirement.marker]


def judge(answers: Sequence[Answer], root: str | None, tracking: str | None, *, tracks: bool) -> Setting:
    """`root` and `tracking` are the user's own. Raises one error that names all that is missing."""
    head = next((node for node in answers if "node:__internal_head__" in node.resources), answers[0])
    _refuse(_faults(answers, _lacks))
    at_home, root = all(node.sees_home for node in answers), root or head.own_root
    variables = {storage.HOME_VARIABLE: str(storage.home())} if at_home else {}
    faults, remarks = list[str](), list[str]()
    if root and not (at_home and place(root) == storage.home()):
        variables[storage.ROOT_VARIABLE] = root
        faults += _faults(answers, lambda node: node.storage and f"cannot use the storage {root} ({node.storage})")
    elif not at_home:
        faults.append("the nodes do not share this machine's disk: add --storage URI")
    for text in dict.fromkeys(text for node in answers for text in node.data):
        if not isinstance(place(text), Path) or (at_home and storage.ROOT_VARIABLE not in variables):
            faults += _faults(answers, lambda node: text in node.data and f"cannot read {text} ({node.data[text]})")  # noqa: B023
    if tracks:
        ours = _tracking_faults(answers, tracking, at_home)
        if tracking and not ours:
            variables[TRACKING_VARIABLE] = tracking
        elif own := head.own_tracking:
            remarks.append(f"The job uses the cluster's own MLflow, at {own}")
            faults += _faults(
                answers, lambda n: n.own_tracking_fault and f"cannot reach {own} ({n.own_tracking_fault})"
            )
        else:
            faults += ours
    _refuse(faults)
    hardware = Hardware(tuple(node_of(node.resources) for node in answers), clustered=True)
    return Setting(head, hardware, variables, remarks)


def _lacks(node: Answer) -> str | None:
    found = {need: node.versions.get(need.name, "") for need in requirements()}
    lacking = [
        f"{need}" + f" (has {version})" * bool(version)
        for need, version in found.items()
        if not (version and need.specifier.contains(version, prereleases=True))
    ]
    return f"must install {', '.join(lacking)}" if lacking else node.broken and f"cannot load Inkmill ({node.broken})"


def _tracking_faults(answers: Sequence[Answer], uri: str | None, at_home: bool) -> list[str]:
    if uri and holds_secret(uri):
        return [f"{TRACKING_VARIABLE} holds a password, which is never sent: set it on the nodes"]
    if uri and uri.partition(":")[0] not in ("sqlite", "file") and ":" in uri:
        shown = without_secrets(uri)
        return _faults(answers, lambda node: node.tracking and f"cannot reach MLflow at {shown} ({node.tracking})")
    return [] if at_home else [f"the nodes have no MLflow: set {TRACKING_VARIABLE} to a server that they can reach"]


def _faults(answers: Sequence[Answer], fault_of: Callable[[Answer], str | bool | None]) -> list[str]:
    """Nodes with the same fault are named together."""
    nodes: dict[str, list[str]] = {}
    for node in answers:
        if fault := fault_of(node):
            nodes.setdefault(str(fault), []).append(node.address)
    return [f"node{'s' * (len(own) > 1)} {', '.join(sorted(own))} {fault}" for fault, own in nodes.items()]


def _refuse(faults: list[str]) -> None:
    if faults:
        raise InkmillError(f"nothing was submitted: {'; '.join(faults)}")
