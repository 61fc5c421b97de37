"""The search for a session."""

from contextmode.inspector.branches import branches
from contextmode.inspector.catalogues import Catalogue, Listed
from contextmode.inspector.matching import Query, loosest
from contextmode.inspector.views import Json

_MOST_LISTED, _MOST_READ = 100, 500


def sessions(catalogue: Catalogue, typed: str) -> Json:
    """Those whose name, title or user has the words, or, among the latest, one of whose messages does."""
    query, found, unread = loosest(typed), [], False
    for number, listed in enumerate(catalogue.listed()):
        names, hit = (listed.name, listed.details.get("user"), listed.details.get("title")), None
        if query.patterns and not query.is_in(" ".join(filter(None, names))):
            unread = number >= _MOST_READ
            if unread or not (hit := _hit(listed, query)):
                continue
        found.append({"id": listed.id, "name": listed.name, "hit": hit, **listed.details})
        if len(found) > _MOST_LISTED:
            break
    return {
        "sessions": found[:_MOST_LISTED],
        "more": len(found) > _MOST_LISTED,
        "read": _MOST_READ if unread else None,
        "by_key": catalogue.by_key,
    }


def _hit(listed: Listed, query: Query) -> Json | None:
    for branch in branches(listed.tail()):
        for position, record in enumerate(branch.own, branch.start):
            if query.is_in(record.content):
                return {"branch": branch.id, "position": position, "excerpt": query.excerpt(record.content)}
    return None
