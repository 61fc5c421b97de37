import pytest

from contextmode import ContextModeError
from contextmode.integrations.fitter import Fitter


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
        Fitter("chat", **options)
