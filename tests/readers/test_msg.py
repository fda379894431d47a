import hashlib
import struct

import compressed_rtf
import pytest

FREE, END, TABLE = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD


def compound_file(tree):
    """[MS-CFB] with one allocation sector. Dicts are storages; bytes, under 4,096 each, are streams."""
    entries, small, small_table, body, table = [], bytearray(), [], bytearray(), [TABLE]

    def chain(data, size, store, links):
        first, count = len(links), -(-len(data) // size)
        links += [*range(first + 1, first + count), END]
        store += data.ljust(count * size, b"\0")
        return first

    def add(name, content, right):
        entries.append(
            entry := {"name": name, "right": right, "child": FREE, "start": 0, "size": 0, "kind": 1}
        )
        number = len(entries) - 1
        if isinstance(content, bytes):
            entry.update(kind=2, start=chain(content, 64, small, small_table), size=len(content))
        else:
            for key in sorted(content, key=lambda key: (len(key), key.upper()), reverse=True):
                entry["child"] = add(key, content[key], entry["child"])
        return number

    def links(numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers).ljust(512, b"\xff")

    def packed(name, kind, right, child, start, size):
        wide = name.encode("utf-16-le")
        return struct.pack("<64sHBB3I36xIQ", wide, len(wide) + 2, kind, 1, FREE, right, child, start, size)

    add("Root Entry", tree, FREE)
    entries[0].update(kind=5, start=chain(bytes(small), 512, body, table), size=len(small))
    small_start = chain(links(small_table), 512, body, table)
    directory = chain(b"".join(packed(**entry) for entry in entries), 512, body, table)
    counts = (0, 1, directory, 0, 4096, small_start, 1, END, 0, 0)
    header = struct.pack("<8s16x5H6x10I", bytes.fromhex("d0cf11e0a1b11ae1"), 0x3E, 3, 0xFFFE, 9, 6, *counts)
    return header.ljust(512, b"\xff") + links(table) + body


def storage(offset, texts, numbers=()):
    rows = b"".join(struct.pack("<HHIQ", kind, tag, 0, value) for kind, tag, value in numbers)
    streams = {f"__substg1.0_{tag}001F": text.encode("utf-16-le") for tag, text in texts.items()}
    return streams | {"__properties_version1.0": bytes(offset) + rows}


def test_a_message_with_recipients_and_attachments(read_file):
    texts = {"0037": "Größe", "1000": "The seal\r\nleaks.", "0C1A": "Lee, Zoë", "5D01": "zoe@example.org"}
    sent = (1743674400 + 11644473600) * 10**7
    tree = storage(32, texts, [(0x40, 0x0039, sent)]) | {
        "__recip_version1.0_#00000000": storage(
            8, {"3001": "Bo", "39FE": "bo@example.org"}, [(3, 0x0C15, 2)]
        ),
        "__attach_version1.0_#00000000": storage(8, {"3707": "é.txt"})
        | {"__substg1.0_37010102": b"attached"},
        "__attach_version1.0_#00000001": storage(8, {"3001": "Earlier"})
        | {"__substg1.0_3701000D": storage(24, {"0037": "Earlier", "1000": "inner"})},
    }
    data = compound_file(tree)
    result = read_file("a.msg", data)
    assert {id_: record["text"] for id_, record in result.by_id.items()} == {
        "a.msg": "The seal\nleaks.",
        "a.msg/é.txt": "attached",
        "a.msg/Earlier.eml": "inner",
    }
    first = result.records[0]
    assert (first["title"], first.origin.checksum) == ("Größe", hashlib.sha256(data).hexdigest())
    assert [first["metadata"][key] for key in ("from_address", "cc", "date")] == [
        "zoe@example.org",
        "Bo <bo@example.org>",
        "2025-04-03T10:00:00+00:00",
    ]


def test_an_html_body_in_a_legacy_code_page(read_file):
    tree = storage(32, {}, [(3, 0x3FFD, 1251), (3, 0x3FDE, 1251)]) | {
        "__substg1.0_0037001E": "да".encode("cp1251"),
        "__substg1.0_10130102": "<p>нет</p>".encode("cp1251"),
    }
    [record] = read_file("a.msg", compound_file(tree)).records
    assert (record["title"], record["text"]) == ("да", "нет")


def test_a_body_in_rtf_alone(read_file):
    rtf = rb"{\rtf1\ansi\ansicpg1252\fromhtml1{\*\htmltag64 <p>}\htmlrtf {\htmlrtf0 Gr\'f6\'dfe leaks}}"
    tree = storage(32, {"0037": "Hi"}) | {"__substg1.0_10090102": compressed_rtf.compress(rtf)}
    result = read_file("a.bin", compound_file(tree))
    assert (result.records[0]["text"], result.skips) == ("Größe leaks", [])


def test_an_encrypted_office_file_says_so(read_file):
    assert "password" in read_file("a.docx", compound_file({"EncryptedPackage": b"x"})).reasons["a.docx"]


def test_an_object_embedded_in_a_document_is_an_attachment(read_file, make_zip):
    packed = b"\2\0memo.txt\0C:\\memo.txt\0\0\0\3\0" + struct.pack("<I2sI", 2, b"t\0", 6) + b"secret"
    embedded = compound_file({"\x01Ole10Native": struct.pack("<I", len(packed)) + packed})
    parts = {"[Content_Types].xml": "", "word/document.xml": "<d><t>See</t></d>"}
    result = read_file("a.docx", make_zip(parts | {"word/embeddings/oleObject1.bin": embedded}))
    assert result.by_id["a.docx/memo.txt"]["text"] == "secret"


def test_a_damaged_rtf_body_is_reported(read_file):
    result = read_file(
        "a.msg", compound_file(storage(32, {"0037": "Hi"}) | {"__substg1.0_10090102": b"LZFu"})
    )
    assert result.records[0]["title"] == "Hi"
    assert "RTF" in result.reasons["a.msg"]


@pytest.mark.parametrize("has_addresses", [True, False])
def test_a_message_is_from_the_person_on_whose_behalf_it_was_sent(read_file, has_addresses):
    transport = (
        "From: Carl <ceo@x.example>\nSender: amy@x.example\nTo: =?utf-8?q?Zo=C3=AB?= <zoe@x.example>\n\n"
    )
    texts = {"0037": "Hi", "0042": "Carl", "0065": "/O=X/CN=CARL", "0C1A": "Amy", "0C1F": "/O=X/CN=AMY"}
    texts |= {"5D02": "ceo@x.example", "5D01": "amy@x.example"} if has_addresses else {"007D": transport}
    recipient = {"3001": "Zoë", "3003": "/O=X/CN=ZOE@HOME"} | (
        {"39FE": "zoe@x.example"} if has_addresses else {}
    )
    tree = storage(32, texts) | {"__recip_version1.0_#00000000": storage(8, recipient)}
    metadata = read_file("a.msg", compound_file(tree)).records[0]["metadata"]
    assert (metadata["from"], metadata["to"]) == ("Carl <ceo@x.example>", "Zoë <zoe@x.example>")
    assert (metadata["from_address"], metadata["recipients"]) == ("ceo@x.example", ["zoe@x.example"])
    assert "amy@x.example" in metadata["sender"]


def test_an_appointments_date_is_when_it_takes_place(read_file):
    sent, start = ((seconds + 11644473600) * 10**7 for seconds in (1743674400, 1759312800))
    names = {
        "__substg1.0_00020102": bytes.fromhex("0220060000000000c000000000000046"),
        "__substg1.0_00030102": struct.pack("<IHH", 0x820D, 3 << 1, 5),
    }
    tree = storage(
        32, {"001A": "IPM.Appointment", "0037": "Board"}, [(0x40, 0x39, sent), (0x40, 0x8005, start)]
    )
    [record] = read_file("a.msg", compound_file(tree | {"__nameid_version1.0": names})).records
    assert record["metadata"]["date"] == "2025-10-01T10:00:00+00:00"
