"""The reports as a reader uses them, in Chromium and in Firefox."""

import dataclasses
import io
import itertools
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from gpukit.sv.output.summary import Contig, DepthPlot, Profile, Segment
from tests.report.builders import CONFIG, STRUCTURE, event, fold_rows, pileup, quality, summary, write_reports
from tests.report.pages import ROWS, SEARCH, assert_fits_narrow_windows, expect_open, names, sort_by

DELETION = event("DEL", "chr1", 20_000, 2000, genes=["recA", "lexA"], quality=90)
EVENTS = [
    dataclasses.replace(
        DELETION,
        depth_plots=[DepthPlot("chr1", 19_000, 2000, [30.0, 14.0], [41.0, 40.0])],
        pileups=[pileup("chr1", 20_000, 7, 0), pileup("chr1", 22_000, 4, 1)],
    ),
    event("DUP", "chr1", 30_000, 900, quality=700),
    event("BND", "chr1", 45_000, 1, far_contig="chr2", far_position=9000, breakends=[45_000, 9001], quality=5),
    event("INV", "chr2", 1000, 11_000, genes=["ADH1"], inverted_genes=["ADH10", "heat shock 70"], precise=False),
    event("DEL", "chr2", 25_000, 300, filters=["LowSupport"]),
]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    shared = dataclasses.replace(EVENTS[1], genotype="1/1", allele_fraction=1.0)
    old = event("INS", "chr2", 28_000, 0, filters=["InControl"])
    samples = (
        summary("clone1", [*EVENTS, old], control="parent"),
        summary("parent", [shared, dataclasses.replace(old, filters=[])]),
        summary("clone10", [EVENTS[3]]),
    )
    rows = lambda calls: fold_rows(calls, nearby_trnas="tRNA-Gly")  # noqa: E731
    return write_reports(tmp_path_factory.mktemp("run"), *samples, rows=rows, config=CONFIG | {"annotation": "a.gff"})


def test_sorting_is_by_value_with_the_unknown_last(visit, pages):
    page = visit(pages[0])
    assert names(page) == ["DEL_20000", "DUP_30000", "BND_45000", "INV_1000"]
    assert sort_by(page, "Size") == ["DUP_30000", "DEL_20000", "INV_1000", "BND_45000"]
    assert sort_by(page, "Size") == ["INV_1000", "DEL_20000", "DUP_30000", "BND_45000"]
    assert page.locator("th[aria-sort=descending]").inner_text() == "Size"
    assert sort_by(page, "Quality") == ["BND_45000", "DEL_20000", "INV_1000", "DUP_30000"]
    assert sort_by(page, "Position") == ["DEL_20000", "DUP_30000", "BND_45000", "INV_1000"]


SEARCHES = {
    "chr1:20000": ["DEL_20000"],  # the VCF's POS
    "chr1:21,000": ["DEL_20000"],
    "chr1:22001": [],
    "chr1:1-30000": ["DEL_20000", "DUP_30000"],
    " CHR1 : 20.5kb \N{EN DASH} 31 kb ": ["DEL_20000", "DUP_30000"],
    "1:30-31k": ["DUP_30000"],
    "chr1\t30500\t46000": ["DUP_30000", "BND_45000"],
    "30500": ["DUP_30000"],
    "chr2:9001": ["BND_45000", "INV_1000"],
    "chr1:45,000 \N{LEFT RIGHT ARROW} chr2:9,001": ["BND_45000", "INV_1000"],
    "chr2": ["BND_45000", "INV_1000"],
    "RECA": ["DEL_20000"],
    "recA, ADH1": ["DEL_20000", "INV_1000"],
    "heat shock 70": ["INV_1000"],
    "duplication": ["DUP_30000"],
    "gains or deletions": ["DEL_20000", "DUP_30000"],
    "translocation": ["BND_45000"],
    "inversions on chr1": [],
    "chr2 inv": ["INV_1000"],
    "BND_45000_2": ["BND_45000"],
    "DEL_25000": ["DEL_25000"],  # filtered out
    "lowsupport": ["DEL_25000"],
    "doubtful": ["INV_1000"],
    "parent": ["INS_28000"],
    "(": [],
}
ANSWERS = {
    "chr1:22100": "No event is found. The nearest is DEL_20000, 100 bp away.",
    "chr1:60000-70000": "chr1 has only 50,000 bases.",
    "chr1:40000-70000": "chr1 ends at 50,000, so the range does too. Found: BND_45000.",
    "chr1:31000-29000": "The range was reversed, and is read as 29,000\N{EN DASH}31,000. Found: DUP_30000.",
    "chr3:5": "No contig is called “chr3”. The reference has chr1, chr2.",
    "adh": "No event has a gene, kind, sample or ID called “adh”. Similar names: ADH1, ADH10.",
    "chr2:25100": "The other controls hide 1 match. Show all",
}


def test_one_box_finds_places_genes_kinds_and_ids_and_says_what_it_did_not(visit, pages):
    page = visit(pages[0])
    for text, found in SEARCHES.items():
        page.fill(SEARCH, text)
        assert names(page) == found, text
    page.fill(SEARCH, "DEL_25000")
    assert page.input_value("[name=status]") == "all"
    for text, answer in ANSWERS.items():
        page.fill(SEARCH, text)
        assert page.inner_text("#answer").strip() == answer
    page.get_by_text("Show all").click()
    page.press(SEARCH, "Enter")
    expect_open(page, "DEL_25000")
    page.fill(SEARCH, "")
    page.select_option("[name=kind]", "DEL")
    assert names(page) == ["DEL_20000", "DEL_25000"]
    page.fill("[name=size]", "301")
    assert (names(page), page.locator(".junction").count()) == (["DEL_20000"], 1)


def shown(page):
    """What the controls say, the rows, and the open event."""
    return page.evaluate(
        """() => [
          ...["q", "kind"].map((name) => document.querySelector(`[name=${name}]`).value),
          document.querySelector("[aria-sort]")?.textContent ?? "",
          [...document.querySelectorAll("#event-table .screen td.name")].map((cell) => cell.textContent).join(" "),
          document.querySelector("#event h2")?.textContent ?? "",
        ]"""
    )


def move(page, steps):
    page.evaluate("(steps) => new Promise((done) => { onhashchange = () => done(); history.go(steps); })", steps)


@pytest.mark.parametrize("which", [0, -1], ids=["sample", "cohort"])
def test_back_forward_and_reload_retrace_every_step(visit, pages, which):
    page = visit(pages[which])
    steps = [shown(page)]
    for act, name in (
        (lambda: page.locator(SEARCH).press_sequentially("chr1"), None),
        (lambda: sort_by(page, "Size"), None),
        (lambda: page.click(f"{ROWS} a >> nth=0"), "DUP_30000"),
        (lambda: page.click("[name=Next]"), "DEL_20000"),
        (lambda: page.select_option("[name=kind]", "BND"), "DEL_20000"),
        (lambda: page.keyboard.press("Escape"), None),
    ):
        act()
        expect_open(page, name)
        steps.append(shown(page))
    assert steps[-1] == ["chr1", "BND", "Size", "BND_45000", ""]
    expect(page.locator(SEARCH)).to_be_focused()  # since the event's row is hidden
    for by, expected in [*((-1, step) for step in steps[-2::-1]), (4, steps[4])]:
        move(page, by)
        expect_open(page, expected[-1])
        assert shown(page) == expected
    page.reload()
    page.wait_for_selector("body.ready")
    assert shown(page) == steps[4]


def test_a_link_opens_its_own_event_or_says_that_there_is_none(visit, pages):
    page = visit(pages[0], "#event=BND_45000_2")
    expect_open(page, "BND_45000")
    page.evaluate("location.hash = 'event=BND_45000_3&kind=nonsense&page=9&view=7-2&sort=x'")
    expect(page.locator("#event .notice")).to_contain_text("This report has no event “BND_45000_3”.")
    assert len(names(page)) == 4
    assert "NaN" not in page.inner_html("#genome-plot")
    page.evaluate("location.hash = 'event=DEL_25000'")
    expect_open(page, "DEL_25000")
    page.click("nav >> text=The run")
    page.get_by_text("Back to the table").click()
    expect_open(page, None)
    expect(page.locator(SEARCH)).to_be_in_viewport()


def test_a_link_waits_for_details_that_the_browser_has_yet_to_read(visit, tmp_path):
    events = [event("DEL", "chr1", 1000 + 900 * number, 300) for number in range(45)]
    path = write_reports(tmp_path, summary(events=events))[0]
    head, mark, rest = path.read_text("utf-8").partition('<script type="text/plain" class="packed">')
    path.write_text(head + f"<!--{'-' * 5000} -->" * 10_000 + mark + rest, "utf-8")  # as long as a human's
    page = visit(path, "#event=DEL_40600")
    expect_open(page, "DEL_40600")
    expect(page.locator("#event .lead")).to_contain_text("40,601")


def test_a_file_that_is_cut_short_says_so(visit, pages, tmp_path):
    text, path = pages[0].read_text("utf-8"), tmp_path / "report.html"
    path.write_text(text[: text.index('class="packed">') + 200], "utf-8")
    expect(visit(path, "#event=DEL_20000").locator("#event .notice")).to_contain_text("This file is incomplete")


def test_an_event_shows_the_reads_of_the_sample_and_its_control(visit, pages):
    piles = visit(pages[0], "#event=DEL_20000").locator(".pile")
    assert [" ".join(text.split()) for text in piles.locator("figcaption").all_inner_texts()[:2]] == [
        "clone1 mean depth 30\N{MULTIPLICATION SIGN}; 7 split reads, 7 in odd pairs, 0 others",
        "parent (control) mean depth 30\N{MULTIPLICATION SIGN}; no split read and no odd pair",
    ]
    assert [pile.locator(".read").count() for pile in piles.all()] == [14, 0, 8, 2]
    boxes = "(marks) => marks.map((mark) => mark.getBBox()).map(({ x, y, width }) => [x, y, width])"
    ((line, *_),) = piles.first.locator(".breaks").evaluate_all(boxes)
    assert [x for x, *_ in piles.first.locator(".clip").evaluate_all(boxes)] == pytest.approx([line] * 7, abs=0.1)
    reads = sorted(piles.first.locator(".read").evaluate_all(boxes), key=lambda box: (box[1], box[0]))
    assert all(one[1] != other[1] or one[0] + one[2] < other[0] for one, other in itertools.pairwise(reads))
    (spelled,) = EVENTS[0].pileups[0].piles[0].spelled
    assert sorted(piles.first.locator("code div").all_text_contents()) == sorted([spelled.reference, *spelled.reads])
    assert piles.first.locator("code b").count() == sum(len(read[30:].strip()) for read in spelled.reads)


def test_an_event_shows_all_its_evidence(visit, pages):
    page = visit(pages[0], "#event=DEL_25000")
    expect(page.locator("#event .notice")).to_have_text("Filtered out as LowSupport. Too few fragments")
    page.click(".leading a >> nth=0")
    expect_open(page, "DEL_20000")
    panel, (point, _) = page.locator("#event"), DELETION.breakpoints
    assert panel.locator("figure:has(.area) figcaption").all_inner_texts() == ["clone1", "parent (control)"]
    rows = panel.locator(".alignment code").all_text_contents()
    assert rows[1:4] == ["|" * 30 + " " * 30, point.variant[120:180], " " * 30 + "|" * 30]
    assert panel.locator(".primer span").all_inner_texts() == [point.variant[:150], point.variant[150:]]
    assert "recA, lexA" in panel.inner_text()
    assert "chr1:20,000: tRNA-Gly" in panel.inner_text()

    def drawn(allele, selector):
        return "".join(panel.locator(".lens").nth(allele).locator(selector).all_text_contents()).replace("U", "T")

    assert (drawn(0, "g"), drawn(1, "g")) == (point.reference, point.variant)
    assert drawn(1, ".new") == point.variant[150:]
    assert panel.locator(".rungs >> nth=0").get_attribute("d").count("M") == STRUCTURE.count("(")
    panel.locator("select").select_option(label="Junction 1 at chr1:22,001, reverse strand")
    assert drawn(1, ".new") == point.variant[:150].translate(str.maketrans("ACGT", "TGCA"))[::-1]

    assert panel.locator(".lens g text").first.bounding_box()["height"] >= 10

    page.evaluate("() => { navigator.clipboard.writeText = async (text) => { window.copied = text; }; }")
    panel.get_by_text("Copy as FASTA").click()
    expect(panel.get_by_role("status")).to_have_text("Copied.")
    assert page.evaluate("copied") == f">DEL_20000_junction1 break after base 150\n{point.variant}\n"


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_bases_are_filled_by_their_probability_to_pair(visit, tmp_path):
    rows = lambda calls: fold_rows(calls, pairing=",".join(f"0.{base % 10}0" for base in range(300)))  # noqa: E731
    page = visit(write_reports(tmp_path, summary("clone", [DELETION]), rows=rows)[0])
    page.click(f"{ROWS} td.place")
    expect(page.locator("#event .pairing").first).to_contain_text("Probability that a base is paired")
    fills = (
        page.locator("#event .whole >> nth=0")
        .locator("g circle")
        .evaluate_all("all => all.map((each) => getComputedStyle(each).fill)")
    )
    lightness = [sum(map(int, re.findall(r"\d+", fill))) for fill in fills]
    assert lightness == sorted(set(lightness), reverse=True) * 30


def test_the_keyboard_reaches_an_event_and_returns(visit, pages):
    page = visit(pages[0])
    page.focus("#event-table th:last-child button")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect_open(page, "DUP_30000")
    expect(page.locator("#event")).to_be_focused()
    page.get_by_role("button", name="Next", exact=True).press("Enter")
    expect_open(page, "BND_45000")
    expect(page.locator("[name=Next]")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator(":focus")).to_have_text("BND_45000")


def test_the_plot_zooms_and_opens_events(visit, pages):
    page = visit(pages[0])
    page.locator("#genome-plot").scroll_into_view_if_needed()
    box = page.locator("#genome-plot svg").bounding_box()
    for (start, end), contigs in (((0.005, 0.03), ["chr1", "chr2"]), ((0.70, 0.75), ["chr2"])):  # the margin first
        page.mouse.move(box["x"] + start * box["width"], box["y"] + 150)
        page.mouse.down()
        page.mouse.move(box["x"] + end * box["width"], box["y"] + 150)
        page.mouse.up()
        assert page.locator("#genome-plot .contig title").all_text_contents() == contigs
    page.fill(SEARCH, "chr1:29,000-32,000")
    assert page.locator(".junction").count() == 1
    arc = page.locator(".junction path >> nth=1").bounding_box()
    page.mouse.click(arc["x"] + arc["width"] / 2, arc["y"] + 2)
    expect_open(page, "DUP_30000")


def test_the_cohort_has_events_by_sample_and_links_to_them(visit, pages):
    page = visit(pages[-1])
    assert page.locator(f"{ROWS}:last-child td.call").all_inner_texts() == ["0/1 =", "0/1", "0/0"]
    assert sort_by(page, "parent")[-1] == "DUP_30000"
    for text, count in (("clone1", 5), ("clone10", 1), ("clone1 insertion", 1), ("parent duplication", 1)):
        page.fill(SEARCH, text)
        assert len(names(page)) == count
    page.locator(ROWS).get_by_role("link", name="DUP_30000").click()
    expect(page.locator("#event .note")).to_have_text("Not in clone10.")
    page.locator("#event li", has_text="parent").get_by_text("See its reads").click()
    expect(page.locator("h1")).to_have_text("parent")
    expect_open(page, "DUP_30000")
    page.evaluate("void setTimeout(() => history.back())")  # later, since it ends the page that evaluates it
    expect(page.locator(SEARCH)).to_have_value("parent duplication")
    assert names(page) == ["DUP_30000"]


def test_nothing_is_cut_off_or_shrunk_in_a_narrow_window(visit, pages):
    for path in (pages[0], pages[-1]):
        assert_fits_narrow_windows(page := visit(path, "#event=DEL_20000"))
    expect(page.locator("td.call").first).to_be_visible()


def test_print_has_every_sample_and_headings_on_every_sheet(visit, tmp_path):
    events = [event("DEL", "chr1", 1000 + 300 * number, 99) for number in range(90)]
    samples = [summary(f"clone{number:02}", events[: 90 if number == 1 else 1]) for number in range(1, 32)]
    page = visit(write_reports(tmp_path, *samples, rows=lambda _: [])[-1])
    sheets = ["".join(sheet.extract_text().split()) for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages]
    with_rows = [sheet for sheet in sheets if "DEL_" in sheet]
    assert len(with_rows) > 3
    assert all("Event" in sheet for sheet in with_rows)
    assert "".join(with_rows).count(events[-1].name) == 3
    headings = [set(re.findall(r"clone\d\d", sheet)) for sheet in with_rows if "0/0" in sheet]
    assert all(headings)
    assert set().union(*headings) == {calls.sample for calls in samples}


def test_names_stay_text(visit, tmp_path):
    sample, control = "<img src=x onerror=alert(1)> #1 & 50%?", "\"'><b>é"
    gene = "</script><!--<script>alert(1)</script>{{ 7*7 }}"
    first, second = "HLA-A*01:01:01:01", "chr22:100-200"
    joined = event(
        "BND",
        first,
        900,
        1,
        name="BND_a%3Bb+c/d&*",
        far_contig=second,
        far_position=500,
        breakends=[900, 501],
        genes=[gene],
    )
    calls = summary(sample, [event("DEL", first, 300, 99), joined], {first: 5000, second: 9000}, control=control)
    rows = lambda calls: fold_rows(calls, trnas=gene, nearby_trnas=gene)  # noqa: E731
    own, cohort = write_reports(tmp_path, calls, rows=rows, config={"reference": gene})
    page = visit(cohort)
    assert page.locator("#samples b").inner_text() == sample
    assert page.locator("td.genes").all_inner_texts() == ["", gene]
    for text in (sample, gene, joined.name, f"{first}:900"):
        page.fill(SEARCH, text)
        assert joined.name in names(page)
    page.fill(SEARCH, f"{gene}?")
    assert page.locator("img, b b").count() == 0
    page.fill(SEARCH, "")
    page.click("td.call a >> nth=1")
    expect_open(page, joined.name)
    assert page.url.startswith(own.parent.parent.as_uri())
    assert page.title() == f"{sample} · gpukit report"
    assert page.locator("header b").inner_text() == control
    assert page.locator("#event .muted b").inner_text() == f"{first}:900 ↔ {second}:501"
    assert page.locator("#event .facts i").inner_text() == page.locator("#settings dd").inner_text() == gene
    assert [page.locator(tags).count() for tags in ("img", "script:not(.packed)", "script.packed")] == [0, 3, 1]
    page.fill(SEARCH, second)
    assert page.locator("#genome-plot .contig title").all_text_contents() == [second]


def test_a_sample_without_reads_draws_no_nan(visit, tmp_path):
    none, no_floats = np.zeros(0, np.int64), np.zeros(0)
    empty = quality(reads=0, mapped_share=0.0, depth=0.0, paired=False, gc_percent=none, gc_depth=no_floats)
    calls = dataclasses.replace(
        summary(quality=empty, profile=Profile(200, none, none, no_floats)),
        contigs=[Contig("chr1", 50_000, False, 2, 0.0, 0.0)],
        segments=[Segment("chr1", 0, 50_000, 0.0, "normal")],
    )
    for path in write_reports(tmp_path, calls):
        text = visit(path).inner_html("main")
        assert "The sample has no reads." in text
        assert not re.search(r"\b(nan|inf|infinity|undefined|null)\b", text, re.IGNORECASE)


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_5000_events_on_20000_contigs_stay_light(visit, tmp_path):
    contigs = {f"scaffold_{number}": 20_000 for number in range(20_000)}
    events = [event("DEL", f"scaffold_{4 * number}", 200 + number, 100 + number) for number in range(5000)]
    own, cohort = write_reports(tmp_path, summary("big", events, contigs))
    assert own.stat().st_size < 15e6
    for path in (cohort, own):
        page = visit(path)
        assert page.locator("*").count() < 4000
        sort_by(page, "Size")
        assert sort_by(page, "Size")[0] == "DEL_5199"
    page.click(f"{ROWS} td.place >> nth=0")
    expect(page.locator(".primer")).to_have_text(events[-1].breakpoints[0].variant)
    page.locator("#event-table").get_by_text("Next page").click()
    assert page.locator("#event-table [role=status]").inner_text() == "16\N{EN DASH}30 of 5,000 events"
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.locator("#event-table .paper tbody tr").count() == 500
    expect(page.locator("#event-filter")).to_be_hidden()
