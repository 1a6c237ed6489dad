import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recon.synthetic import psnr, tool
from scipy import sparse

from maskraster.recon import Operator, Sensing, check_operator, plan_positions, reconstruct
from maskraster.recon.arrays import InputError
from maskraster.recon.measurements import Measurements
from maskraster.recon.plates import Plate, make_plate
from maskraster.recon.sensing import PatternSensing, PlateSensing, SpotSensing
from maskraster.recon.sensing.misplacement import MisplacedPlateSensing, Misplacement
from maskraster.recon.spectrum import RINGS, from_cosines


class Screen(Operator):
    """Dims or delays each pixel, and shifts the image by one column."""

    def __init__(self, transmission):
        self._transmission = transmission

    def forward(self, images):
        return np.roll(images * self._transmission, 1, axis=-1)

    def adjoint(self, values):
        return np.roll(values, -1, axis=-1) * self._transmission.conj()


class Sums(Sensing):
    """The least that a forward model must write: the sum of each row."""

    def __init__(self, shape):
        self.shape, self.count = shape, shape[0]

    def forward(self, images):
        return images.sum(axis=-1)

    def adjoint(self, values):
        return np.repeat(values[..., None], self.shape[1], axis=-1)


@st.composite
def sensings(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    shape, count = (draw(st.integers(2, 9)), draw(st.integers(2, 9))), draw(st.integers(1, 30))
    positions = rng.random((count, 2)) * np.subtract(shape, 1)
    positions = positions.round() if draw(st.booleans()) else positions
    cells = rng.permuted(np.resize([0, 1], (2 * shape[0] - 1, 2 * shape[1] - 1)))
    screen = Screen(rng.random(shape) + 0.1)
    choices = (
        PlateSensing.settled(Plate(cells), positions) @ screen,
        SpotSensing.settled(shape, positions) @ screen @ screen,
        PatternSensing(rng.standard_normal((count, *shape))) @ (screen @ screen),
        Sums(shape),
        PlateSensing.settled(Plate(cells), positions),
        SpotSensing.settled(shape, positions),
        PatternSensing(rng.standard_normal((count, *shape))),
        PatternSensing(rng.random((count, *shape)) < 0.03),
    )
    return choices[draw(st.integers(0, len(choices) - 1))]


@given(sensings())
def test_products_agree_with_the_matrix(sensing):
    check_operator(sensing, sensing.shape)
    rng = np.random.default_rng(0)
    images, values = rng.standard_normal((3, *sensing.shape)), rng.standard_normal((3, sensing.count))
    assert np.allclose(sensing.forward(images), images.reshape(3, -1) @ sensing.matrix().T)
    assert np.allclose(sensing.adjoint(values).reshape(3, -1), values @ sensing.matrix())
    assert np.allclose(sensing.forward(images[0]), sensing.forward(images)[0])
    assert np.allclose(sensing.uniform, sensing.matrix().sum(axis=1))


@given(st.floats(-3, 3), st.floats(-0.05, 0.05), st.floats(-0.02, 0.02))
def test_a_misplaced_plate_has_products_that_agree_with_its_matrix(offset, stretch, turn):
    rng, plate = np.random.default_rng(0), make_plate(11)
    footprints = PlateSensing.settled(plate, rng.random((20, 2)) * (10, 12)).footprints
    sensing = MisplacedPlateSensing(plate, footprints, Misplacement((offset, 0.4), (stretch, stretch), turn))
    image = rng.standard_normal(plate.shape)
    assert np.allclose(sensing.forward(image), sensing.matrix() @ image.ravel())
    check_operator(sensing, plate.shape)


@given(sensings())
def test_complex_optics_compose_with_any_forward_model(sensing):
    rng = np.random.default_rng(0)
    screen, image = Screen(np.exp(6j * rng.random(sensing.shape))), rng.standard_normal(sensing.shape)
    check_operator(composed := sensing @ screen, sensing.shape)
    assert np.allclose(composed.forward(image), sensing.forward(screen.forward(image)))
    assert np.allclose(composed.matrix() @ image.ravel(), composed.forward(image))


def test_the_dot_test_finds_a_wrong_adjoint():
    screen = Screen(np.full((3, 4), 1j))
    screen.adjoint = screen.forward
    with pytest.raises(AssertionError, match="not the adjoint"):
        check_operator(screen, (3, 4))


@pytest.mark.parametrize("method", ["auto", "learned", "bayes", "wiener", "tv"])
@pytest.mark.parametrize("phase", [0, 1j])
def test_every_solver_undoes_the_optics_that_it_is_given(method, phase):
    plate, scene = make_plate(17), tool((17, 19))
    down, across = np.indices(plate.shape) / 17
    bare = PlateSensing.settled(plate, plan_positions(plate.shape, 200))
    sensing = bare @ Screen((1.3 - down) * np.exp(phase * 5 * across**2))
    values = sensing.forward(scene) + np.random.default_rng(0).normal(0, 0.02, 200)
    known, unknown = (reconstruct(Measurements(each, values), method).image for each in (sensing, bare))
    assert psnr(known, scene) > 22 > psnr(unknown, scene) + 5


@given(sensings())
def test_taken_and_mixed_readings_keep_their_patterns(sensing):
    chosen = np.random.default_rng(0).integers(sensing.count, size=sensing.count + 2)
    again = sensing.take(chosen)
    assert np.allclose(again.matrix(), sensing.matrix()[chosen])
    labels = again.repeat_labels()
    assert np.all((labels[:, None] == labels) >= (chosen[:, None] == chosen))
    shares = np.random.default_rng(1).random((2, sensing.count))
    assert np.allclose(sensing.mixed(sparse.csr_array(shares)).matrix(), shares @ sensing.matrix())


@given(sensings())
def test_the_kept_covariance_is_that_of_the_readings(sensing):
    spectrum = np.random.default_rng(0).random(sensing.shape)
    cosines = from_cosines(np.eye(sensing.pixels).reshape(-1, *sensing.shape))
    for count in (sensing.count // 2 + 1, sensing.count):
        seen = (part := sensing.take(np.arange(count))).forward(cosines)
        assert np.allclose(part.gram(spectrum), seen.T * spectrum.ravel() @ seen)


@pytest.mark.parametrize("folding", ["diagonal", "helical"])
@pytest.mark.parametrize("between_cells", [0, 0.3])
def test_the_rings_of_a_cyclic_plate_add_up_to_a_white_image(folding, between_cells):
    positions = np.random.default_rng(0).integers(0, 10, (25, 2)) + between_cells
    sensing = PlateSensing.settled(make_plate(11, folding), positions)
    centred = sensing.matrix() - sensing.matrix().mean(axis=1, keepdims=True)
    assert np.allclose(sensing.part_grams()[:RINGS].sum(axis=0), centred @ centred.T)


def test_the_shortcut_for_a_spot_gives_the_same_covariances():
    sensing = SpotSensing.settled((9, 12), np.random.default_rng(0).uniform(0, 8, (30, 2)))
    assert np.allclose(sensing.part_grams(), PatternSensing(sensing.patterns()).part_grams())


def test_a_reading_is_the_sum_under_its_window():
    plate, image = make_plate(5), np.arange(35.0).reshape(5, 7)
    whole, halfway = PlateSensing.settled(plate, [(2, 3), (2, 3.5)]).forward(image)
    assert whole == pytest.approx(np.sum(plate.cells[2:7, 3:10] * image))
    assert halfway == pytest.approx((whole + np.sum(plate.cells[2:7, 4:11] * image)) / 2)


@pytest.mark.parametrize("position", [(5, 0), (0, -1), (np.nan, 0)])
def test_a_position_off_the_plate_is_refused(position):
    with pytest.raises(InputError, match=r"Reading 2 .* outside"):
        PlateSensing.settled(make_plate(5), [(0, 0), position])


@pytest.mark.parametrize(
    ("values", "cause"), [([1, np.nan], "reading 2"), ([[1, 1], [1, np.inf]], "reading 2"), ([1], "2 patterns but 1")]
)
def test_unusable_values_are_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        Measurements(PatternSensing(np.ones((2, 3, 3))), np.array(values))
