"""What another process needs to do a slice of a run, and what it does."""

import dataclasses
import hashlib
import io
import sys
import tempfile
import threading
import uuid
import zipfile
from pathlib import Path
from typing import Self

import cachetools
import cloudpickle
import torch

from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.common.user_files import files_under, noting_paths, stamp
from linksim.simulator.numerics.devices import choose_device
from linksim.simulator.numerics.generators import isolated
from linksim.simulator.protocol import registry
from linksim.simulator.runs.preflight import CheckedLink, build_and_check
from linksim.simulator.runs.slices import Done, Outcome, Task, Workbench
from linksim.simulator.storage.libraries import is_installed
from linksim.simulator.storage.linksim_source import source_digest
from linksim.simulator.storage.user_code import modules_behind

_benches: cachetools.LRUCache[str, Workbench] = cachetools.LRUCache(4)
_unpacked: dict[str, tempfile.TemporaryDirectory[str]] = {}
_one_at_a_time = threading.Lock()  # Random numbers come from the process's one generator.


@dataclasses.dataclass(frozen=True)
class Job:
    identity: str
    link: bytes  # The flowgraph and the user's block classes, pickled by the process that started the run.
    seed: int
    run_name: str
    device: str
    threads: int
    source: str
    contents: list[str]
    paths: dict[str, Path]
    files_key: str | None  # None if the worker can read the paths itself.

    @classmethod
    def of(cls, checked: CheckedLink, device: str, threads: int, shares_files: bool) -> Self:
        links = [checked.link, *(variant.link for variant in checked.variants)]
        classes = {declaration.block_class for link in links for declaration in link.layout.values()}
        users = [cls for cls in classes if not registry.is_built_in(cls)]
        paths = {name: path.absolute() for name, path in checked.paths.items() if path.exists()}
        key = hashlib.sha256(repr([(name, stamp(path)) for name, path in paths.items()]).encode()).hexdigest()
        return cls(
            uuid.uuid4().hex,
            _pickled((checked.link.flowgraph, users), users),
            checked.link.seed,
            checked.run_name,
            device,
            threads,
            source_digest(),
            _contents(checked),
            paths,
            None if shares_files or not paths else key,
        )

    def files(self) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
            for number, path in enumerate(self.paths.values()):
                for file in files_under(path):
                    archive.write(file, Path(str(number), file.relative_to(path.parent)))
        return content.getvalue()


def work(job: Job, files: bytes | None, task: Task[Outcome], seconds: float) -> Done[Outcome] | None:
    """Do the task on the job's workbench. Returns None if that needs the job's files first."""
    with _one_at_a_time:
        if job.files_key and job.files_key not in _unpacked:
            if files is None:
                return None
            folder = tempfile.TemporaryDirectory(prefix="linksim-")
            zipfile.ZipFile(io.BytesIO(files)).extractall(folder.name)
            _unpacked[job.files_key] = folder
        torch.set_num_threads(job.threads)
        bench = _benches.pop(job.identity, None)
        with isolated(choose_device(job.device)):
            if bench is None or task.needs_a_new_link():
                bench = _built(job)
            result = task.do(bench, seconds)
        _benches[job.identity] = bench
        return result


def _built(job: Job) -> Workbench:
    if job.source != source_digest():
        raise LinkError("a worker has another version of linksim. Install the same one everywhere.")
    flowgraph, classes = cloudpickle.loads(job.link)
    for block_class in classes:
        registry.register(block_class)
    paths = job.paths
    if job.files_key:
        root = _unpacked[job.files_key].name
        paths = {name: Path(root, str(number), path.name) for number, (name, path) in enumerate(paths.items())}
    with noting_paths(paths):
        checked = build_and_check(flowgraph, job.seed, choose_device(job.device), job.run_name)
    if _contents(checked) != job.contents:
        raise LinkError("a worker's data set or weights differ from those here. Give every machine the same.")
    return Workbench(checked, Events())


def _contents(checked: CheckedLink) -> list[str]:
    return [node.block.evaluation_identity() for node in checked.link.nodes]


def _pickled(value: object, classes: list[type]) -> bytes:
    """With the code of the user's own files, which a worker cannot import."""
    names = {name for cls in classes for name, path in modules_behind(cls).items() if not is_installed(path)}
    modules = [sys.modules[name] for name in names - {"__main__"} if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise LinkError(f"your blocks cannot be sent to a worker ({error}). Make such objects in __init__.") from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
