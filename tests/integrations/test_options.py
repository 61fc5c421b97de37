import pytest

from contextmode import ContextModeError

pytest.importorskip("langchain", reason="needs the `integrations` dependency group")

from contextmode.integrations.langchain import ContextModeMiddleware


async def never_awaited(prompt):
    pass


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"budjet": 900}, "Did you mean 'budget'"),
        ({"format": "anthropic"}, "Unknown setting 'format'"),
        ({"on_prompt": never_awaited}, "plain function"),
    ],
)
def test_a_wrong_option_is_refused_before_any_run(options, remedy):
    with pytest.raises(ContextModeError, match=remedy):
        ContextModeMiddleware(**options)
