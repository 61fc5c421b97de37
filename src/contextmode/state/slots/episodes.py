"""Which messages make up the live tasks: those where requests and values cluster."""

from contextmode.state.slots.talk import Talk


def task_messages(talk: Talk, at: int) -> dict[int, float]:
    turns = talk.turns[: talk.moment(at).turn][-300:]
    return {turn.position: turn.pull for turn in turns if turn.pull}
