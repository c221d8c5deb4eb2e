"""Questions that a file leaves open, each with the line of venue.toml that answers it."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from footpath.shared.errors import InputError
from footpath.shared.wording import ADD_TO_SETTINGS


class Question(NamedTuple):
    text: str
    # The setting that answers it, such as "columns.device", and a likely value.
    setting: str
    value: str | int


class OpenQuestionsError(InputError):
    """Refuses a file with all its questions at once, so that one more try is enough."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self.questions = list(questions)
        super().__init__(describe_questions(questions))


def describe_questions(questions: Sequence[Question]) -> str:
    lines_by_table: dict[str, list[str]] = {"": []}
    for question in questions:
        table, _, key = question.setting.rpartition(".")
        value = json.dumps(question.value, ensure_ascii=False)
        lines_by_table.setdefault(table, []).append(f"{key} = {value}")
    answers = lines_by_table.pop("")
    for table, lines in lines_by_table.items():
        answers += [f"[{table}]", *lines]
    texts = list(dict.fromkeys(question.text for question in questions))
    if len(texts) == 1:
        return "\n".join([f"{texts[0]} {ADD_TO_SETTINGS}", *answers])
    listed = [f"{number}. {text}" for number, text in enumerate(texts, 1)]
    return "\n".join([f"{len(texts)} things are unclear.", *listed, ADD_TO_SETTINGS, *answers])
