"""Drives a server of the tiny models with OpenAI's client: client.py URL

Standard input has what the models give with no server.
"""

import base64
import json
import sys
from collections.abc import Callable
from typing import Any, Literal

import openai
import pydantic

HELLO: Any = [{"role": "user", "content": "Hello"}]
GREEDY: Any = {"model": "chat", "temperature": 0}


class Length(pydantic.BaseModel):
    unit: Literal["km", "mi"]


def chat(client: openai.OpenAI, want: dict[str, Any]) -> None:
    chats = client.chat.completions
    short = {**GREEDY, "messages": HELLO, "max_completion_tokens": 12}
    answer = chats.create(**short, n=2, logprobs=True, top_logprobs=2)
    assert [choice.message.content for choice in answer.choices] == [want["Chat"]] * 2
    assert len(answer.choices[1].logprobs.content[11].top_logprobs) == 2
    chunks = list(chats.create(**short, stream=True, stream_options={"include_usage": True}))
    assert "".join(c.choices[0].delta.content or "" for c in chunks[:-1]) == want["Chat"]
    assert chunks[-1].usage.completion_tokens == 12

    parsed = chats.parse(**GREEDY, messages=HELLO, response_format=Length)
    assert isinstance(parsed.choices[0].message.parsed, Length)

    tools = {**GREEDY, "tools": [openai.pydantic_function_tool(Length)]}
    with chats.stream(
        **tools, messages=HELLO, tool_choice="required", parallel_tool_calls=False
    ) as stream:
        message = stream.get_final_completion().choices[0].message
    (call,) = message.tool_calls
    assert isinstance(call.function.parsed_arguments, Length)
    result = {"role": "tool", "tool_call_id": call.id, "content": "5"}
    for sent in message, message.model_dump():
        later = chats.create(**tools, messages=[*HELLO, sent, result], max_completion_tokens=3)
        assert later.usage.completion_tokens == 3


def respond(client: openai.OpenAI, want: dict[str, Any]) -> None:
    responses = client.responses
    short = {**GREEDY, "input": "Hello", "max_output_tokens": 12}
    assert responses.create(**short).output_text == want["Chat"]
    events = responses.create(**short, stream=True)
    assert "".join(getattr(event, "delta", "") for event in events) == want["Chat"]
    thinker = {**short, "model": "thinker", "reasoning": {"effort": "low"}}
    *_, last = responses.create(**thinker, stream=True)
    assert last.response.output[0].type == "reasoning"

    with responses.stream(**GREEDY, input="Hello", text_format=Length) as stream:
        shaped = stream.get_final_response()
    assert isinstance(shaped.output_parsed, Length)

    tools = {**GREEDY, "tools": [openai.pydantic_function_tool(Length)]}
    named = {"type": "function", "name": "Length"}
    with responses.stream(**tools, input=HELLO, tool_choice=named) as stream:
        (call,) = stream.get_final_response().output
    assert isinstance(call.parsed_arguments, Length)
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "5"}
    turns = [*HELLO, *last.response.output, *shaped.output, call, result]
    assert responses.parse(**tools, input=turns, max_output_tokens=3).usage.output_tokens == 3


def other_routes(client: openai.OpenAI, want: dict[str, Any]) -> None:
    completion = client.completions.create(**GREEDY, prompt="Once", logprobs=1)
    assert completion.choices[0].text == want["Completion"]
    assert len(list(client.models.list())) == 5

    # The client's own types leave out base64, a part with no finish reason, and bare segments.
    lax = openai.OpenAI(base_url=client.base_url, api_key="key")
    parts = lax.completions.create(**GREEDY, prompt="Once", stream=True)
    assert "".join(part.choices[0].text for part in parts) == want["Completion"]
    for answer in (
        lax.embeddings.create(model="embed", input="The cat"),
        client.embeddings.create(model="embed", input=["The cat"], encoding_format="float"),
    ):
        pairs = zip(answer.data[0].embedding, want["Vector"], strict=True)
        assert max(abs(a - b) for a, b in pairs) < 1e-7
    sound = {"model": "speech", "file": ("a.wav", base64.b64decode(want["Sound"]))}
    assert client.audio.transcriptions.create(**sound).text == want["Transcript"]
    hear = lax.audio.transcriptions.create
    assert hear(**sound, response_format="text", stream=False) == want["Transcript"] + "\n"
    verbose = hear(**sound, response_format="verbose_json", timestamp_granularities=["segment"])
    assert 0 < verbose.segments[-1].end <= verbose.duration


def refusals(client: openai.OpenAI, _: dict[str, Any]) -> None:
    def code(kind: type[openai.APIStatusError], call: Callable[[], object]) -> str | None:
        try:
            call()
        except kind as error:
            return error.code
        return None

    stranger = client.with_options(api_key="other")
    assert code(openai.AuthenticationError, stranger.models.list) == "invalid_api_key"
    assert code(openai.NotFoundError, lambda: client.models.retrieve("a/b")) == "model_not_found"
    long = {"model": "embed", "input": "cat " * 999}
    too_long = code(openai.BadRequestError, lambda: client.embeddings.create(**long))
    assert too_long == "context_length_exceeded"


def main(url: str) -> None:
    want = json.load(sys.stdin)
    # Each answer is checked against the types that OpenAI generates from its specification.
    client = openai.OpenAI(base_url=url, api_key="key", _strict_response_validation=True)
    for check in chat, respond, other_routes, refusals:
        check(client, want)
        print(check.__name__)


if __name__ == "__main__":
    main(sys.argv[1])
