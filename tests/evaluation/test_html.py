import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from selectolax.lexbor import LexborHTMLParser

from retrieval.errors import InvalidInput
from retrieval.evaluation.charts import curves, scatter
from retrieval.evaluation.html import render, summary
from retrieval.evaluation.judged_report import judged_report
from retrieval.evaluation.topic_report import Material, topic_report

NAME = '</title><img src="x"> & {{ 1 }}'
LABELS = ["<script>x</script>", r"$\frac{$", "图书馆", "a'b\""]


@pytest.fixture
def topical(oracle, train_texts, documents):
    test = [document | {"labels": [LABELS[row % 4]]} for row, document in enumerate(documents[:40])]
    return json.loads(
        json.dumps(topic_report(NAME, {3: oracle}, lambda _: Material(train_texts), test, {3: 0}, "test"))
    )


@pytest.fixture(params=[["hybrid", "keyword", "lsa"], ["keyword"]])
def judged(request):
    def search(text, mode):
        return [] if mode == "keyword" else [("a", 1.0)]

    model = {"version": 2, "preset": "paper", "sample": 1200, "seed": 0}
    return judged_report(NAME, search, request.param, {"q": "x"}, {"q": {"a": 1}, "<b>": {"a": 1}}, 0, model)


def checked_page(report):
    source = render(report)
    page = LexborHTMLParser(source)
    assert page.css_first("h1").text() == NAME
    assert page.css_first(".verdict").text() == report["verdict"]
    assert not page.css("script, img, b, [src], [href]:not([href^='data:'])")
    assert "url(" not in source
    lines = page.css("polyline")
    assert len({line.attributes["class"] for line in lines}) == len(report["systems"])
    assert all("n" not in line.attributes["points"] for line in lines), "nan or inf"
    cells = [[cell.text() for cell in row.css("th, td")] for row in page.css_first("table").css("tr")]
    _, columns, rows = summary(report)
    assert [row[: len(columns)] for row in cells] == [columns, *rows]
    return page


def test_a_topic_report_shows_labels_as_text_beside_two_maps(topical):
    page = checked_page(topical)
    assert sorted(label.text() for label in page.css(".labels li")) == sorted(LABELS)
    assert [len(picture.css("circle")) for picture in page.css(".maps svg")] == [40, 40]
    for text in page.text(), summary(topical)[0]:
        assert "Model 3: default preset, trained on 150 documents, seed 7." in text
        assert "saw none of the 40 test documents" in text


def test_a_judged_report_names_its_model(judged):
    assert "Model 2: paper preset, trained on 1,200 documents, seed 0." in checked_page(judged).text()


def test_threads_render_the_same_page(topical):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(render, [topical] * 8)) == {render(topical)}


def test_an_unknown_kind_is_refused():
    with pytest.raises(InvalidInput, match="'other'"):
        render({"kind": "other"})


@pytest.mark.parametrize(("log_recall", "middle"), [(True, "50.00"), (False, "10.00")])
def test_curves_pass_through_their_ticks(log_recall, middle):
    plot = curves([{"curve": {"recall": [0.01, 0.1, 1], "precision": [0.8, 0.4, 0]}}], log_recall)
    assert plot.lines[0].split()[1:] == [f"{middle},50.00", "100.00,100.00"]
    assert (50, "0.4") in plot.precision_ticks
    assert plot.recall_ticks[-1] == (100, "1")


def test_identical_points_sit_in_the_middle():
    assert scatter([[3, 3]] * 2, [0, None]) == [(50, 50, None), (50, 50, 0)]
