"""Files as other programs write them."""

import h5py
import numpy as np

DELAYS_PS = 0.05 * np.arange(400)


def pulse(at_ps=4.0, delays_ps=DELAYS_PS):
    late = (delays_ps - at_ps) / 0.2
    return -late * np.exp(0.5 - late**2 / 2)


def slab(thickness_um, index, absorption=0.0, behind=None, angle_deg=0.0, p=False, delays_ps=DELAYS_PS):
    """`pulse` through a slab in air, or with the index `behind` it, back from it. `absorption` is per cm and THz.

    By the characteristic matrix, which sums every echo and shares nothing with the product's series.
    """
    thz, sine = np.fft.rfftfreq(8 * len(delays_ps), delays_ps[1] - delays_ps[0]), np.sin(np.radians(angle_deg))
    inside = index - 1j * absorption * 0.0299792458 / (4 * np.pi)
    air, own, back = (
        n**2 / np.sqrt(n**2 - sine**2) if p else np.sqrt(n**2 - sine**2) for n in (1, inside, behind or 1)
    )
    turn = 2 * np.pi * thz * thickness_um / 299.792458
    phase = turn * np.sqrt(inside**2 - sine**2)
    electric, magnetic = (
        np.cos(phase) + 1j * np.sin(phase) * back / own,
        1j * np.sin(phase) * own + np.cos(phase) * back,
    )
    if behind:
        ratio = (magnetic - air * electric) / (air * electric + magnetic)
    else:
        ratio = 2 * air / (air * electric + magnetic) * np.exp(1j * turn * np.sqrt(1 - sine**2))
    return np.fft.irfft(np.fft.rfft(pulse(delays_ps=delays_ps), 8 * len(delays_ps)) * ratio)[: len(delays_ps)]


def save_thz(path, **groups):
    """Each group is (datasets, metadata, attributes), by name."""
    with h5py.File(path, "w") as file:
        for name, (datasets, metadata, attributes) in groups.items():
            group = file.create_group(name)
            group.update({f"ds{number}": array for number, array in enumerate(datasets.values(), 1)})
            group.attrs.update({f"md{number}": value for number, value in enumerate(metadata.values(), 1)})
            group.attrs.update({"dsDescription": ",".join(datasets), "mdDescription": ",".join(metadata)} | attributes)
    return path


def trace(field, delays_ps=DELAYS_PS):
    return np.column_stack([delays_ps, field])


def save_pair(path, field, mode="Transmission", noise=1e-4, delays_ps=DELAYS_PS, **metadata):
    fields = np.random.default_rng(0).normal([field, pulse(delays_ps=delays_ps)], noise)
    datasets = {"Sample": trace(fields[0], delays_ps), "Reference": trace(fields[1], delays_ps)}
    return save_thz(path, one=(datasets, metadata, {"mode": f"THz-TDS/{mode}"}))
