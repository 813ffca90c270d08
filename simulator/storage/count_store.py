"""The counts in a run's folder: of each point that was ever simulated with its weights."""

import json
from collections import defaultdict
from collections.abc import Mapping

from linksim.simulator.common import formats
from linksim.simulator.common.whole_files import write_whole
from linksim.simulator.evaluation.points import Counts, Point
from linksim.simulator.graph.link import Link
from linksim.simulator.numerics import tensor_files
from linksim.simulator.storage.fingerprints import point_keys
from linksim.simulator.storage.read_files import Digests, first_changed, merged, stored_files
from linksim.simulator.storage.run_folder import RunFolder


class CountStore:
    def __init__(self, folder: RunFolder, link: Link, points: Mapping[int, Point], device: str, threads: int) -> None:
        self.events, self.path = folder.events, folder.path / formats.COUNTS
        self.points, self.keys = points, point_keys(link, points, device, threads)
        self.counts: dict[str, Counts] = defaultdict(dict)
        self.files: Digests = {}

    def resume(self) -> None:
        """Bring the points as far as the stored counts go."""
        if not self.path.exists():
            return
        tensors, metadata = tensor_files.read(self.path)
        if changed := first_changed(stored_files(metadata), {}):
            self.events.note(f"The stored counts are not used: {changed} has changed.")
            return
        self.files = stored_files(metadata)
        for name, tensor in tensors.items():
            key, _, field = name.partition("/")
            self.counts[key][field] = tensor
        for place, point in self.points.items():
            point.resume(self.counts.get(self.keys[place], {}))
        if begun := sum(point.trials > 0 for point in self.points.values()):
            self.events.note(f"Using the stored counts of {begun} of {len(self.points)} points.")

    def save(self, reached: Mapping[int, Counts], files: Digests) -> None:
        self.counts |= {self.keys[place]: counts for place, counts in reached.items()}
        self.files = merged(self.files, files)
        tensors = {f"{key}/{field}": tensor for key, counts in self.counts.items() for field, tensor in counts.items()}
        write_whole(self.path, tensor_files.serialise(tensors, files=json.dumps(self.files)))
