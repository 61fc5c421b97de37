"""A strict Gemini: the SDK's own types, and the API's rules of order and of thought signatures."""

import base64
import json
from itertools import groupby, pairwise

from providers import Refused, require


def signature(number):
    """Its base64 has both of the characters that the Python SDK respells."""
    return base64.b64encode(b"\xfb\xff\xbf signed %d" % number).decode()


def check(contents, system=None, tools=None, *, signed=True):
    """Raise `Refused` unless Gemini would take the request. `signed` is as from Gemini 3 on."""
    from google.genai import types

    require(contents, "contents is not specified")
    try:
        read = [types.Content.model_validate_json(json.dumps(content)) for content in contents]
        if system is not None:
            require(types.Content.model_validate_json(json.dumps(system)).parts, "an empty instruction")
        for tool in tools or ():
            types.Tool.model_validate_json(json.dumps(tool))
    except ValueError as error:
        raise Refused(f"Invalid JSON payload received. {error}") from None
    for content in read:
        require(content.role in (None, "user", "model"), "Please use a valid role: user, model.")
        require(content.parts and types.Part() not in content.parts, "contents.parts must not be empty")
    turns = []
    for from_model, run in groupby(read, lambda content: content.role == "model"):
        parts = [content.parts for content in run]
        turns += (
            [("model", [p for each in parts for p in each])] if from_model else [("user", p) for p in parts]
        )
    require(turns[0][0] == turns[-1][0] == "user", "a request opens and ends with the user")
    for (_, before), (_, after) in pairwise([("user", []), *turns]):
        check_responses(before, after)
    if signed:
        check_signatures(turns)


def check_responses(before, after):
    calls = [part.function_call for part in before if part.function_call]
    answers = [part.function_response for part in after if part.function_response]
    require(
        sorted(call.name for call in calls) == sorted(answer.name for answer in answers),
        "the number of function response parts must equal the number of function call parts",
    )
    require({answer.id for answer in answers} <= {None, *(call.id for call in calls)}, "an unknown call id")
    for call, answer in (("tool_call", "tool_response"), ("executable_code", "code_execution_result")):
        made, answered = (sum(bool(getattr(part, kind)) for part in before) for kind in (call, answer))
        require(made == answered, f"a {call} and its {answer} are apart")


def check_signatures(turns):
    """In the current turn, the first call of each step has the signature that it was given."""
    for role, parts in reversed(turns):
        if role == "user" and not any(part.function_response for part in parts):
            return
        for part in parts:
            good = not part.thought_signature or part.thought_signature.startswith(b"\xfb\xff\xbf signed")
            require(good, "Corrupted thought signature.")
        first = next((part for part in parts if part.function_call), None)
        require(not first or first.thought_signature, "Function call is missing a thought_signature.")


def reply(number, text, call, tokens):
    """The whole response, and its chunks. As the real one's, the last chunk has an empty text."""
    signed = {"thoughtSignature": signature(number)}
    pieces = [{"text": piece} for piece in (text[:4], text[4:]) if text]
    if call:
        made = {"functionCall": {"id": f"call_{number}", "name": call[0], "args": call[1]}} | signed
        whole, pieces = [*([{"text": text}] if text else []), made], [*pieces, made, {"text": ""}]
    else:
        whole, pieces = [{"text": text} | signed], [*pieces, {"text": ""} | signed]

    def response(parts, last):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        usage = {"promptTokenCount": tokens}
        if last:
            candidate["finishReason"] = "STOP"
            usage |= {"candidatesTokenCount": 7, "thoughtsTokenCount": 5, "totalTokenCount": tokens + 12}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-3-flash-preview"}

    return response(whole, True), [response([piece], piece is pieces[-1]) for piece in pieces]
