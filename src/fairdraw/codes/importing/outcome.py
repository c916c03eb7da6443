"""Says what an import's codes will do, so that nobody learns it from a customer at the till."""

from collections.abc import Mapping

from fairdraw.codes.importing.description import Details
from fairdraw.codes.rows import CodeState
from fairdraw.codes.sets import CodeSet, State
from fairdraw.values.times import format_moment, from_ms


def state_of(details: Details, code_set: CodeSet, now_ms: int) -> CodeState:
    if details.state is State.REDEEMED:
        return "redeemed"
    if details.state is State.VOIDED:
        return "voided"
    issued_ms = None if details.state is State.READY else details.issued_ms or now_ms
    expires_ms = code_set.expiry_ms(issued_ms, details.expires_ms)
    if expires_ms is not None and expires_ms <= now_ms:
        return "expired"
    return "ready" if details.state is State.READY else "issued"


def sentences(states: Mapping[CodeState, int], code_set: CodeSet, now_ms: int) -> list[str]:
    meanings: dict[CodeState, str] = {
        "issued": "live: the till will accept these",
        "ready": "ready: these wait to be won or issued, and until then the till will refuse them",
        "redeemed": "already redeemed: the till will refuse these",
        "expired": "expired: the till will refuse these, and nobody will win them",
        "voided": "voided: the till will refuse these",
    }
    if code_set.valid_from_ms and code_set.valid_from_ms > now_ms:
        meanings["issued"] += f" from {format_moment(from_ms(code_set.valid_from_ms, code_set.zone))}"
    if code_set.source == "partner":
        meanings = {
            "issued": "already handed out: nobody will win these",
            "ready": "ready: these wait to be won or issued",
            "redeemed": "already redeemed: nobody will win these",
            "expired": "expired: nobody will win these",
            "voided": "voided: nobody will win these",
        }
    lines = [f"{states[state]:,} {meaning}." for state, meaning in meanings.items() if states.get(state)]
    worth = code_set.present_offer().worth
    if worth and (states.get("issued") or states.get("ready")):
        lines.append(f"Each code gets the set's worth: {worth}.")
    return lines
