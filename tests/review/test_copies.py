import random
from email.message import EmailMessage

import pytest

from retrieval.errors import NotFound

WORDS = [f"{one}{other}" for one in ("ka", "lo", "mi", "nu", "pe", "ro", "si") for other in range(300)]
TITLE = "Screening of abstracts: a meta-analysis"


def text(seed, size=120):
    return " ".join(random.Random(seed).choices(WORDS, k=size))


def groups(collection, **parameters):
    return sorted(sorted(one["ids"]) for one in collection.duplicates(**parameters)["groups"])


@pytest.fixture
def copied(collection):
    texts = {
        "a": text(1),
        "a2": text(1),
        "a3": f"{text(1).upper()} sent from my phone",
        "b": text(2),
        "b2": text(2),
    }
    texts |= {"half": f"{text(1, 60)} {text(3, 60)}", "empty": "", "empty2": ""}
    collection.add([{"id": id, "text": one, "side": id[-1]} for id, one in texts.items()])
    return collection


def test_exact_and_near_copies_are_grouped_and_follow_edits(copied):
    found = copied.duplicates()
    assert [(one["ids"], one["exact"]) for one in found["groups"]] == [
        (["a3", "a", "a2"], False),
        (["b", "b2"], True),
    ]
    assert (found["total"], found["copies"]) == (2, 2)
    assert groups(copied, limit=1, offset=1) == groups(copied, id="b2") == [["b", "b2"]]
    assert groups(copied, id="half") == groups(copied, offset=5) == []
    copied.delete("a")
    copied.add([{"id": "b2", "text": text(4)}, {"id": "c", "text": text(4)}])
    assert groups(copied) == [["a2", "a3"], ["b2", "c"]]


def test_listing_export_and_search_take_one_of_each_and_keep_near_copies(copied):
    kept = ["a", "a3", "b", "half", "empty", "empty2"]
    assert [one["id"] for one in copied.documents(distinct=True)["documents"]] == kept
    assert [one["id"] for one in copied.export(distinct=True)] == kept
    assert [one["id"] for one in copied.export(distinct=True, filter={"side": "2"})] == ["a2", "b2", "empty2"]
    assert copied.documents(filter={"_copies": "a3"})["total"] == 3
    hits = copied.search(text(1, 3), group_by="_copies", mode="keyword")["hits"]
    assert sorted(hit["group_size"] for hit in hits)[-1] == 3 and copied.status()["documents"] == 8


def test_a_split_outlasts_a_new_text_and_can_be_undone(copied):
    copied.split("a3")
    copied.add({"id": "a3", "text": text(1)})
    assert groups(copied) == [["a", "a2"], ["b", "b2"]]
    copied.split(["b", "b2"])
    copied.split(["a2", "a3"], together=True)
    assert groups(copied) == [["a2", "a3"]]
    copied.split(["a2", "a3"], undo=True)
    assert groups(copied) == [["a", "a2", "a3"]]
    with pytest.raises(NotFound):
        copied.split("typo")


def test_a_review_takes_one_of_each_and_a_judgement_covers_the_rest(copied):
    copied.label("b2", reject=["x"])
    offered = {one["id"]: one["copies"] for one in copied.review("x", distinct=True)["documents"]}
    assert offered == {"a3": [], "a": ["a2"], "half": [], "empty": [], "empty2": []}
    copied.review_settings("x", distinct=True)
    assert copied.label("a", add=["x"], reviewer="ann")["changed"] == 2
    assert [one["how"] for one in copied.events()["events"]] == ["id", "id", "copy"]
    assert [copied.stopping("x")[name] for name in ("read", "found", "unread")] == [2, 1, 4]
    assert sorted(copied.undo(reviewer="ann")["ids"]) == ["a", "a2"]


@pytest.mark.parametrize("metadata", [{}, {"title": "Minutes of the board meeting", "year": 2020}])
def test_a_near_copy_is_not_judged_along_but_comes_next_with_its_differences(collection, metadata):
    endings = {"one": "pay 1,000 dollars and is liable", "other": "pay 9,000,000 dollars and is not liable"}
    collection.add([{"id": id, "text": f"{text(1, 300)} {end}", **metadata} for id, end in endings.items()])
    collection.add([{"id": n, "text": text(n), **metadata} for n in range(2, 12)])
    collection.review_settings("x", distinct=True)
    assert groups(collection) == [["one", "other"]]
    assert collection.label("one", reject=["x"], reviewer="ann", copies=True)["changed"] == 1
    [first] = collection.review("x", reviewer="ann", limit=1)["documents"]
    changes = first["differences"]["changes"]
    assert (first["id"], [(one["was"], one["now"]) for one in changes]) == (
        "other",
        [("1,000", "9,000,000"), ("", "not")],
    )
    assert [first["text"][one["start"] : one["end"]] for one in changes] == ["9,000,000", "not"]


def test_texts_that_differ_only_in_signs_are_not_certain_copies(collection):
    collection.add([{"id": id, "text": f"{text(1)} balance {id}"} for id in ("-5", "5", "$5")])
    assert collection.label("5", add=["x"], copies=True)["changed"] == 1


def test_drafts_do_not_chain_and_a_resemblance_just_under_the_threshold_is_none(collection):
    words = text(1, 200).split()
    for number in range(6):
        words[number * 30 : number * 30 + 8] = text(50 + number, 8).split()
        collection.add({"id": f"draft{number}", "text": " ".join(words)})
    collection.add({"id": n, "text": f"{text(2, 200)} {text(100 + n, 32)}"} for n in range(200))
    found = groups(collection)
    assert found and all(id.startswith("draft") for own in found for id in own)
    assert max(int(own[-1][-1]) - int(own[0][-1]) for own in found) <= 2


@pytest.mark.parametrize("split", ["b", "b2"])
def test_what_is_not_a_copy_after_all_is_unread_again(copied, split):
    copied.review_settings("x", distinct=True)
    copied.label("b", reject=["x"], reviewer="ann")
    assert copied.split(split)["reopened"] == ["b2"] and "_review" not in copied.get("b2")
    assert copied.review_report("x")["prisma"]["screened"] == 1


def test_a_copy_that_is_edited_and_a_text_that_is_rewritten_return_to_review(copied):
    copied.review_settings("x", distinct=True)
    copied.label(["b", "half"], add=["x"], reviewer="ann")
    copied.update("b2", {"text": f"{text(2)} not"})
    copied.update("half", {"text": text(9)})
    copied.rename_label("x", "y")
    for id in ("b2", "half"):
        assert copied.get(id)["labels"] == ["y"]
    due = copied.review("y", reviewer="ann", limit=2)["documents"]
    assert {one["id"] for one in due if one["outdated"]} == {"b2", "half"}
    assert copied.label(["b2", "half"], add=["y"], reviewer="ann")["changed"] == 2
    assert copied.review("y")["counts"]["accepted"] == 3


def test_a_paper_is_one_under_three_spellings(collection):
    records = {
        "a": {"title": TITLE, "text": text(1), "year": 2020, "doi": "10.1000/ABC", "authors": ["Müller, A"]},
        "a2": {"title": "SCREENING OF ABSTRACTS - A METAANALYSIS.", "year": "2020", "authors": ["A. Muller"]},
        "a3": {"title": "[Screening von Abstracts]", "DOI": "https://doi.org/10.1000/abc."},
        **{f"part{n}": {"title": f"A consensus on trials, part {n}", "text": text(7)} for n in range(2)},
        **{f"same issue{n}": {"title": text(20 + n, 6), "text": text(8)} for n in range(2)},
        "later": {"title": TITLE, "year": 2023},
        "other doi": {
            "title": TITLE,
            "text": text(1),
            "year": 2020,
            "doi": "10.1000/xyz",
            "authors": "Müller",
        },
        "other authors": {"title": TITLE, "text": text(2), "year": 2020, "authors": ["Ode, B"]},
        **{f"editorial{n}": {"title": "Editorial", "year": 2020, "doi": "n/a"} for n in range(2)},
        **{f"poster{n}": {"title": text(n, 8), "doi": "10.1000/supplement"} for n in range(6)},
    }
    collection.add([{"id": id, **record} for id, record in records.items()])
    assert groups(collection) == [["a", "a2", "a3"]]
    collection.update("later", {"year": 2020})
    assert groups(collection) == [["a", "a2", "a3", "later"]]


def test_the_same_words_in_another_message_are_no_copy(library, collection, tmp_path):
    import indexer

    (folder := tmp_path / "mail").mkdir()
    for name, sender, day in [("a", "ann", 3), ("a2", "ann", 3), ("again", "ann", 4), ("reply", "bo", 3)]:
        mail = EmailMessage()
        mail["From"], mail["Date"] = f"{sender}@example.org", f"{day} Apr 2025 01:00:00 +0200"
        mail["Subject"], mail["Message-ID"] = "Leak", f"<{name}@example.org>"
        mail.set_content(text(1))
        (folder / f"{name}.eml").write_bytes(bytes(mail))
    collection.add(indexer.read(folder))
    assert groups(collection) == [["mail/a.eml", "mail/a2.eml"]]


@pytest.mark.sqlite
def test_groups_follow_the_exact_resemblance(collection):
    def runs(words):
        return set(zip(words, words[1:], words[2:], strict=False))

    rng, documents, resemblances = random.Random(0), [], {}
    for number in range(250):
        words = text(number, rng.choice([40, 200, 1500])).split()
        share = rng.random() * 0.12
        edited = [rng.choice(WORDS) if rng.random() < share else word for word in words]
        resemblances[str(number)] = len(runs(words) & runs(edited)) / len(runs(words) | runs(edited))
        documents += [{"id": number, "text": " ".join(words)}, {"id": f"{number}b", "text": " ".join(edited)}]
    collection.add(documents)
    found = dict(groups(collection, limit=1000))
    assert all(other == f"{id}b" and resemblances[id] >= 0.8 for id, other in found.items())
    assert {id for id, share in resemblances.items() if share > 0.9} <= set(found) and len(found) > 50
