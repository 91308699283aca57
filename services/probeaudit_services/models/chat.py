"""Puts a text into a chat template, and finds where it landed."""

from dataclasses import dataclass

from jinja2 import TemplateError

from probeaudit.errors import InputError
from probeaudit_services.models.tokenizer import Tokenizer

_MARKER = "probeaudit7f3a9c1eMarker"


@dataclass(frozen=True)
class Placement:
    """Characters `start` to `end` of a text are in the prompt, `shift` places further on."""

    start: int
    end: int
    shift: int


class Chat:
    """One user's turn after an optional system turn, then the opening of the reply, with thinking off."""

    def __init__(self, tokenizer: Tokenizer, *, system: str) -> None:
        if not tokenizer.templates.chat_template:
            raise InputError("the model has no chat template; turn `chat` off, or use an instruction model")
        self._templates = tokenizer.templates
        self._system = [{"role": "system", "content": system}] if system else []
        self.frame = self.render(_MARKER).split(_MARKER)
        """What the template writes before, between and after its copies of the text."""
        if len(self.frame) < 2:
            raise InputError("the model's chat template drops or rewrites the user's text; turn `chat` off")
        if system and not any(system.strip() in part for part in self.frame):
            raise InputError("the model's chat template drops the system turn; put its words in the text")

    def render(self, text: str) -> str:
        try:
            prompt = self._templates.apply_chat_template(
                [*self._system, {"role": "user", "content": text}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        except (TemplateError, ValueError, TypeError) as error:
            mend = "leave `system` out" if self._system else "turn `chat` off"
            raise InputError(f"the model's chat template refuses the prompt ({error}); {mend}") from error
        return str(prompt)

    def place(self, text: str, prompt: str) -> Placement | None:
        """Finds the text's first copy, or None if the template did more to it than trim white space.

        Searching the prompt for the text would not do: the template's own words can contain it.
        """
        before, after = self.frame[:2]
        lead, tail = len(text) - len(text.lstrip()), len(text.rstrip())
        for start, end in ((0, len(text)), (lead, tail), (0, tail), (lead, len(text))):
            expected = before + text[start:end] + after
            if prompt == expected or (len(self.frame) > 2 and prompt.startswith(expected)):
                return Placement(start, end, len(before) - start)
        return None
