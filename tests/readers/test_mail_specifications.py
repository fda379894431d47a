"""Mail as the specifications allow it, and as programs really write it."""

import base64
import binascii
import struct

import pytest

from tests.samples import mail, shared


def raw(body, **headers):
    headers = {"From": "ann@example.org", "Subject": "Hi", "Message_ID": "<1@x>"} | headers
    return (
        "".join(f"{name.replace('_', '-')}: {value}\n" for name, value in headers.items()).encode()
        + b"\n"
        + body
    )


@pytest.mark.parametrize(
    "header",
    [
        "ceo@corp.example <eve@example.org>",
        '"ceo@corp.example, Carl" <eve@example.org>',
        "=?utf-8?q?ceo=40corp=2Eexample=2C_Carl?= <eve@example.org>",
        "eve@example.org (ceo@corp.example)",
        "=?utf-8?q?Eve_=3Ceve=40example=2Eorg=3E?=",
    ],
)
def test_a_name_is_no_address(read_file, header):
    metadata = read_file("a.eml", raw(b"x", From=header, To=f"{header}; bo@example.org")).records[0][
        "metadata"
    ]
    assert metadata["from_address"] == "eve@example.org" and "ceo@corp.example" not in metadata["recipients"]


@pytest.mark.parametrize(
    ("zone", "time"),
    [
        ("CEST", "10:30:00+00:00"),
        ("+02:00", "10:30:00+00:00"),
        ("GMT+2", "10:30:00+00:00"),
        ("JST (Tokyo)", "03:30:00+00:00"),
        ("-0000", "12:30:00+00:00"),
        ("PDT", "19:30:00+00:00"),
        ("-0700 (PDT)", "19:30:00+00:00"),
        ("", "12:30:00"),
        ("IST", "12:30:00"),
    ],
)
def test_zones(read_file, zone, time):
    result = read_file("a.eml", raw(b"x", Date=f"Tue, 01 Jul 2025 12:30:00 {zone}"))
    assert (result.column("date"), "ambiguous" in result.notes) == ([f"2025-07-01T{time}"], zone == "IST")


def test_a_flowed_body_has_whole_words(read_file):
    body = b"> The decommis \n> sioning  \n> starts.\nThe slip \nway.\n-- \nAnn"
    [record] = read_file("a.eml", raw(body, Content_Type='text/plain; format=flowed; DelSp="Yes"')).records
    assert record["text"] == "> The decommissioning starts.\nThe slipway.\n-- \nAnn"


def test_windows_iso_2022_jp(read_file):
    body = "契約書".encode("iso2022_jp") + b"\x1b$B-!|b\x1b(I6\x1b(B ok"
    [record] = read_file("a.eml", raw(body, Content_Type="text/plain; charset=iso-2022-jp")).records
    assert record["text"] == "契約書①髙ｶ ok"


def test_a_uuencoded_file_is_an_attachment(read_file):
    body = b"See below.\nbegin 644 a b.txt\n" + binascii.b2a_uu(b"Bentonite is missing") + b"`\nend\nBye"
    assert {id: one["text"] for id, one in read_file("a.eml", raw(body)).by_id.items()} == {
        "a.eml": "See below.\n\nBye",
        "a.eml/a b.txt": "Bentonite is missing",
    }


def test_an_attached_message_in_base64(read_file):
    part = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n" + base64.encodebytes(
        mail("Inner")
    )
    result = read_file(
        "a.eml", raw(b"--b\n\nFwd\n--b\n%s\n--b--" % part, Content_Type="multipart/mixed; boundary=b")
    )
    assert [one["text"] for one in result.records] == ["Fwd", "The seal leaks."]


@pytest.mark.parametrize(("error", "count"), [(0, 2), (1, 2), (25, 3), (-30, 3), (10**9, 3)])
def test_an_mbox_honours_a_content_length_that_fits(read_file, error, count):
    separator = b"From ann@example.org Mon Jan  6 10:00:00 2025\n"
    body = b"From what I hear, on Mon 5 May at 10:30 we meet.\nI quote:\n\n" + separator + mail("Quoted")
    box = (
        separator
        + raw(b"Hello\n" + body, Content_Length=len(body) + 6 + error)
        + b"\n"
        + separator
        + mail("Last")
    )
    result = read_file("a.mbox", box)
    assert (len(result.records), result.skips, result.records[-1]["title"]) == (count, [], "Last")
    assert "we meet" in result.records[0]["text"]


@pytest.mark.parametrize("zeros", [0, 1, 4, 7])
def test_an_attachment_in_winmail_dat_keeps_its_bytes(read_file, zeros):
    def attribute(level, tag, data):
        return struct.pack("<BII", level, tag, len(data)) + data + struct.pack("<H", sum(data) % 65536)

    file = b"word " * 17 + bytes(zeros)
    properties = struct.pack("<IHHII", 1, 0x102, 0x3701, 1, len(file)) + file + bytes(-len(file) % 4)
    tnef = b"\x78\x9f\x3e\x22\1\0" + attribute(1, 0x69007, struct.pack("<II", 1252, 0))
    tnef += (
        attribute(2, 0x69002, bytes(14))
        + attribute(2, 0x18010, b"a.txt\0")
        + attribute(2, 0x69005, properties)
    )
    original = (
        read_file("a.eml", mail("Hi", attached={"winmail.dat": tnef}), originals=True).records[1].original
    )
    assert original.read(0, 100) == file


def test_an_item_of_a_pst_file_keeps_its_id_when_its_headers_are_read_better(load):
    first = load(shared("data/office/dist-list.pst")).records[0]
    assert (first["id"][-16:], first["metadata"]["date"]) == ("af0ea5bc546eecbc", "2016-08-02T15:00:00+00:00")
