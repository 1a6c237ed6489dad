import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from maskraster.recon.arrays import InputError
from maskraster.recon.measurements import Measurements
from maskraster.recon.plates import Plate, make_plate
from maskraster.recon.sensing import PatternSensing, PlateSensing, SpotSensing
from maskraster.recon.sensing.misplacement import MisplacedPlateSensing, Misplacement
from maskraster.recon.spectrum import RINGS, from_cosines


@st.composite
def sensings(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    shape, count = (draw(st.integers(2, 9)), draw(st.integers(2, 9))), draw(st.integers(1, 30))
    positions = rng.random((count, 2)) * np.subtract(shape, 1)
    positions = positions.round() if draw(st.booleans()) else positions
    cells = rng.permuted(np.resize([0, 1], (2 * shape[0] - 1, 2 * shape[1] - 1)))
    choices = (
        PlateSensing.settled(Plate(cells), positions),
        SpotSensing.settled(shape, positions),
        PatternSensing(rng.standard_normal((count, *shape))),
        PatternSensing(rng.random((count, *shape)) < 0.03),
    )
    return choices[draw(st.integers(0, 3))]


@given(sensings())
def test_products_agree_with_the_matrix(sensing):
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
    image, values = rng.standard_normal(plate.shape), rng.standard_normal(20)
    assert np.allclose(sensing.forward(image), sensing.matrix() @ image.ravel())
    assert np.allclose(sensing.adjoint(values).ravel(), values @ sensing.matrix())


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


def test_a_reading_is_the_sum_under_its_window():
    plate, image = make_plate(5), np.arange(35.0).reshape(5, 7)
    whole, halfway = PlateSensing.settled(plate, [(2, 3), (2, 3.5)]).forward(image)
    assert whole == pytest.approx(np.sum(plate.cells[2:7, 3:10] * image))
    assert halfway == pytest.approx((whole + np.sum(plate.cells[2:7, 4:11] * image)) / 2)


@pytest.mark.parametrize("position", [(5, 0), (0, -1), (np.nan, 0)])
def test_a_position_off_the_plate_is_refused(position):
    with pytest.raises(InputError, match=r"Reading 2 .* outside"):
        PlateSensing.settled(make_plate(5), [(0, 0), position])


@pytest.mark.parametrize(("values", "cause"), [([1, np.nan], "reading 2"), ([1], "2 patterns but 1")])
def test_unusable_values_are_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        Measurements(PatternSensing(np.ones((2, 3, 3))), np.array(values))
