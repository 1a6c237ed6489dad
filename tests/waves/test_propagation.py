import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maskraster.recon import InputError, PlateSensing, Propagation, check_operator, make_plate
from maskraster.recon.sensing import QuadratureSensing


@pytest.mark.parametrize(("wavelength", "gap"), [(1.0, 25.0), (0.4, 10.0), (2.5, 4.0)])
def test_a_beam_spreads_as_the_rayleigh_sommerfeld_integral_says(wavelength, gap):
    down, across = (np.indices((100, 108)) + 0.5) / 4
    field = np.exp(-((down - 11) ** 2 + (across - 15) ** 2) / 12 + 0.3j * across)
    pixels = field.reshape(25, 4, 27, 4).mean(axis=(1, 3))
    found = Propagation((25, 27), 1.0, wavelength, gap).forward(pixels)
    for row, col in ((11, 15), (7, 19), (14, 12)):
        cell = np.s_[4 * row : 4 * row + 4, 4 * col : 4 * col + 4, None, None]
        distance = np.sqrt((down[cell] - down) ** 2 + (across[cell] - across) ** 2 + gap**2)
        k = 2 * np.pi / wavelength
        kernel = gap / (2 * np.pi * distance**2) * (1 / distance - 1j * k) * np.exp(1j * k * (distance - gap))
        assert found[row, col] == pytest.approx(np.sum(kernel * field) / 16**2, abs=0.01)


def test_no_gap_changes_nothing_and_neither_does_any_gap_a_wide_even_beam():
    image = np.random.default_rng(0).random((9, 11))
    assert np.allclose(Propagation((9, 11), 1.2, 3.0, 0).forward(image), image)
    assert np.allclose(Propagation((9, 11), 1.2, 1.0, 20, aperture=False).forward(np.ones((9, 11))), 1, atol=0.02)


@settings(max_examples=12)
@given(st.floats(0.1, 5), st.floats(0, 80), st.booleans(), st.sampled_from([(1,), (0.6 + 0.8j,), (1j, -0.3)]))
def test_the_real_model_of_complex_readings_agrees_with_its_matrix(wavelength, gap, aperture, axes):
    rng, plate = np.random.default_rng(0), make_plate(5)
    scan, optics = (
        PlateSensing.settled(plate, 4 * rng.random((12, 2))),
        Propagation((5, 7), 1, wavelength, gap, aperture),
    )
    check_operator(optics, plate.shape)
    sensing = QuadratureSensing(scan, optics, axes).take(rng.integers(24, size=15))
    check_operator(sensing, sensing.shape)
    image = rng.standard_normal(sensing.shape)
    assert np.allclose(sensing.matrix() @ image.ravel(), sensing.forward(image), atol=1e-4)
    sample = sensing.sample(image) + 3j * axes[0] * (len(axes) == 1)
    assert np.allclose(sensing.real_readings((scan @ optics).forward(sample)), sensing.forward(image))


@pytest.mark.parametrize("lengths", [(0, 1, 1), (1, -1, 1), (1, 1, -1), (1, 1, np.nan), (1, np.inf, 1)])
def test_lengths_that_are_none_are_refused(lengths):
    with pytest.raises(InputError, match="positive length"):
        Propagation((5, 7), *lengths)
