import json
from dataclasses import replace

import numpy as np
import pytest
from files.made_up import IMAGE, a_picture, a_scan
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from maskraster.app.datasets.dataset import Dataset
from maskraster.app.export.formats import save_picture
from maskraster.app.export.provenance import as_fields, as_text, picture_facts, scan_facts
from maskraster.app.export.report import save_report
from maskraster.app.export.typesetting import wrapped
from maskraster.app.pipeline import picture_of
from maskraster.config.errors import UserError
from maskraster.recon.reconstruction import Finding


@pytest.fixture
def page_of(tmp_path, monkeypatch):
    """Saves a report, and returns the figure that was saved."""
    pages, save = [], Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda page, *args, **options: pages.append(page) or save(page, *args, **options)
    )

    def page_of(picture, name="report.pdf"):
        save_report(picture, tmp_path / name)
        return pages[-1]

    return page_of


def images_of(page):
    return {axes.get_title("left").partition("\n")[0]: axes.images[0] for axes in page.axes if axes.images}


def test_the_method_is_stated():
    finding = Finding("lag", "The readings lag.")
    text = as_text(picture_facts(a_picture(method="learned", weights_version="7f3a", findings=(finding,))))
    for stated in (
        "Data: Simulated data",
        "Readings: 58, or 40.6 % of the pixel count; 2 more flagged and left out (1 overload, 1 not a number)",
        "Dwell: 300 ms from one reading to the next",
        "time constant 30 ms",
        "SR830, s/n 123",
        "a cyclic S-matrix",
        "Solver: learned, weights 7f3a",
        "Drift of 20 nV",
        "Rejected: 1 of the readings, as spikes: no. 4",
        "40 nV rms a pixel, PSNR 28.0 dB; it rests on repeats",
        "Findings: The readings lag.",
    ):
        assert stated in text
    assert "rests on the model alone" in as_text(picture_facts(a_picture(noise_measured=False)))


def test_the_fields_are_strict_json():
    fields = json.loads(json.dumps(as_fields(picture_facts(a_picture(snr_db=np.inf))), allow_nan=False))
    assert (fields["readings"], fields["readings_flagged"], fields["simulated"], fields["snr_db"]) == (
        60,
        2,
        True,
        None,
    )


def test_a_scan_without_readings_can_be_described():
    assert "Readings: 0," in as_text(scan_facts(replace(a_scan(count=0), instruments={})))


@pytest.mark.parametrize(
    ("method", "titles"),
    [
        ("learned", ["Result: learned", "For comparison: bayes", "Result minus bayes"]),
        ("bayes", ["Result: bayes", "For comparison: learned", "Result minus learned"]),
        ("tv", ["Result: tv", "For comparison: learned", "For comparison: bayes"]),
    ],
)
def test_the_bayes_image_stands_beside_a_learned_one_on_one_page(page_of, tmp_path, method, titles):
    dataset = Dataset.of_scan(a_scan(count=100))
    images = images_of(page_of(picture_of(dataset, method)))
    assert list(images) == [*titles, "Uncertainty of the result"]
    result, beside = (images[title] for title in titles[:2])
    assert result.get_clim() == beside.get_clim()
    assert not np.array_equal(result.get_array(), beside.get_array())
    assert np.corrcoef(beside.get_array().ravel(), IMAGE.ravel())[0, 1] > 0.8
    assert b"/Count 1 " in (tmp_path / "report.pdf").read_bytes()


def test_a_finding_stands_beside_the_image(page_of, tmp_path):
    picture = a_picture(findings=(Finding("no-signal", "Noise only. Check the source."),))
    page = page_of(picture)
    assert np.array_equal(images_of(page)["Result: bayes"].get_array().shape, IMAGE.shape)
    assert any("Noise only." in text.get_text() for text in page.texts)
    save_picture(picture, tmp_path / "image.svg")
    assert "Noise only." in (tmp_path / "image.svg").read_text("utf-8")


def test_the_report_names_each_term_of_the_error_budget(page_of):
    picture = a_picture(error_shares={"noise": 0.25, "unread": 0.5625, "drift": 0.0625, "placement": 0.125})
    text = " ".join(" ".join(text.get_text() for text in page_of(picture).texts).lower().split())
    for term in ("noise: 20 nv", "not read: 30 nv", "drift that cannot be separated: 10 nv", "placement: 14"):
        assert term in text


def test_text_of_any_length_stays_on_the_page(page_of, tmp_path):
    scan = a_scan(sample="Größe $\\é$ " + "W" * 300, notes="Čerenkov 試料\n" + "A long note. " * 2000)
    page = page_of(a_picture(15 + IMAGE * 1e-9, Dataset.of_scan(scan), std=None), "report.png")
    texts = [text.get_text() for text in page.texts]
    assert {"Simulated data", "Čerenkov 試料", "Findings"} <= set(texts)
    assert texts[-1].endswith("…")
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")
    for text in page.texts:
        if text.get_text().isascii():
            box = text.get_window_extent().transformed(page.transFigure.inverted())
            assert 0.03 < box.x0 <= box.x1 < 0.97
            assert 0.03 < box.y0 <= box.y1 < 0.97


@given(st.text("ab W\n", max_size=200))
def test_wrapping_loses_no_character(text):
    assert "".join("".join(wrapped(text, 60, 8, max_lines=200)).split()) == "".join(text.split())


def test_a_report_is_a_pdf_or_a_png(tmp_path):
    with pytest.raises(UserError, match=r"\.pdf or \.png"):
        save_report(a_picture(), tmp_path / "report.docx")
