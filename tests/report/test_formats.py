"""What each format shows, and that a name is only ever text."""

import csv
import io
import re
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from sertool.errors import UsageError
from sertool.steps.report import FORMATS
from tests.report.made_up import extras, run_rows, sweep_rows

HOSTILE = "=1+1 <script>x</script> [bold]b[/] $\\frac$ *e* _u_ `c` a|b [l](u) &amp; 5% #{} \x1b[2J\n怒 غ"
SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\n")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.addresses = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def picture_texts(self):
        images = [b64decode(address.partition(",")[2]) for address in self.addresses if address.startswith("data:")]
        return [" ".join(" ".join(ElementTree.fromstring(image).itertext()).split()) for image in images]


def hostile_rows():
    rows = run_rows(HOSTILE, method=HOSTILE, classes=(HOSTILE, "fear"), clips=12, left_out=1)
    return [row | {"speaker": HOSTILE, "gender": HOSTILE} for row in rows]


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_carries_the_figure_and_the_warnings(render, record, format):
    rows = run_rows(used_target_audio=True, include_seen=True, left_out=4321, scenario="SC1", reduced=["savee"])
    rows[0]["synthetic"] = True
    text = render(rows, format)
    uar = record(rows)["uar"]
    assert (str(uar) if format in ("json", "csv") else f"{uar:.1f}") in text
    assert "erm [seen] [synthetic] [target audio]" in re.sub(r"[{}\\]", "", text)
    assert "savee" in text and re.search("4,?321", text) and "27.51" in text


@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
def test_runs_that_used_target_audio_stand_apart(render, format):
    rows = run_rows(method="bda", used_target_audio=True) + run_rows(method="rsc")
    assert re.search("No target audio.*?rsc.*?With target audio.*?bda", render(rows, format), re.DOTALL)


def test_published_figures_say_what_they_are(render):
    text = " ".join(render(run_rows(scenario="SC2", reduced=["savee"])).split())
    assert "accuracy, not UAR" in text and "Not like for like in SC2" in text
    assert "mldg pre-trained 62.87" in text


def test_the_metric_chooses_the_table(render, record):
    rows = run_rows() + run_rows(method="rsc")
    first_table = render(rows, metric="f1").split("Difference")[0]
    assert first_table.startswith("Macro F1") and f"{record(rows)['results'][1]['f1']:.1f}" in first_table


def test_the_terminal_table_fits_80_columns_without_cutting_a_figure(render, record):
    corpora = {f"corpus-with-a-very-long-name-{number}": 5 for number in range(7)}
    rows = list(sweep_rows(("erm", "a-method-with-a-name-that-needs-two-lines"), corpora, seeds=2, clips=25))
    text = render(rows, details=True)
    assert text.isascii() and max(map(len, text.splitlines())) <= 80
    for result in record(rows)["results"]:
        assert f"{result['uar']:.1f}+-{result['uar_deviation']:.1f}" in text
    assert text.count("Confusion") == 14 and "Confusion" not in render(rows)


def test_csv_has_a_line_for_each_result_and_mean(render, record):
    rows = list(sweep_rows(("erm", "rsc"), {"emodb": 6, "tess": 2}, seeds=2))
    lines, found = list(csv.DictReader(io.StringIO(render(rows, "csv")))), record(rows)
    assert [line["scenario"] for line in lines] == ["emodb", "tess", "emodb", "tess", "mean", "mean"]
    assert [float(line["uar"]) for line in lines] == [one["uar"] for one in found["results"] + found["means"]]
    assert float(lines[2]["difference_uar_low"]) == found["results"][2]["difference"]["uar_interval"][0]


def test_latex_tables_fit_a_page_and_do_not_pile_up(render):
    text = render(sweep_rows(corpora=dict.fromkeys("abcdefghij", 2), seeds=1, clips=10), "latex", details=True)
    assert max(table.count("\\\\\n") for table in text.split(r"\begin{table}")) < 40
    assert max(part.count(r"\begin{table}") for part in text.split(r"\clearpage")) <= 18


def test_names_stay_text_in_the_terminal(render):
    text = render(hostile_rows())
    assert "\x1b" not in text and "[bold]b[/]" in text and "\\x1b[2J" in text


def test_names_stay_text_in_csv(render):
    (line,) = csv.DictReader(io.StringIO(render(hostile_rows(), "csv")))
    assert line["scenario"] == "'" + SHOWN
    assert not any(cell.startswith(("=", "+", "@")) for cell in (*line, *line.values()))


def test_names_stay_text_in_markdown(render):
    page = Page(MarkdownIt("commonmark").enable("table").render(render(hostile_rows(), "markdown")))
    assert page.tags <= {"h2", "p", "ul", "li", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert f"{SHOWN}/{SHOWN}" in page.texts


def test_names_stay_text_in_latex(render):
    text = render(hostile_rows(), "latex")
    assert r"\$\textbackslash{}frac\$ {*}e{*} \_u\_" in text and r"\&amp; 5\% \#\{\}" in text
    assert "\\frac" not in text and "\x1b" not in text and "<" not in text


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_the_page_and_its_pictures(render, tmp_path):
    rows = hostile_rows()
    rows[0] |= extras([HOSTILE, "_other"], clips=10)
    page = Page(render(rows, "html", figures=tmp_path / "figures", figure_format="png"))
    assert "script" not in page.tags and f"{SHOWN}/{SHOWN}" in page.texts
    assert all("$\\frac$" in text and "<script>" in text for text in page.picture_texts)
    assert any("_other" in text for text in page.picture_texts)
    assert sorted(file.name.split("-")[0] for file in (tmp_path / "figures").iterdir()) == [
        "bars",
        "confusion",
        "curves",
        "tsne",
    ]


def test_the_page_holds_every_kind_of_picture_and_needs_no_other_file(render):
    rows = []
    for method, settings in (("erm", {}), ("utcl", {}), ("utcl", {"gamma": 0})):
        for source, target in (("emodb", "emovo"), ("emovo", "emodb")):
            run = run_rows(target, method=method, settings=settings, sources=[source], scenario=f"{source}>{target}")
            run[-1] |= extras([source, target], clips=10, subspace=method == "utcl")
            rows += run
    html = render(rows, "html")
    page = Page(html)
    assert all(address.startswith(("#", "data:")) for address in page.addresses)
    wanted = {"default settings": 1, "trained on": 3, "validation UAR": 1, "objective": 2, "by emotion": 4}
    assert {words: sum(words in text for text in page.picture_texts) for words in wanted} == wanted
    assert "4 of 6 maps" in html


@pytest.mark.filterwarnings("error")
def test_a_map_of_one_dimension_or_one_point_is_drawn(render):
    rows = run_rows()
    rows[0]["map"] = {"corpus": ["a"] * 6, "emotion": [None] * 6, "before": [[1]] * 6, "after": [[0], [1]] * 3}
    assert "unlabelled" in Page(render(rows, "html")).picture_texts[0]


@pytest.mark.parametrize(("format", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_figures_are_saved(render, tmp_path, format, start):
    render(run_rows(), figures=tmp_path / "figures", figure_format=format)
    assert (tmp_path / "figures" / f"confusion-erm-on-ravdess.{format}").read_bytes().startswith(start)


def test_each_latex_table_has_a_label_of_its_own(render):
    text = render(hostile_rows() + run_rows("怒") + run_rows("غ"), "latex")
    labels = re.findall(r"\\label\{(tab:[a-z0-9_-]+)\}", text)
    assert labels[0] == "tab:uar-by-target" and len(set(labels)) == text.count(r"\begin{table}")


def test_table_option_prints_one_table(render):
    rows = list(sweep_rows(("erm", "rsc"), {"emodb": 6, "tess": 2}, seeds=1, clips=20))
    for name in ("UAR (%) leaving one corpus out", "tab:uar-leaving-one-corpus-out", "uar-leav", "leaving"):
        text = render(rows, "latex", table=name)
        assert re.findall(r"\\label\{(.*)\}", text) == ["tab:uar-leaving-one-corpus-out"] and "itemize" not in text
    assert re.findall("## .*", render(rows, "markdown", table="confusion rsc on tess")) == ["## Confusion: rsc on tess"]
    for format, name, cause in (
        ("table", "confusion", "ambiguous; choose from: confusion-erm-on-emodb"),
        ("table", "nothing", "no such table; choose from: uar-leaving-one-corpus-out"),
        ("json", "leaving", "needs --format"),
    ):
        with pytest.raises(UsageError, match=cause):
            render(rows, format, table=name)


def test_latex_captions_name_the_features_and_backbone(render):
    rows = run_rows(features="log_mel", backbone="resnet18") + run_rows(
        method="rsc", features="log_mel", backbone="resnet18"
    )
    captions = re.findall(r"\\caption.*", render(rows, "latex"))
    assert len(captions) > 5 and all(text.endswith(r"Features: log\_mel. Backbone: resnet18.}") for text in captions)
    mixed = render(rows + run_rows(method="svm"), "latex", table="uar-by-target")
    assert r"; stats (svm stats). Backbone: resnet18 (erm log\_mel, rsc log\_mel).}" in mixed
    confusion = render(rows + run_rows(method="svm"), "latex", table="confusion-svm")
    assert "Features: stats.}" in confusion
