"""What a trained model says of itself. Reading it needs none of the model's libraries."""

import re
from importlib.resources import files
from typing import Any

import msgspec
from msgspec import Struct

from earlybell.errors import EarlybellError

FORMAT = 2  # It only adds to format 1, which is still served.
STARTER_FILE = files("earlybell.models") / "starter.safetensors"
_YEAR_AND_TERM = re.compile(r"(?<!\d)(?:19|20)\d\d.*?(?=$|[ :+|])")


class Card(Struct, kw_only=True):
    format: int = FORMAT
    version: str = ""
    starter: bool = False  # If so, it was not calibrated on the institution's own outcomes.
    features: list[str]
    runs: list[str]  # Those it was trained on, as `run_name` names them.
    all_students: bool = True  # False if a fifth of them were held out, to judge it by.
    enrolments: int
    weights: dict[str, float]
    intercept: float
    family_offsets: dict[str, float]
    online_prior: list[float]
    held_out: str  # What the weights were chosen on: "courses" or "students".
    held_out_auc: dict[str, float]
    gains: dict[str, float] = {}  # The held-out ROC-AUC that each optional member added.
    # Empty if it saw too few deadlines: the starter's then serves.
    deadline_prior: list[float] = []
    absence_prior: float = 0.0  # The logits added for each unit of `absence`, until it is learned.
    unseen_silence: float = 0.0  # With no click feed: the part of a logit due to silent students.


def run_name(course: str, start: str) -> str:
    return f"{course} from {start}"


def family(course: str) -> str:
    """What the runs of one course share: the id without its year and term."""
    return _YEAR_AND_TERM.sub("", course) or course


def card_as_written(stored: bytes) -> Any:
    """A safetensors file opens with the length of its JSON header, which holds the card."""
    header = stored[8 : 8 + int.from_bytes(stored[:8], "little")]
    return msgspec.json.decode(msgspec.json.decode(header)["__metadata__"]["card"])


def read_card(stored: bytes) -> Card:
    try:
        card = card_as_written(stored)
        if card["format"] > FORMAT:
            raise EarlybellError("The model was made by a newer earlybell.")
        return msgspec.convert(card, Card)
    except (msgspec.DecodeError, LookupError, TypeError) as error:
        raise EarlybellError(f"The model is damaged, or is not earlybell's: {error}") from None
