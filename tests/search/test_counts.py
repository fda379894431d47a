"""What a word counts, and that no term of a query is dead or misread in silence."""

import pytest

import indexer
from retrieval.errors import BadQuery, InvalidInput
from tests.corpus import ids
from tests.samples import mail, pdf, write_all

pytestmark = pytest.mark.sqlite


@pytest.fixture
def box(collection, tmp_path):
    headers = {
        "Message_ID": "<1.JavaMail.evans@thyme>",
        "X_Folder": "\\Privilégié\\Deleted Items",
        "List_Id": "bees",
    }
    files = {
        "privileged/one.eml": mail("Pump", attached={"terms.pdf": pdf("mortgage")}, **headers),
        "open/two.eml": mail("Seal", sender="evans", day=9, body="This is privileged."),
        "open/rows.csv": "id,text,folder\nbees-1,A row of honey,deleted\n",
    }
    collection.add(indexer.read(write_all(tmp_path / "box", files)))
    collection.label("box/open/two.eml", add=["privileged"])
    return collection


def found(collection, query):
    return sorted(id.rpartition("/")[2] for id in ids(collection.search(query, syntax="boolean")))


def test_a_bare_word_matches_what_a_reader_sees(box):
    assert found(box, "privileg*") == found(box, "evans") == ["two.eml"]
    assert (found(box, "deleted"), found(box, "bees"), found(box, "terms")) == (
        ["bees-1"],
        [],
        ["one.eml", "terms.pdf"],
    )
    assert [term["documents"] for term in box.term_report(["privileg*", "evans", "box"])["terms"]] == [
        1,
        1,
        0,
    ]
    assert box.search("thyme")["total"] == 0


def test_folders_paths_ids_and_transport_headers_are_found_by_name(box):
    for query in (
        "x_folder:privilegie",
        'X_FOLDER:"deleted items"',
        "message_id:evan*",
        "list_id:(bees OR wasps)",
    ):
        assert found(box, query) == ["one.eml"]
    assert (found(box, "x_folder:delete"), found(box, "id:*/privileged/*")) == ([], ["one.eml", "terms.pdf"])
    with pytest.raises(BadQuery, match="no proximity"):
        found(box, "x_folder:(deleted w/2 items)")


@pytest.mark.parametrize("query", ["evans", "evan*", "evens~1", "from:evans"])
def test_a_hit_shows_the_field_in_which_it_matched(box, query):
    [hit] = box.search(query)["hits"]
    assert hit["matched_fields"] == [
        {"field": "from", "snippet": "evans@example.org", "highlights": [[0, 5]]}
    ]


def test_an_attachment_has_its_messages_people_and_date(box):
    assert found(box, "from:ann@example.org AND to:bo AND mortgage AND date:2025-04-01") == ["terms.pdf"]
    assert box.get("box/privileged/one.eml/terms.pdf")["metadata"]["document_date"] == "2000-01-01"


def test_the_same_attachment_of_two_senders_is_one_group_of_copies(collection, tmp_path):
    attached = {"a.txt": b"The harbour wall is cracked from the foot to the top, and must be rebuilt"}
    files = {f"{name}.eml": mail(name, sender=name, body=name, attached=attached) for name in ("ann", "cy")}
    collection.add(indexer.read(write_all(tmp_path / "box", files)))
    assert collection.documents(distinct=True)["total"] == 3


@pytest.mark.parametrize(
    "query",
    [
        "exercise.ti,ab.", "child$3", "wom#n", "heart adj attack", "heart NEAR attack", "heart NEXT/2 attack",
        "heart N3 attack", "heart W3 attack", "'heart attack':ti,ab", "TITLE-ABS-KEY(heart)", "TS=(heart)",
        "randomi$ed", '"trad! secret!"', "trade +2 secrets", "heart%", "heart&&attack", "heart|attack", "heart/",
        "heart NOT natural gas", "natural gas OR heart",
    ],
)  # fmt: skip
def test_another_products_syntax_is_never_read_in_silence(collection, query):
    # Every word is there, so that no term is merely unmatched.
    text = (
        "exercise ti ab child 3 wom n heart adj near next 2 n3 w3 attack ti ab title abs key ts trad secret"
    )
    collection.add({"text": f"{text} heart attack trade secrets natural gas randomi ed"})
    try:
        assert collection.search(query, syntax="boolean")["warnings"]
    except BadQuery as error:
        assert "wildcards are" in error.message


@pytest.mark.parametrize(
    "query",
    [
        "KX-4471 AND o'clock",
        "ann@example.org OR U.S.",
        "C++ AND AT&T",
        '"pump, seal." OR 3.14',
        "pump seal",
        "a.pdf",
    ],
)
def test_ordinary_terms_bring_no_warning(collection, query):
    collection.add({"text": "KX-4471 o'clock ann@example.org U.S. C++ AT&T pump seal 3.14 a.pdf"})
    assert collection.search(query, syntax="boolean")["warnings"] == []


def test_each_term_that_matches_nothing_is_named(box):
    query = 'pump OR zebra* OR (seal w/2 walrus) OR title:honey OR "leaks seal"'
    unmatched = ["zebra*", "walrus", "title:honey", '"leaks seal"']
    assert (
        box.search(query)["unknown_terms"] == box.term_report([query])["terms"][0]["unmatched"] == unmatched
    )
    assert "walrus" in box.export(filter={"$query": query}).warnings[0]


def test_a_commands_flags_are_words_and_exclusions_are_reported(collection):
    texts = {
        "uv": "Run uv pip install -r requirements.txt",
        "find": "find . -name x",
        "cat": "find a cat's name",
    }
    collection.add({"id": id, "text": text} for id, text in texts.items())
    assert ids(collection.search("uv pip install -r requirements.txt")) == ["uv"]
    assert "find" in ids(collection.search("find /etc -name passwd"))
    reply = collection.search("find -cat")
    assert (ids(reply), reply["excluded"]) == (["find"], ["cat"]) and "'cat'" in reply["warnings"][0]


@pytest.mark.parametrize(
    ("filter", "nearest"),
    [
        ({"$query": "NOT labels:priviledged"}, "privileged"),
        ({"labels": {"$ne": "priviledged"}}, "privileged"),
        ({"form": {"$ne": "x"}}, "from"),
        ({"file_type": {"$ne": "EML"}}, "eml"),
    ],
)
def test_a_mistyped_name_warns_a_search_and_stops_all_else(box, filter, nearest):
    assert nearest in box.search("pump", filter=filter)["warnings"][0]
    actions = [box.export, box.delete, lambda filter: box.label(filter=filter, add=["x"])]
    for act in [
        *actions,
        lambda filter: box.term_report(["pump"], filter),
        lambda filter: box.export(q="a", filter=filter),
    ]:
        with pytest.raises(InvalidInput, match=nearest):
            act(filter=filter)


def test_letter_case_means_the_same_in_both_kinds_of_filter(box):
    for filter in (
        {"$query": "LABELS:Privileged"},
        {"Labels": "Privileged"},
        {"From_Address": "evans@example.org"},
    ):
        assert [one["id"] for one in box.export(filter=filter)] == ["box/open/two.eml"]
    assert box.label(filter={"labels": {"$ne": "new"}}, add=["new"])["changed"] == 4
