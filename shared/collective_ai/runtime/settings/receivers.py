"""`[[receivers]]`: the mail boxes, chats and pagers that get alerts, and which alerts each gets."""

import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from collective_ai.runtime.settings.deployment import Section
from collective_ai.runtime.settings.matchers import Matchers
from collective_ai.runtime.settings.rooms import PRIORITIES, Priority, RoomPattern, as_list

# Focus has queues of these names, whatever is configured.
RESERVED_NAMES = ("alertmanager", "webhook", "comparator")


def _and_higher(priority: object) -> object:
    if priority in PRIORITIES:
        return PRIORITIES[: PRIORITIES.index(priority) + 1]
    return as_list(priority)


class ReceiverSettings(Section):
    # A length in the pattern would take megabytes, as `\w` is all of Unicode's letters.
    name: str = Field(max_length=64, pattern=r"^\w[\w .-]*$")

    url: SecretStr | None = None
    """In Apprise's form. It holds a password or a key, so it can also come from elsewhere:"""
    url_file: Path | None = None
    url_env: str | None = None

    rooms: Annotated[tuple[RoomPattern, ...], BeforeValidator(as_list)] = ()
    priority: Annotated[tuple[Priority, ...], BeforeValidator(_and_higher)] = PRIORITIES
    """One priority means that or higher. A list means just those."""
    match: Matchers = ()

    @model_validator(mode="after")
    def _one_url(self) -> Self:
        if sum(each is not None for each in (self.url, self.url_file, self.url_env)) != 1:
            raise ValueError("give one of `url`, `url_file` and `url_env`")
        return self

    def secret_url(self) -> str:
        """Only focus reads it, so the other services need neither the file nor the variable."""
        if self.url_file:
            return self.url_file.read_text().strip()
        if self.url_env and not os.environ.get(self.url_env):
            raise ValueError("the variable that `url_env` names is not set")
        return self.url.get_secret_value() if self.url else os.environ[self.url_env or ""].strip()


def _distinct(receivers: list[ReceiverSettings]) -> list[ReceiverSettings]:
    taken = set(RESERVED_NAMES)
    for receiver in receivers:
        if receiver.name in taken:
            raise ValueError(f"the name {receiver.name!r} is taken: choose another")
        taken.add(receiver.name)
    return receivers


Receivers = Annotated[list[ReceiverSettings], AfterValidator(_distinct)]
