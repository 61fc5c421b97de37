"""The `conversations.json` of Claude's app. Only what was said and the text of attachments are read."""

from contextmode.formats.streams import Json, objects


def owns(value: Json) -> bool:
    return "uuid" in value and isinstance(value.get("chat_messages"), list)


def body(conversation: Json) -> Json:
    messages = []
    for saved in _branch(objects(conversation["chat_messages"])):
        said = [block.get("text") for block in objects(saved.get("content")) if block.get("type") == "text"]
        attached = [each.get("extracted_content") for each in objects(saved.get("attachments"))]
        parts = [*attached, *(said or [saved.get("text")])]
        role = "user" if saved.get("sender") == "human" else saved.get("sender")
        if text := "\n\n".join(part for part in parts if part and isinstance(part, str)):
            messages.append({"role": role, "content": text, "created_at": saved.get("created_at")})
    return {"messages": messages}


def _branch(saved: list[Json]) -> list[Json]:
    """Those that lead to the last one. Older exports name no parents."""
    branch: list[Json] = []
    for message in reversed(saved):
        parent = branch[-1].get("parent_message_uuid") if branch else None
        branch += [message] if parent in (None, message.get("uuid")) else []
    return branch[::-1]
