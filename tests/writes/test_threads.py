import random

import pytest

import indexer
from retrieval.store import links
from tests.samples import mail, pdf, write_all

THREADS = [
    {
        "root": mail("Loan", Message_ID="<1@x>", attached={"terms.pdf": pdf("terms")}),
        "reply": mail("Re: Loan", "bo", "ann", 2, Message_ID="<2@x>", In_Reply_To="<1@x>"),
        "renamed": mail("New subject", "cy", "di", 3, Message_ID="<3@x>", In_Reply_To="<2@x>"),
        "after a gap": mail("Re: Loan", day=4, Message_ID="<5@x>", References="<1@x> <4@x>"),
    },
    {"same subject again": mail("Loan", day=20, Message_ID="<6@x>")},
    {
        "plain": mail("Lunch", to="bo cy", Message_ID="<7@x>"),
        "plain reply": mail("AW: RE:  lunch", "cy", "ann", 2, Message_ID="<8@x>"),
    },
    {"other people": mail("Re: Lunch", "di", "ed", 3, Message_ID="<9@x>")},
]
MESSAGES = {f"{name}.eml": data for thread in THREADS for name, data in thread.items()}


@pytest.fixture
def folder(tmp_path):
    return write_all(tmp_path / "mail", MESSAGES)


def test_threads_are_the_same_in_whatever_order_messages_arrive(library, folder):
    found = []
    for seed in range(4):
        collection = library.collection(f"order {seed}")
        for name in random.Random(seed).sample(sorted(MESSAGES), len(MESSAGES)):
            collection.add(indexer.read(folder / name))
        found.append({id: collection.get(id)["_thread"] for id in [*MESSAGES, "root.eml/terms.pdf"]})
    assert found[0] == found[1] == found[2] == found[3]
    names = [{found[0][f"{name}.eml"] for name in thread} for thread in THREADS]
    assert list(map(len, names)) == [1] * 4 and len(set.union(*names)) == 4
    assert found[0]["root.eml/terms.pdf"] == found[0]["root.eml"]


def test_a_family_holds_attachments_at_any_depth_and_survives_an_export(library, collection, tmp_path):
    inner = mail("Earlier", attached={"deep.txt": b"deep"})
    write_all(tmp_path / "in", {"a.eml": mail("Fwd", attached={"b.eml": inner}), "alone.txt": "alone"})
    collection.add(indexer.read(tmp_path / "in"))
    library.collection("copy").add(list(collection.export())[::-1])
    for own in (collection, library.collection("copy")):
        families = {document["id"]: own.get(document["id"]).get("_family") for document in own.export()}
        assert families == dict.fromkeys(
            ["in/a.eml", "in/a.eml/b.eml", "in/a.eml/b.eml/deep.txt"], "in/a.eml"
        ) | {"in/alone.txt": None}


def test_threads_hold_after_edits_and_deletions(collection, folder):
    collection.add(indexer.read(folder))
    thread = collection.get("mail/root.eml")["_thread"]
    collection.update("mail/reply.eml", {"text": "redacted"})
    collection.delete("mail/root.eml")
    collection.add(collection.get("mail/renamed.eml"))
    assert {collection.get(f"mail/{name}.eml")["_thread"] for name in ("reply", "renamed")} == {thread}
    assert "_thread" not in collection.get("mail/renamed.eml")["metadata"]


@pytest.mark.parametrize("seed", range(3))
def test_messages_added_one_by_one_are_threaded_as_all_together(library, seed):
    draw = random.Random(seed)

    def message(number):
        headers = {
            "from": draw.choice("ab"),
            "to": draw.choice("ab"),
            "date": f"2025-04-{draw.randint(1, 9):02}",
        }
        headers |= {"message_id": f"<{number}@x>"} if draw.random() < 0.9 else {}
        headers |= {"in_reply_to": f"<{draw.randrange(50)}@x>"} if draw.random() < 0.4 else {}
        title = draw.choice(["", "Re: "]) + draw.choice(["Loan", "Lunch", "Leak"])
        return {"id": number, "title": title, "metadata": headers | {"file_type": "eml"}}

    messages = [message(number) for number in range(40)]
    if seed:
        messages.sort(key=lambda one: one["metadata"]["date"])
    together, singly = library.collection("together"), library.collection("singly")
    together.add(messages)
    for one in messages:
        singly.add(one)
    assert [singly.get(n)["_thread"] for n in range(40)] == [together.get(n)["_thread"] for n in range(40)]


@pytest.mark.parametrize("has_headers", [True, False])
def test_a_reply_does_not_read_its_whole_thread(collection, monkeypatch, has_headers):
    def reply(number):
        headers = {"from": "ann", "to": "bo", "date": f"{2000 + number}-01-01", "message_id": f"<{number}@x>"}
        headers |= {"references": f"<0@x> <{number - 1}@x>"} if number and has_headers else {}
        return {
            "id": number,
            "title": "Re: " * bool(number) + "Loan",
            "metadata": headers | {"file_type": "eml"},
        }

    collection.add(map(reply, range(100)))
    read, real = [], links.subjects
    monkeypatch.setattr(links, "subjects", lambda *given: read.extend(given[2]) or real(*given))
    collection.add(reply(100))
    assert collection.get(100)["_thread"] == collection.get(0)["_thread"] and 0 < len(read) < 6
