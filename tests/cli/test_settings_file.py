import re
from typing import get_args

import pytest
from msgspec import inspect

from nextpick.cli.settings_file import load_settings
from nextpick.core.errors import InvalidInput
from nextpick.core.settings import Preset, Settings, TrainingSettings


@pytest.mark.parametrize("preset", get_args(Preset))
def test_a_new_file_sets_only_the_preset(root, preset):
    assert load_settings(root / "nextpick.toml") == Settings(preset=preset)


def test_every_commented_line_loads_and_shows_the_real_default(root):
    path = root / "nextpick.toml"
    path.write_text(re.sub(r"(?m)^#(?=\w)", "", path.read_text()))
    settings = load_settings(path)
    assert settings.training == TrainingSettings(threads=2)
    assert settings.fields.public == Settings().fields.public
    assert settings.events["share"].weight == 2.5


def test_a_file_saved_on_windows_loads(tmp_path):
    (tmp_path / "s.toml").write_bytes(b'\xef\xbb\xbfpreset = "news"\r\n')
    assert load_settings(tmp_path / "s.toml").preset == "news"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b'# note\npreset = "shops"', r'line 2, "preset": .shops. is not one of .*media'),
        (b"[training]\nseed = 1\n\nkeep_model = 3", r'line 4, "training.keep_model": .*Did you mean "keep_models"'),
        (b"[trainng]\nseed = 1", r'line 1, "trainng": .*Did you mean "training"'),
        (
            b'[events.a]\nweight = 1\n[events.b]\nweight = "x"',
            r'line 4, "events.b.weight": Expected a number, got text',
        ),
        (b"[events]\nshare = {weight = 1}\nClick = {}", r'line 3, "events.Click": write the event type'),
        (b'[fields]\n# c\npublic = [\n"a",\n3,\n]', r'line 3, "fields.public": Expected text in quotes'),
        (b'[fields.items]\na = "text"\nb = "int"', r'line 3, "fields.items.b": .int. is not one of .*number'),
        (b'training.max_age = "soon"', r'line 1, "training.max_age": .soon. is not a duration'),
        (b"\ntop_rating = inf", r'line 2, "top_rating": Expected a finite number'),
        (b"\n\npreset = shop", r"line 3.*The line starts: preset"),
        (b'[fields]\npublic = ["a",\n\n[training]\nseed = 1', r"line 2: .*left open"),
        (b'\npreset = """shop\n\n# end\n', r"line 2: .*left open"),
        (b"\n\nseed = " + b"[" * 2000, r"line 3: .*nested too deeply"),
        (b'preset = "shop"\n\npreset = "news"', r"line 3: .*Cannot overwrite"),
        ("\npreset = “shop”".encode(), r"line 2: .*U\+201C"),
        (b'[warehouse]\npath = "C:\\data"', r"line 2: .*single quotes"),
        (b"[access]\n[lists]\n[access]", r"line 3: .*under the first"),
        (b'[lists]\ndeadline = "1 second"', r'line 2, "lists.deadline": Expected a duration'),
        (b'\n[inputs.file.a]\ntype = "view"', r'line 2, "inputs.file.a": .*needs the setting "path"'),
        (b'[inputs.file.a]\ntimezone = "Berlin"\npath = "a"', r'line 2, .*: "Berlin" is not known'),
        (b'[inputs.file.a]\nencoding = "ansi2"\npath = "a"', r'line 2, .*: "ansi2" is not known'),
        (b'[inputs.file.a]\ntype = "veiw"\npath = "a"', r'line 2, .*Did you mean "view"'),
        (b'[access]\nserver_events = ["refnd"]', r'line 2, .*Did you mean "refund"'),
        (b'[access]\nserver_events = ["buy"]', r'line 2, .*write "buy" as "purchase"'),
        (b"\n# caf\xe9", r"line 2: .*Save the file as UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_key(tmp_path, text, message):
    (tmp_path / "s.toml").write_bytes(text)
    with pytest.raises(InvalidInput, match=message):
        load_settings(tmp_path / "s.toml")


def keys_in(kind, parent=()):
    if isinstance(kind, inspect.DictType) and isinstance(kind.value_type, inspect.StructType):
        yield from keys_in(kind.value_type, (*parent, "a"))
    elif isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield (*parent, field.encode_name)
            yield from keys_in(field.type, (*parent, field.encode_name))


@pytest.mark.parametrize("value", ["09:30:00", "nan", "-inf"])
def test_every_setting_names_its_line_when_given_what_none_takes(tmp_path, value):
    keys = [".".join(key) for key in keys_in(inspect.type_info(Settings))]
    assert len(keys) > 100
    for key in keys:
        (tmp_path / "s.toml").write_text(f"# A note\n\n{key} = {value}\n# Another\n")
        with pytest.raises(InvalidInput, match=f'line 3, "{key}"'):
            load_settings(tmp_path / "s.toml")
