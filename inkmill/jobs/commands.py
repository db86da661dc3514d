"""Each command as its job runs it: the same words, but for where its inputs lie."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import yaml

from inkmill import config, pretrained, protocol, storage, transfer
from inkmill.datasets.sources import require_source
from inkmill.errors import InkmillError
from inkmill.events import Watcher
from inkmill.hardware import Allotment
from inkmill.jobs.cluster import Cluster
from inkmill.locate import locate, require_name
from inkmill.located import require_bundle
from inkmill.places import Place, Remote, place
from inkmill.runs.data import LABELS, relocated
from inkmill.runs.train import Request, settle
from inkmill.sweeps.plan import Plan, Settings

type Command = tuple[Cluster, list[str], dict[str, str]]  # With the words after `inkmill`, and more variables.


def train(address: str, request: Request, preset: str | None, watch: Watcher) -> Command:
    require_name(request.name)
    resources, data = request.resources, request.data.options()
    cluster = Cluster(address, _existing(data), watch, tracks=True)
    # The files that keys name are uploaded first, since a resumed run is held to their URIs.
    given = [{key: _shipped(key, value) for key, value in layer.items()} for layer in request.layers[1:]]
    settled = settle(replace(request, layers=[request.layers[0], *given]))
    _require_room(cluster, resources.share_out(cluster.setting.hardware, settled.config))
    options = _shipped_data(cluster, data, settled.config.size) | {
        "name": request.name,
        "preset": preset,
        "init": transfer.shared(settled.init, name="init") if settled.init and not settled.resumed else None,
        "workers": resources.workers_as_typed,
        "cpus": resources.cpus,
        "gpus": resources.gpus,
        "accelerator": resources.accelerator,
        "wait": round(resources.wait_seconds),
    }
    keys = [f"{key}={value}" for key, value in config.merged(*given).items()]
    words = ["train", request.data.kind, *_words(options), *["--resume"] * request.resume, *keys]
    weights = pretrained.for_training(settled.config, for_cluster=True)
    return cluster, words, weights


def sweep(address: str, name: str, plan: Plan, resume: bool, watch: Watcher) -> Command:
    require_name(name)
    cluster = Cluster(address, _existing(plan.data), watch, tracks=True)
    _require_room(cluster, plan.share_out(cluster.setting.hardware)[0])
    content = plan.model_dump(include=set(Settings.model_fields), exclude_none=True)
    content |= {key: str(own) for key, own in _shipped_data(cluster, plan.data, plan.largest_size()).items()}
    content |= {key: _shipped(key, value) for key, value in plan.keys.items()}
    content["search"] = {
        key: {own.form: [_shipped(key, value) for value in own.values]} for key, own in plan.search.items()
    }
    if plan.init:
        content["init"] = str(transfer.shared(locate(plan.init).folder, name="init"))
    file = storage.root() / "tasks" / f"{transfer.key(content)}.yaml"
    storage.write(file, yaml.safe_dump(content, sort_keys=False).encode())
    words = ["sweep", str(file), f"--name={name}", *["--resume"] * resume]
    return cluster, words, pretrained.for_sweeping(for_cluster=True)


def serve(address: str, models: Sequence[str], options: Mapping[str, object], watch: Watcher) -> Command:
    folders = {
        model: own for model in models if isinstance(own := place(model), Remote) or (own / storage.MANIFEST).is_file()
    }
    cluster = Cluster(address, [*folders.values()], watch, tracks=len(folders) < len(set(models)))
    if protocol.api_key() and not cluster.setting.head.keyed:
        raise InkmillError(
            f"the key is never sent to a cluster; set {protocol.KEY_VARIABLE} where its head node starts"
        )
    shipped = {model: str(transfer.shared(own, name=locate(model).name)) for model, own in folders.items()}
    variables = {}
    with suppress(InkmillError):  # Only refining needs them.
        if len(folders) < len(set(models)) or any(require_bundle(own) == "characters" for own in folders.values()):
            variables = pretrained.variables(vgg=True, inception=False, for_cluster=True)
    return cluster, ["serve", *_words(options), "--", *(shipped.get(model, model) for model in models)], variables


def _existing(data: Mapping[str, Place]) -> list[Place]:
    for source in data.values():
        require_source(source)
    return [*data.values()]


def _shipped(key: str, value: object) -> object:
    return relocated(key, value, transfer.shared) or value


def _shipped_data(cluster: Cluster, data: Mapping[str, Place], size: int) -> dict[str, object]:
    return {
        option: transfer.shared(source) if option in LABELS else cluster.ship_pictures(source, size)
        for option, source in data.items()
    }


def _words(options: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


def _require_room(cluster: Cluster, wanted: Allotment) -> None:
    """Any other cluster may grow, and the job waits for it."""
    has = cluster.setting.hardware
    if cluster.setting.is_this_machine and has.fitting(wanted.cpus, wanted.gpus, wanted.accelerator) < wanted.least:
        mend = "ask for no GPU, as with --gpus 0" if wanted.gpus and not has.gpus else "ask for less"
        raise InkmillError(f"nothing was submitted: the cluster has {has}, and cannot hold {wanted}; {mend}")
