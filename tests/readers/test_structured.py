"""Formats that are text, but whose words a search would not find as they are written."""

import json

import pytest

import indexer
from tests.samples import mail

EVENT = (
    "BEGIN:VEVENT\r\nUID:{}\r\nDTSTART;TZID=Europe/Berlin:20251001T003000\r\nSUMMARY:Talk\r\n"
    "DESCRIPTION:The kick\r\n back\\nBribery\r\nATTENDEE;CN=Bo:mailto:Bo@example.org\r\nEND:VEVENT\r\n"
)
CARD = (
    "BEGIN:VCARD\nVERSION:2.1\nFN;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:=42=C3=A4=63=6B=\n=65=72\n"
    "PHOTO;ENCODING=BASE64;JPEG:AAAA\n BBBB\n\nTEL;WORK:555\nADR:;;1 Quay;Kiel;;;\nEND:VCARD\n"
)
NOTEBOOK = {
    "cells": [
        {"cell_type": "markdown", "source": ["# Tides\n", "Überseehafen"]},
        {
            "cell_type": "code",
            "source": "f()",
            "outputs": [{"data": {"text/plain": ["drift"], "image/png": "AAAA"}}],
        },
    ],
    "nbformat": 4,
}
TEXTS = {
    "a.xml": (
        '<?xml version="1.0"?><r><n k="Kiel">Soci&#233;t&#233;</n><p>CO<sub>2</sub> up</p></r>',
        "Société\nCO2 up\nKiel",
    ),
    "cut.xml": ("<?xml version='1.0'?><r><a>Ode &amp; Lund</a><b>Quay", "Ode & Lund Quay"),
    "a.srt": (
        "1\n00:00:01,000 --> 00:00:03,000\nThe second\n\n2\n00:00:03,100 --> 00:00:05,000\n<i>payment</i>\n",
        "The second\npayment",
    ),
    "a.vtt": (
        "WEBVTT\n\nid-1\n00:01.000 --> 00:02.000\n<v Ann>The second</v>\n\n00:02.000 --> 00:03.000\n<v Ann>payment",
        "Ann: The second\npayment",
    ),
    "a.ipynb": (json.dumps(NOTEBOOK), "# Tides\nÜberseehafen\n\nf()\n\ndrift"),
    "a.ics": (f"BEGIN:VCALENDAR\r\n{EVENT.format(1)}END:VCALENDAR\r\n", "The kickback\nBribery"),
    "a.vcf": (CARD, "555\n1 Quay Kiel,"),
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_gives_its_words_alone_renamed_or_attached(read_file, name, encoding):
    content, text = TEXTS[name]
    data = content.encode(encoding)
    for result in (
        read_file(name, data),
        read_file("renamed", data),
        read_file("a.eml", mail("Hi", attached={name: data})),
    ):
        assert (result.records[-1]["text"], result.skips) == (text, [])


def test_a_calendar_and_an_address_book_give_a_document_a_card(read_file):
    first, second = read_file(
        "a.ics", f"BEGIN:VCALENDAR\r\n{EVENT.format(1)}{EVENT.format(2)}END:VCALENDAR"
    ).records
    assert first["id"] != second["id"]
    assert (first["metadata"]["date"], first["metadata"]["recipients"]) == (
        "2025-09-30T22:30:00+00:00",
        ["bo@example.org"],
    )
    result = read_file("a.vcf", f"{CARD}BEGIN:VCARD\nnonsense\nEND:VCARD\n{CARD}")
    assert [one["title"] for one in result.by_id.values()] == [
        "Bäcker"
    ] * 2 and "Contact 2" in result.reasons["a.vcf"]


def test_attached_json_is_read_without_its_escapes(read_file):
    result = read_file(
        "a.eml", mail("Hi", attached={"a.json": json.dumps({"note": "Bürg\nschaft", "n": [1.50]}).encode()})
    )
    assert result.records[1]["text"] == "note: Bürg\nschaft\nn\n1.5"


def days(result):
    return [(one["title"], one["text"], one["metadata"]["date"]) for one in result.records]


SLACK = {
    "users.json": json.dumps(
        [{"id": "U1", "name": "ann", "profile": {"real_name": "Ann Ode", "email": "ann@x.example"}}]
    ),
    "channels.json": json.dumps([{"id": "C1", "name": "yard", "members": ["U1"]}]),
    **{
        f"yard/2025-03-0{day}.json": json.dumps(
            [
                {
                    "type": "message",
                    "user": "U1",
                    "text": "<@U1> rope &amp; <https://x.example|chain>",
                    "ts": f"{1740734100 + 86400 * day}.1",
                    "files": [{"id": "F1", "name": "bollard.pdf"}],
                }
            ]
        )
        for day in (4, 5)
    },
}


def test_slack_as_a_zip_and_as_a_folder(read_file, load, write, make_zip):
    folder = write("export/users.json", "").parent
    for name, content in SLACK.items():
        write(f"export/{name}", content)
    text = "[09:15] Ann Ode (ann): @Ann Ode (ann) rope & chain https://x.example\nbollard.pdf"
    for result in (load(folder), read_file("a.zip", make_zip(SLACK))):
        assert days(result) == [
            (f"#yard, 2025-03-0{day}", text, f"2025-03-0{day}T09:15:00+00:00") for day in (4, 5)
        ]
        assert (result.column("recipients"), result.skips) == ([["ann@x.example"]] * 2, [])


def test_the_days_of_a_conversation_are_a_thread(library, write, make_zip):
    collection = library.collection("chats")
    collection.add(indexer.read(write("a.zip", make_zip(SLACK))))
    assert len({one["_thread"] for one in collection.search("rope", fields=["_thread"])["hits"]}) == 1


def test_telegram(read_file):
    parts = ["The ", {"type": "bold", "text": "forklift"}, " needs oil"]
    message = {
        "id": 1,
        "type": "message",
        "date": "2025-03-04T00:11:00",
        "date_unixtime": "1741043460",
        "from": "Ann",
        "from_id": "user1",
        "text": parts,
    }
    chat = {"name": "Yard", "type": "private_group", "id": 7, "messages": [message]}
    for export in (chat, {"about": "Your Telegram data", "chats": {"list": [chat]}}):
        expected = [("Yard, 2025-03-04", "[00:11] Ann: The forklift needs oil", "2025-03-03T23:11:00+00:00")]
        assert days(read_file("result.json", json.dumps(export))) == expected


def test_messenger(read_file):
    posts = [("Zoë", 1741079700000, "Bürgschaft"), ("Bo", 1741079600000, "News?")]
    messages = [{"sender_name": name, "timestamp_ms": time, "content": text} for name, time, text in posts]
    export = json.dumps(
        {"participants": [{"name": "Bo"}, {"name": "Cy"}], "messages": messages, "title": "Bo"},
        ensure_ascii=False,
    )
    result = read_file("message_1.json", json.dumps(json.loads(export.encode().decode("latin-1"))))
    assert days(result) == [
        ("Bo, 2025-03-04", "[09:13] Bo: News?\n[09:15] Zoë: Bürgschaft", "2025-03-04T09:13:20+00:00")
    ]
    assert result.column("participants") == [["Bo", "Zoë", "Cy"]]


@pytest.mark.parametrize(
    "starts",
    [("04/03/2025, 21:15 - ", "14/03/2025, 09:00 - "), ("3/4/25, 9:15\u202fPM - ", "3/14/25, 9:00\u202fAM - "),
     ("[04.03.25, 21:15:00] ", "\u200e[14.03.25, 09:00:00] ")],
)  # fmt: skip
def test_whatsapp(read_file, starts):
    result = read_file("WhatsApp Chat with Bo.txt", "{}Ann: Two\nlines\n{}Bo: Yes: now\n".format(*starts))
    assert (days(result), result.notes) == (
        [
            ("Bo, 2025-03-04", "[21:15] Ann: Two\nlines", "2025-03-04T21:15:00"),
            ("Bo, 2025-03-14", "[09:00] Bo: Yes: now", "2025-03-14T09:00:00"),
        ],
        "",
    )


def test_whatsapp_says_when_it_guessed_the_order_and_a_log_is_no_chat(read_file):
    assert "--date-order" in read_file("_chat.txt", "[04/03/2025, 21:15:00] Ann: Hi").notes
    assert read_file("_chat.txt", "[04/03/2025, 21:15:00] Ann: Hi", date_order="mdy").column("date") == [
        "2025-04-03T21:15:00"
    ]
    assert read_file("a.txt", "[2025-03-04 21:15:00] INFO: up").column("file_type") == ["text"]


def test_dates_typed_into_json_are_read_as_in_a_table(read_file):
    def lines(*dates):
        return "\n".join(json.dumps({"text": "a", "due": date}) for date in dates)

    result = read_file("a.jsonl", lines("03/04/2025", "14/03/2025", "2025-01-02"))
    assert [one["due"] for one in result.records] == ["2025-04-03", "2025-03-14", "2025-01-02"]
    result = read_file("a.jsonl", lines("03/04/2025"))
    assert result.records[0]["due"] == "03/04/2025" and "--date-order" in result.notes
    result = read_file("a.jsonl", '{"text": "a", "metadata": {"due": "14/03/2025"}}')
    assert result.column("due") == ["14/03/2025"] and "--date-order" in result.notes
