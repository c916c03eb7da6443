"""What a worker and its writer send each other, as MessagePack."""

from collections.abc import Sequence
from typing import Any

import msgspec

from fairdraw import errors
from fairdraw.draws.messages import Draw, DrawRequest, EncodedDraw
from fairdraw.errors import FairdrawError
from fairdraw.settings import Settings

Answers = Sequence[Draw | EncodedDraw | FairdrawError]
# Its place in the batch, its class's name, its message and its facts.
_Refusal = tuple[int, str, str, dict[str, Any]]

encode = msgspec.msgpack.encode
_spell = msgspec.json.Encoder().encode
decode_briefing = msgspec.msgpack.Decoder(tuple[Settings, str]).decode  # with the database's name
decode_requests = msgspec.msgpack.Decoder(list[DrawRequest]).decode
_decode_answers = msgspec.msgpack.Decoder(tuple[list[EncodedDraw | None], list[_Refusal]]).decode


def encode_answers(answers: Sequence[Draw | FairdrawError]) -> bytes:
    draws = [(a.outcome, a.draws_left, _spell(a)) if isinstance(a, Draw) else None for a in answers]
    refusals = [
        (place, type(answer).__name__, answer.public or str(answer), answer.facts)
        for place, answer in enumerate(answers)
        if not isinstance(answer, Draw)
    ]
    return encode((draws, refusals))


def decode_answers(message: bytes) -> Answers:
    draws, refusals = _decode_answers(message)
    answers: list[Any] = draws
    for place, kind, text, facts in refusals:
        answers[place] = refusal = Exception.__new__(getattr(errors, kind))
        FairdrawError.__init__(refusal, text, **facts)
    return answers
