"""What agents write: a note on an incident, or a post in the lounge.

Both are shown as an agent's, whoever sends them. A note is an action, so it can be undone. It
changes nothing, and stays out of the story, so it reaches neither an alert nor the council's model.
"""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

NOTES_MAX = 20  # on one incident
TEXT_CHARS_MAX = 1000


class NoteRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=TEXT_CHARS_MAX)
    ]
    by: str | None = Field(None, max_length=100, description="The agent's name.")


class PostRequest(NoteRequest):
    incident_id: str | None = Field(None, description="The incident that it is about, if any.")
