"""Which pixels a primitive covers, and with what values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import anymetal as am
from render import reference, scenes
from render.stage import COVER, LESS, SIZE, from_pixels, points_of


@pytest.mark.parametrize("grid", [None, 0.5])
@pytest.mark.usefixtures("in_software")
def test_triangles_follow_the_top_left_rule(stage, rng, grid):
    positions = scenes.scattered(rng, 150, grid=grid)
    assert_array_equal(stage.count(positions), reference.counts(positions))


@pytest.mark.usefixtures("in_software")
def test_the_nearest_triangle_shows(stage, rng):
    positions = scenes.scattered(rng, 150)
    shown, depths = stage.draw(
        ("plain", "numbered"), "r32Uint", points_of(positions), depth="depth32Float", **LESS
    )
    expected, expected_depths = reference.nearest(positions)
    assert_array_equal(shown, expected)
    assert_allclose(depths, expected_depths, atol=2e-6)


def tiny_triangles(rng, count, reach):
    """Within the view, each with corners at most `reach` pixels from its centre."""
    centres = rng.uniform(reach, np.subtract(SIZE[::-1], reach), (count, 1, 2))
    pixels = centres + rng.uniform(-reach, reach, (count, 3, 2))
    return from_pixels(
        pixels, rng.uniform(0.1, 0.9, 3 * count), 2.0 ** rng.integers(3, size=3 * count)
    )


@pytest.mark.parametrize("reach", [1, 2.4, 6])
@pytest.mark.usefixtures("in_software")
def test_tiny_triangles_keep_their_order(stage, rng, reach):
    positions = tiny_triangles(rng, 640, reach)
    assert_array_equal(stage.count(positions), reference.counts(positions))
    positions[:, 2] = positions[:, 3] * np.repeat(rng.integers(1, 4, 640) / 4, 3)
    shown, _ = stage.draw(
        ("plain", "numbered"), "r32Uint", points_of(positions), depth="depth32Float", **LESS
    )
    # Of equal depths the first stays.
    positions[:, 2] += positions[:, 3] * np.repeat(np.arange(640), 3) * 1e-5
    assert_array_equal(shown, reference.nearest(positions)[0])


@pytest.mark.parametrize("reach", [2, 12])
def test_a_triangle_looks_the_same_beside_one_that_leaves_the_view(stage, rng, reach):
    positions = tiny_triangles(rng, 320, reach)
    positions *= rng.uniform(0.5, 3, (960, 1)).astype("f")
    colors = rng.random((960, 4))
    images = []
    for place in 0, 5:
        positions.reshape(-1, 3, 4)[::16] = place, 0, 0.5, 1
        points = points_of(positions, colors)
        images.append(
            stage.draw(("plain", "colored"), "rgba32Float", points, depth="depth32Float", **LESS)
        )
    assert_array_equal(images[0][0], images[1][0])
    assert_array_equal(images[0][1], images[1][1])


@pytest.mark.parametrize(("rows", "columns", "grid"), [(9, 12, 0.5), (30, 41, None), (2, 2, None)])
def test_a_mesh_draws_each_pixel_once(stage, rng, rows, columns, grid):
    positions, indices = scenes.mesh(rng, rows, columns, grid=grid)
    assert (stage.count(positions, indices=indices) == 1).all()


@pytest.mark.parametrize("side", [2, 7])
def test_a_room_around_the_eye_draws_each_pixel_once(stage, rng, side):
    for _ in range(6):
        positions, indices = scenes.room(rng, side)
        assert (stage.count(positions, indices=indices) == 1).all()


def test_a_sky_on_the_far_plane_is_whole(stage, rng):
    positions, indices = scenes.room(rng, 2)
    positions[:, 2] = positions[:, 3]
    shown, depths = stage.draw(
        ("plain", "numbered"),
        "r32Uint",
        points_of(positions),
        depth="depth32Float",
        indices=indices,
        depth_compare="equal",
    )
    assert shown.all()
    assert (depths == 1).all()


@pytest.mark.parametrize("distance", [1e3, 1e6, 1e12, 1e30])
def test_a_fan_with_far_corners_draws_each_pixel_once(stage, rng, distance):
    angles = np.sort(np.arange(9) * 2 * np.pi / 9 + rng.uniform(0, 0.6, 9))
    rim = np.stack([np.cos(angles), np.sin(angles)], 1) * distance
    positions = from_pixels([(20.5, 30.5), *rim])
    indices = [(0, 1 + i, 1 + (i + 1) % 9) for i in range(9)]
    assert (stage.count(positions, indices=np.ravel(indices)) == 1).all()


def test_triangles_through_the_near_and_far_planes(stage, rng):
    seen = 0
    for _ in range(12):
        corners = scenes.project(rng.uniform([-3, -3, -2], [3, 3, 5], (3, 3)), 0.7, 3.0)
        colors = rng.random((3, 4))
        image = stage.draw(
            ("plain", "colored"), "rgba32Float", points_of(corners, colors), clear=-1
        )
        over_w = reference.rays(corners)
        depth = over_w @ corners[:, 2]
        margin = np.min([*np.moveaxis(over_w, -1, 0), depth, 1 - depth], 0)
        inside = margin > 1e-3
        assert (image[margin < -1e-3] == -1).all()
        expected = over_w @ colors / over_w.sum(-1, keepdims=True)
        assert_allclose(image[inside], expected[inside], atol=2e-3)
        seen += inside.sum()
    assert seen > 1000


def test_depth_may_be_clamped_instead(stage):
    positions = COVER.copy()
    positions[:, 2] = [-1, 5, -1]
    options = {"depth": "depth32Float", "writes_depth": True}
    ramp = np.broadcast_to(3 * (np.arange(SIZE[1]) + 0.5) / SIZE[1] - 1, SIZE)
    for clamps in (False, True):
        shown, depths = stage.draw(
            ("plain", "numbered"), "r32Uint", points_of(positions), clamps_depth=clamps, **options
        )
        assert_array_equal(shown, clamps | ((ramp >= 0) & (ramp <= 1)))
        assert_allclose(depths[shown == 1], ramp.clip(0, 1)[shown == 1], atol=1e-6)


@pytest.mark.parametrize("primitive", ["point", "line", "triangle"])
def test_wild_vertices_are_safe(stage, rng, primitive):
    wild = np.float32([0, -0.0, 1, -1, 1e-45, 1e-38, 1e-20, 3e38, -3e38, 1e9, np.inf, -np.inf, 0.5])
    counts = stage.count(rng.choice(wild, (600, 4)), primitive=primitive)
    assert 0 <= counts.min() <= counts.max() <= 600
    positions = scenes.scattered(rng, 20)
    positions[np.arange(60), rng.integers(0, 4, 60)] = np.nan
    assert not stage.count(positions, primitive=primitive).any()


def test_interpolation_modes(stage, rng):
    positions = scenes.scattered(rng, 40, reach=50)
    values = rng.uniform(-1, 1, (120, 1)).astype(np.float32)
    image = stage.draw(("modes", "interpolated"), "rgba32Float", points_of(positions, values))
    expected = np.zeros((*SIZE, 4))
    for first, covered, parts in reference.triangles(positions):
        value, over_w = (
            values[first : first + 3, 0],
            parts[covered] / positions[first : first + 3, 3],
        )
        total = over_w.sum(-1)
        flat = np.full_like(total, value[0])
        expected[covered] = np.stack(
            [over_w @ value / total, parts[covered] @ value, flat, total], -1
        )
    assert_allclose(image, expected, atol=2e-4)


@pytest.mark.parametrize("count", [20, 200])
def test_derivatives_never_mix_triangles(stage, rng, count):
    positions = scenes.scattered(rng, count)
    values = rng.uniform(-1, 1, (3 * count, 1)).astype(np.float32)
    image = stage.draw(("modes", "slopes"), "rgba32Float", points_of(positions, values))
    expected = np.zeros((*SIZE, 4))
    centres = np.stack(np.mgrid[: SIZE[0], : SIZE[1]][::-1], -1) + 0.5
    for first, covered, parts in reference.triangles(positions):
        value = parts @ values[first : first + 3, 0]
        expected[covered, :2] = value[0, 1] - value[0, 0], value[1, 0] - value[0, 0]
        expected[covered, 2:] = centres[covered]
    assert_allclose(image, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.usefixtures("in_software")
def test_a_line_has_one_pixel_for_each_step_but_the_last(stage, rng):
    for _ in range(20):
        ends = rng.integers(1, 44, (2, 2)) + 0.5
        counts = stage.count(from_pixels(ends), primitive="line")
        step = ends[1] - ends[0]
        major = int(abs(step[1]) > abs(step[0]))
        drawn = np.argwhere(counts)[:, ::-1] + 0.5
        assert sorted(drawn[:, major]) == sorted(np.arange(*ends[:, major], np.sign(step[major])))
        on_line = ends[0] + (drawn[:, [major]] - ends[0, major]) / step[major] * step
        assert np.abs(drawn - on_line).max() <= 0.5 + 1e-9


@pytest.mark.usefixtures("in_software")
def test_a_line_between_rows_takes_the_upper(stage):
    counts = stage.count(from_pixels([(2, 4), (9, 4), (5, 9), (5, 9)]), primitive="line")
    assert np.argwhere(counts).tolist() == [[3, x] for x in range(2, 9)]


def test_a_line_from_behind_the_eye(stage):
    ends = scenes.project(np.array([[0.0, 0.1, 2], [3.0, -0.3, -4]]), near=0.5)
    drawn = np.argwhere(stage.count(ends, primitive="line"))
    assert sorted(drawn[:, 1]) == list(range(SIZE[1] // 2, SIZE[1]))


@pytest.mark.usefixtures("in_software")
def test_a_wireframe_is_the_sides_of_its_triangles(stage, rng):
    positions = scenes.scattered(rng, 30, reach=40)
    positions = positions[
        np.repeat([covered.any() for _, covered, _ in reference.triangles(positions)], 3)
    ]
    sides = (np.arange(0, len(positions), 3)[:, None] + [0, 1, 1, 2, 2, 0]).ravel()
    assert_array_equal(
        stage.count(positions, wireframe=True),
        stage.count(positions, indices=sides, primitive="line"),
    )


def test_points_are_squares_with_coordinates(stage):
    points = points_of(from_pixels([(10, 12), (40.5, 20.5), (68, 44)]), [[4], [1], [6]])
    image = stage.draw(("sized", "sprite"), "rgba32Float", points, primitive="point")
    expected = np.zeros((50, 80, 4))
    for x, y, size in [(8, 10, 4), (40, 20, 1), (65, 41, 6)]:
        v, u = (np.mgrid[:size, :size] + 0.5) / size
        expected[y : y + size, x : x + size] = np.stack([u, v, 0 * u, 0 * u + 1], -1)
    assert_allclose(image, expected[: SIZE[0], : SIZE[1]], atol=1e-5)


def test_viewport_and_scissor(stage):
    shown, depths = stage.draw(
        ("plain", "numbered"),
        "r32Uint",
        points_of(COVER),
        depth="depth32Float",
        writes_depth=True,
        viewport=(-4, 10, 50, 21, 0.2, 0.4),
        scissor=(7, 3, 60, 25),
    )
    expected = np.zeros(SIZE, bool)
    expected[10:28, 7:46] = True
    assert_array_equal(shown, expected)
    assert_allclose(depths[expected], 0.3, atol=1e-6)


ROUTED = """
struct Routed {
  float4 position [[position]];
  uint layer [[render_target_array_index]];
  uint viewport [[viewport_array_index]];
  float distance [[clip_distance]];
};
vertex Routed routed(const device Point* points, uint id [[vertex_id]], uint n [[instance_id]]) {
  return {points[id].position, n, n % 2, points[id].position.y};
}
fragment uint layered(uint layer [[render_target_array_index]], uint id [[viewport_array_index]]) {
  return 10 * layer + id + 1;
}
"""


def test_layers_viewports_and_clip_distances(stage):
    stage = stage.having(ROUTED)
    target = stage.target("r32Uint", (4, 40, 40), type="2DArray")
    render = am.RenderPass([am.Attachment(target, slice=1)], layers=3)
    render.draw(
        stage.pipeline("routed", "layered", "r32Uint"),
        3,
        instances=4,
        vertex={"points": points_of(COVER)},
        viewport=[(0, 0, 10, 40), (30, 0, 10, 20)],
    )
    stage.device.render(render)
    expected = np.zeros((4, 40, 40))
    expected[1, :20, :10], expected[2, :10, 30:], expected[3, :20, :10] = 1, 12, 21
    expected[1, :10, 30:] = 2  # A layer that is out of range is the first.
    assert_array_equal(target.read(), expected)


def test_samples_in_one_place_are_covered_together(stage):
    points = points_of(from_pixels([1, 1, 4, 1, 1, 4.25]))
    samples, target = stage.target("r32Float", samples=4), stage.target("r32Float")
    render = am.RenderPass(
        [am.Attachment(samples, resolve=target)], sample_positions=[(0.5, 0.5)] * 4
    )
    render.draw(stage.pipeline("plain", "counted", "r32Float", samples=4), 3, vertex=[points])
    stage.device.render(render)
    assert_array_equal(target.read(), stage.count(points[:, 0]))
    assert target.read().sum() == 6
