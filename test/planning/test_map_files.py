import json

import numpy as np
import pytest
from PIL import Image

from gvf_nexting.cli.main import main
from gvf_nexting.planning.map_files import read_map
from gvf_nexting.planning.maps import FREE, OCCUPIED, UNKNOWN, MapError, OccupancyMap

KEYS = {
    "image": "floor.png",
    "resolution": "0.5",
    "origin": "[-1, 2.0, 0]",
    "negate": "0",
    "occupied_thresh": "0.65",
    "free_thresh": "0.25",
}
SHADES = np.array([[0, 100, 205, 254, 255]], np.uint8)
STATES = [[OCCUPIED, UNKNOWN, UNKNOWN, FREE, FREE]]


def write_map(folder, pixels=SHADES, **changes):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(folder / "floor.png")
    keys = {key: value for key, value in (KEYS | changes).items() if value is not None}
    path = folder / "floor.yaml"
    path.write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
    return path


@pytest.mark.parametrize(
    ("changes", "states"),
    [
        ({}, STATES),
        ({"mode": "Trinary", "negate": "False"}, STATES),
        ({"mode": "SCALE"}, [[OCCUPIED, UNKNOWN, FREE, FREE, FREE]]),
        ({"mode": "raw"}, [[FREE, OCCUPIED, UNKNOWN, UNKNOWN, UNKNOWN]]),
        ({"negate": "1"}, [[FREE, UNKNOWN, OCCUPIED, OCCUPIED, OCCUPIED]]),
    ],
)
def test_shades_become_states_by_map_servers_rules(tmp_path, changes, states):
    assert read_map(write_map(tmp_path, **changes)).cells.tolist() == states


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P", "16 bits"])
def test_every_kind_of_image_reads_alike(tmp_path, mode):
    deep = SHADES.astype(np.uint16) * 257
    image = deep if mode == "16 bits" else Image.fromarray(SHADES).convert(mode)
    assert read_map(write_map(tmp_path, image)).cells.tolist() == STATES


def test_colours_are_averaged_and_transparent_pixels_are_unknown(tmp_path):
    pixels = np.array([[(0, 255, 0, 255), (255, 255, 255, 0), (0, 0, 0, 0)]], np.uint8)
    assert read_map(write_map(tmp_path, pixels)).cells.tolist() == [[OCCUPIED, UNKNOWN, UNKNOWN]]


def test_the_top_of_the_image_is_the_last_row(tmp_path):
    path = write_map(tmp_path, SHADES.T, origin="[-1, 2, -nan]", resolution="5e-1")
    occupancy = read_map(path)
    assert occupancy.origin == (-1, 2, 0)
    assert occupancy.cells[occupancy.cell_of((-0.9, 4.4))] == OCCUPIED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_alike(tmp_path, encoding):
    path = write_map(tmp_path)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert read_map(path).cells.tolist() == STATES


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *[(key, None) for key in KEYS],
        *[("resolution", value) for value in ("0,05", "0", "-1", "nan", "[1]", "")],
        *[("origin", value) for value in ("[1, 2]", "3", "[a, 0, 0]", "[nan, 0, 0]")],
        *[("image", value) for value in ("missing.pgm", "floor.yaml", ".")],
        ("negate", "2"),
        ("mode", "binary"),
        ("occupied_thresh", "65"),
        ("free_thresh", "0.9"),
    ],
)
def test_a_broken_file_is_refused_with_the_key_at_fault(tmp_path, key, value):
    with pytest.raises(MapError, match=rf"floor\.yaml: .*{key}"):
        read_map(write_map(tmp_path, **{key: value}))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"P5 9000 9000 255 ", "9000 x 9000 cells"),
        (b"P5 12000 12000 255 ", "12000 x 12000 cells"),
        (b"P5 90000 90000 255 ", "crop"),
        (b"P5 10 10 255 abc", "cannot be read"),
    ],
)
def test_a_huge_or_cut_image_is_refused(tmp_path, content, words):
    (tmp_path / "floor.pgm").write_bytes(content)
    with pytest.raises(MapError, match=words):
        read_map(write_map(tmp_path, image="floor.pgm"))


@pytest.mark.parametrize("content", [b"", b"- a", b"a: [", b"P5 1 1 255 \xfe"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "floor").write_bytes(content)
    with pytest.raises(MapError, match="expected a map_server YAML"):
        read_map(tmp_path / "floor")
    with pytest.raises(MapError, match="No such file"):
        read_map(tmp_path / "missing.yaml")


def test_moving_ai_maps(tmp_path):
    path, text = tmp_path / "a.map", "type octile\r\nheight 2\r\nwidth 3\r\nmap\r\n.@G\r\nTSW\r\n"
    path.write_text(text)
    assert (read_map(path).cells == FREE).tolist() == [[1, 0, 1], [0, 1, 0]]
    for old, new, words in [
        ("height 2", "height 3", "height is 3"),
        ("width 3", "", "width"),
        ("TSW", "TS", "row 2 has 2"),
        ("TSW", "T#W", 'row 2 has "#"'),
    ]:
        path.write_text(text.replace(old, new))
        with pytest.raises(MapError, match=words):
            read_map(path)


def test_occupancy_grid_values():
    cells = OccupancyMap.from_occupancy([[-1, 0, 20, 50, 70, 100]], 1.0).cells
    assert cells.tolist() == [[UNKNOWN, FREE, FREE, UNKNOWN, OCCUPIED, OCCUPIED]]


def test_the_outside_of_a_real_building_is_unknown(shared_data):
    cells = read_map(shared_data / "maps/nav2_depot/depot.yaml").cells
    assert cells.shape == (307, 604)
    assert (cells == UNKNOWN).sum() == 8894


@pytest.fixture
def plan_command(tmp_path):
    floor = np.full((20, 20), 254, np.uint8)
    floor[:, 15] = 0
    return ["plan", str(write_map(tmp_path, floor)), "--start", "-0.5", "3"]


def test_the_plan_command_prints_the_length_and_time(plan_command, capsys):
    assert main([*plan_command, "--goal", "2.5", "7", "--speed", "0.5"]) == 0
    assert "length  5.00 m\ntime    10.0 s" in capsys.readouterr().out


def test_the_plan_command_picks_a_goal_and_draws_it(plan_command, tmp_path, capsys):
    goals = ["--goal", "0", "3", "--goal", "2.5", "7", "--rewards", "0", "60"]
    assert main([*plan_command, *goals, "--json", "--picture", str(tmp_path / "plan.png")]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["goal"] == result["points"][-1] == [2.5, 7]
    assert (result["length"], result["eta"]) == pytest.approx((5, 5 / 0.22))
    with Image.open(tmp_path / "plan.png") as picture:
        assert (np.asarray(picture.convert("RGB")) == (220, 20, 60)).all(axis=2).sum() > 150


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--goal 8 3", "no route"),
        ("--goal 1 3 --rewards 1 2", "--rewards"),
        ("--goal 1 3 --picture plan.yaml", "end its name in .png"),
        ("--goal 1 3 --picture /dev/null/plan.png", "cannot write"),
    ],
)
def test_the_plan_command_explains_a_failure(plan_command, capsys, arguments, words):
    assert main([*plan_command, "--json", *arguments.split()]) == 1
    output = capsys.readouterr()
    assert words in output.err
    assert not output.out
