from pathlib import Path

import pytest
from helpers import CLEAN, TOIB, UNCODED, WSDC, error_of

import linksim
from linksim.simulator.language import strict_yaml


def saved(content, name="link.yaml"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-4", 1e-4),
        ("3.5e9", 3.5e9),
        ("010", 10),
        ("-4:2:20", "-4:2:20"),
        ("{no: off}", {"no": "off"}),
        ("'5'", "5"),
        ("2026-01-01", "2026-01-01"),
        ("[true, ~]", [True, None]),
    ],
)
def test_yaml_1_1_surprises_are_gone(text, value):
    assert strict_yaml.parse(text, str)[0] == value
    assert strict_yaml.parse(strict_yaml.dump({"a": value, "b": text}), str)[0] == {"a": value, "b": text}


def reordered(text):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[11:], lines[8], lines[10], lines[9], lines[2], *lines[7:2:-1], lines[1]])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("100", '"100"').replace("[5, 10]", "['5', \"10\"]").replace("16", "'16'"),
        CLEAN.replace("100", "1e2").replace("[5, 10]", "{from: 5, to: 11, step: 5}"),
        CLEAN.replace("{type: awgn,", "{<<: &base {type: awgn, snr_db: 99},"),
        CLEAN.replace(" -> ", "->").replace("$order", '"$order"'),
        "---\n" + CLEAN + "...\n",
        reordered(CLEAN),
    ],
    ids=["bom", "utf-16", "crlf", "quoted", "exponent", "merge", "tight", "markers", "order"],
)
def test_files_as_people_save_them_give_the_same_rows(content):
    assert linksim.run(saved(content, "my link é.yaml")).rows == linksim.run(saved(CLEAN)).rows


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("  mod: ", "\tmod: ", 5, "tab"),
        ("vars: {", "vars:\xa0{", 2, "no-break space"),
        ("blocks:", "bloks:", 3, "Did you mean blocks?"),
        ("type: qam", "type: qma", 5, "Did you mean qam?"),
        ("symbols: 100", "symbol: 100", 4, "Did you mean symbols?"),
        (", symbols: 100", "", 4, "source needs symbols."),
        ("symbols: 100", "symbols:100", 4, "Write symbols: 100"),
        ("symbols: 100", "symbols: 100, symbols: 5", 4, "repeated"),
        ("symbols: 100", "symbols: 1e12", 4, "less than or equal to 16777216"),
        ("symbols: 100", "symbols: true", 4, "should be a number, not True"),
        ("symbols: 100", "symbols: 2.5", 4, "integer, not 2.5"),
        ("symbols: 100", "symbols: 100, copies: 999", 4, "256"),
        ("order: 16", "order: 12", 5, "power of two"),
        ("order: 16", "order: many", 4, "($order, from link.yaml:2)"),
        ("snr_db: 10", "snr_db: 10,5", 2, "decimals with a point"),
        ("snr_db: 10", "snr_db: nan", 6, "finite"),
        ("snr_db: 10", "snr_db: !!python/object/apply:exit []", 2, "plain data"),
        ("snr_db: $snr_db", "snr_db: $snr", 6, "Did you mean snr_db?"),
        ("snr_db: $snr_db", "snr_db: $snr_db+3", 6, "no expressions"),
        ("snr_db: $snr_db", "snr_db: 3", 13, "no block reads $snr_db"),
        ("snr_db: $snr_db", "snr_db: {each: [1, 2]}", 6, "one value per copy"),
        ("of: mod", "of: channel", 7, "of type qam or psk"),
        (", of: mod", "", 7, "Choose from: mod."),
        ("-> channel ->", "-> chanel ->", 10, "Did you mean channel?"),
        ("-> channel ->", "-> channel.sgnal ->", 10, "Did you mean signal?"),
        ("-> channel ->", "-> ->", 10, "found nothing"),
        ("mod -> channel ->", "mod => channel ->", 10, "'mod => channel'"),
        ("source -> mod", "demod -> mod", 10, "cycle"),
        ("source, demod", "source", 8, "nothing is wired to ser.received"),
        ("source, demod", "source, demod, demod", 11, "too many wires"),
        ("channel -> demod", "channel\n  - mod -> demod", 6, "channel feeds nothing"),
        ("source, demod -> ser", "source -> ser\n  - demod -> ser", 12, "already has a wire"),
        ("[5, 10]", "0:2:20", 13, "{from: 0, to: 20, step: 2}"),
        ("[5, 10]", "[0,5, 1,5]", 13, "5 twice"),
        ("[5, 10]", "[]", 13, "0 values"),
        ("[5, 10]", "[5, loud]", 13, "not 'loud'"),
        ("[5, 10]", "{from: 0, to: 9}", 13, "needs step"),
        ("[5, 10]", "{from: 0, to: 9, step: -1}", 13, "never lead"),
        ("[5, 10]", "{from: 0, to: 9, step: 1e-12}", 13, "limit is 10,000"),
        ("trials: 50", "trails: 50", 14, "Did you mean trials?"),
        ("trials: 50", "metric: mod", 14, "Choose from: ser."),
        ("  ser: ", "  tx_power: ", 8, "always measured"),
        ("# Débit", "extends: link.yaml\n#", 1, "includes itself"),
    ],
)
def test_a_mistake_gives_its_line_and_remedy(old, new, line, words):
    assert old in CLEAN
    message = error_of(saved(CLEAN.replace(old, new)))
    assert f"link.yaml:{line}: " in message
    assert words in message


def test_a_wrong_type_names_the_blocks_that_convert():
    text = (
        (Path(linksim.flowgraphs.__file__).parent / f"{WSDC}.yaml")
        .read_text()
        .replace("encoder -> shaping", "encoder -> perplexity")
        .replace("  - vq -> perplexity\n", "")
    )
    assert error_of(saved(text)).endswith(
        ": encoder gives Features, but perplexity takes Index.\n"
        "Blocks that turn Features into Index: vector_quantizer, sampled_quantizer."
    )


def test_all_the_mistakes_of_one_pass_come_together():
    assert len(error_of(saved(CLEAN.replace("size:", "sise:").replace("-> ser", "-> sir"))).splitlines()) == 3


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (BOMB, "100,000 values"),
        (BOMB.replace("[x, x]", "{x: 1}").replace(" [*", " {<<: [*").replace("]\n", "]}\n"), "100,000 values"),
        ("a: &a [*a]", "nested deeper"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("#" * 2_000_000, "1,000,000 bytes"),
        (CLEAN.encode("cp1252"), "Save it as UTF-8"),
        ("", "a flowgraph is a mapping"),
        (CLEAN + "run: {format: 2}", "Upgrade linksim"),
    ],
    ids=range(8),
)
def test_files_past_the_limits_are_refused(content, words):
    assert words in error_of(saved(content))


def test_decimal_steps_reach_the_end():
    rows = linksim.run(saved(CLEAN), ["evaluate.sweep.snr_db={from: 0, to: 0.3, step: 0.1}"]).select("ser")
    assert [row.point["snr_db"] for row in rows] == [0, 0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    ("flowgraph", "override", "words"),
    [
        (TOIB, "user=4", "Did you mean users?"),
        (TOIB, "steps=4", "Did you mean train.steps?"),
        (TOIB, "users", "KEY=VALUE"),
        (TOIB, "channel=awgn", "{type: awgn}"),
        (TOIB, "channel.typ=awgn", "not a known key"),
        (TOIB, "train.lr=0,5", "decimals with a point"),
        (TOIB, "train.steps.x=1", "has no keys"),
        (TOIB, "vars.unread=1", "nothing reads"),
        (TOIB, "evaluate.sweep.symbols=[8, 16]", "shapes what encoder learns"),
        (TOIB, "evaluate.sweep.users=[1, 2]", "shapes what decoder learns"),
        (WSDC, "evaluate.sweep.order=[16, 64]", "shapes what vq learns"),
        (UNCODED, "evaluate.sweep.snr=[1]", "Did you mean snr_db?"),
        (UNCODED, "evaluate.batch=1e7", "Use a smaller batch"),
        (WSDC, "source.size=[32]", "needs more values"),
        (UNCODED, "channel={type: awgn", "not valid YAML"),
    ],
)
def test_a_wrong_override_is_named(flowgraph, override, words):
    message = error_of(flowgraph, [override])
    assert message.startswith(f"-s {override}: ")
    assert words in message


def test_an_override_replaces_a_whole_mapping_and_does_not_touch_an_alias():
    text = CLEAN.replace("  demod:", "  more: *noise\n  demod:").replace("channel: {", "channel: &noise {")
    text = text.replace("channel -> demod", "channel -> more -> demod")
    link = linksim.run(saved(text), ["channel={type: rician, k_db: 3, snr_db: $snr_db}", "more.snr_db=7"]).link
    assert (link["channel"].k_factor, link["channel"].snr_db, link["more"].snr_db) == (10**0.3, 10, 7)


def test_copies_must_agree():
    assert "different numbers of copies: 2 from source, copies: 3" in error_of(TOIB, {"encoder.copies": 3})
