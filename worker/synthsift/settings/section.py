from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of the settings file. A misspelt name in it is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)
