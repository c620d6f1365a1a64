"""UDPipe's interface as its clients use it, and our JSON route."""

import csv
import json
from urllib.parse import urlencode

import pytest

import elit_bert
from tests.serve.conftest import ALL_STEPS, FORM, serving

GOLD = (
    "# sent_id = a\n# text = Dogs bark\n"
    "1\tDogs\tL\tX\tT\tF=1\t0\troot\t0:root\tOwn=1\n2\tbark\tL\tX\tT\t_\t1\tdep\t1:dep\t_\n\n"
)
MESSY = " We don't  know.\r\nThe 😀 caf\xe9\tshut.\n\n\nA back\\slash |\xa0here.\n"


def rows(conllu):
    return [line.split("\t") for line in conllu.splitlines() if line[:1].isdigit()]


def multipart(**parts):
    """Build a form as UDPipe's client does: a quoted boundary, and a type for each part."""
    boundary = "===============42=="
    body = b"".join(
        f'--{boundary}\r\nContent-Type: text/plain; charset="utf-8"\r\n'
        f'Content-Disposition: form-data; name="{name}"{"; filename=a.txt" * (name == "data")}\r\n'
        "Content-Transfer-Encoding: 8bit\r\n\r\n".encode()
        + (value if isinstance(value, bytes) else value.encode())
        + b"\r\n"
        for name, value in parts.items()
    )
    kind = {"Content-Type": f'multipart/form-data; boundary="{boundary}"'}
    return body + f"--{boundary}--\r\n".encode(), kind


def test_the_models_are_listed(client):
    assert json.loads(client.ask("/models").text) == {
        "models": {"english-fast": ["tokenizer", "tagger", "parser"], "bare": ["tagger", "parser"]},
        "default_model": "english-fast",
    }


def test_every_way_to_call_gives_what_python_predicts(client, fast):
    text = "The café shut. We didn't go.\n"
    saved_on_windows = "\ufeff" + text.replace("é", "e\u0301")
    replies = [
        client.ask(f"/process?tokenizer&tagger&parser&model=en&{urlencode({'data': text})}"),
        client.ask("/process?data=x", urlencode({"data": text, "model": "eng", **ALL_STEPS})),
        client.ask("/process", *multipart(input="conllu", data=saved_on_windows, **ALL_STEPS)),
    ]
    (reply,) = {each.text for each in replies}
    assert json.loads(reply).keys() == {"model", "acknowledgements", "result"}
    result = json.loads(reply)["result"]
    assert result.startswith(
        f"# generator = elit-bert {elit_bert.__version__}\n# udpipe_model = english-fast\n# newdoc"
    )
    assert [row[1:8] for row in rows(result) if "-" not in row[0]] == [
        [t.form, t.lemma, t.upos, t.xpos, t.feats, str(t.head), t.deprel]
        for sentence in fast(text)
        for t in sentence
    ]


@pytest.mark.parametrize(
    ("steps", "first_row"),
    [
        ({}, "L X T F=1 0 root 0:root Own=1"),
        ({"tagger": "", "parser": "none"}, "dog NOUN NNS Number=Plur 0 root 0:root Own=1"),
        ({"parser": ""}, "L X T F=1 2 * _ Own=1"),
    ],
)
def test_a_step_fills_only_its_own_columns(client, steps, first_row):
    row = rows(client.process(GOLD.replace("\n", "\r\n") + "\n", **steps))[0][2:]
    assert row == [row[5] if cell == "*" else cell for cell in first_row.split()]


def test_the_text_comes_back_whole_and_ranges_point_into_it(client):
    conllu = client.process(MESSY, tokenizer="ranges")
    assert client.process(conllu, output="plaintext") == MESSY
    assert client.process(MESSY, tokenizer="", output="plaintext") == MESSY
    ranged = [(row[1], row[9].partition("TokenRange=")[2].split(":")) for row in rows(conllu)]
    found = {form: MESSY[int(at[0]) : int(at[1])] for form, at in ranged if at[0]}
    assert list(found) == list(found.values()) and {"don't", "café"} <= found.keys()
    assert {row[3] for row in rows(conllu)} == {"_"} and "n't" not in found
    assert "# text = A b.\n" in client.process("A\r\nb.", tokenizer="")
    assert "Spaces" not in client.process(MESSY, tokenizer="normalized_spaces")


def test_presegmented_lines_are_sentences(client):
    text = "It rains. We stay.\nGo\n\nNew one\n"
    written = client.process(text, tokenizer="presegmented;ranges", output="horizontal=paragraphs")
    assert written == "It rains . We stay .\nGo\n\nNew one\n"


@pytest.mark.parametrize(
    ("data", "given", "asked", "result"),
    [
        ("# a\xa0b\nc\n", "horizontal", "vertical", "#\na b\n\nc\n\n"),
        ("#\tx\na b\n\nc\n", "vertical", "horizontal", "# a\xa0b\nc\n"),
        (GOLD * 2, "conllu", "plaintext=normalized_spaces", "Dogs bark\nDogs bark\n"),
        ("", "conllu", "conllu", ""),
    ],
)
def test_formats_are_converted(client, data, given, asked, result):
    assert client.process(data, input=given, output=asked) == result


@pytest.mark.parametrize(
    ("body", "headers", "cause"),
    [
        ("tokenizer=", FORM, "data is missing"),
        ("data=a&tokenizer=joint_with_parsing", FORM, "no option 'joint_with_parsing'"),
        ("data=a&tokenizer=&parser=beam_search=5", FORM, "no option 'beam_search'"),
        ("data=a&tokenizer=&output=matxin", FORM, "no output format 'matxin'"),
        ("data=a&tokenizer=&output=conllu=v1", FORM, "no option 'v1'"),
        ("data=a&model=elit_bert/english/joint", FORM, "this server has english-fast, bare"),
        ("data=a&tokenizer=&model=bare", FORM, "bare has no tokenizer"),
        ("data=Some text.&tagger=", FORM, "data, line 1: expected 10 tab-separated columns"),
        ("input=horizontal&parser=&data=" + "a+" * 1001, FORM, "it has 1,001 words"),
        ("tokenizer=&data=caf%E9", FORM, "not UTF-8"),
        ("tokenizer=&data=a" + "%CC%81" * 3000, FORM, "over 2,000 characters"),
        (*multipart(data="café".encode("latin-1")), "not UTF-8"),
        (multipart(data="a")[0][:-30], multipart()[1], "cut short"),
        ('{"data": "a"}', {"Content-Type": "application/json"}, "JSON goes to /predict"),
        (urlencode({"tokenizer": "", "data": "他的老师很喜欢喝绿茶。" * 3}), FORM, "in Chinese"),
        (
            urlencode({"input": "horizontal", "tagger": "", "data": "他 喜欢 绿茶\n" * 9}),
            FORM,
            "Chinese",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_gets_a_400_with_its_cause(client, body, headers, cause):
    status, text, sent = client.ask("/process", body, headers)
    assert (status, sent.get_content_type()) == (400, "text/plain") and cause in text


def test_blocks_leave_no_trace_in_the_output_or_on_the_disk(client, monkeypatch):
    corpus = f"# newdoc id = a\n{GOLD * 3}# newdoc id = b\n# meta::year = 1815\n{GOLD * 2}"
    monkeypatch.setattr("elit_bert.serve.workers._BLOCK_WORDS", 2)
    monkeypatch.setattr("tempfile.tempdir", "/no/such/folder")
    assert client.process(corpus).split("\n", 2)[2] == corpus
    reply = client.ask("/page/predict", json.dumps({"conllu": corpus}))
    _, *lines = [json.loads(line) for line in reply.text.splitlines()]
    assert "".join(line["conllu"] for line in lines).count("# newdoc") == 2
    table = csv.DictReader("".join(line["csv"] for line in lines).splitlines())
    assert [row["year"] for row in table] == [""] * 6 + ["1815"] * 4


def test_json_has_offsets_and_probabilities(client, fast, tmp_path):
    text = "😀 It rains.\n\nMarie Curie didn't stay in Warsaw."
    found = client.predict(text=text)
    elit_bert.write(fast(text, probabilities=True), path := tmp_path / "out.jsonl")
    assert found == [json.loads(line) for line in path.read_text().splitlines()]
    word = found[-1]["words"][1]
    assert text[word["start"] : word["end"]] == "Curie" and 0 < word["probabilities"]["head"] <= 1
    for given in ({"sentences": [["Dogs", "bark"]]}, {"conllu": GOLD}):
        (sentence,) = client.predict(**given, model="bare", probabilities=False)
        assert (
            sentence["words"][0]["lemma"] == "dog" and "probabilities" not in sentence["words"][0]
        )
    assert client.predict(text=" ") == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("It rains.", "the body: Invalid JSON"),
        ('{"text": "a", "modle": "b"}', "modle: Extra inputs"),
        ('{"text": 3}', "text: Input should be a valid string"),
        ('{"sentences": [["a", " "]]}', "sentences.0.1: a word is empty"),
        ("{}", 'give one of "text"'),
    ],
)
def test_bad_json_gets_a_400_with_its_cause(client, body, cause):
    status, text, _ = client.ask("/predict", body)
    assert status == 400 and cause in text


def test_chinese_text_goes_to_the_chinese_model(fast):
    with serving({"english": fast, "chinese": elit_bert.load("chinese", threads=1)}) as client:
        for text, model in (("我们今天见面。", "chinese"), ("It rains.", "english")):
            reply = client.ask("/predict", json.dumps({"text": text}))
            assert json.loads(reply.text)["model"] == model
