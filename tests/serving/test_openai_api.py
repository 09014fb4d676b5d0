import json

import openai
import pytest
from desks import PAGES, serving

from pgchat.serving.access import Access
from pgchat.serving.openai_api import with_source, without_source
from pgchat.serving.unanswered import UnansweredLog

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where is the key?"}]


def connect(client, key="unused"):
    local = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{client.address}/v1", api_key=key, max_retries=0, http_client=local)


def test_the_reply_ends_with_its_source_and_sampling_settings_change_nothing(client, chat):
    api, expected = connect(client), chat({"history": ASKED, "document": PAGES})
    (model,) = api.models.list()
    assert api.models.retrieve(model.id) == model
    sampling = {
        "temperature": 1.7,
        "top_p": 0.2,
        "max_tokens": 1,
        "frequency_penalty": 1,
        "stop": ["e"],
        "n": 1,
    }
    completion = api.chat.completions.create(model=model.id, messages=ASKED, **sampling)
    type(completion).model_validate(completion.to_dict())
    (source,) = expected["sources"]
    line = f"Source: {source['name']}, {' > '.join(source['section'])}"
    assert completion.choices[0].message.content == f"{expected['reply']}\n\n{line}"
    assert completion.pgchat["sources"] == [source]


def test_a_stream_adds_up_to_the_same_text(client):
    api = connect(client)
    whole = api.chat.completions.create(model="any", messages=ASKED)
    with api.chat.completions.stream(
        model="any", messages=ASKED, stream_options={"include_usage": True}
    ) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.content == whole.choices[0].message.content
    assert (streamed.choices[0].finish_reason, streamed.usage) == ("stop", whole.usage)


def test_the_source_line_never_reaches_the_model(client, chat, monkeypatch):
    api, histories, conversation = connect(client), [], chat.processor.conversation
    first = api.chat.completions.create(model="pgchat", messages=ASKED).choices[0].message
    reply = client.reply({"history": ASKED})["reply"]
    monkeypatch.setattr(
        chat.processor, "conversation", lambda turns: histories.append(turns) or conversation(turns)
    )
    later = {"role": "user", "content": "And this?\n\nSource: my notes"}
    for said in (first, {"role": "assistant", "content": [{"type": "text", "text": f"{first.content}\n"}]}):
        api.chat.completions.create(model="pgchat", messages=[*ASKED, said, later])
        assert [message["content"] for message in histories[-1][2:]] == [reply, later["content"]]


def test_only_the_added_line_is_taken_off():
    reply = "The label reads:\nSource: Peru"
    source = {"name": "tea.pdf", "section": ["Labels", "Origin"], "page": 3}
    text = with_source({"reply": reply, "sources": [source, source]})
    assert text == f"{reply}\n\nSource: tea.pdf, Labels > Origin, page 3"
    assert with_source({"reply": reply, "sources": []}) == reply
    for said in (text, reply):
        assert without_source({"role": "assistant", "content": said})["content"] == reply


def test_a_request_may_bring_its_own_document_and_threshold(client):
    def text(**extra):
        completion = connect(client).chat.completions.create(model="pgchat", messages=ASKED, extra_body=extra)
        return completion.choices[0].message.content

    assert (
        text(document={"mine.txt": "The key is in the cup."}) == "The key is in the cup.\n\nSource: mine.txt"
    )
    assert text(min_confidence=1) == "I can't find that in the document."


def test_errors_come_in_the_client_s_shape(chat, folder):
    with serving(chat, folder, Access(key="sesame")) as client:
        with pytest.raises(openai.AuthenticationError) as refusal:
            connect(client, "wrong").models.list()
        assert refusal.value.code == "invalid_api_key"
        api = connect(client, "sesame")
        for options, reason in [
            ({"messages": ASKED[:1]}, "no text from the user"),
            ({"messages": ASKED, "n": 2}, "n must be 1"),
            ({"messages": [{"role": "user", "content": 5}]}, "must be text"),
        ]:
            with pytest.raises(openai.BadRequestError) as refusal:
                api.chat.completions.create(model="pgchat", **options)
            assert refusal.value.type == "invalid_request_error" and reason in refusal.value.body["message"]
        with pytest.raises(openai.NotFoundError) as refusal:
            api.embeddings.create(model="pgchat", input="key")
        assert refusal.value.type == "invalid_request_error"


def test_a_front_end_s_own_prompts_are_answered_but_not_recorded_as_questions(chat, folder, tmp_path):
    log = UnansweredLog(tmp_path / "gaps.jsonl", below=1)
    with serving(chat, folder, unanswered=log) as client:
        for text in (
            "### Task:\nAnswer from this.\n<context>My own file.</context>",
            "Name this chat.\nUser: Where?\nAI: In the shed.\n\nSource: house.md",
            "Name this chat.\nUser: Why?\nAI: I can't find that in the document.",
            "Where is the ring?",
        ):
            messages = [{"role": "user", "content": [{"type": "text", "text": text}], "name": "Ann"}]
            assert (
                connect(client).chat.completions.create(model="pgchat", messages=messages, user="7").choices
            )
    assert [json.loads(line)["question"] for line in log.path.read_text().splitlines()] == [text]
