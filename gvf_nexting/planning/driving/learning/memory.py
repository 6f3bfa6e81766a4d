"""What was learned in each place, and the file that keeps it."""

import threading
from pathlib import Path

import numpy as np

from gvf_nexting.common import storage
from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.driving.learning.experience import Experience, Hindrances
from gvf_nexting.planning.driving.learning.place import Place
from gvf_nexting.planning.driving.settings import PlannerSettings

KIND, VERSION = "planner model", 4
NOWHERE = Place(np.empty(0, np.int64))
MATCH = 0.7  # the overlap from which two maps show one place; higher, and an edited map is new
MAX_PLACES = 32  # beyond these, the one where least was learned is forgotten


class Memory:
    """Safe to use from any thread. Whoever changes `experience` holds `lock` meanwhile."""

    def __init__(self, settings: PlannerSettings) -> None:
        self.warning = ""  # what has been lost, until the next save
        self._settings = settings
        self._file = Path(settings.model_file).expanduser() if settings.model_file else None
        self.lock = threading.RLock()
        self._place, self.experience = NOWHERE, Experience(settings)
        self._elsewhere: list[tuple[Place, Experience]] = []  # the last visited first
        if self._file:
            saved, self.warning = storage.load_checkpoint(self._file, self._load)
            self._elsewhere = saved or []
        if self._elsewhere and self._elsewhere[0][0].is_blank:  # no map could recall it
            self._place, self.experience = self._elsewhere.pop(0)

    @property
    def worth_saving(self) -> bool:
        return bool(len(self.experience) or self._elsewhere)

    def enter(self, place: Place) -> None:
        """Carry on with whatever was learned in this place, and set aside what was not."""
        with self.lock:
            if not place.is_blank and self._place.overlap(place) < MATCH:
                overlaps = [known.overlap(place) for known, _ in self._elsewhere]
                if max(overlaps, default=0.0) >= MATCH:
                    self._move_to(*self._elsewhere.pop(int(np.argmax(overlaps))))
                elif not self._place.is_blank:
                    self._move_to(place, Experience(self._settings))
            if 2 * len(place.walls) >= len(self._place.walls):  # a glimpse does not replace a map
                self._place = place

    def hindrances(self) -> Hindrances:
        with self.lock:
            return self.experience.hindrances()

    def save(self, path: storage.PathLike | None = None) -> None:
        target = self._file if path is None else Path(path).expanduser()
        if target is None:
            raise NextingError("there is nowhere to save; set model_file")
        with self.lock:
            places = [
                {"walls": place.walls, "experience": experience.state()}
                for place, experience in [(self._place, self.experience), *self._elsewhere]
                if len(experience)
            ]
        storage.save(target, KIND, VERSION, {"places": places})
        self.warning = ""

    def _load(self, path: Path) -> list[tuple[Place, Experience]]:
        return [
            (Place(each["walls"]), Experience.from_state(each["experience"], self._settings))
            for each in storage.load(path, KIND, VERSION)["places"]
        ]

    def _move_to(self, place: Place, experience: Experience) -> None:
        if len(self.experience) and not self._place.is_blank:
            self._elsewhere.insert(0, (self._place, self.experience))
        self._place, self.experience = place, experience
        if len(self._elsewhere) >= MAX_PLACES:
            del self._elsewhere[np.argmin([len(known) for _, known in self._elsewhere])]
            self.warning = (
                f"a model_file keeps {MAX_PLACES} places, so the one where least was learned "
                "has been forgotten; give each site a file of its own"
            )
