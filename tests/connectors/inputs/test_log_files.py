import gzip
import json
import os
import random
import shutil

import pytest
from msgspec.structs import replace

from nextpick.connectors.files.events import import_events
from nextpick.connectors.files.options import ImportOptions
from nextpick.connectors.inputs.bookmark import Bookmark
from nextpick.connectors.inputs.logs import following
from nextpick.connectors.inputs.running import Taken
from nextpick.core.errors import InvalidInput, NewerFormat, NotFound, Unavailable
from nextpick.storage.state import Write
from tests.cli.servers import eventually, serving


def views(*items):
    return "".join(json.dumps({"type": "view", "user": "ann", "item": str(item)}) + "\n" for item in items)


def add(path, text):
    with path.open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    (path := tmp_path / "logs" / "app.log").touch()
    return path


@pytest.fixture
def source(declare, log, monkeypatch):
    monkeypatch.setattr(following, "POLL", 0.01)
    return declare("file", path=str(log))


def test_a_row_means_what_it_does_in_an_import(declare, log):
    add(log, "\ufeffOrders\r\n\r\nInvoiceNo;CustomerID;StockCode;Quantity;InvoiceDate;UnitPrice\r\n")
    add(log, '17;007;"a;""b""\nc";2;03.04.2024 09:30;2,50\r\n17;007; 梨 ;-1;25.04.2024 10:00;1.234,5\r\n')
    options = {"type": "purchase", "date_order": "dmy", "timezone": "Europe/Berlin"}
    source = declare("file", path=str(log), **options).run()
    import_events([log], source.project.log, source.project.settings, ImportOptions(**options), 0.0)
    events = [replace(event, id="", received=0) for event in source.events()]
    assert events[:2] == events[2:]
    assert [(e.type, e.item, e.price) for e in events[:2]] == [("purchase", 'a;"b"\nc', 2.5), ("refund", "梨", 1234.5)]


def test_like_lines_each_count_and_a_lost_position_doubles_none(source, log):
    add(log, views("a", "a"))
    source.run()
    log.rename(log.with_name("app.log.1"))
    add(log, views("b", "a"))
    source.run().lose_position()
    assert source.run().seen() == ["a", "a", "b", "a"]
    assert source.standing().duplicates == 4


def test_a_half_written_line_waits_for_its_end(source, log):
    add(log, views("a") + views("b")[:20])
    assert (source.run().seen(), source.standing().lag) == (["a"], "20 bytes")
    os.utime(log, (0, 0))
    assert "Line 2" in source.run().standing().last_fault.text
    add(log, views("b")[20:])
    assert (source.run().seen(), source.rejected()) == (["a", "b"], [])


def test_the_unended_last_line_of_a_quiet_rotated_file_is_read(source, log):
    add(old := log.with_name("app-2026-01-31.log"), views("a").strip())
    assert source.run().seen() == []
    os.utime(old, (0, 0))
    assert source.run().seen() == ["a"]


@pytest.mark.parametrize("fate", ["app.log.1", "elsewhere", None])
def test_a_writer_may_go_on_with_a_renamed_or_deleted_file(source, log, fate):
    with source.following(), log.open("a", buffering=1) as writer:
        writer.write(views("a"))
        eventually(source.seen)
        log.rename(log.parent / fate) if fate else log.unlink()
        add(log, views("b"))
        eventually(lambda: len(source.seen()) == 2)
        writer.write(views("c"))
        eventually(lambda: len(source.seen()) == 3, 30)
    assert (source.run().seen(), source.standing().duplicates) == (["a", "b", "c"], 0)


def test_several_rotations_while_stopped_lose_nothing(source, log):
    add(log, views("a"))
    source.run()
    add(log, views("b"))
    add(log.with_name("app.log.2.gz"), gzip.compress(log.read_bytes()))
    os.utime(log.with_name("app.log.2.gz"), (1, 1))
    add(log.with_name("app.log.1"), views("c"))
    add(log.with_name("app.log.bak"), views("not a rotation"))
    # The same inode, with other content that is longer than what was read.
    log.write_text(views("d", "e", "f"))
    assert (source.run().seen(), source.standing().duplicates) == (list("abcdef"), 0)
    assert source.standing().last_fault is None


def test_a_file_given_an_unusual_name_is_found_but_a_stranger_with_its_inode_is_not_read(source, log):
    add(log, views("a"))
    source.run()
    add(log, views("b"))
    moved = log.rename(log.with_name("moved"))
    assert source.run().seen() == ["a", "b"]
    moved.write_text(views("x", "y", "z"))
    assert source.run().seen() == ["a", "b"]


def test_a_file_that_went_unread_is_reported(source, log):
    add(log, views("a"))
    source.run()
    log.write_text(views("b"))
    assert source.run().seen() == ["a", "b"]
    assert "missing" in source.standing().last_fault.text


def test_after_copytruncate_the_header_still_holds_even_past_a_hole(source, log):
    with log.open("w", buffering=1) as writer:
        writer.write("user,item,type\nann,a,view\n")
        source.run()
        writer.write("ann,b,view\n")
        shutil.copy(log, log.with_name("app.log.1"))
        os.truncate(log, 0)
        writer.write("ann,c,view\n")
    assert log.read_bytes().startswith(b"\0")
    assert (source.run().seen(), source.standing().duplicates) == (["a", "b", "c"], 0)


def test_a_copy_or_a_packed_file_that_is_half_made_is_not_read_again(source, log):
    add(log, views(*range(500)))
    source.run()
    add(log.with_name("app.log.1"), log.read_bytes()[:9000])
    add(log.with_name("app.log.1.gz"), gzip.compress(log.read_bytes())[:200])
    standing = source.run().run().standing()
    assert (standing.stored, standing.duplicates, standing.rejected) == (500, 0, 0)


def test_a_writer_may_start_again_with_other_columns(source, log):
    add(log, "user,item,type\nann,a,view\nuser,item,type\nann,b,view\ntype,item,price,user\ncart,c,3,ann\n")
    assert [(e.item, e.type) for e in source.run().events()] == [("a", "view"), ("b", "view"), ("c", "cart")]


def test_bad_lines_are_kept_with_their_causes_and_spoil_no_other(source, log):
    bad = {
        b"Traceback:": "not JSON",
        b"[1]": "one JSON object",
        b"\xff": "not utf-8",
        b'{"type": "view", "user": "ann"}': 'map.item = "',
        b'{"type": "veiw", "user": "ann", "item": "x"}': 'Did you mean "view"',
        b'{"type": "view", "user": "ann", "item": "x", "time": "03/04/2024"}': 'date_order = "dmy"',
        b'{"type": "view", "user": {"id": 1}, "item": "x"}': "whole number",
        b'{"a": ' + b"[" * 5000: "not JSON",
    }
    add(log, b'{"action": "view", "user_id": 7, "sku": "a"}\n' + b"\n".join(bad) + b"\n" + views("b").encode())
    assert source.run().seen() == ["a", "b"]
    for number, (kept, (line, cause)) in enumerate(zip(source.rejected(), bad.items(), strict=True), 2):
        assert (kept["place"], kept["content"]) == (f"{log}, line {number}", line.decode(errors="backslashreplace"))
        assert cause in kept["cause"]


def test_an_open_quote_waits_and_then_costs_only_its_own_line(source, log):
    add(log, 'user,item,type\nann,"a,view\nann,b,view\n')
    assert source.run().seen() == []
    os.utime(log, (0, 0))
    assert (source.run().seen(), len(source.rejected())) == (["b"], 1)


def test_a_header_that_cannot_be_mapped_stops_the_input_and_loses_nothing(declare, log):
    add(log, "Kunde,Artikel\nann,a\n")
    with pytest.raises(InvalidInput, match="Kunde, Artikel"):
        (source := declare("file", path=str(log), type="view")).run()
    assert source.standing().failing
    assert "Kunde" in source.faults()[0].found
    mapping = {"user": "kunde", "item": "Artikel"}
    with pytest.raises(InvalidInput, match="type"):
        declare("file", path=str(log), map=mapping).run()
    assert (source := declare("file", path=str(log), type="view", map=mapping)).run().seen() == ["a"]
    assert (source.standing().failing, source.faults()) == (False, [])


def test_a_file_with_no_header_takes_columns(declare, log):
    add(log, "ann\ta\tskipped\tbuy\n")
    source = declare("file", path=str(log), columns=["user", "item", "-", "type"]).run()
    assert [(e.user, e.item, e.type) for e in source.events()] == [("ann", "a", "purchase")]


def test_a_line_speaks_only_for_its_own_fields_and_in_its_turn(declare, log):
    rows = [
        {"sku": "a", "name": "Pear", "offer": {"price": 2}, "colour": "green", "secret": "x"},
        {"sku": "a", "offer": {"price": 3}},
        {"sku": "a", "name": "Nashi", "colour": None},
        {"sku": "b", "extra": {"deep": 1}},
    ]
    add(log, "".join(json.dumps(row) + "\n" for row in rows))
    source = declare("file", path=str(log), holds="items", map={"price": "offer.price"}, ignore=["secret"]).run()
    assert source.items() == {"a": {"title": "Nashi", "price": 3}}
    assert "extra" not in source.project.follower.field_types("item")
    assert "nested" in source.rejected()[0]["cause"]


def test_a_row_of_totals_becomes_no_item(declare, log):
    add(log, "id,title,stock\na,Total Recall,2\nTotal,,2\n")
    source = declare("file", path=str(log), holds="items").run()
    assert list(source.items()) == ["a"]
    assert "row of totals" in source.rejected()[0]["cause"]


def test_nothing_is_passed_over_while_the_log_is_down(source, log, monkeypatch):
    def refuse(records):
        raise Unavailable("The disk is full.")

    add(log, views("a"))
    with source.following(), monkeypatch.context() as patch:
        eventually(source.seen)
        patch.setattr(source.project.log, "append", refuse)
        add(log, views("b"))
        eventually(lambda: source.standing().failing)
        patch.undo()
        eventually(lambda: not source.standing().failing)
    assert source.seen() == ["a", "b"]


def test_a_rewind_reads_what_was_rejected_under_a_wrong_mapping(declare, log, nextpick):
    add(log, views("a") + '{"type": "view", "user": "ann", "thing": "b"}\n')
    assert declare("file", path=str(log), map={"item": "thing"}).run().seen() == ["b"]
    with (source := declare("file", path=str(log))).following():
        add(log, views("c"))
        eventually(lambda: source.standing().stored == 2)
        assert nextpick("inputs", "rewind", "source").exit_code == 0
        add(log, views("d"))
        eventually(lambda: sorted(source.seen()) == list("abcd"))


def test_one_process_follows_a_file(source):
    with source.following():
        eventually(lambda: source.standing().heard)
        with pytest.raises(Taken):
            source.run()


def test_a_position_from_a_later_release_is_left_alone(source):
    source.project.store.put([Write(Bookmark(source.project, "source").key, 0, 1, b'{"format": 2, "stored": []}')])
    with pytest.raises(NewerFormat):
        source.run()


def test_a_wrong_path_is_named(declare, log):
    with pytest.raises(NotFound, match="does not exist"):
        (source := declare("file", path=f"{log}x")).run()
    assert [fault.verdict for fault in source.faults()] == ["warning"]
    assert "in full" in declare("file", path="app.log").faults()[0].found


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_writing_rotating_and_stopping_stores_each_line_once(source, log, seed):
    chance, written, rotations = random.Random(seed), 0, 0
    for _ in range(40):
        text = views(*range(written, written := written + chance.choice([1, 3, 120])))
        add(log, text[: (cut := chance.randrange(len(text)))])
        if chance.random() < 0.4:
            source.run()
        add(log, text[cut:])
        rotated = log.with_name(f"app.log.{(rotations := rotations + 1)}")
        match chance.randrange(8):
            case 0:
                log.rename(rotated)
            case 1:
                shutil.copy(log, rotated)
                source.run()
                os.truncate(log, 0)
            case 2:
                add(rotated.with_name(f"{rotated.name}.gz"), gzip.compress(log.read_bytes()))
                log.unlink()
    assert sorted(map(int, source.run().seen())) == list(range(written))
    assert source.rejected() == []


def test_a_kill_in_the_middle_loses_and_doubles_nothing(source, log):
    add(log, views(*range(60_000)))
    with source.until_killed():
        eventually(source.project.log.last_position)
    assert source.standing().stored < 60_000
    log.rename(log.with_name("app.log.1"))
    assert source.run().seen() == list(map(str, range(60_000)))


def test_the_commands_run_once_and_report(source, log, nextpick):
    add(log, views("a", "b") + "?\n")
    assert (
        nextpick("inputs", "run", "--once").stdout == "source: stored 2, already stored 0, rejected 1. Lag: 0 bytes.\n"
    )
    (listed,) = json.loads(nextpick("inputs", "list", "--json").stdout)
    assert (listed["state"], listed["position"], listed["rejected"]) == ("active", "app.log, line 3", 1)
    assert "source.rejected-" in nextpick("inputs", "list").stdout
    assert 'Did you mean "source"' in nextpick("inputs", "run", "sorce").stderr
    shutil.rmtree(log.parent)
    assert nextpick("inputs", "run", "--once").exit_code == 1


def test_a_server_follows_its_inputs(source, log):
    with serving(source.root, "--no-train", "--workers", "1"):
        add(log, views("a"))
        assert eventually(source.seen) == ["a"]
