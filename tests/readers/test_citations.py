import json

import pytest

from indexer.export import ris
from tests.samples import shared

TITLE, ABSTRACT = "Eelgrass near Müller Bay", "Shoots grew by 5% & stayed."
CITED = {
    "authors": ["Ode, A", "Lund, B"],
    "year": 2020,
    "journal": "Coasts",
    "doi": "10.5555/x0",
    "keywords": ["sea", "mud"],
}
EXPORTS = {
    "ris": f"""Provider: A database

1.
TY  - JOUR
TI  - {TITLE}
AU  - Ode, A
AU  - Lund, B
PY  - 2020///
T2  - Coasts
DO  - https://doi.org/10.5555/x0
KW  - sea
mud
AB  - Shoots grew by 5%
& stayed.
TY  - JOUR
T1  - Otters
ER  -""",
    "nbib": f"""
PMID- 1
DP  - 2020 Feb
TI  - {TITLE}
LID - 10.5555/x0 [doi]
AB  - Shoots grew by 5%
      & stayed.
FAU - Ode, A
FAU - Lund, B
JT  - Coasts
OT  - sea
MH  - mud

PMID- 2
TI  - Otters
""",
    "bibtex": r"""% Encoding: UTF-8
@string{c = "Coasts"}
@Article{ode, title = {Eelgrass near {M{\"u}ller} Bay}, author = {Ode, A and
  Lund, B}, year = 2020, journal = c, doi = {10.5555/x0}, keywords = {sea, mud},
  abstract = {Shoots grew by 5% \& stayed.}}
@book{ode, title = "Otters"}
""",
    "endnote": f"""<?xml version="1.0" encoding="UTF-8"?><xml><records><record><contributors><authors>
<author><style>Ode, A</style></author><author>Lund, B</author></authors></contributors><titles><title>
<style>Eelgrass near </style><style face="italic">Müller Bay</style></title><secondary-title>Coasts</secondary-title>
</titles><keywords><keyword>sea</keyword><keyword>mud</keyword></keywords><dates><year>2020</year></dates>
<abstract>{ABSTRACT.replace("&", "&amp;")}</abstract><electronic-resource-num>10.5555/x0</electronic-resource-num>
</record><record><titles><title>Otters</title></titles></record></records></xml>""",
    "wos tagged": f"FN Clarivate\nVR 1.0\nPT J\nAU Ode, A\n   Lund, B\nTI {TITLE}\nSO Coasts\nDE sea; mud\n"
    f"AB {ABSTRACT}\nPY 2020\nDI 10.5555/x0\nER\n\nPT J\nTI Otters\nER\n\nEF",
    "refer": f"%0 Journal Article\n%T {TITLE}\n%A Ode, A\n%A Lund, B\n%J Coasts\n%D 2020\n%R 10.5555/x0\n%K sea\nmud\n"
    f"%X {ABSTRACT}\n\n%0 Book\n%T Otters\n",
    "csl": json.dumps(
        [
            {
                "type": "article-journal",
                "title": TITLE,
                "abstract": ABSTRACT,
                "DOI": "10.5555/x0",
                "keyword": "sea, mud",
                "author": [{"family": "Ode", "given": "A"}, {"literal": "Lund, B"}],
                "container-title": "Coasts",
                "issued": {"date-parts": [[2020, 2]]},
            },
            {"type": "book", "title": "Otters"},
        ]
    ),
    "wos tabs": "PT\tAU\tTI\tSO\tDE\tID\tAB\tPY\tDI\n"
    f"J\tOde, A; Lund, B\t{TITLE}\tCoasts\tsea; mud\tSAND\t{ABSTRACT}\t2020\t10.5555/x0\nJ\t\tOtters\t\t\tSAND\t\t\t\n",
    "wos csv": "Authors,Article Title,Source Title,Author Keywords,Abstract,Publication Year,DOI\n"
    f'"Ode, A; Lund, B",{TITLE},Coasts,sea; mud,{ABSTRACT},2020,10.5555/x0\n,Otters,,,,,\n',
}
REAL = {
    "cinahl.csv": 10, "cochrane_refman.ris": 3, "covidence_mendeley.ris": 10, "embase.csv": 10, "embase.ris": 10,
    "embase.xlsx": 10, "endnote.ris": 10, "googlescholar.csv": 10, "googlescholar.ris": 10, "psychInfo_ovid.ris": 10,
    "pubmed.csv": 10, "pubmed.ris": 50, "rayyan.ris": 10, "refworks.tsv": 100, "scopus.csv": 10, "scopus.ris": 10,
    "zotero.csv": 10, "zotero.ris": 10,
}  # fmt: skip


@pytest.mark.parametrize("kind", EXPORTS)
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_every_kind_of_export_gives_the_same_citations(read_file, kind, encoding, end):
    result = read_file("export.txt", EXPORTS[kind].replace("\n", end).encode(encoding))
    assert [(record["title"], record["text"]) for record in result.records] == [
        (TITLE, ABSTRACT),
        ("Otters", ""),
    ]
    assert ({key: result.records[0]["metadata"].get(key) for key in CITED}, result.skips) == (CITED, [])


@pytest.mark.parametrize("name", REAL)
def test_real_exports_need_no_flags(load, name):
    result = load(shared(f"data/citations/{name}"))
    assert (len(result.records), result.skips) == (REAL[name], [])
    assert all(record["title"] and 1900 < record["metadata"]["year"] < 2030 for record in result.records)
    assert sum(map(bool, result.column("authors"))) >= 0.9 * REAL[name]
    has_abstracts = not name.startswith(("google", "pubmed.csv"))
    assert any(len(record.get("text", "")) > 500 for record in result.records) == has_abstracts


def test_ids_survive_sorting_and_editing_and_copies_stay_apart(read_file):
    one, other = "TY  - JOUR\nTI  - One\nAB  - {}\nER  - \n", "TY  - JOUR\nTI  - Other\nER  - \n"
    before = read_file("a.ris", one.format("draft") + other).by_id
    after = read_file("a.ris", other + one.format("final") + other).by_id
    assert len(after) == 3 and all(after[id]["title"] == before[id]["title"] for id in before)


def test_what_is_no_record_is_named_with_its_line(read_file):
    tagged = read_file("a.ris", "TY  - JOUR\nTI  - One\nER  - \nstray words\n")
    bib = read_file("a.bib", "@book{a, title={One}}\n@book{b, title={open\n@book{c, title={Two}}\n")
    assert [(len(one.records), one.skips[0].origin.line) for one in (tagged, bib)] == [(1, 4), (2, 2)]
    assert "cut short" in read_file("a.xml", EXPORTS["endnote"][:-30]).reasons["a.xml"]


def test_markup_and_escapes_do_not_tell_records_apart(read_file):
    marked = "TY  - JOUR\nTI  - CO<sub>2</sub> &amp; <i>Ulva</i>, p<0.05\nDO  - doi:10.5555%2Fe%2820%291\n"
    table = 'Title,Authors,Year,DOI\n"CO<inf>2</inf> & Ulva, p<0.05",Ode,2020,10.5555/e(20)1\n'
    for record in (*read_file("a.ris", marked).records, *read_file("a.csv", table).records):
        assert (record["title"], record["metadata"]["doi"]) == ("CO2 & Ulva, p<0.05", "10.5555/e(20)1")


def exported(read_file, records):
    documents = ({"id": "", "title": "", "text": ""} | record for record in records)
    return read_file("exported.ris", b"".join(map(ris.record, documents))).records


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.bib", "@mastersthesis{a, title={T}, pages={1123--9}, issn={1234-5678}, author={Ode}}", "THES"),
        ("a.enw", "%0 Book Section\n%T T\n%P 1123-9\n%@ 1234-5678\n%A Ode\n", "CHAP"),
        ("a.nbib", "PMID- 1\nTI  - T\nPG  - 1123-9\nIS  - 1234-5678\nPT  - Case Reports\n", "JOUR"),
        (
            "a.csv",
            "Item Type,Title,Author,Year,DOI,Pages,ISSN\nconferencePaper,T,Ode,2020,,1123-9,1234-5678\n",
            "CONF",
        ),
        (
            "a.json",
            '[{"type": "thesis", "title": "T", "page": "1123-9", "ISSN": "1234-5678", "container-title": ""}]',
            "THES",
        ),
    ],
)
def test_ris_keeps_the_kind_the_pages_and_the_issn(read_file, name, content, kind):
    [record] = exported(read_file, read_file(name, content).records)
    assert [record["metadata"][key] for key in ("type", "pages", "sn")] == [kind, "1123-1129", "1234-5678"]


@pytest.mark.parametrize("name", REAL)
def test_real_citations_survive_a_round_trip(load, read_file, name):
    def flat(value):
        return " ".join(" ".join(dict.fromkeys(value) if isinstance(value, list) else [str(value)]).split())

    before = load(shared(f"data/citations/{name}")).records
    for old, new in zip(before, exported(read_file, before), strict=True):
        assert (flat(old["title"]), flat(old.get("text", ""))) == (new["title"], new["text"])
        every = (
            old["metadata"].keys() - {"record_id", "doi"} if old["metadata"].get("file_type") == "ris" else ()
        )
        keys = {*every, *CITED} & old["metadata"].keys()
        assert {key: flat(old["metadata"][key]) for key in keys} == {
            key: flat(new["metadata"].get(key)) for key in keys
        }
