"""The file of verdicts that the report's page saves."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from roadmap_pipeline.errors import InputError


class VerdictFile(BaseModel):
    dataset: str
    verdicts: dict[str, Literal["real", "false", "unsure"]]
    """By `finding_id`."""


def read_verdicts(path: Path) -> VerdictFile:
    try:
        return VerdictFile.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Look in the browser's folder for downloads.") from error
    except (ValidationError, UnicodeError) as error:
        raise InputError(
            f'{path}: this is no file of verdicts. Make one with "Save verdicts" in the report.'
        ) from error
