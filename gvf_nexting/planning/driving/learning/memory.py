"""What was learned, the place where it holds, and the file that keeps both."""

import threading
from collections import deque
from pathlib import Path

import numpy as np

from gvf_nexting.common import storage
from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.driving.learning.experience import Experience, Move, Stall
from gvf_nexting.planning.driving.learning.place import Place
from gvf_nexting.planning.driving.learning.terrain import Terrain, infer_terrain, read_terrain
from gvf_nexting.planning.driving.settings import PlannerSettings

KIND, VERSION = "planner model", 1
NOWHERE = Place(np.empty(0, np.int64))


class Memory:
    """Safe to use from any thread. Adding to `events` never waits."""

    def __init__(self, settings: PlannerSettings) -> None:
        self.events: deque[Move | Stall] = deque()
        self.warning = ""  # why the model file is not in use
        self._settings = settings
        self._file = Path(settings.model_file).expanduser() if settings.model_file else None
        self._lock = threading.RLock()
        self._place, self._experience = NOWHERE, Experience(settings.memory)
        # What the file holds, for as long as the robot is not known to be in its place.
        self._waiting: tuple[Place, Experience] | None = None
        if self._file and self._file.exists():
            self._waiting = _load(self._file, settings.memory)

    @property
    def worth_saving(self) -> bool:
        """Whether there is something to keep, and the model file is not another place's."""
        return self._waiting is None and bool(self.events or len(self._experience.tiles))

    def enter(self, place: Place) -> None:
        """Carry on with whatever was learned in this place, and set aside what was not."""
        with self._lock:
            if not (place.is_blank or self._place.continues_as(place)):
                self._leave()
            if self._waiting and self._waiting[0].continues_as(place):
                (self._place, self._experience), self._waiting = self._waiting, None
                self.warning = ""
            if 2 * len(place.walls) >= len(self._place.walls):  # a glimpse does not replace a map
                self._place = place
            if self._waiting:
                self.warning = (
                    f"{self._file} was learned in a different place, so it is neither used nor "
                    "overwritten; set model_file to another name for this place"
                )

    def learn(self) -> None:
        with self._lock:
            if self.events:
                self._experience.learn([self.events.popleft() for _ in range(len(self.events))])

    def terrain(self) -> Terrain:
        with self._lock:
            self.learn()
            return (infer_terrain if self._settings.inference else read_terrain)(self._experience)

    def save(self, path: storage.PathLike | None = None) -> None:
        target = self._file if path is None else Path(path).expanduser()
        if target is None:
            raise NextingError("there is nowhere to save; set model_file")
        with self._lock:
            if self._waiting and self._file and target.resolve() == self._file.resolve():
                if self.warning:
                    raise NextingError(self.warning)
                return  # no map yet, so the file already holds all that is known
            self.learn()
            _save(target, self._place, self._experience)

    def _leave(self) -> None:
        self.learn()
        left = self._place, self._experience
        self._place, self._experience = NOWHERE, Experience(self._settings.memory)
        if self._file and not self._waiting and self._file.exists():
            self._waiting = left
            _save(self._file, *left)


def _save(path: Path, place: Place, experience: Experience) -> None:
    storage.save(path, KIND, VERSION, {"walls": place.walls, "experience": experience.state()})


def _load(path: Path, half_life: float) -> tuple[Place, Experience]:
    state = storage.load(path, KIND, VERSION)
    return Place(state["walls"]), Experience.from_state(state["experience"], half_life)
