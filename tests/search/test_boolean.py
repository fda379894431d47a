import csv
import io
from email.message import EmailMessage

import pytest

from retrieval.errors import BadQuery, InvalidInput
from server.app import create_app
from tests.corpus import ids
from tests.helpers import NOTES

pytestmark = pytest.mark.sqlite
MAIL = [
    {
        "id": "#",
        "title": "Gas price",
        "text": "Trading in California's natural gas",
        "from": "Kay <Kay@Example.com>",
        "date": "2000-12-13T10:00:00+00:00",
        "Ticket type": "bug",
        "size": 5,
    },
    {
        "id": "##",
        "title": "Power",
        "text": "The trade of gas, at a fair price",
        "from": "john.kay@example.com",
        "to": ["lavorato@other.org", "x@y.org"],
        "date": "2001-01-05",
        "size": -2.5,
        "labels": ["Hot docs"],
    },
    {
        "id": "###",
        "title": "Café",
        "text": "Gas AND power organization KX-4471",
        "from": "kay@example.com.au",
        "sent": True,
        "by": {"name": "Lavorato"},
        "size": "12",
    },
]


@pytest.fixture
def mail(collection):
    collection.add(MAIL)
    return collection


def numbers(reply):
    return "".join(sorted(str(len(id)) for id in ids(reply)))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("trading", "1"),
        ("TRADE", "2"),
        ("trad*", "12"),
        ("*ization", "3"),
        ("california", "1"),
        ("ＣＡＦＥ", "3"),
        ("the", "2"),
        ('"and"', "3"),
        ("“natural gas”", "1"),
        ('"nat* g?s"', "1"),
        ('"trade * gas"', "2"),
        ('"price * trading"', ""),
        ("gas NOT price", "3"),
        ("+gas +price", "12"),
        ("–price", "3"),
        ("*", "123"),
        ("kx-4471", "3"),
        ("price w/1 gas", "1"),
        ("price pre/4 gas", ""),
        ('"price gas"~4', "12"),
        ("price w/9 trading", ""),
        ("gas w/9 gas", ""),
        ("lavorato", "23"),
        ("lavarato~1", "23"),
        ("by:lavorato", "3"),
        ("BY.Name:lav*", "3"),
        ("title:(gas OR power)", "12"),
        ("from:kay@example.com", "1"),
        ("from:KAY", "123"),
        ("from:@example.com", "123"),
        ("to:other.org", "2"),
        ('to:"org x"', ""),
        ('"ticket TYPE":bug', "1"),
        ("to:*", "2"),
        ("sent:true", "3"),
        ('labels:"hot docs"', "2"),
        ("label:hot*", "2"),
        ("hot", ""),
        ("id:##", "2"),
        ("date:2000-12", "1"),
        ("date:2001", "2"),
        ("date>=2000-12-13", "12"),
        ("date>2000-12-13", "2"),
        ("date:[* TO 2000]", "1"),
        ("date:2000-12-13T11:00:00+01:00", "1"),
        ("date:2000-1*", "1"),
        ("2000", ""),
        ("subject:power", "2"),
        ("size:5", "1"),
        ("size:-2.5", "2"),
        ("size>4", "13"),
        ("size:{5 TO 12]", "3"),
        ("size:(5 OR 12)", "13"),
    ],
)
def test_each_form_of_the_grammar(mail, query, expected):
    assert numbers(mail.search(query, syntax="boolean")) == expected


def test_the_reply_says_how_the_query_was_read(mail):
    reply = mail.search("gas w/5 price or power trade -x", syntax="boolean")
    assert reply["parsed"] == "((gas w/5 price) OR (power AND trade AND (NOT x)))"
    assert "AND was read first" in reply["warnings"][0]
    assert mail.search("gas OR (power AND trade)", syntax="boolean")["warnings"] == []


def test_only_the_words_as_typed_are_highlighted(collection):
    collection.add({"text": "trade and trading, not price"})
    [hit] = collection.search("trading OR NOT price", syntax="boolean")["hits"]
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == ["trading"]


@pytest.mark.parametrize(
    ("query", "position", "cure"),
    [
        ("(gas OR price", 0, "never closed"),
        ("gas) price", 3, "closes nothing"),
        ('gas "price', 4, "never closed"),
        ("gas AND", 7, "must follow AND"),
        ("OR gas", 0, "before it"),
        ("gas AND OR x", 8, "before it"),
        ("", 0, "empty"),
        ("()", 1, "must follow"),
        ("gas form:kay", 4, "from"),
        ("date:13/12/2000", 5, "2000-12-13"),
        ("date>soon", 5, "dates"),
        ("(a AND b) w/3 c", 1, "joined by OR"),
        ("a w/0 b", 2, "at least 1"),
        ("a w/s b", 2, "counted in words"),
        ("gas[tiab]", 3, "title:word"),
        ("trad!", 0, "*"),
        ("gas & price", 4, "no letter"),
        ("ga*~1", 0, "one word"),
        ("date:[2001 TO 2000]", 5, "before it starts"),
        ("title:-gas", 6, "minus"),
        ("NOT " * 200 + "a", 400, "nested"),
        ("图*馆", 0, "pre/5"),
    ],
)
def test_a_mistake_has_its_position_and_its_cure(mail, library, query, position, cure):
    reply = create_app(library).test_client().post(f"{NOTES}/search", json={"q": query, "syntax": "boolean"})
    assert (reply.status_code, reply.json["code"], reply.json["position"]) == (400, "bad_query", position)
    assert cure in reply.json["message"]


def test_long_queries_are_ordinary_and_too_long_ones_are_refused(mail):
    terms = [f'("a long phrase of number {n}" w/5 (wildcard{n}* OR something{n}))' for n in range(1000)]
    assert numbers(mail.search(" OR ".join([*terms, "trading"]), syntax="boolean")) == "1"
    assert numbers(mail.search("(" * 2000 + "trading" + " OR x1)" * 2000, syntax="boolean")) == "1"
    with pytest.raises(BadQuery, match="10,000 terms"):
        mail.search("a " * 10_001, syntax="boolean")


def test_a_wildcard_is_never_capped(collection):
    collection.add({"id": n, "text": f"word{n}x"} for n in range(3000))
    assert collection.search("word*x", syntax="boolean")["total"] == 3000
    assert len(collection.export(q="word*", syntax="boolean")) == 3000


def test_a_query_scopes_labelling_review_export_similar_and_deletion(mail, cli):
    scope = {"$query": "gas w/4 price"}
    assert mail.label(add=["seen"], filter=scope)["matched"] == 2
    assert len(mail.review("other", filter=scope)["documents"]) == len(mail.export(filter=scope)) == 2
    assert numbers(mail.similar("#", q="gas NOT trade", syntax="boolean")) == "3"
    assert cli("export", "notes", "--query", "trad* not power", "--boolean").out.count("\n") == 1
    with pytest.raises(InvalidInput, match="Nothing was deleted"):
        mail.delete(filter={"$query": "gas price OR power"})
    assert mail.delete(filter=scope)["deleted"] == 2


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("gas AND price", "12"),
        ("gas NOT price", "3"),
        ("gas w/1 price", "1"),
        ("calif*", "1"),
        ('"natural g*"', "1"),
        ("from:kay@example.com", "1"),
        ("date>=2001 gas", "2"),
        ("trade of gas AND price", "2"),
        ("TRAD*", "12"),
    ],
)
def test_operators_in_a_short_query_are_read_as_meant(mail, query, expected):
    reply = mail.search(query)
    assert numbers(reply) == expected and "read as Boolean" in reply["warnings"][0] and reply["parsed"]
    assert "parsed" not in mail.search(query, syntax=True) | mail.search(query, syntax=False)


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("GAS AND POWER ARE NOT CHEAP", "prose|capitals"),
        ("GAS NOT PRICE", "capitals"),
        ("I do NOT like the gas price", "prose"),
        ("gas does NOT price", "prose"),
        ("gas AND (price", "never closed"),
        ("gas AND price" + " filler" * 40, "prose"),
        ("form:kay gas", "field 'form'"),
    ],
)
def test_other_queries_stay_plain_words_with_a_warning(mail, query, reason):
    reply = mail.search(query)
    assert numbers(reply) == "123" and "parsed" not in reply
    assert any(word in reply["warnings"][0] for word in reason.split("|"))


@pytest.mark.parametrize(
    "query",
    ["gas and price", "A* search for gas", "gas at 10:30", "Re: gas", "gas 2*3", "see http://x.org/5 gas"],
)
def test_ordinary_queries_bring_no_warning(mail, query):
    assert mail.search(query)["warnings"] == []


def test_one_word_in_quotes_is_as_typed(mail):
    assert [numbers(mail.search(query)) for query in ('"trading"', '"trade"', "trade")] == ["1", "2", "12"]
    assert numbers(mail.search('"trade"', syntax=True)) == "12"


def test_metadata_is_searched_at_a_low_weight_and_never_by_examples(collection):
    collection.add(MAIL)
    collection.add(
        [
            {"id": "####", "text": "A note from Lavorato about many other things"},
            {"id": "box/reports.txt", "text": "x"},
        ]
    )
    assert ids(collection.search("lavorato")) == ["####", "##", "###"]
    assert collection.search("lavorato")["unknown_terms"] == []
    assert 'id:"box/reports.txt"' in collection.search("box/reports.txt")["warnings"][0]
    assert ids(collection.similar({"text": "lavorato"})) == ["####"]
    collection.update("##", {"to": None})
    assert ids(collection.search("lavorato")) == ["####", "###"]
    assert collection.documents(filter={"from": "JOHN.KAY@example.com"})["total"] == 1


def test_the_term_report(mail, library, cli, tmp_path):
    report = mail.term_report(["trad*", "power", "lavarato~1 NOT org*", "nothing"])
    counts = [(one["documents"], one["unique"], one["expansions"]) for one in report["terms"]]
    assert (report["total"], counts) == (
        3,
        [
            (2, 1, {"trad*": ["trade", "trading"]}),
            (2, 1, {}),
            (0, 0, {"lavarato~1": ["lavorato"], "org*": ["org", "organization"]}),
            (0, 0, {}),
        ],
    )
    [scoped] = mail.term_report(["trad*"], {"date": "2000"})["terms"]
    assert (scoped["documents"], scoped["expansions"]) == (1, {"trad*": ["trading"]})
    with pytest.raises(BadQuery, match="Query 2"):
        mail.term_report(["gas", "(gas"])
    sent = (
        create_app(library)
        .test_client()
        .post(f"{NOTES}/term-report", json={"queries": ["trad*", "-gas"], "format": "csv"})
    )
    (tmp_path / "terms.txt").write_text("trad*\r\n\r\n-gas\r\n", "utf-16")
    cli("term-report", "notes", "--file", tmp_path / "terms.txt", "--out", tmp_path / "report.csv")
    assert (tmp_path / "report.csv").read_bytes() == sent.data
    assert list(csv.reader(io.StringIO(sent.text)))[1:] == [
        ["trad*", "2", "2", "2", "trad*: trade, trading", ""],
        ["'-gas", "0", "0", "0", "", ""],
        [f"Any of them, in {report['searched']} documents", "2", "2", "", "", ""],
    ]


def test_the_term_report_counts_families(library, collection):
    message = EmailMessage()
    message["From"], message["Subject"] = "kay@example.com", "Lease"
    message.set_content("See the attachment.")
    message.add_attachment("The breakwater is sound.", filename="survey.txt")
    create_app(library).test_client().post(f"{NOTES}/documents?source=a.eml", data=bytes(message))
    collection.add({"text": "Another breakwater"})
    [term] = collection.term_report(["breakwater"])["terms"]
    assert (term["documents"], term["with_families"]) == (2, 3)
